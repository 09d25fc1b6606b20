"""Models of the objectives and constraints, and ways to learn their hyperparameters."""
