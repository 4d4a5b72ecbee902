import datetime as dt

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, only

SALES = pl.DataFrame(
    {
        "id": range(5),
        "shop": ["b", "a", "b", None, "a"],
        "y": [1, 2, 3, 4, 5],
        "p": [2.0, 1.0, 2.0, 4.0, 9.0],
        "q": [1.5, 2.5, 3.5, 4.5, None],
        "baseline": [3, 3, 3, 3, 3],
    }
)


def test_it_sums_the_cases_that_all_models_cover(frame):
    with pytest.warns(ef.ErrframeWarning, match="'q'"):
        summed = frame(SALES).err("y", ["p", "q"], missing="each").total("shop")
    expected = {
        "shop": ["a", "b", None],
        "y": [2, 4, 4],
        "p": [1, 4, 4],
        "q": [2.5, 5, 4.5],
        "baseline": [3, 6, 3],
    }
    assert columns(summed.frame) == expected
    assert columns(summed.summary())["skill"] == pytest.approx([1 - 1 / 4, 1 - 2 / 4])


@pytest.mark.parametrize("by", [None, "shop"])
@pytest.mark.parametrize("baseline", [None, "q", 2.0])
def test_the_long_layout_gives_the_wide_numbers(by, baseline):
    long = SALES.unpivot(["p", "q"], index=["id", "shop", "y", "baseline"], variable_name="model").drop_nulls(
        "value"
    )
    with pytest.warns(ef.ErrframeWarning):
        found = long.err("y", "value", model="model", key="id", baseline=baseline).total(by)
    wide = SALES.head(4).err("y", ["p", "q"], baseline=baseline).total(by)
    metrics = ["mae", "base_mae"]
    assert columns(found.summary(metrics=metrics)) == close_to(wide.summary(metrics=metrics))
    assert by or wide.summary(metrics=metrics)["base_mae"][0] == 2


def test_sums_are_taken_before_logs_and_after_rates(frame):
    df = frame({"y": [1, 3], "p": [4, 4], "price": [10, 1]})
    assert only(df.err("y", "p", score_on="log").total().summary(metrics="mae"))["mae"] == pytest.approx(
        np.log(2)
    )
    assert only(df.err("y", "p", unit="km", to="m").total().summary(metrics="mae"))["mae"] == 4000
    in_money = df.err("y", "p", to=ef.unit("EUR", times="price")).total()
    found = only(in_money.summary(metrics="mae", tidy=True))
    assert (found["value"], found["unit"]) == (31, "EUR")


def test_quantiles_are_dropped_and_the_model_keeps_its_name():
    model = ef.quantiles({0.1: "q", 0.5: "p", 0.9: "baseline"}, name="wide")
    summed = SALES.err("y", [model], baseline="mean").total()
    assert columns(summed.frame) == {"y": [15], "wide": [18]}
    with pytest.raises(ef.ErrframeError, match="no quantiles"):
        summed.summary(metrics="crps")


def test_periods_and_durations(frame):
    days = [dt.date(2024, month, 9) for month in (1, 1, 2)]
    hours = [dt.timedelta(hours=hour) for hour in (1, 2, 4)]
    e = frame({"day": days, "y": hours, "p": hours[::-1]}).err("y", "p", time="day")
    summed = e.total(ef.period("day", "1mo"))
    assert columns(summed.frame)["y"] == [dt.timedelta(hours=3), dt.timedelta(hours=4)]
    assert only(summed.summary(metrics="mae"))["mae"] == 3 * 3600


def hierarchy():
    """Three items are scored, in two states. A fourth has only a history."""
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 1, 20), eager=True).to_frame("ds")
    history = pl.DataFrame({"unique_id": list("abcd")}).join(days, how="cross")
    history = history.with_columns(y=np.random.default_rng(0).poisson(3, 80).astype(float))
    cv = history.join(days[[12, 14]].rename({"ds": "cutoff"}), how="cross")
    cv = cv.filter(
        (pl.col("ds") - pl.col("cutoff")).dt.total_days().is_between(1, 4), pl.col("unique_id") != "d"
    )
    state = pl.col("unique_id").replace_strict({"a": "N", "b": "S", "c": "N", "d": "N"})
    return cv.with_columns(state=state, p=pl.col("y") / 2 + 1, q=3.0), history, state


