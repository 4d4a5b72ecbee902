"""with_baseline: means and medians. The forecasts are in test_with_baseline_forecasts.py."""

import datetime as dt
import math
import random
import statistics

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import LOCAL, close_to, columns, dtypes, only

CENTRES = {"mean": statistics.fmean, "median": statistics.median}


def baseline(df, *args, **options):
    return columns(df.err.with_baseline("y", *args, **options))["baseline"]


def sample(seed, n):
    rng = random.Random(seed)
    return {
        "y": [
            rng.choice([None, math.nan]) if rng.random() < 0.15 else rng.randint(0, 9) / 2 for _ in range(n)
        ],
        "w": [rng.choice([0, 1, 1, 2, 5, None]) for _ in range(n)],
        "g": [rng.choice(["a", "a", "b", None, f"rare{rng.randrange(9)}"]) for _ in range(n)],
        "f": [rng.choice([0, 1, 2, None]) for _ in range(n)],
    }


def by_loop(data, known, method, *, weight=None, by=None, fold=None):
    def centre(i, grouped):
        values = [
            y
            for j, y in enumerate(known["y"])
            if y is not None and y == y
            if not grouped or known[by][j] == data[by][i]
            if known is not data or j != i
            if fold is None or known[fold][j] != data[fold][i]
            for _ in range(1 if weight is None else known[weight][j] or 0)
        ]
        return CENTRES[method](values) if values else centre(i, False) if grouped else None

    return pytest.approx([centre(i, by is not None) for i in range(len(data["y"]))])


@pytest.mark.parametrize("method", CENTRES)
@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"weight": "w"}, {"by": "g", "weight": "w"}], ids=str)
def test_agrees_with_a_loop(frame, method, options):
    data, train = sample(1, 40), sample(2, 30)
    assert baseline(frame(data), method, **options) == by_loop(data, data, method, **options)
    assert baseline(frame(data), method, train=frame(train), **options) == by_loop(
        data, train, method, **options
    )
    assert baseline(frame(data), method, fold="f", **options) == by_loop(
        data, data, method, fold="f", **options
    )


@pytest.mark.parametrize("seed", range(20))
def test_median_of_the_other_folds_with_ties_and_fractional_weights(seed):
    data = sample(seed, 3 + seed)
    df = pl.DataFrame(data, strict=False).with_columns(pl.col("w") / 10)
    options = {"by": "g", "weight": "w", "fold": "f"}
    assert baseline(df, "median", **options) == by_loop(data, data, "median", **options)


@pytest.mark.parametrize("seed", range(12))
def test_median_of_the_other_rows_in_small_groups_with_ties(seed):
    data = sample(seed, 1 + seed)
    for by in (None, "g"):
        assert baseline(pl.DataFrame(data, strict=False), "median", by=by) == by_loop(
            data, data, "median", by=by
        )


