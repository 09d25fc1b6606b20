"""The constants that steer the strategies, each with its reason.

Gains are shares of the objective's spread, and violations of each constraint's typical size.
"""

STARTUP_TRIALS = 3  # the priors carry a model from few trials, and each blind trial is a lost one
GUIDED_TRIALS = 2  # the start-up with earlier studies, whose models choose better from then on
GUIDED_POLISH = 20  # trials in which small gains count, as earlier studies have looked far and wide

# The published method
PUBLISHED_CANDIDATES = 512  # the slides give no number; this many cost as much as the particles
PUBLISHED_DRAWS = 4  # for each of the filter's many pieces
PUBLISHED_BOUND = 0.1  # U; without one, most trials go to the filter's infeasible end

# The bound U
OPENING_GAIN = 2.0  # times the closed filter's: an open step needs a second one to become feasible
OPENING_SDS = 2.0  # of the predicted violation, so that the step is very likely within U
OPENING_CHANCE = 0.1  # below it, both scores come from a GP's tails and their ratio means nothing

# Restoration
DIRECT_TRIALS = 10, 3  # a base and more per parameter; after that the feasible set is probably thin

# Turns
NEGLIGIBLE_GAIN = 1e-6  # about the precision that the noise floor allows
CLEAR_GAIN = 1e-3  # less is polishing
SLACK = 10  # times either gain: well clear of it, so that turns do not flip on the threshold
ROUGH_CAUTION = 0.55  # on a rough objective, a trial beyond a limit teaches as much as any
ROUGH_GAINS = 0.003, 0.06  # of the best trial's lead over a typical one: from polish to a new basin
LEAST_SIZE = 1e-4  # stands for the size of an optimum near zero
RECENT_TRIALS = 4  # and one for each parameter: time enough for a step to pay off
FAILURES_BEFORE_LOCAL = 3  # the local model is worse than the global one when used often
SMALL_REGION = 0.2  # mean side, above which the local model would see what the global one does
EDGE_PENALTY, EDGE_TRIALS = 0.5, 30  # early trends run to edges, and ranges are usually generous
NO_CHANCE = 1e-6  # far in the tails a GP's ranking means nothing, and would repeat itself
FILL_CANDIDATES = 128  # the emptiest of more is hardly emptier
FILL_FEASIBILITY = 2  # power of its probability, so that emptiness cannot outweigh it

# The user's prior
PRIOR_PULL = 0.5  # of the way to it, for each point of the start-up
PRIOR_WIDTH = 0.25  # of each range: the scale of a default's error
PRIOR_TRIALS = 16  # after which the model knows more than a default does
PRIOR_WEIGHT = 1.5  # of its log density in the score, while its trial beats all others

# Risk
REACH = 0.03, 0.25  # of each range: the first step from a feasible trial, and the longest
RISK_FREEDOM = 4  # of the errors' Student-t, as the search picks the points where the model errs
RISK_SHARE = 0.5  # of the user's risk that is spent; the rest covers errors of the model
LASTING_LUCK = 0.3  # noise sds that always stay in doubt: one lucky spell misleads many trials
WIDENING_TRIALS = 12  # the most early trials that only spread out, however many parameters
DROWNED = 0.6  # share of the objective's spread; with more noise, the trials have to spread further
ANCHORS = 16  # of the newest safe trials, towards which a risky candidate is drawn back

# Running trials
PENDING_SDS = 0.7  # beyond a constraint's mean, as far as the search backs off from its limit

# Replicating
REPLICATE_AFTER = 12  # trials; in fewer, a nugget is as often a kernel that has not been learned

# Screening
MODELLED = 12, 48  # constraints, on the most trials and on few: about a second per suggestion
SCREENING_ENTRIES = 4  # the incumbent, and the near misses that show what holds it back

# Slack
SOLVED_TURNS = 4  # once the optimum is solved, one turn in so many still looks for a better basin
MAPPING_CHANCE = 0.003  # below it the curve is known, or the limit does not bind
