"""Candidates, and the search for the acquisition function's maximum."""