def test_one_fold_a_row_is_not_quadratic_and_order_is_kept():
    n = 120_001
    y = np.random.default_rng(0).permutation(n).astype(float)
    df = pl.LazyFrame({"y": y, "f": np.arange(n)})
    np.testing.assert_allclose(baseline(df, fold="f"), (y.sum() - y) / (n - 1))
    np.testing.assert_array_equal(baseline(df, "median", fold="f"), n // 2 - np.sign(y - n // 2) / 2)
    np.testing.assert_array_equal(baseline(df, "median"), baseline(df, "median", fold="f"))
    np.testing.assert_array_equal(baseline(df, by="f", train=df), y)


def test_a_single_fold_has_no_others(frame):
    for method in CENTRES:
        assert baseline(frame({"y": [1, 2], "f": [0, 0]}), method, fold="f") == [None, None]


def test_train_comes_before_fold_and_the_frame_needs_no_actuals(frame):
    assert baseline(frame({"f": [0, 1]}), train=frame({"y": [2, 4]}), fold="f") == [3, 3]


@pytest.mark.parametrize("other", LOCAL)
def test_train_may_be_of_any_library_and_key_type(frame, other):
    df = pl.DataFrame({"g": pl.Series(["b", "a", "c"], dtype=pl.Enum(["c", "b", "a"])), "k": [1, 1, 1]})
    train = {"g": ["a", "b"], "k": [1.0, 1.0], "y": [1, 5]}
    assert baseline(frame(df), by=["g", "k"], train=LOCAL[other](train)) == [5, 1, 3]


def test_bins_and_periods_are_groups(frame):
    days = [dt.date(2024, month, 9) for month in (1, 1, 2, 2)]
    train = frame({"y": [1, 3, 10, 20], "x": [1, 2, 3, 4], "day": days})
    df = frame({"x": [100.0, 2.4], "day": [dt.date(2024, 2, 1), dt.date(2024, 1, 31)]})
    assert baseline(df, by=ef.bins("x", q=2), train=train) == [15, 2]
    assert baseline(df, by=ef.period("day", "1mo"), train=train) == [15, 2]
    assert baseline(train, by=ef.bins("x", q=2)) == [3, 1, 20, 10]
    assert baseline(df, by=ef.bins("x", q=2, weight="x"), train=train) == [20, pytest.approx(14 / 3)]


def test_it_only_adds_a_column(frame):
    df = frame({"y": [1, 3], "baseline": ["x", "z"], "^y.*$": [True, False]})
    with pytest.warns(ef.ErrframeWarning, match="keeps its own 'baseline'"):
        result = df.err.with_baseline("y")
    assert type(result) is type(df)
    assert columns(result) == columns(df) | {"baseline_err": [3, 1]}
    assert dtypes(df).items() <= dtypes(result).items()
    assert columns(df.err.with_baseline("y", by="^y.*$", train=df, name="own"))["own"] == [1, 3]


def test_index_levels_are_keys_and_the_index_stays():
    df = pd.DataFrame({"y": [1, 5, 3]}, index=pd.Index(["a", "b", "a"], name="g"))
    result = df.err.with_baseline("y", by="g")
    pd.testing.assert_frame_equal(result, df.assign(baseline=[3.0, 2.0, 1.0]))


def test_a_lazy_frame_is_not_run_and_later_filters_do_not_change_it():
    runs = []
    df = pl.LazyFrame({"y": [1, 2, 6]}).map_batches(lambda rows: runs.append(1) or rows)
    result = df.err.with_baseline("y")
    assert not runs
    assert columns(result.filter(pl.col("y") > 2))["baseline"] == [1.5]
    assert columns(result.head(1))["baseline"] == [4]


@pytest.mark.parametrize("method", CENTRES)
def test_empty_frames(frame, method):
    full = pl.DataFrame({"y": [1.0], "g": ["a"]})
    for options in ({}, {"by": "g"}):
        assert baseline(frame(full.clear()), method, **options) == []
        assert baseline(frame(full.clear()), method, fold="g", **options) == []
        assert baseline(frame(full.clear()), method, train=frame(full), **options) == []
        assert baseline(frame(full), method, train=frame(full.clear()), **options) == [None]


@pytest.mark.parametrize(
    "start",
    [dt.timedelta(0), dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 0, 0, 0, 7, tzinfo=dt.UTC)],
    ids=str,
)
def test_the_baseline_of_durations_and_times_can_be_scored(frame, start):
    y = [start, start + dt.timedelta(days=1)]
    result = frame({"y": y, "p": y}).err.with_baseline("y")
    assert only(result.err.summary("y", "p", baseline="baseline"))["base_mae"] == pytest.approx(
        86_400, abs=1e-6
    )


@pytest.mark.parametrize("method", CENTRES)
def test_in_long_layout_a_case_counts_once(frame, method):
    wide = pl.DataFrame(sample(3, 20), strict=False).with_row_index("id")
    long = pl.concat([wide.with_columns(m=pl.lit("a")), wide.head(7).with_columns(m=pl.lit("b"))])
    e = frame(long).err("y", model="m", key="id", weight="w")
    for options in ({}, {"by": "g", "fold": "f"}):
        expected = baseline(frame(wide), method, weight="w", **options)
        assert columns(e.with_baseline(method=method, **options))["baseline"] == expected + expected[:7]
    for train in (long, wide):
        found = columns(e.with_baseline(method=method, train=frame(train), by="m"))["baseline"]
        assert found == baseline(frame(wide), method, weight="w", train=wide)[:1] * 27


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 2]}, "'y' disagrees for 1 key, such as id=7"),
        ({"f": [0, 1]}, "'f' disagrees"),
        ({"m": ["a", "a"]}, "repeated for 1 key"),
    ],
)
def test_long_layout_conflicts(frame, change, message):
    df = frame({"y": [1, 1], "f": [0, 0], "m": ["a", "b"], "id": [7, 7]} | change)
    with pytest.raises(ef.ErrframeError, match=message):
        baseline(df, fold="f", model="m", key="id")


