import math

import polars as pl
import pytest

from benchmarks import calibration_gates, calibration_grid, calibration_intervals

RUNS = 300
# These are short runs of the published simulations, so each bound is widened by two standard errors.
SLACK = 2 * math.sqrt(0.1 * 0.9 / RUNS)


@pytest.mark.parametrize("claims", calibration_intervals.CLAIMS, ids=lambda claims: claims.__name__)
def test_intervals_keep_their_level_on_hard_cases(claims):
    for what, share, low, high in calibration_intervals.rows(RUNS, [claims]):
        assert low - SLACK <= share <= high + SLACK, what


def test_every_metric_keeps_its_level_on_skewed_and_zero_heavy_errors():
    cells = calibration_grid.grid(RUNS, ["lognormal", "zero-heavy"], ["independent", "both"], [200])
    assert cells.filter(~pl.col("covers").is_between(0.92 - SLACK, 1).fill_null(False)).rows() == []


def test_gates_are_quiet_on_noise_and_catch_a_bad_segment():
    for what, share, low, high in calibration_gates.rows(5):
        assert low - 0.2 <= share <= high + 0.2, what
