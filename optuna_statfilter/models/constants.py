"""The constants that steer the models, each with its reason. The priors are in `priors`."""

# The kernel
LEVEL_VARIANCE = 1.0  # of the constant term: as large as all the others together
HARMONICS = 6  # of the additive trend: three periods over a range; finer ripples are Matérn's
MOST_WAVES = 120  # over all parameters: the trials could not resolve more, and they set the cost
CATEGORY_SIZE = 0.45  # puts two categories about two thirds of a range apart
LOGIT_REACH = 0.98  # of the way to a logit's poles: it is ten times as steep at a range's ends
NOISE_FLOOR = 1e-11  # of the signal's variance; at 1e-6 the last three digits are never found
SIGN_NOISE = 1e-8  # keeps a pass and a failure at nearly one point from being a contradiction
NEAREST_POLE = 0.15  # of the way to the nearer quartile; nearer, the likelihood is unbounded

# Fitting
STIFF_LOG_ODDS = -7.2, -2.0  # over floats alone, and where a discrete parameter adds steps
STIFF_PER_PARAMETER = 0.4  # added to those, as each parameter lets the flexible prior fit more luck
# Later trials cluster, which flatters the flexible prior; an exact function outruns this easily.
STIFF_GROWTH = 12, 44, 0.5  # with a discrete parameter: from and to which trial, and the rate
STIFF_RESTARTS = 5  # one restart in so many tries the stiff mode; coprime to the flexible starts
COLD_STARTS, COLD_STEPS = 3, 30  # enough to come near the mode; later fits finish the climb
COLD_ROWS = 64  # of a long study, on which the starts are compared at a tenth of the cost
WARM_STEPS = 12  # one more trial moves the mode only a little
RESTART_EVERY = 2  # fits, which gives the second chain time to climb before it is judged
REFIT_SURPRISE = 2.5  # sds of the newest value, beyond which the old fit is not trusted
REFIT_PLENTY = 6, 4  # trials, and trials per parameter, that each let a fit last one trial longer
LARGE_FIT = 80  # trials, from which a fit's cost is its algebra rather than its overhead
NEAR_REPEAT = 2e-3  # of each range; a pile of such trials would dominate the likelihood
ENSEMBLE_SIZE = 16  # fits behind a prediction, so that no one of them decides a 5% tail by much
HALVINGS = 5  # of an unlikely fit's way to the mode, after which it is as good as there
FARTHEST_DRAW = 5.0  # scales of a prior; from farther away a fit does not find its way back

# Expectation propagation; parallel updates oscillate without damping
EP_ROUNDS, EP_DAMPING = 40, 0.6
EP_TOLERANCE = 0.03  # sds by which a marginal may still move

# Particles
PARTICLES = 16  # for each output: what a suggestion can afford
AVERAGED_PARTICLES = 4  # each multiplies the acquisition's cost
MOVES, COORDINATES_PER_MOVE = 6, 3  # moves on more coordinates at once are nearly all rejected
FLOOD = 1.5  # growth of the data that reweighting cannot bridge

# Coupling
COUPLING_EVIDENCE = 3.0  # log Bayes factor; below "strong", a correlation is more often chance
MOST_CORRELATION = 0.99  # keeps the joint covariance well conditioned
RARELY_MEASURED = 0.4  # share of gaps; with fewer, an output can learn its own kernel
WORTH_BORROWING = 0.5  # a correlation that explains a quarter of a missing value's variance

# Noise
FEWEST_VALUES = 4  # with fewer, a fitted noise level is only the prior's
FAINTEST_NOISE = 1e-4  # of an output's spread; the GP's misfit on exact functions reaches this
STEERING_NOISE = 1e-3  # likewise; a margin for fainter noise would only cost exact studies digits
ROUNDING_NOISE = 0.4  # steps; rounding alone has an sd of 0.29
ROUNDING_EVIDENCE = 10.0  # log Bayes factor for no noise, where rounding explains the nugget
NOISE_SHARES = {0.0: 0.1, 0.1: 0.2, 0.4: 0.2, 1.0: 0.5}  # of a nugget, and their prior weights
NOISE_RULED_OUT = 0.05  # chance of noise that counts as none: the answer's usual risk
AGREEMENT = 0.4  # the Beta shape, by which repeatable neighbours agree about five times as closely
PAIR_COUNTS = 0, 4, 8, 16, 32  # of neighbours that agree; roughness may fade at any distance
HEDGED_SHIFTS = 0, 1, 2, 3  # of the fitted log noise; all but the first without its slopes
HEDGED_LOG_NOISE = -7, -5, -3.5, -2, -0.5, 2  # on the stiff kernel: from faint to all that there is
FITTED_PARAMETERS = 4, 1.0  # a base and more for each input: those that a fit really uses
HEDGE_TEMPER = 0.25  # power of the likelihood, as neither kernel is right and trials are not random
# Noise sds of a pass/fail output, as shares of its latent process's, and their prior weights.
PASS_FAIL_NOISE = {1e-4: 0.4, 0.01: 0.15, 0.03: 0.15, 0.1: 0.15, 0.3: 0.15}

POSTERIOR_SAMPLES = 64  # quasi-random, of a user's model with no mean; enough for three quantiles
USERS_LEAST_NOISE = 0.02  # of a spread; BoTorch's own models fit 0.01 or more to exact values
MOST_PENDING = 16  # that a user's model is conditioned on, at a cost cubic in their number

# Earlier studies
# Correlations that one may have with this study, and their prior weights.
KINSHIP = {-0.8: 0.04, 0.0: 0.26, 0.5: 0.3, 0.8: 0.25, 0.95: 0.15}
SOURCE_ROWS = 96  # trials of each that are modelled, as every prediction pays for them
MOST_SOURCES, MOST_GUIDES = 4, 4  # for each output, and outputs: more would double the time
GUIDE_WEIGHT = 2.0  # of a trusted guide in the prior mean: trials at good points vary less than it
GUIDE_RANGE = 5.0  # sds of a guide that span a parameter's range