def test_remembered_options_apply_where_they_can(frame):
    df = frame({"y": [2, 10], "p": [0, 0], "w": [3, 1], "t": [1, 2]})
    e = df.err("y", "p", weight="w", time="t", unit="km", to="m", score_on="log", baseline=1, missing="raise")
    assert columns(e.with_baseline()) == close_to(columns(df) | {"baseline": [10.0, 2.0]})
    assert columns(e.with_baseline(train=df))["baseline"] == [4, 4]
    assert columns(e.with_baseline(train=df, weight=None))["baseline"] == [6, 6]
    assert columns(e.with_baseline(method="naive"))["baseline"] == [None, 2]
    assert columns(e.with_baseline(train=frame({"y": [1, 3]})))["baseline"] == [2, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "average"}, "`method` must be one of 'mean'"),
        ({"time": "t"}, "cannot use `time`"),
        ({"cutoff": "t"}, "cannot use `cutoff`"),
        ({"season": 2}, "cannot use `season`"),
        ({"unit": "m"}, "cannot use `unit`"),
        ({"score_on": "log"}, "cannot use `score_on`"),
        ({"name": ["a"]}, "`name` must be one label"),
        ({"model": "g"}, "needs `key`"),
        ({"weight": "bad"}, r"negative in 'bad' \(1 row\)"),
        ({"by": ef.bins("y", q=2)}, "Binning on y"),
        ({"train": [1, 2]}, "In `train`: Expected a pandas or polars"),
        ({"train": pl.DataFrame({"Y": [1]})}, "In `train`: There is no column 'y'. Did you mean 'Y'"),
        ({"train": pl.DataFrame({"y": [1]}), "weight": "t"}, "In `train`: There is no column 't'"),
        ({"train": pl.DataFrame({"y": [math.inf]})}, "In `train`: There are infinite values in 'y'"),
        ({"train": pl.DataFrame({"y": ["4"]})}, "In `train`: Column 'y' holds text"),
        ({"train": pl.DataFrame({"y": [dt.timedelta(1)]})}, "numbers in one frame and durations"),
        ({"train": pl.DataFrame({"y": [1], "g": [1]}), "by": "g"}, "text in one frame and numbers"),
    ],
)
def test_refusals(frame, options, message):
    df = frame({"y": [1, 2], "t": [1, 2], "g": ["a", "b"], "bad": [1, -1]})
    with pytest.raises(ef.ErrframeError, match=message):
        baseline(df, **options)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (["A", "b "], ["A", "B"], "g='b ' where `train` has g='B'"),
        (["A", "New York"], ["A", "New\u00a0York"], "only by case, spaces or float width for 1 key"),
        ([2.0, 0.1], pl.Series([2.0, 0.1], dtype=pl.Float32), "g=0.1 where `train` has g=0.1000000014"),
        (["x", "z"], ["A", "B"], "No key of the frame is in `train`"),
    ],
)
def test_keys_that_were_meant_to_match(frame, ours, theirs, message):
    df, train = frame({"g": ours, "t": [2, 2]}), frame({"g": theirs, "t": [1, 1], "y": [1, 5]})
    for options in ({}, {"method": "naive", "time": "t"}):
        with pytest.raises(ef.ErrframeError, match=message):
            baseline(df, by="g", train=train, **options)


def test_keys_that_are_close_or_both_known_are_different_keys(frame):
    train = frame({"g": ["a", "A"], "x": [0.1, 0.2], "y": [1, 5]})
    df = frame({"g": ["A", "a"], "x": [0.1, 0.2 + 1e-10]})
    assert baseline(df, by="g", train=train) == [5, 1]
    assert baseline(df, by="x", train=train) == [1, 3]
