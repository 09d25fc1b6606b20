"""The problem as arrays: its space, conditions, observations and feasibility."""
