"""The multitask GP: its kernel, warps and evidence, and two ways to learn its hyperparameters."""
