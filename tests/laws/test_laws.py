"""What must hold for any data, over the whole catalogue.

Each law takes the scoring function as an argument, so that the last test can show it a wrong one.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import errframe as ef
from tests.backends import only, rows
from tests.laws.oracles import Sample, request

POWERS = dict(ef.metrics.catalog().select("name", "unit_power").rows())
COUNT_ROWS = {"rse", "adjusted_r2", "top_share"}  # a heavy row is still one row to these
seeded = settings(max_examples=20, derandomize=True, database=None, deadline=None)

# Quarters are exact in binary, and few enough that ties, constants and perfect rows all occur.
QUARTERS = st.integers(1, 80).map(lambda count: count / 4)
FLOATS = st.floats(-1e6, 1e6).map(lambda value: round(value, 6))


@st.composite
def samples(draw, values=QUARTERS, weights=None):
    """Whole-number weights, never all zero. Only some samples have them if `weights` is None."""
    row = st.tuples(values, values, QUARTERS, st.integers(0, 4))
    y, p, scale, w = np.array(draw(st.lists(row, min_size=1, max_size=25)), dtype=float).T.copy()
    w[0] = max(w[0], 1)
    return Sample(y, p, scale, w if (draw(st.booleans()) if weights is None else weights) else None)


def score(sample, names, k=1):
    metrics = [request(name, k) for name in names]
    row = only(pl.DataFrame(sample.columns()).err.summary(**sample.options(), metrics=metrics))
    return {name: row[name] for name in names}


def near(value):
    return None if value is None else pytest.approx(value, rel=1e-7, abs=1e-9)


def same(scores):
    return {name: near(value) for name, value in scores.items()}


def rmse_lies_between_mae_and_its_multiple(score, sample):
    mae, rmse = score(sample, ["mae", "rmse"]).values()
    assert mae * (1 - 1e-12) <= rmse <= np.sqrt(len(sample.y)) * mae * (1 + 1e-12)


def mse_splits_both_ways(score, sample):
    s = score(sample, ["mse", "resid_var", "bias", "abs_var", "mae"])
    assert s["resid_var"] + s["bias"] ** 2 == near(s["mse"])
    assert s["abs_var"] + s["mae"] ** 2 == near(s["mse"])
    assert min(s["resid_var"], s["abs_var"]) >= 0


def metrics_scale_by_their_unit_power(score, sample, k=60):
    names = [name for name, power in POWERS.items() if power is not None]
    scaled = score(sample.times(k), names, k)
    undone = {name: value and value / k ** POWERS[name] for name, value in scaled.items()}
    assert undone == same(score(sample, names))


def weights_are_repeats(score, sample):
    names = [name for name in POWERS if name not in COUNT_ROWS]
    repeated = sample.take(np.repeat(np.arange(len(sample.y)), sample.w.astype(int)))
    assert score(sample, names) == same(score(replace(repeated, w=None), names))


def zero_weight_is_removal(score, sample):
    outlier = {"y": 900.0, "p": 0.25, "scale": 1.0, "w": 0.0}
    padded = Sample(**{field: np.append(getattr(sample, field), value) for field, value in outlier.items()})
    assert score(padded, POWERS) == same(score(sample.take(sample.w > 0), POWERS))


def row_order_is_irrelevant(score, sample):
    shuffled = sample.take(np.random.default_rng(8).permutation(len(sample.y)))
    assert score(shuffled, POWERS) == same(score(sample, POWERS))


@seeded
@given(samples(FLOATS, weights=False))
def test_rmse_lies_between_mae_and_its_multiple(sample):
    rmse_lies_between_mae_and_its_multiple(score, sample)


@seeded
@given(samples(FLOATS))
def test_mse_splits_both_ways(sample):
    mse_splits_both_ways(score, sample)


@seeded
@given(samples(), st.sampled_from([2**-20, 3, 60, 100_000]))
def test_metrics_scale_by_their_unit_power(sample, k):
    metrics_scale_by_their_unit_power(score, sample, k)


@seeded
@given(samples(weights=True))
def test_weights_are_repeats(sample):
    weights_are_repeats(score, sample)


@seeded
@given(samples(weights=True))
def test_zero_weight_is_removal(sample):
    zero_weight_is_removal(score, sample)


@seeded
@given(samples())
def test_row_order_is_irrelevant(sample):
    row_order_is_irrelevant(score, sample)


@seeded
@given(samples())
def test_a_grouped_row_equals_the_filtered_frame(sample):
    names = [name for name in POWERS if name != "share"]  # which is about the other segments
    group = np.arange(len(sample.y)) % 2
    df = pl.DataFrame({**sample.columns(), "group": group})
    table = rows(df.err.summary(**sample.options(), by="group", metrics=[request(name) for name in names]))
    assert [row["group"] for row in table] == sorted(set(group))
    for row in table:
        assert {name: row[name] for name in names} == same(score(sample.take(group == row["group"]), names))


def with_mae(mistake):
    """A scoring function that is right except for its mae."""
    return lambda sample, names, k=1: score(sample, names, k) | {"mae": mistake(sample)}


@pytest.mark.parametrize(
    ("law", "mistake"),
    [
        (rmse_lies_between_mae_and_its_multiple, lambda s: abs(s.r).sum()),
        (mse_splits_both_ways, lambda s: np.median(abs(s.r))),
        (metrics_scale_by_their_unit_power, lambda s: s.mean(s.r**2)),
        (weights_are_repeats, lambda s: abs(s.r).mean()),
        (zero_weight_is_removal, lambda s: (s.weights * abs(s.r)).mean()),
        (row_order_is_irrelevant, lambda s: abs(np.sort(s.y) - s.p).mean()),
    ],
    ids=["a sum", "a median", "squares", "no weights", "divided by rows", "misaligned"],
)
def test_the_laws_can_fail(law, mistake):
    sample = Sample(
        *np.array([[3, 9, 4, 12, 7], [5, 4, 5, 20, 4], [1, 1, 1, 1, 1], [1, 3, 2, 1, 1]], dtype=float)
    )
    law(score, sample)
    with pytest.raises(AssertionError):
        law(with_mae(mistake), sample)
