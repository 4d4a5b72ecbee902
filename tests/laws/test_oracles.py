"""Each metric in the catalogue agrees with an independent computation."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_tweedie_deviance
from statsmodels.regression.linear_model import WLS

import errframe as ef
from tests.backends import only
from tests.laws.oracles import FEATURES, ORACLES, Sample, mean_as_prediction, percentile, request

CATALOG = ef.metrics.catalog()
NAMES = CATALOG["name"].to_list()
POSITIVE_ONLY = {"msle", "rmsle", "tweedie", "poisson", "gamma"}


def draw(weights, size=60):
    rng = np.random.default_rng(7)
    y = rng.gamma(4, 3, size)
    p = y * rng.lognormal(0.05, 0.25, size)
    w = {"none": None, "whole": rng.integers(0, 4, size).astype(float), "fractional": rng.gamma(1, 1, size)}
    return Sample(y, p, rng.uniform(1, 3, size), w[weights])


def score(sample, metrics, **options):
    return only(pl.DataFrame(sample.columns()).err.summary(**sample.options(), metrics=metrics, **options))


@pytest.fixture(params=["none", "whole", "fractional"])
def sample(request):
    return draw(request.param)


def test_every_catalogue_entry_has_an_oracle():
    assert sorted(NAMES) == sorted(ORACLES)


def test_the_catalogue_gives_formula_power_and_direction():
    assert CATALOG.columns == ["name", "formula", "unit_power", "goal"]
    assert all(CATALOG["formula"])
    traits = {name: (power, goal) for name, _, power, goal in CATALOG.rows()}
    assert {goal for _, goal in traits.values()} == {"min", "max", "zero", "1", "0.8", "0.9", None}
    assert [traits[name] for name in ["mae", "mse", "bias", "r2", "skill", "ratio", "tweedie"]] == [
        (1, "min"),
        (2, "min"),
        (1, "zero"),
        (0, "max"),
        (0, "max"),
        (0, None),
        (None, "min"),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_a_metric_alone(sample, name):
    assert score(sample, [request(name)])[name] == pytest.approx(ORACLES[name](sample), rel=1e-9)


def test_all_at_once_with_actuals_of_both_signs(sample):
    sample = replace(sample, y=sample.y - 12, p=sample.p - 12)
    names = [name for name in NAMES if name not in POSITIVE_ONLY]
    expected = {name: ORACLES[name](sample) for name in names}
    assert score(sample, [request(name) for name in names]) == pytest.approx(
        {"n": 60, **expected, "dropped": 0}
    )


@pytest.mark.parametrize("name", ["mae", "rmse", "medae", "p90", "max_error", "wape", "smape", "rmsle"])
def test_base_and_rel_put_the_baseline_in_the_models_place(sample, name):
    oracle = ORACLES[name]
    given = replace(sample, p=sample.scale)
    for baseline, rival in [(None, mean_as_prediction(sample)), ("naive_mae", given)]:
        row = score(sample, [f"base_{name}", f"rel_{name}"], baseline=baseline)
        assert row[f"base_{name}"] == pytest.approx(oracle(rival))
        assert row[f"rel_{name}"] == pytest.approx(oracle(sample) / oracle(rival))


def test_any_percentile(sample):
    percents = [1, 5, 25, 33, 50, 75, 95, 99]
    row = score(sample, [f"p{percent}" for percent in percents])
    assert [row[f"p{percent}"] for percent in percents] == pytest.approx(
        [percentile(sample, p) for p in percents]
    )


@pytest.mark.parametrize("power", [-1, 0, 1, 1.5, 2, 3])
def test_tweedie_at_each_kind_of_power(power):
    sample = draw("fractional")
    if 1 <= power < 2:
        sample.y[:5] = 0
    expected = mean_tweedie_deviance(sample.y, sample.p, sample_weight=sample.w, power=power)
    assert score(sample, [ef.metrics.tweedie(power)])["tweedie"] == pytest.approx(expected)


def test_rse_and_adjusted_r2_are_those_of_a_weighted_regression():
    sample = draw("fractional")
    fit = WLS(sample.y, np.column_stack([np.ones(60), sample.p, sample.scale]), weights=sample.w).fit()
    metrics = [ef.metrics.rse(FEATURES), ef.metrics.adjusted_r2(FEATURES)]
    row = score(replace(sample, p=fit.fittedvalues), metrics)
    assert (row["rse"], row["adjusted_r2"]) == pytest.approx((np.sqrt(fit.scale), fit.rsquared_adj))
