"""Turns StatFilterSampler into RandomSampler, in every process that has this folder on its path.

`./run test --random-sampler` uses it to check that each test of an outcome can fail.
"""

import zlib

from optuna.samplers import RandomSampler

from optuna_statfilter import StatFilterSampler


def _sample(self, study, trial, name, distribution):
    seed = zlib.crc32(repr((self._entropy, trial.number, name)).encode())
    return RandomSampler(seed).sample_independent(study, trial, name, distribution)


StatFilterSampler.sample_relative = lambda *_: {}
StatFilterSampler.sample_independent = _sample
