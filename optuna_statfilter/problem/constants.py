"""The constants that steer how a problem is read, each with its reason."""

# Scales
EARLY = 11  # values: about the start-up and as many trials again, which still span the space
LEAST_SCALE = 0.1  # of the start-up's, since a search can be on a limit within a few trials
MOST_GAIN = 1e3  # scales; on a flat start the first real gain has to set the scale instead
ABSURD_GAP = 1e6  # times the spread of the other values; exponentials stay short of it
PENALTY_GAP = 1e3  # likewise for a bad objective value, beyond which no warp leaves the rest apart

MOST_OUTCOMES = 3  # distinct values of an objective that is a game: a win, a draw and a loss
SAME_POINT = 1e-9  # of each range: below any precision that the model reaches

MOST_BOXES = 1000  # their number is exponential in the objectives; the smallest are left out

# Conditions and dependent ranges
RETIRED_AFTER = 5  # trials without a parameter, after which it is taken to be dropped
MOST_PARENTS = 3  # of one condition; more could explain any coincidence
RANGE_ROWS = 32  # of the newest trials, and of the newest distinct bounds: a solve in 1 ms
MOST_REORDERED = 8  # dependent ranges; finding their order costs the square of their number
TABLE_ROWS = 128  # of the newest trials, on which a condition's parents are chosen

# Evidence on what a limit means
DECISIVE = 6.9  # the log of the Bayes factor, 1,000, at which a reading is ruled out
PLAUSIBLE = -2.0  # at which the search assumes a branch, since branches are commoner than gaps
LEAST_MARGIN = 1e-3  # sds; a border passes so close between two trials only by such a chance
MOST_COMBINED = 7  # parameters whose pairs and triples are tried as a limit's parents: 56 tables

# Learning curves
RUNG = 0.4  # the log of the ratio between rungs, as curves change ever more slowly
CURVE_WIDTH = 0.05  # of the way from a first report to the best end: where the scale turns to a log
CURVE_SLOPES = 0.3, 0.2  # prior sds of the change over a rung, per unit of level and of slope
CURVE_DOUBT = 0.5  # of the best curve's fall over a rung, by which others may differ from it
CURVE_PERSISTENCE = 0.55  # the correlation of a rung's error with the sum of those before it
CURVE_FREEDOM = 4  # of a forecast's Student-t, as a few curves take a turn that no other has
UNSEEN_CHANGE = 0.5  # sd of the share by which a lead changes beyond the longest curve
UNSEEN_LENGTH = 2  # times the longest curve: how long a trial is taken to be until one completes
# What a regression leaves, as shares of the change that it predicts, and their prior weights.
RESIDUAL_SIZES = {1 / 64: 0.05, 1 / 16: 0.1, 1 / 8: 0.15, 1 / 4: 0.25, 1 / 2: 0.25, 1.0: 0.2}
SHARES_BY_PARAMETERS = (
    0.5,
    0.95,
    0.999,
)  # of that variance, which a trial with like parameters shares
DOUBTS = 1e-3, 0.3  # never a measurement; and a vague forecast has already shrunk to the mean
