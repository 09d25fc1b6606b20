"""Optuna's trials and distributions to arrays and back. All access to storage is here."""
