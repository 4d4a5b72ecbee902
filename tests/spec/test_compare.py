"""`compare`: the paired test, its direction, and its table."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import errframe as ef
from tests.backends import close_to, columns, only, rows, table_type

RNG = np.random.default_rng(7)
N = 240
Y = RNG.normal(50, 10, N)
OLD, NEW, SAME = (Y + RNG.normal(0, sd, N) for sd in (4, 2, 4))
DATA = pl.DataFrame(
    {
        "y": Y,
        "old": OLD,
        "new": NEW,
        "same": SAME,
        "g": RNG.choice(["a", "b", None], N).tolist(),
        "w": RNG.uniform(0.5, 2, N),
        "shop": RNG.integers(12, size=N),
        "day": np.arange(N) // 3,
    }
)
DEPENDENCE = [{}, {"weight": "w"}, {"cluster": "shop"}, {"time": "day"}, {"cluster": "shop", "time": "day"}]


def versus(df, pred="new", against="old", **options):
    return only(df.err.compare("y", pred, against=against, **options))


def test_independent_rows_give_the_paired_t_test(frame):
    df = frame(DATA)
    table = df.err.compare("y", "new", against="old", level=0.9)
    new, old = abs(Y - NEW), abs(Y - OLD)
    test = stats.ttest_rel(new, old)
    low, high = test.confidence_interval(0.9)
    expected = {"model": "new", "n": N, "dropped": 0, "mae": new.mean()}
    expected |= {"change": new.mean() / old.mean() - 1, "p_raw": test.pvalue, "p": test.pvalue}
    expected |= {"diff": new.mean() - old.mean(), "low": low, "high": high, "verdict": "better"}
    assert type(table) is table_type(df)
    assert list(columns(table)) == list(expected)
    assert only(table) == pytest.approx(expected)
    assert only(table)["p"] / test.pvalue == pytest.approx(1)


def test_p_is_holms_over_the_whole_table(frame):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    table = columns(frame(DATA).err.compare("y", ["same", "old", "new"], against="old", by="g"))
    assert table["g"] == ["a", "a", "b", "b", None, None]
    assert table["model"] == ["same", "new"] * 3
    assert table["p"] == pytest.approx(
        multitest.multipletests(table["p_raw"], method="holm")[1], rel=1e-9, abs=0
    )
    assert table["verdict"] == ["unclear", "better"] * 3


def test_the_verdict_follows_the_adjusted_p():
    df = pl.concat([DATA.with_columns(copy=i) for i in range(3)])
    p_raw = versus(DATA, "same")["p_raw"]
    asked = {"against": "old", "level": 1 - 1.01 * p_raw}
    assert versus(DATA, "same", **asked)["verdict"] != "unclear"
    assert set(df.err.compare("y", "same", by="copy", **asked)["verdict"]) == {"unclear"}


def test_diebold_mariano(frame):
    df = frame({"y": [0] * 6, "new": [3, 1] * 3, "old": [2] * 6, "t": range(6)})
    assert versus(df, metric="mse", time="t", horizon=2)["p"] == pytest.approx(0.314373, abs=1e-6)


@pytest.mark.parametrize("options", DEPENDENCE, ids=str)
def test_the_interval_touches_zero_at_the_level_of_p(options):
    row = versus(DATA, "same", level=1 - versus(DATA, "same", **options)["p_raw"], **options)
    assert min(abs(row["low"]), abs(row["high"])) == pytest.approx(0, abs=1e-8)


def test_long_layout_equals_wide(frame):
    long = DATA.with_row_index().unpivot(
        ["new", "old", "same"], index=["index", "y", "g", "w", "shop", "day"], variable_name="model"
    )
    asked = {"against": "old", "by": "g", "weight": "w", "cluster": "shop", "time": "day"}
    shuffled = frame(long.sample(fraction=1, shuffle=True, seed=0))
    assert columns(shuffled.err.compare("y", "value", model="model", key="index", **asked)) == close_to(
        DATA.err.compare("y", ["new", "same"], **asked)
    )


@pytest.mark.parametrize("metric", ["rmse", "r2", "skill", ef.metrics.within(2)], ids=str)
def test_the_verdict_follows_the_metrics_direction(metric):
    assert versus(DATA, metric=metric)["verdict"] == "better"
    assert versus(DATA, "old", "new", metric=metric)["verdict"] == "worse"


@pytest.mark.parametrize("options", DEPENDENCE, ids=str)
def test_medians_are_compared(options):
    row = versus(DATA, metric="medae", **options)
    assert row["verdict"] == "better"
    assert row["low"] < stats.norm.ppf(0.75) * (2 - 4) < row["high"] < 0
    assert versus(DATA, "same", metric="medae", **options)["verdict"] == "unclear"
    assert versus(DATA.with_columns(copy="old"), "copy", metric="medae", **options)["p"] == pytest.approx(1)


@pytest.mark.parametrize("metric", ["medae", "p90"])
def test_near_copies_do_not_differ_by_what_one_row_shows(metric):
    df = DATA.with_columns(new=OLD + 1e-4 * (SAME - Y))
    assert set(df.err.compare("y", "new", against="old", by="shop", metric=metric)["verdict"]) == {"unclear"}


def test_a_shared_huge_miss_does_not_decide_between_two_rmses():
    df = DATA.with_columns(y=Y + 1e4 * (np.arange(N) == 0))
    squares = stats.ttest_rel((df["y"] - SAME) ** 2, (df["y"] - OLD) ** 2)
    assert versus(df, "same", metric="rmse")["p"] == pytest.approx(squares.pvalue)


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"cluster": "item"}], ids=str)
@pytest.mark.parametrize("metric", ["mae", "rmse"])
def test_items_whose_days_look_alike_by_chance_get_no_verdict(metric, options):
    # Each forecast is as good as the other: the median is anywhere from 0 to 1, and the mean midway.
    item, day = np.divmod(np.arange(3500), 7)
    rate = np.log(2)
    sales = np.random.default_rng(1).poisson(rate, 3500)
    df = pl.DataFrame({"y": sales, "new": rate + 0.1, "old": rate - 0.1, "item": item, "day": day})
    table = df.err.compare("y", "new", against="old", by="item", metric=metric, **options)
    assert set(table["verdict"]) == {"unclear"}
    assert (table["low"] < table["high"]).all()


def test_change_is_over_the_size_of_a_negative_rival():
    row = versus(DATA.with_columns(old=pl.col("old") + 30), metric="r2")
    assert row["change"] == pytest.approx(row["diff"] / (row["diff"] - row["r2"]))
    assert row["change"] > 0


@pytest.mark.parametrize(
    ("shift", "verdict"), [(1, "better"), (-1, "better"), (-5, "unclear"), (-9, "worse")]
)
def test_bias_is_better_nearer_zero(shift, verdict):
    centred = NEW + (Y - NEW).mean()
    df = DATA.with_columns(old=centred + 5, new=centred + shift)
    assert versus(df, metric="bias")["verdict"] == verdict


def test_a_loss_of_your_own(frame):
    short = ef.metrics.loss("short", lambda y, pred: (y - pred).clip(lower_bound=0))
    expected = stats.ttest_rel((Y - SAME).clip(0), (Y - OLD).clip(0)).pvalue
    assert versus(frame(DATA), "same", metric=short)["p"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_scaling_or_shifting_y_never_changes_p(metric, options):
    expected = versus(DATA, "same", metric=metric, **options)["p"]
    for times, plus in [(1e150, 0), (1e-150, 0), (1, 1e9)]:
        moved = DATA.with_columns(pl.col("y", "old", "same") * times + plus)
        assert versus(moved, "same", metric=metric, **options)["p"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
@pytest.mark.parametrize("metric", ["mae", "bias"])
def test_models_that_differ_only_by_rounding_are_unclear(metric, options):
    df = DATA.with_columns(copy="old", nudged=np.nextafter(OLD, Y))
    copy, nudged = rows(df.err.compare("y", ["copy", "nudged"], against="old", metric=metric, **options))
    assert [copy[name] for name in ("diff", "low", "high", "p")] == pytest.approx([0, 0, 0, 1])
    assert copy["verdict"] == nudged["verdict"] == "unclear"


def test_a_near_copy_has_an_interval_that_agrees_with_p():
    row = versus(DATA.with_columns(new=OLD + 1e-7 * (SAME - Y)), metric="mse")
    assert row["p"] > 0.05
    assert row["low"] < 0 < row["high"]


def test_a_constant_gain_is_certain():
    row = versus(DATA.with_columns(new=Y + 1, old=Y + 2))
    assert [row[name] for name in ("low", "high", "p", "verdict")] == pytest.approx([-1, -1, 0, "better"])


def test_a_perfect_rival_leaves_change_undefined():
    row = versus(DATA.with_columns(old="y"))
    assert (row["change"], row["verdict"]) == (None, "worse")


def test_segments_too_small_to_test_cost_the_others_nothing(frame):
    df = DATA.with_columns(
        g=pl.int_range(pl.len()).clip(0, 2), y=pl.when(pl.int_range(pl.len()) > 0).then("y")
    )
    empty, single, rest = rows(frame(df).err.compare("y", "new", against="old", by="g"))
    assert (empty["n"], empty["diff"], empty["p"], empty["verdict"]) == (0, None, None, "unclear")
    assert (single["n"], single["low"], single["p"], single["verdict"]) == (1, None, None, "unclear")
    assert rest["p"] == rest["p_raw"]


@pytest.mark.parametrize("missing", ["drop", "each"])
def test_models_are_compared_on_shared_rows(frame, missing):
    df = frame({"y": [0, 0, 0], "new": [2, 2, 50], "old": [3, 3, None]})
    with pytest.warns(ef.ErrframeWarning, match=r"'old' \(1 row\)"):
        row = versus(df, missing=missing)
    assert (row["n"], row["dropped"], row["mae"], row["diff"]) == (2, 1, 2, -1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "ratio"}, "no direction"),
        ({"metric": "max_error"}, "rests on an extreme"),
        ({"horizon": 2}, "needs `time`"),
        ({"horizon": 0, "time": "day"}, "whole number"),
        ({"level": 95}, "between 0 and 1"),
        ({"against": "olf"}, "Did you mean 'old'"),
        ({"pred": "old"}, "old"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ef.ErrframeError, match=message):
        versus(DATA, **options)
