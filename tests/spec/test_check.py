"""`check`: what fails a gate, what only warns, and what the message says."""

import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats

import errframe as ef
from tests.backends import close_to, columns, only, rows, table_type

RNG = np.random.default_rng(11)
N = 600
Y = RNG.normal(50, 10, N)
MISS = RNG.normal(0, 2, N)
CITY = np.repeat(["Agra", "Delhi", "Pune"], [500, 90, 10])
DATA = pl.DataFrame({"y": Y, "old": Y + MISS, "new": Y + 0.5 * MISS, "city": CITY})
# Better overall, plainly worse in Delhi, and worse in Pune by one row alone.
UNEVEN = DATA.with_columns(
    new=Y + MISS * np.select([CITY == "Agra", CITY == "Delhi"], [0.5, 2], 1) + 20 * (np.arange(N) == N - 1)
)


def failure(df, pred="new", **options):
    with pytest.raises(ef.CheckFailed) as caught:
        df.err.check("y", pred, **options)
    return caught.value


def statuses(df, pred="new", **options):
    try:
        table = df.err.check("y", pred, **options)
    except ef.CheckFailed as failed:
        table = failed.table
    return columns(table)["status"]


def test_a_pass_returns_the_whole_frame_and_then_each_segment(frame):
    df = frame(DATA)
    result = df.err.check("y", "new", against="old", by="city")
    table = columns(result)
    assert type(result) is table_type(df)
    assert " ".join(table) == "city scope n dropped mae against_mae change p status"
    assert table["city"] == [None, "Agra", "Delhi", "Pune"]
    assert table["scope"] == ["overall", "segment", "segment", "segment"]
    assert table["n"] == [600, 500, 90, 10]
    assert table["change"] == pytest.approx([-0.5] * 4)
    assert table["status"] == ["ok"] * 4


def test_a_segment_fails_only_if_shown_to_be_worse(frame):
    df = frame(UNEVEN)
    failed = failure(df, against="old", by="city")
    assert isinstance(failed, AssertionError)
    assert type(failed.table) is table_type(df)
    assert columns(failed.table)["status"] == ["ok", "ok", "worse", "unclear"]
    assert "worse: 'new' in city='Delhi': mae is" in str(failed)
    assert "for 'old' (+100%, tolerance 5%, p = " in str(failed)
    assert "Pune" not in str(failed)


def test_segments_have_a_one_sided_paired_test_with_holm():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    new = abs(Y - UNEVEN["new"].to_numpy())
    p_raw = [
        stats.ttest_rel(new[city == CITY], 1.05 * abs(MISS[city == CITY]), alternative="greater").pvalue
        for city in np.unique(CITY)
    ]
    found = failure(UNEVEN, against="old", by="city").table["p"].to_list()
    assert found[1:] == pytest.approx(multitest.multipletests(p_raw, method="holm")[1], rel=1e-6, abs=0)


def test_unclear_segments_pass_with_one_warning():
    df = UNEVEN.filter(pl.col("city") != "Delhi")
    with pytest.warns(ef.ErrframeWarning, match="city='Pune'") as warned:
        assert statuses(df, against="old", by="city") == ["ok", "ok", "unclear"]
    assert [warning.filename for warning in warned] == [__file__]


@pytest.mark.parametrize("kind", ["cluster", "time", "average"])
def test_a_segment_that_is_one_cluster_period_or_series_is_tested_on_its_rows(kind):
    df = UNEVEN.with_columns(pl.col("city").rank("dense"))
    found, plain = (failure(df, against="old", by="city", **each).table for each in ({kind: "city"}, {}))
    assert columns(found.tail(3)) == close_to(plain.tail(3))


@pytest.mark.parametrize("options", [{"time": "day"}, {"metric": "medae"}, {"metric": "p90"}], ids=str)
def test_a_bad_segment_is_caught_over_a_week_or_by_a_quantile(options):
    df = UNEVEN.head(590).with_columns(
        day=pl.int_range(pl.len()) % 7, new=Y[:590] + MISS[:590] * np.where(CITY[:590] == "Agra", 0.5, 4)
    )
    assert statuses(df, against="old", by="city", **options)[1:] == ["ok", "worse"]


