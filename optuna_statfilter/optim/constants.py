"""The constants that steer the search for the acquisition's maximum, each with its reason."""

# Candidates
GLOBAL_CANDIDATES = 256  # they only have to find the basin; refinement finds its bottom
LOCAL_CANDIDATES = 48  # at each radius
RADII = 0.2, 0.04, 0.005  # of each range: from the next basin to the last digits
MOVED_AT_ONCE = 8  # parameters; a step in all of many is nearly always a step uphill
ENUMERATED = 1024  # points of a grid, which cost less to score than to search
MOST_NEIGHBOURS = 128  # on a grid, so that many categories cost no more than the other candidates
SWAPS = 128  # of a zero for another parameter, under a rule that counts them
GRID_STEPS = 3  # greedy moves; later trials continue the walk
FRONT_STARTS = 3  # a Pareto front has several gaps and ends, each with its own local optimum
FRONT_JITTER = 0.02  # of each range, as the acquisition is flat at a trial itself

# Evolution
GENERATIONS, PARENTS, MUTANTS = 6, 6, 96  # about the time that refinement takes on a smooth model
MUTATED = 0.25  # of the parameters at a time, so that the generations reach all of them
MUTATION = 0.15, 0.04  # sds of a step, in ranges; a rough model knows no finer detail

# Refinement
BACK_OFF = 0.7  # sds inside each limit, which trades the gain against the chance of meeting them
LCB_BETA = 1.0  # sds of optimism in the second solution, which keeps the model honest
SHARES = 1, 0.9, 0.7, 0.5, 0.25, 0.1  # of the way to each solution, as in a line search
FIRST_STEP = 0.3  # of the box, or of the way to the nearest trial: what a GP can be trusted over
SQP_EVALUATIONS = 8, 3, 25  # a base, more for each parameter, and the most: the time it may take
CLIMB_EVALUATIONS = 2, 2, 12  # likewise
SQP_SETTLED = 1e-7  # of the first step; finite differences resolve no less
ROUGH_NOISE = 0.005  # of the spread: below the stiff prior's noise, and far above an exact fit's
ROUGH_SETTLED = 1e-2  # as `SQP_SETTLED`, for a model whose further digits would mean nothing

# A classifier is never sure, and beyond its border the objective always looks best. In sds:
BINARY_BACK_OFF, BINARY_SHARPNESS = 0.5, 0.4

# Known rules
RULE_DRAWS = 20_000  # tried at random, in under a second, before a solver looks
RETREATS = 1e-7, 1e-3, 0.05, 0.3, 0.6, 0.85, 0.97  # towards an allowed point; optima lie on rules
NEWTON_STEPS = (
    12  # a straight rule needs three, and one more for each face of the cube that it meets
)
MOST_PROJECTED = 64  # candidates at a time, as each takes some calls of the rules per parameter
SURVEY_DRAWS, ROOMY = 256, 0.25  # rules that this share of random points meets need no survey
SURVEY_STARTS, SURVEY_CHECKS = 32, 8  # points that find the allowed set, and that test a finding
NARROW, PADDING = 0.5, 0.02  # of a range, and of what is left of it, so that the rule makes the cut
THIN = 1e-3  # of the ranges: a band that retreating cannot hit, and so counts as an equality
FILL_CHOICES = 32  # the emptiest of more would always be a corner

# Trust regions
MOST_ROWS = 256  # trials in a model, so that a long study costs no more than a short one
LOCAL_ROWS = 10, 2  # a base and more for each parameter: enough for a separable quadratic
LEAST_SIDE = 0.2  # of the region's mean side, so that it cannot collapse along one parameter
