"""An actual in a row's own fold, or after its cutoff, changes not one bit of what that row is given."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import errframe  # noqa: F401

SIZE = 12
SEEDED = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def column(values):
    return st.lists(values, min_size=SIZE, max_size=SIZE)


# Far apart in size, so that a sum from which one was subtracted again would show it.
ACTUALS = column(st.none() | st.floats(0.001, 1) | st.floats(1, 1e18))
FRAMES = st.fixed_dictionaries(
    {
        "y": ACTUALS,
        "other": ACTUALS,
        "p": column(st.floats(-3, 3)),
        "w": column(st.sampled_from([0.0, 0.1, 0.3, 1.0, 7.0])),
        "g": column(st.sampled_from(["a", "a", "b", None])),
        "fold": column(st.integers(0, 2)),
        "t": st.permutations(range(SIZE + 3)).map(lambda times: times[:SIZE]),
        "cutoff": column(st.sampled_from([4, 9])),
    }
).map(
    lambda data: pl.DataFrame(data, schema_overrides={"y": pl.Float64, "other": pl.Float64, "g": pl.String})
)


def assert_blind(add, df, *, rows, hidden):
    changed = df.with_columns(y=pl.when(hidden).then("other").otherwise("y"))
    before, after = (add(each).filter(rows).drop("y").rows() for each in (df, changed))
    assert before == after


@pytest.mark.parametrize(
    "add",
    [
        lambda df: df.err.with_baseline("y", fold="fold"),
        lambda df: df.err.with_baseline("y", fold="fold", by="g", weight="w"),
        lambda df: df.err.with_baseline("y", "median", fold="fold", by="g", weight="w"),
        lambda df: df.err.back_transform("y", "p", fold="fold", weight="w"),
    ],
    ids=["mean", "weighted mean by group", "weighted median by group", "smearing"],
)
@SEEDED
@given(df=FRAMES, fold=st.integers(0, 2))
def test_own_fold(add, df, fold):
    assert_blind(add, df, rows=pl.col("fold") == fold, hidden=pl.col("fold") == fold)


@pytest.mark.parametrize("method", ["mean", "median"])
@SEEDED
@given(df=FRAMES, row=st.integers(0, SIZE - 1))
def test_own_row(method, df, row):
    own = pl.int_range(pl.len()) == row
    assert_blind(lambda df: df.err.with_baseline("y", method, by="g", weight="w"), df, rows=own, hidden=own)


@pytest.mark.parametrize(("method", "season"), [("naive", None), ("seasonal_naive", 2), ("drift", None)])
@SEEDED
@given(df=FRAMES, now=st.integers(3, SIZE))
def test_forecasts(method, season, df, now):
    def add(df, **options):
        return df.err.with_baseline("y", method, by="g", time="t", season=season, **options)

    t = pl.col("t")
    assert_blind(add, df.drop("cutoff"), rows=t <= now, hidden=t >= now)
    assert_blind(lambda df: add(df, train=df, cutoff="cutoff"), df, rows=pl.col("cutoff") == 4, hidden=t > 4)


@pytest.mark.parametrize("season", [None, 2])
@SEEDED
@given(df=FRAMES, cutoff=st.sampled_from([4, 9]))
def test_scales(season, df, cutoff):
    def add(df):
        return df.err.with_naive_scale("y", train=df, by="g", time="t", season=season, cutoff="cutoff")

    assert_blind(add, df, rows=pl.col("cutoff") == cutoff, hidden=pl.col("t") > cutoff)


def test_the_law_can_fail():
    df = pl.DataFrame({"y": [1.0, 2.0], "other": [5.0, 5.0]})
    with pytest.raises(AssertionError):
        assert_blind(lambda df: df.err.with_baseline("y"), df, rows=pl.lit(True), hidden=pl.lit(True))