@pytest.mark.filterwarnings("ignore:The check passed")
def test_a_hundredfold_median_is_caught_on_few_skewed_rows():
    old, new = np.random.default_rng(0).lognormal(0, 1.5, (2, 600))
    g = np.arange(600) // 30
    df = pl.DataFrame({"y": 0, "old": old, "new": np.where(g < 5, 100, 1) * new, "g": g})
    found = statuses(df, against="old", by="g", metric="medae")[1:]
    assert [i for i, status in enumerate(found) if status == "worse"] == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:The check passed")
@pytest.mark.parametrize("metric", ["mae", "rmse", "poisson"])
def test_items_without_sales_prove_nothing_but_a_bad_one_is_caught(frame, metric):
    item = np.arange(6000) // 30
    sales = np.random.default_rng(0).poisson(0.1, 6000)
    df = frame({"y": sales, "old": [0.1] * 6000, "new": np.where(item == 0, 3, 0.108), "item": item})
    found = statuses(df, against="old", by="item", metric=metric)[1:]
    assert [i for i, status in enumerate(found) if status == "worse"] == [0]


def test_two_huge_misses_fail_though_they_are_not_significant(frame):
    miss = np.resize(MISS, 1000)
    df = frame({"y": np.zeros(1000), "old": miss, "new": np.r_[1e6, 1e6, miss[2:]]})
    assert only(df.err.compare("y", "new", against="old"))["verdict"] == "unclear"
    assert only(failure(df, against="old").table)["status"] == "worse"


@pytest.mark.parametrize("gate", [{"against": "old"}, {"limit": 5}], ids=str)
def test_every_prediction_missing_fails(frame, gate):
    df = frame(DATA.with_columns(new=pl.lit(None, pl.Float64)))
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        row = only(failure(df, **gate).table)
    assert (row["n"], row["mae"], row["status"]) == (0, None, "empty")


def test_a_frame_without_rows_fails(frame):
    df = frame(DATA.clear())
    assert statuses(df, against="old", by="city") == ["empty"]
    assert statuses(df, limit=1, model="city", key="old") == ["empty"]


def test_a_missing_prediction_fails_unless_the_rival_lacks_it_too(frame):
    data = {"y": [1, 2, 3, None], "new": [1, 2, None, None], "old": [2, 3, 4, 5], "g": list("aabc")}
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        failed = failure(frame(data), against="old", by="g")
    assert columns(failed.table)["status"] == ["missing", "ok", "missing", "ok"]
    assert "no prediction for 1 row" in str(failed)
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        assert statuses(frame(data | {"old": [2, 3, None, 5]}), against="old") == ["ok"]


@pytest.mark.parametrize(
    ("metric", "passes", "fails"),
    [("mae", 2, 1.9), ("max_error", 3, 2.9), ("r2", 0.9, 0.99), ("bias", 2, 1.9)],
)
def test_a_limit_follows_the_metrics_direction(metric, passes, fails):
    df = pl.DataFrame({"y": [10, 30], "new": [11, 33]})
    assert statuses(df, metric=metric, limit=passes) == ["ok"]
    assert statuses(df, metric=metric, limit=fails) == ["over limit"]


def test_rounding_does_not_cross_a_limit():
    assert statuses(pl.DataFrame({"y": [1.1, 2.2], "new": [1.0, 2.1]}), limit=0.1) == ["ok"]


def test_a_near_miss_reads_as_one():
    df = pl.DataFrame({"y": [0], "new": [2.00001], "day": [date(2024, 5, 1)]})
    message = str(failure(df, limit=2, by="day"))
    assert "in day=2024-05-01: mae is 2.00001 on 1 row, and the limit is 2" in message


def test_a_limit_holds_in_each_segment_and_the_reported_unit(frame):
    df = frame({"y": [0, 0, 0], "new": [1, 1, 3], "g": ["a", "a", None]})
    failed = failure(df, limit=120, by="g", unit="min", to="s")
    assert columns(failed.table)["status"] == ["ok", "ok", "over limit"]
    assert "g=None: mae is 180 s" in str(failed)


@pytest.mark.parametrize("metric", ["mae", "bias", "medae"])
def test_tolerance_is_relative_to_the_rival(metric):
    df = pl.DataFrame({"y": [0, 0], "old": [100, 100], "new": [-105, -105]})
    assert statuses(df, against="old", metric=metric) == ["ok"]
    assert statuses(df, against="old", metric=metric, tolerance=0.04) == ["worse"]


def test_a_score_may_fall_by_the_tolerance():
    assert statuses(DATA, "old", against="new", metric="r2") == ["ok"]
    assert statuses(DATA, "old", against="new", metric="r2", tolerance=0.01) == ["worse"]


