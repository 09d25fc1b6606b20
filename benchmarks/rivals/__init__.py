"""The samplers under comparison: Optuna's, Ax, and ours with a part taken out."""
