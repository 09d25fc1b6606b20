"""The constants that steer how a problem is read, each with its reason."""

# Scales
EARLY = 11  # values: about the start-up and as many trials again, which still span the space
LEAST_SCALE = 0.1  # of the start-up's, since a search can be on a limit within a few trials
ABSURD_GAP = 1e6  # times the spread of the other values; exponentials stay short of it

# Conditions
RETIRED_AFTER = 5  # trials without a parameter, after which it is taken to be dropped
MOST_PARENTS = 3  # of one condition; more could explain any coincidence
BEYOND_CHANCE = 5  # trials of a branch that must agree, where a constraint also has gaps
