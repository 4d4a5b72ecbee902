import math

import pytest

from benchmarks import calibration_intervals as simulation

RUNS = 400


@pytest.mark.parametrize("claims", simulation.CLAIMS, ids=lambda claims: claims.__name__)
def test_intervals_and_tests_keep_their_level(claims):
    # A short run of the published simulation, so each bound is widened by two standard errors.
    slack = 2 * math.sqrt(0.1 * 0.9 / RUNS)
    for what, share, low, high in simulation.rows(RUNS, [claims]):
        assert (0.5 if low is None else low - slack) <= share <= (1 if high is None else high + slack), what
