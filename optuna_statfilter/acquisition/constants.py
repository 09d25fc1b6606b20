"""The constants that steer the acquisition, each with its reason."""

# The envelope. The margin does the real work, so these only keep it from accepting a repeat.
BETA, GAMMA = 0.95, 0.05
RESTORING_BETA = 0.999  # while nothing is feasible, so that the least violation is found precisely

MARGIN_DRAWS = 8  # the integrand is smooth, and only the candidates' order matters
OBJECTIVE_WEIGHT = 0.3  # in restoration, so that a good objective only breaks near ties
REFERENCE_MARGIN = 0.6  # of the front's extent; nearer, its ends are never extended
SURELY_MET = 6.0  # sds inside its limit, beyond which a constraint need not be integrated
AREA_BACK_OFF = 0.7  # sds beyond the predicted violation, as the search keeps from a limit

# Under noise
ASSURED_SDS = 2.3  # inside each limit: what the answer demands at its usual confidence
LEAST_BAND = 0.25  # share that margins leave of a band, so that the objective still counts in it