@pytest.mark.parametrize("by", [[], ["state"]])
def test_a_backtest_learns_anew_from_the_summed_history(frame, by):
    cv, history, state = hierarchy()
    past = (
        history.filter(pl.col("unique_id") != "d")
        .with_columns(state=state)
        .group_by(*by, "ds")
        .agg(pl.sum("y"))
    )
    sums = cv.group_by(*by, "cutoff", "ds").agg(pl.col("y", "p", "q").sum()).sort(*by, "cutoff", "ds")
    expected = sums.err.backtest(train=past, series=by, season=7)
    found = frame(cv).err.backtest(train=frame(history), season=7).total(by or None)
    assert columns(found.summary(ci=0.9)) == close_to(expected.summary(ci=0.9))
    assert columns(found.total().summary(by="horizon")) == close_to(expected.total().summary(by="horizon"))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Int64])
def test_groups_that_only_the_history_has(frame, dtype):
    series, time = np.indices((3, 8)).reshape(2, -1)
    history = pl.DataFrame({"unique_id": series, "ds": time, "y": (series + 1.0) * time})
    history = history.with_columns(state=(pl.col("unique_id") % 2).cast(pl.String).cast(dtype))
    cv = history.filter(pl.col("ds") == 7).drop("state").with_columns(p=1.0)
    bt = frame(cv).err.backtest(train=frame(history.with_columns(week="ds")))
    summed = columns(bt.total("state").frame)
    assert list(map(int, summed["state"])) == [0, 1]
    assert (summed["y"], summed["p"], summed["baseline"]) == ([28, 14], [2, 1], [24, 12])
    with pytest.raises(ValueError, match="'week' varies within a series"):
        bt.total("week")


def test_a_history_in_long_layout_counts_once_and_weights_add_up():
    cv, history, _ = hierarchy()
    cv = cv.with_columns(value=pl.col("unique_id").replace_strict({"a": 1, "b": 2, "c": 5}))
    twice = history.join(cv.select("cutoff").unique(), how="cross")
    found, expected = (
        cv.err.backtest(train=train, average_weight="value").total("state") for train in (twice, history)
    )
    each = expected.summary(pred="p", by="state")["rmsse"]
    assert only(found.summary(pred="p"))["rmsse"] == pytest.approx((6 * each[0] + 2 * each[1]) / 8)


@pytest.mark.parametrize("baseline", ["q", "mean"])
def test_a_stated_baseline_stays(baseline):
    cv, history, _ = hierarchy()
    found = cv.err.backtest(pred="p", train=history, baseline=baseline).total().summary(metrics="base_mae")
    sums = cv.group_by("cutoff", "ds").agg(pl.sum("y", "q")).with_columns(mean=pl.mean("y"))
    assert found["base_mae"][0] == pytest.approx((sums["y"] - sums[baseline]).abs().mean())


@pytest.mark.parametrize("season", [None, 7])
def test_a_total_that_lacks_some_series_has_the_baseline_of_the_rest(frame, season):
    cv, history, _ = hierarchy()
    bt = frame(cv[1:]).err.backtest(train=frame(history), season=season)
    with pytest.warns(ef.ErrframeWarning, match="not scored in 1 total"):
        found = columns(bt.total("state").frame)
    keys = ["state", "cutoff", "ds"]
    expected = pl.DataFrame(columns(bt.frame)).group_by(keys).agg(pl.sum("y", "baseline")).sort(keys)
    assert (found["y"], found["baseline"]) == (expected["y"].to_list(), expected["baseline"].to_list())


def test_refusals():
    cv, history, _ = hierarchy()
    with pytest.raises(ef.ErrframeError, match="must not vary within a series"):
        cv.err.backtest(train=history).total("horizon")
    with pytest.raises(ef.ErrframeError, match="count twice"):
        pl.concat([cv, cv.head(1)]).err.backtest(train=history).total("state")
    with pytest.raises(ef.ErrframeError, match="true zero"):
        cv.err("ds", "cutoff").total()
    with pytest.raises(ef.ErrframeError, match="two columns 'y'"):
        cv.err("y", "p").total("y")
    with pytest.raises(ef.ErrframeError, match="cannot use `weight`"):
        cv.err("y", "p").total(weight="q")


def test_an_expression_does_not_take_the_place_of_y():
    e = pl.DataFrame({"y": [1, 2], "p": [2, 2]}).err("y", "p")
    assert e.total(baseline=pl.col("y") * 3).summary(metrics=["mae", "base_mae"]).row(0) == (1, 1, 6, 0)
    with pytest.raises(ValueError, match="two columns 'y'"):
        e.total(pred=pl.col("y") * 3)
