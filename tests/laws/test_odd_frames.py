"""A sound frame gives a result, an odd one may give an errframe error, and every backend gives the same."""

import datetime as dt
import math
import re
import warnings
from decimal import Decimal
from itertools import pairwise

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
DAYS = [dt.datetime(2024, 1, 1) + dt.timedelta(days=45 * i) for i in range(12)]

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
# What a sound frame may hold: values above zero with finite exponentials, and a key that suits the verb.
SOUND_NUMBERS = [
    (pl.Float64, [0.5, 1.0, 1.5, 4.0, 7.0]),
    (pl.Float32, [0.5, 1.0, 1.5, 4.0, 7.0]),
    (pl.UInt8, [1, 3, 20]),
    (pl.Decimal(10, 2), [Decimal("1.25"), Decimal("3.50")]),
]
GROUPS = [
    pl.Series(["", "missing", "other"] * 4),
    pl.Series(["z", "a"] * 6, dtype=pl.Enum(["z", "a", "unused"])),
    pl.Series([True, False] * 6),
    pl.Series([3, 200] * 6, dtype=pl.UInt8),
]
TIMES = [
    pl.Series(DAYS).cast(dtype) for dtype in (pl.Date, pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo"))
]
IN_TIME = ["bins", "explain_change", "period", "compare in time", "naive", "with_naive_scale"]
IN_TIME += ["backtest", "total of a backtest"]

VERBS = {
    "summary": lambda e, c: e.summary(
        by=c.key, metrics=["mae", "rmse", "r2", "skill", "medae", "mape"], ci=0.95
    ),
    "tidy": lambda e, c: e.summary(by=c.key, tidy=True),
    "bins": lambda e, c: e.summary(by=ef.bins(c.key, q=3)),
    "period": lambda e, c: e.summary(by=ef.period(c.key, "1q")),
    "average": lambda e, c: e.summary(average=c.key, ci=0.9),
    "weights": lambda e, c: e.summary(weight=c.other, metrics=["mae", "p90", "r2"], ci=0.9),
    "long": lambda e, c: e.summary(model=c.key, key=c.other, missing="each"),
    "breakdown": lambda e, c: e.breakdown(),
    "worst": lambda e, c: e.worst(by=c.key, n=2, show=[]),
    "diagnose": lambda e, c: e.diagnose(by=c.key),
    "find_segments": lambda e, c: e.find_segments(min_rows=2).table,
    "compare": lambda e, c: e.compare(against=c.other, cluster=c.key),
    "compare in time": lambda e, c: e.compare(against=c.other, time=c.key, metric="mse"),
    "ranking": lambda e, c: e.compare(c.y, [c.pred, c.other], by=c.key),
    "total": lambda e, c: e.total(c.key).summary(),
    "backtest": lambda e, c: backtest(e.frame, c).summary(ci=0.9),
    "total of a backtest": lambda e, c: backtest(e.frame, c).total([]).summary(by="horizon"),
    "quantiles": lambda e, c: e.summary(c.y, ef.quantiles({0.9: c.other}, point=c.pred), by=c.key, ci=0.9),
    "chart": lambda e, c: drawn(e.plot.residuals()),
    "check": lambda e, c: e.check(against=c.other, by=c.key),
    "select": lambda e, c: e.select(c.y, [c.pred, c.other], fold=c.key).table,
    "explain_change": lambda e, c: e.explain_change(over=ef.bins(c.key, q=2), metric="rmse").table,
    "report": lambda e, c: pl.DataFrame({"has text": [bool(str(e.report()))]}),
    "with_residuals": lambda e, c: e.with_residuals(),
    "with_baseline": lambda e, c: e.with_baseline(c.y, "median", by=c.key, fold=c.other),
    "naive": lambda e, c: e.with_baseline(c.y, "drift", time=c.key),
    "with_naive_scale": lambda e, c: e.with_naive_scale(c.y, train=c.frame, time=c.key),
    "back_transform": lambda e, c: e.back_transform(fold=c.key),
    "convert": lambda e, c: e.convert(c.y, "min", "s"),
}


def backtest(rows, case):
    """The later half of the rows, with all of them as history."""
    return ef.err(rows.tail(case.frame.height // 2)).backtest(case.y, case.pred, train=rows, time=case.key)


def drawn(chart):
    assert not INTERNAL.search(chart.to_json(validate=False))
    return pl.DataFrame()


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


def drawn_column(draw, kinds, height, gaps):
    dtype, pool = draw(st.sampled_from(kinds))
    values = st.sampled_from([*pool, None] if gaps else pool)
    return pl.Series(draw(st.lists(values, min_size=height, max_size=height)), dtype=dtype)


def named(draw, series):
    return Case(pl.DataFrame(dict(zip(draw(st.permutations(NAMES)), series, strict=False))))


@st.composite
def sound_cases(draw, keys):
    numbers = [drawn_column(draw, SOUND_NUMBERS, 12, gaps=False) for _ in range(2)]
    distinct = pl.Series(draw(st.permutations(range(1, 13)))).cast(numbers[0].dtype)
    return named(draw, [*numbers, distinct, draw(st.sampled_from(keys))])


@st.composite
def odd_cases(draw, keys):
    """Mostly with a key that suits the verb, or a refusal of the key would hide all else."""
    height = draw(st.sampled_from([12, 6, 2, 1, 0]))
    usual = draw(st.sampled_from([NUMBERS[:1], NUMBERS[2:3], NUMBERS[3:4], NUMBERS, NUMBERS + OTHERS]))
    numbers = [drawn_column(draw, usual, height, gaps=draw(st.booleans())) for _ in range(3)]
    key = draw(st.sampled_from([*keys, None, None]))
    if key is None:
        key = drawn_column(draw, NUMBERS + OTHERS, height, gaps=draw(st.booleans()))
    return named(draw, [*numbers, key.head(height)])


def outcome(verb, case, backend):
    """The new floats and counts that the verb gives, or its refusal."""
    with warnings.catch_warnings(action="ignore", category=ef.ErrframeWarning):
        try:
            result = columns(verb(ef.err(backend(case.frame))(case.y, case.pred), case))
        except ef.CheckFailed as failure:
            result = columns(failure.table)
        except ef.ErrframeError as error:
            assert not INTERNAL.search(str(error))  # noqa: PT017
            return error
    assert not any(INTERNAL.search(label) for label in result)
    return {
        label: [case.without_noise(value) if isinstance(value, int | float) else math.nan for value in values]
        for label, values in result.items()
        if label not in case.frame.columns
    }


def results(name, case):
    """Each backend's outcome, after checking that those with a result agree."""
    outcomes = {backend: outcome(VERBS[name], case, make) for backend, make in LOCAL.items()}
    found = {backend: each for backend, each in outcomes.items() if isinstance(each, dict)}
    for first, other in pairwise(found.values()):
        assert other == {
            label: pytest.approx(values, rel=1e-6, abs=0, nan_ok=True) for label, values in first.items()
        }
    # pandas may know less of a column's type than polars does, and so refuse less or more.
    assert ("polars-eager" in found) == ("polars-lazy" in found)
    return outcomes


@pytest.mark.parametrize("name", VERBS)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_sound_frame_is_never_refused(name, data):
    outcomes = results(name, data.draw(sound_cases(TIMES if name in IN_TIME else GROUPS)))
    assert not [each for each in outcomes.values() if isinstance(each, ef.ErrframeError)]


@pytest.mark.parametrize("name", VERBS)
def test_an_odd_frame_gives_a_result_or_a_clear_error(name):
    answered = []

    @settings(max_examples=16, derandomize=True, deadline=None, database=None)
    @given(case=odd_cases(TIMES if name in IN_TIME else GROUPS))
    def run(case):
        answered.append(isinstance(results(name, case)["polars-eager"], dict))

    run()
    assert sum(answered) >= len(answered) / 4, "too few frames get past the refusals to test the verb"