@pytest.mark.parametrize("times", [1, 1e150, 1e-150])
def test_a_copy_passes_without_tolerance_at_any_scale(times):
    df = UNEVEN.with_columns(pl.col("y", "old", "new") * times).with_columns(copy="old")
    assert statuses(df, "copy", against="old", by="city", metric="mse", tolerance=0) == ["ok"] * 4
    assert statuses(df, against="old", by="city", metric="mse")[1:] == ["ok", "worse", "unclear"]


def test_an_undefined_metric_never_passes_in_silence():
    df = pl.DataFrame({"y": [1, 1, 2, 5], "new": [1, 2, 2, 5], "g": list("aabb")})
    assert "r2 is not defined" in str(failure(df.head(2), metric="r2", limit=0))
    with pytest.warns(ef.ErrframeWarning, match="r2 is not defined"):
        assert statuses(df, metric="r2", limit=0, by="g") == ["ok", "unclear", "ok"]


def test_long_layout_equals_wide(frame):
    wide = UNEVEN.with_columns(patchy=pl.when(pl.col("city") != "Pune").then("old")).with_row_index()
    long = wide.unpivot(["new", "old", "patchy"], index=["index", "y", "city"], variable_name="model")
    asked = {"against": "old", "by": "city"}
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        expected = failure(wide, ["new", "patchy"], **asked)
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        found = failure(frame(long.drop_nulls()), "value", model="model", key="index", **asked)
    assert columns(found.table) == close_to(expected.table)
    assert str(found) == str(expected)


def test_the_overall_row_leaves_whole_number_keys_exact(frame):
    df = frame({"y": [1, 2], "new": [1, 2], "id": [2**60 + 1, 2**60 + 2]})
    assert [row["id"] for row in rows(df.err.check("y", "new", limit=1, by="id"))][1:] == [
        2**60 + 1,
        2**60 + 2,
    ]


def test_a_long_list_of_failures_is_cut_and_survives_pickling():
    failed = pickle.loads(pickle.dumps(failure(DATA.with_row_index(), limit=0, by="index")))
    assert failed.table.height == N + 1
    assert "and 581 more" in str(failed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `against`"),
        ({"limit": float("nan")}, "finite"),
        ({"against": "old", "tolerance": -0.1}, "from 0 to 1"),
        ({"limit": 1, "metric": "ratio"}, "no direction"),
        ({"against": "new"}, "new"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        DATA.err.check("y", "new", **options)


def test_a_tolerance_that_looks_like_a_percentage_is_refused():
    with pytest.raises(ef.ErrframeError, match=r"pass 0\.05"):
        statuses(DATA, against="old", tolerance=5)


def test_many_items_just_within_the_tolerance_pass_though_their_rows_are_skewed(frame):
    """On Poisson sales of 4 a day, a forecast of 4.3 has 4.9% more mae than one of 4."""
    item = np.repeat(np.arange(500), 24)
    sales = np.random.default_rng(0).poisson(4, len(item))
    sales[:24] = [2, 3, 4] * 7 + [3, 4, 5]  # a quiet month, as one item in a few thousand has
    df = pl.DataFrame({"y": sales, "old": 4.0, "new": 4.3, "item": item})
    ruined = df.with_columns(new=pl.when(item=7).then(30).otherwise("new"))
    long = ruined.with_row_index().unpivot(["old", "new"], index=["index", "y", "item"])
    e = frame(long).err("y", "value", model="variable", key="index", metric="mae")
    with pytest.raises(ef.CheckFailed) as failure:
        e.check(against="old", by="item")
    table = pl.DataFrame(columns(failure.value.table))
    assert table.filter(scope="segment", status="worse")["item"].to_list() == [7]


def test_a_week_is_enough_to_single_out_one_segment_among_many():
    rng, shop, caught = np.random.default_rng(0), np.arange(4000) // 100, 0
    for old, new in rng.normal(size=(10, 2, 4000)):
        df = pl.DataFrame({"y": 0.0, "old": old, "new": new * np.where(shop, 1, 4), "shop": shop})
        with pytest.raises(ef.CheckFailed) as failure:
            df.with_columns(day=np.arange(4000) % 7).err("y", "new", time="day", metric="mae").check(
                against="old", by="shop", limit=0
            )
        caught += failure.value.table.filter(shop=0)["p"].item() < 0.05
    assert caught >= 9
