"""Whatever the frame, a verb gives a result or an errframe error, and every backend gives the same."""

import datetime as dt
import math
import re
import warnings
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import errframe as ef
from tests.backends import LOCAL, columns

INTERNAL = re.compile(
    r"\b(pred\d|by\d|case\d|cluster\d|key\d|metric\d|atom \d|sum \d|fixed \d|\w+_raw\b(?<!p_raw)|\w+_in\b)"
)
NAMES = [
    "n",
    "row",
    "model",
    "resid",
    "err",
    "y",
    "weight",
    "time",
    "segment",
    "mae",
    "value",
    "index",
    "len",
    "*",
    "^a.*$",
    "a b",
]
DAYS = [dt.datetime(2024, 1, 1) + dt.timedelta(days=45 * i) for i in range(8)]

NUMBERS = [
    *((pl.Float64, [unit * k for k in (-2.0, 0.0, 1.0, 1.5, 4.0, 7.0)]) for unit in (1, 1, 1e150, 1e-150)),
    (pl.Float64, [1.0, 2.5, 3.0, float("nan")]),
    (pl.UInt8, [0, 3, 200, 255]),
    (pl.Int64, [1]),
    (pl.Float64, [None]),
    (pl.Boolean, [True, False]),
    (pl.Decimal(10, 2), [Decimal("1.25"), Decimal("3.50")]),
]
OTHERS = [
    (pl.String, ["a", "b", "", "missing", "other"]),
    (pl.Enum(["z", "a", "unused"]), ["z", "a"]),
    (pl.Datetime("us"), DAYS),
    (pl.Datetime("us", "Europe/London"), DAYS),
    (pl.Duration("ms"), [dt.timedelta(minutes=k) for k in (1, 2, 90)]),
    (pl.List(pl.Int64), [[1], [2, 3]]),
    (pl.Struct({"a": pl.Int64}), [{"a": 1}, {"a": 2}]),
    (pl.Float64, [1.0, 2.0, float("inf")]),
]

VERBS = {
    "summary": lambda e, c: e.summary(
        by=c.key, metrics=["mae", "rmse", "r2", "skill", "medae", "mape"], ci=0.95
    ),
    "tidy": lambda e, c: e.summary(by=c.key, tidy=True),
    "bins": lambda e, c: e.summary(by=ef.bins(c.key, q=3)),
    "period": lambda e, c: e.summary(by=ef.period(c.key, "1q")),
    "average": lambda e, c: e.summary(average=c.key, ci=0.9),
    "weights": lambda e, c: e.summary(weight=c.other, metrics=["mae", "p90", "r2"], ci=0.9),
    "long": lambda e, c: e.summary(model=c.key, key=c.other),
    "breakdown": lambda e, c: e.breakdown(),
    "worst": lambda e, c: e.worst(by=c.key, n=2, show=[]),
    "diagnose": lambda e, c: e.diagnose(by=c.key),
    "find_segments": lambda e, c: e.find_segments(min_rows=2).table,
    "compare": lambda e, c: e.compare(against=c.other, cluster=c.key),
    "compare in time": lambda e, c: e.compare(against=c.other, time=c.key, metric="mse"),
    "check": lambda e, c: e.check(against=c.other, by=c.key),
    "select": lambda e, c: e.select(c.y, [c.pred, c.other], fold=c.key).table,
    "report": lambda e, c: pl.DataFrame({"has text": [bool(str(e.report()))]}),
    "with_residuals": lambda e, c: e.with_residuals(),
    "with_baseline": lambda e, c: e.with_baseline(c.y, "median", by=c.key, fold=c.other),
    "naive": lambda e, c: e.with_baseline(c.y, "drift", time=c.key),
    "with_naive_scale": lambda e, c: e.with_naive_scale(c.y, train=c.frame, time=c.key),
    "back_transform": lambda e, c: e.back_transform(fold=c.key),
    "convert": lambda e, c: e.convert(c.y, "min", "s"),
}


class Case:
    def __init__(self, frame):
        self.frame = frame
        self.y, self.pred, self.other, self.key = frame.columns

    def without_noise(self, value):
        """0 for what rounding leaves of a sum that cancels: a pure number, or in y's unit or its square.

        The bands are narrow, so that a count or a ratio is still compared on data near 1e150.
        """
        scored = [column for column in self.frame.get_columns()[:3] if column.dtype.is_float()]
        size = max((abs(v) for column in scored for v in column if v and math.isfinite(v)), default=1)
        return 0 if any(1e-24 * unit < abs(value) < 1e-12 * unit for unit in (1, size, size**2)) else value

    def __repr__(self):
        return f"Case(pl.DataFrame({self.frame.to_dict(as_series=False)}, {self.frame.schema}))"


@st.composite
def cases(draw):
    height = draw(st.sampled_from([0, 1, 2, 6, 12]))
    names = draw(st.permutations(NAMES))[:4]
    usual = draw(st.sampled_from([NUMBERS[:1], NUMBERS[2:3], NUMBERS[3:4], NUMBERS, NUMBERS + OTHERS]))
    series = []
    for name, kinds in zip(names, [usual, usual, usual, NUMBERS + OTHERS], strict=True):
        dtype, pool = draw(st.sampled_from(kinds))
        values = st.sampled_from(pool + [None] * draw(st.booleans()))
        series.append(
            pl.Series(draw(st.lists(values, min_size=height, max_size=height)), dtype=dtype).alias(name)
        )
    return Case(pl.DataFrame(series))


def outcome(verb, case, backend):
    """The new floats and counts that the verb gives, or None if it refuses."""
    with warnings.catch_warnings(action="ignore", category=ef.ErrframeWarning):
        try:
            result = columns(verb(ef.err(backend(case.frame))(case.y, case.pred), case))
        except ef.CheckFailed as failure:
            result = columns(failure.table)
        except ef.ErrframeError as error:
            assert not INTERNAL.search(str(error))  # noqa: PT017
            return None
    assert not any(INTERNAL.search(label) for label in result)
    return {
        label: [case.without_noise(value) if isinstance(value, int | float) else math.nan for value in values]
        for label, values in result.items()
        if label not in case.frame.columns
    }


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(case=cases())
def test_a_result_or_a_clear_error_and_the_same_on_every_backend(verb, case):
    outcomes = {name: outcome(verb, case, backend) for name, backend in LOCAL.items()}
    # pandas may know less of a column's type than polars does, and so refuse less or more.
    first, *others = [found for found in outcomes.values() if found is not None] or [None]
    for other in others:
        assert other == {
            label: pytest.approx(values, rel=1e-6, abs=0, nan_ok=True) for label, values in first.items()
        }
    assert (outcomes["polars-eager"] is None) == (outcomes["polars-lazy"] is None)
