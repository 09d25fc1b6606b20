"""The filter, and the probability that it accepts a point."""
