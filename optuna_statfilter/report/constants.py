"""The constants that steer the reports, each with its reason."""

FEWEST_TRIALS = 5  # with fewer, a model's intervals are only its prior's
CONFIDENCE = 0.95

# The fitted kernel is itself uncertain, and trials were not chosen at random, so for the answer a
# Gaussian is widened to a Student-t: by this factor, with a degree of freedom per so many trials.
INFLATION, TRIALS_PER_FREEDOM = 1.2, 4
CLEARLY = 2.0  # sds by which a difference must exceed 0 to be claimed

# Prices
PRICE_REACH = 0.2  # of each range: the surrogate is trusted only near the best trial
RELAXATIONS = 0.01, 0.1  # of a constraint's typical size; the second steps over ripples
PENALTY_SPREADS = 20.0  # of the feasible values, above which a penalty would bend the whole model
AT_LIMIT = 0.005  # likewise; the solver stops about this short of a rough limit

# Stopping
TOLERANCE = 0.002  # of the best value: well under what a user would call the same result
UNLIKELY = 0.01  # chance of a worthwhile gain, at which one would take a hundred trials
PATIENCE = 15, 2  # trials, and more for each parameter: enough to find another basin
CHECK_EVERY = 6  # trials, as a check costs over half as much as a suggestion
LEAST_SIZE = 1e-5  # of the objective's spread; it stands for the size of an optimum near zero
