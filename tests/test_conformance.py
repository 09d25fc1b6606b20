"""Optuna's own suite for third-party samplers."""

import pytest
from optuna.testing import pytest_samplers as suite

from optuna_statfilter import StatFilterSampler


class TestConformance(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture(params=[{}, {"n_startup_trials": 0, "strategy": "published"}], ids=str)
    def sampler(self, request):
        return lambda: StatFilterSampler(**request.param)
