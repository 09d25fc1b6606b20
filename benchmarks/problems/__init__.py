"""The objectives that the tracks optimise."""
