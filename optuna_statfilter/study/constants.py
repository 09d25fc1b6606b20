"""The constants that steer how a study is read, each with its reason."""

RANGE_HISTORY = 200  # trials whose ranges count, so that a long study costs no more
RECENT_RANGES = 20  # trials: enough to tell a range that keeps changing from one that was edited
FEW_RANGES = 5  # trials, within which a change of range is more likely a dependence than an edit
FARTHEST_OUTSIDE = 1.0  # in ranges; a trial further out says little and bends the trends
PRUNED_LEADERS = 4  # a pruner may drop a few by chance, and those are worth another try
LARGEST_SD = 1e3  # of an output's typical size; a larger error says as little, and may overflow
SAME_SETTING = 0.01  # of a range: a trial so near to the prior has run it, as far as a dial allows
MOST_TASKS = 8  # edits of the parameters that are told apart; older ones share a task index

# Other workers
OVERTAKEN = 8  # by so many later trials, and one for each worker, a trial is presumed dead
NEARLY_THE_SAME = 2e-3  # of each range: the second of two such trials would tell nothing new
ATTEMPTS = 8  # to find a point that no other worker has just taken

# Advice on a constraint that is no longer reported. It changes no verdict.
SHORTEST_SILENCE = 3  # completed trials, as one or two may be accidents
SILENCE_CHANCE = 0.002  # at the constraint's earlier rate of gaps: one false alarm in a long study

# The pruner
WORTH_A_TRAINING = 0.32  # the chance of acceptance that pays for a whole one: about a new trial's
LEAST_GAIN = 0.003  # of the objective's spread; a smaller one is not worth a training
CROWDING = 0.4  # 1 would be right for rivals that tie, but pruned every trial at its first step
STEPS_AHEAD = 10  # times those so far: what going on costs until the forecast is much better
AUDIT_SHARE = 0.12  # of all steps, spent on finishing trials that would have been pruned
AUDIT_RISK = 0.4  # the sum of chance times doubt over trials pruned in a row, at which one runs on
AUDIT_QUANTILE = 0.7  # of the doubts about pruned trials, above which a forecast is worth a test
SLOWEST_WORKER = 8  # reports of every other worker, after which a silent trial may be dead
MOST_CURVES = 64  # each of completed and of pruned ones, the newest, which bounds a call's cost
STALE_SHARE = 0.05  # of the completed trials or of all reports, that may be new to the pruner
STALE_PRUNED = 0.25  # likewise of the pruned trials, which tell less
LOST_REPORTS = 3  # in a row that are NaN, after which a run has diverged whatever others did
