"""Means over series, in every verb."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import errframe as ef
from tests.backends import close_to, columns, only


def draw():
    """`new` is better on the small series, and `old` on the one long series that is far larger."""
    rng = np.random.default_rng(0)
    series = np.repeat(np.arange(12), [300] + [10] * 11)
    size = np.where(series == 0, 3.0, 1.0)
    y = 20 * rng.gamma(3, size)
    new, old = (y + rng.laplace(size=y.size) * size * np.where(series, *sizes) for sizes in [(1, 2), (3, 1)])
    return pl.DataFrame(
        {"s": series, "y": y, "new": new, "old": old, "volume": series + 1.0, "naive_mse": size}
    )


DATA = draw()
EACH = (
    DATA.group_by("s")
    .agg(
        (pl.col("new", "old") - pl.col("y")).abs().mean(),
        pl.first("volume"),
        rmsse=((pl.col("y") - pl.col("new")) ** 2 / pl.col("naive_mse")).mean().sqrt(),
    )
    .sort("s")
)


def test_skill_and_rel_are_ratios_of_the_averages(frame):
    names = ["mae", "base_mae", "skill", "rel_mae"]
    row = only(frame(DATA).err.summary("y", "new", baseline="old", average="s", metrics=names))
    mae, base = EACH["new"].mean(), EACH["old"].mean()
    assert [row[name] for name in names] == pytest.approx([mae, base, 1 - mae / base, mae / base])


def test_a_weighted_average_gives_wrmsse(frame):
    row = only(frame(DATA).err.summary("y", "new", average="s", average_weight="volume", metrics="rmsse"))
    assert row["rmsse"] == pytest.approx(np.average(EACH["rmsse"], weights=EACH["volume"]))


def test_compare_is_the_paired_t_test_on_the_series(frame):
    e = frame(DATA).err("y", "new", metric="mae")
    assert only(e.compare(against="old"))["verdict"] == "worse"
    row = only(e(average="s").compare(against="old"))
    assert row["diff"] == pytest.approx((EACH["new"] - EACH["old"]).mean())
    assert row["p"] == pytest.approx(stats.ttest_rel(EACH["new"], EACH["old"]).pvalue)


def test_check_and_select_honour_it(frame):
    pooled = frame(DATA).err("y", ["new", "old"], metric="mae")
    assert only(pooled(average="s").check(against="old"))["mae"] == pytest.approx(EACH["new"].mean())
    assert (pooled.select().chosen, pooled(average="s").select().chosen) == ("old", "new")
    with pytest.raises(ef.CheckFailed):
        pooled.check(against="old")


@pytest.mark.parametrize("weight", [None, "w"])
def test_time_changes_the_interval_and_not_the_value(frame, weight):
    data = DATA.with_columns(t=pl.int_range(pl.len()).over("s"), w=pl.int_range(pl.len()) % 3)
    e = frame(data).err("y", ["new", "old"], average="s", average_weight="volume", weight=weight)
    names = ["rmse", "skill", "wape"]
    plain, timed = (columns(e.summary(metrics=names, ci=0.95, time=time)) for time in (None, "t"))
    for name in ["n", *names]:
        assert timed[name] == pytest.approx(plain[name])
    assert timed["rmse_high"] != pytest.approx(plain["rmse_high"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average": "s", "weight": "volume"}, "pass the column as `average_weight`"),
        ({"average_weight": "volume"}, "weighs the series of `average`"),
        ({"average": "s", "average_weight": "y"}, "varying in 12"),
    ],
)
def test_weights_that_cannot_mean_what_they_seem_to(frame, options, message):
    with pytest.raises(ef.ErrframeError, match=message):
        frame(DATA).err.summary("y", "new", **options)


def test_totals_and_their_shares_still_pool_rows(frame):
    e = frame(DATA.with_columns(small=pl.col("s") > 0)).err("y", "new")
    asked = {"by": "small", "metrics": ["share", "total_weight"]}
    assert columns(e.summary(**asked, average="s")) == close_to(e.summary(**asked))
