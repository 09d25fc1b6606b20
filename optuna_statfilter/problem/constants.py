"""The constants that steer how a problem is read, each with its reason."""

# Scales
EARLY = 11  # values: about the start-up and as many trials again, which still span the space
LEAST_SCALE = 0.1  # of the start-up's, since a search can be on a limit within a few trials
MOST_GAIN = 1e3  # scales; on a flat start the first real gain has to set the scale instead
ABSURD_GAP = 1e6  # times the spread of the other values; exponentials stay short of it
PENALTY_GAP = 1e3  # likewise for a bad objective value, beyond which no warp leaves the rest apart

MOST_OUTCOMES = 3  # distinct values of an objective that is a game: a win, a draw and a loss
SAME_POINT = 1e-9  # of each range: below any precision that the model reaches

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
RUNG = 0.3  # the log of the ratio between rungs, as curves change ever more slowly
CURVE_WIDTH = 0.2  # of the way from a first report to the best end: where the scale turns to a log
CURVE_PRIOR = 10.0, 0.2, 0.5  # sds by which the three weights may differ from the next rung's
CURVE_DOUBT = 0.5  # of the change from rung to rung, counted as one more curve's error
CURVE_PERSISTENCE = 3.0  # over the count of curves: twice the correlation of neighbouring rungs
DOUBTS = 1e-3, 2.5  # never a measurement; nor so vague that the sampler would return for ever
