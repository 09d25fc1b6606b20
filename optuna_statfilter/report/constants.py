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

PRICE_STEP = 0.1  # of a limit: the change at which its price is given

# Ranges
AT_EDGE = 0.02  # of a range; a search under noise ends about this near to an edge
LIKELY = 1.0  # sds of a gain beyond an edge; a hint costs little, and the model has no trial there
LEAST_EDGE_GAIN = 1e-3  # of the objective's spread, below which a wider range is not worth a word

# Importance
GOOD_TRIALS, SWEEP_POINTS = 8, 7  # from which each parameter is varied, and over how many values
INFEASIBLE_WEIGHT = 0.05  # so that a parameter which the limits pin down still shows its effect

# Stopping
TOLERANCE = 0.002  # of the best value: well under what a user would call the same result
UNLIKELY = 0.01  # chance of a worthwhile gain, at which one would take a hundred trials
PATIENCE = 15, 2  # trials, and more for each parameter: enough to find another basin
CHECK_EVERY = 6  # trials, as a check costs over half as much as a suggestion
LEAST_SIZE = 1e-5  # of the objective's spread; it stands for the size of an optimum near zero
