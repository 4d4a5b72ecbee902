import datetime as dt
import inspect
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from benchmarks import calibration_backtests
from tests.backends import close_to, columns, only, rows

DATA = Path(__file__).parents[1] / "data"
MODELS = ["AutoETS", "HistoricAverage", "SeasonalNaive"]


def from_statsforecast():
    return [pl.read_parquet(DATA / f"statsforecast_{name}.parquet") for name in ("backtest", "history")]


def small():
    """Two series and two overlapping windows of three steps."""
    history = pl.DataFrame(
        {"unique_id": ["a"] * 10 + ["b"] * 10, "ds": [*range(10)] * 2, "y": np.arange(20.0) ** 2 % 17}
    )
    cv = history.join(pl.DataFrame({"cutoff": [5, 6]}), how="cross")
    cv = cv.filter((pl.col("ds") - pl.col("cutoff")).is_between(1, 3))
    return cv.with_columns(near=pl.col("y") + 1, flat=8.0), history


def test_a_frame_of_statsforecast_as_it_comes(frame):
    cv, history = from_statsforecast()
    bt = frame(cv).err.backtest(train=frame(history), season="7d")
    added = columns(bt.frame)
    assert list(added) == [*cv.columns, "baseline", "naive_mae", "naive_mse", "horizon"]
    assert added["baseline"] == added["SeasonalNaive"]
    assert added["horizon"] == [*range(1, 11)] * 12
    table = columns(bt.summary())
    assert " ".join(table) == "model n mase rmsse wape pbias skill coverage80 msql dropped"
    assert table["model"] == MODELS
    assert table["skill"] == pytest.approx([1 - mase / table["mase"][2] for mase in table["mase"]])


def test_agrees_with_utilsforecast():
    losses = pytest.importorskip("utilsforecast.losses")
    evaluate = pytest.importorskip("utilsforecast.evaluation").evaluate
    cv, history = from_statsforecast()
    scaled = [partial(loss, seasonality=7) for loss in (losses.mase, losses.rmsse, losses.scaled_mqloss)]
    bt = cv.err.backtest(train=history, season=7)
    ours = bt.summary(by=["cutoff", "unique_id"], metrics=["mase", "rmsse", "msql", "coverage80"])
    for (cutoff,), window in cv.group_by("cutoff"):
        past = history.filter(pl.col("ds") <= cutoff)
        theirs = evaluate(window.drop("cutoff"), [*scaled, losses.coverage], train_df=past, level=[80])
        # utilsforecast does not double the pinball loss.
        names = {"mase": ("mase", 1), "rmsse": ("rmsse", 1), "msql": ("scaled_mqloss", 2)}
        for name, (their_name, factor) in (names | {"coverage80": ("coverage_level80", 1)}).items():
            expected = theirs.filter(metric=their_name).sort("unique_id").select(MODELS).to_numpy()
            np.testing.assert_allclose(ours.filter(cutoff=cutoff)[name], factor * expected.ravel(), rtol=1e-6)


def test_a_gap_at_the_end_of_one_history_does_not_shift_its_horizons(frame):
    cv, history = small()
    history = history.filter((pl.col("unique_id") == "a") | (pl.col("ds") != 5))
    bt = frame(cv.filter(cutoff=5).drop("cutoff")).err.backtest(train=frame(history))
    assert columns(bt.frame)["horizon"] == [1, 2, 3] * 2


def test_the_worst_rows_are_not_just_those_of_the_largest_series(frame):
    history = pl.DataFrame({"unique_id": ["big"] * 2 + ["small"] * 2, "ds": [0, 1] * 2, "y": [0, 100, 0, 1]})
    cv = pl.DataFrame({"unique_id": ["big", "small"], "ds": 2, "y": [50, 3], "p": 0})
    worst = columns(frame(cv).err.backtest(train=frame(history)).worst())
    assert (worst["unique_id"], worst["loss"]) == (["small", "big"], [3, 0.5])


def test_one_flat_series_does_not_blind_the_verbs_that_pool_rows():
    series, time = np.indices((41, 30)).reshape(2, -1)
    noise = np.random.default_rng(0).normal(size=(2, series.size))
    history = pl.DataFrame({"unique_id": series, "ds": time, "y": np.where(series < 40, 50 + noise[0], 50)})
    cv = history.with_columns(p=pl.col("y") + 1 + noise[1] / 5).filter(pl.col("ds") >= 10)
    cv = cv.with_columns(north=pl.col("unique_id") % 2 == 0).with_columns(p=pl.col("p") + pl.col("north"))

    def findings(cv):
        bt = cv.err.backtest(train=history)
        change = bt.explain_change(over=ef.bins("horizon", edges=[10]))
        return (
            only(bt.diagnose())["finding"],
            only(bt.find_segments(features="north", adjust=False).table)["n"],
            only(change.overall)["diff"],
        )

    with pytest.warns(ef.ErrframeWarning, match="flat history|leaves out"):
        found = findings(cv)
    finding, _, diff = findings(cv.filter(pl.col("unique_id") < 40))
    assert finding != "ok"
    assert found == (finding, 400, pytest.approx(diff))


def test_an_accessor_on_one_model_keeps_its_intervals_and_knows_the_others():
    cv, history = from_statsforecast()
    table = cv.err.backtest(train=history, season=7)(pred="AutoETS").breakdown()
    assert set(table["feature"]) <= {"overall", "unique_id", "ds", "horizon"}
    assert "coverage80" in table


def test_the_diagnosis_agrees_with_the_interval_of_the_coverage():
    rng = np.random.default_rng(0)
    run, series, step = np.indices((40, 10, 6)).reshape(3, -1)
    y = rng.normal(size=run.size) * rng.lognormal(0.6, 0.3, (40, 6))[run, step]
    ends = {"p": 0.0, "p-lo-80": -1.28, "p-hi-80": 1.28}
    cv = pl.DataFrame({"run": run, "unique_id": 10 * run + series, "ds": step + 2, "y": y} | ends)
    series, time = np.indices((400, 2)).reshape(2, -1)
    bt = cv.err.backtest(pred="p", train=pl.DataFrame({"unique_id": series, "ds": time, "y": time}))
    too_few = bt.summary(by="run", metrics="coverage80", ci=0.95)["coverage80_high"] < 0.8
    assert too_few.sum() > 10
    assert "ok" not in bt.diagnose(by="run")["finding"].filter(too_few)


def test_a_series_without_history_counts_in_the_metrics_that_pool_rows(frame):
    cv, history = small()
    known = only(cv.err.backtest(pred="flat", train=history).summary())
    cv = pl.concat([cv, cv.head(2).with_columns(unique_id=pl.lit("new"), y=100.0)])
    with pytest.warns(ef.ErrframeWarning) as caught:
        found = only(frame(cv).err.backtest(pred="flat", train=frame(history)).summary())
    assert "rmsse for 1 series" in str(caught[0].message)
    assert "no baseline for 2 rows, left out of skill only" in str(caught[1].message)
    pooled = {"wape": (cv["y"] - 8).abs().sum() / cv["y"].sum(), "pbias": 1 - 8 / cv["y"].mean()}
    assert found == pytest.approx(known | pooled | {"n": 14})


def test_a_model_without_intervals_does_not_hide_those_of_the_others(frame):
    cv, history = small()
    cv = cv.with_columns(**{"flat-lo-80": 2.0, "flat-hi-80": 9.0})
    table = columns(frame(cv).err.backtest(train=frame(history)).summary(by="unique_id"))
    held = cv.group_by("unique_id").agg(pl.col("y").is_between(2, 9).mean()).sort("unique_id")["y"]
    assert list(table)[-3:] == ["coverage80", "msql", "dropped"]
    assert table["coverage80"][::2] == [None, None]
    assert table["coverage80"][1::2] == pytest.approx(held.to_list())


def test_the_report_says_when_the_worst_period_is_merely_the_furthest_ahead():
    series, time = np.indices((30, 16)).reshape(2, -1)
    noise = np.random.default_rng(0).normal(size=(2, series.size))
    history = pl.DataFrame({"unique_id": series, "ds": time, "y": 50 + noise[0]})
    cv = history.with_columns(p=pl.col("y") + noise[1] * (time - 9) ** 2).filter(pl.col("ds") > 10)
    text = " ".join(str(cv.err.backtest(train=history).report()).split())
    assert "forecast from further back: 5 steps, against 3." in text


def test_scaled_metrics_are_means_over_series_and_the_others_pool():
    cv, history = small()
    cv = cv.filter((pl.col("unique_id") == "a") | (pl.col("ds") == 7))
    bt = cv.err.backtest(pred="flat", train=history)
    error = pl.col("y") - pl.col("flat")
    each = bt.frame.group_by("unique_id").agg(rmsse=(error**2 / pl.col("naive_mse")).mean().sqrt())
    found = only(bt.summary())
    assert found["rmsse"] == pytest.approx(each["rmsse"].mean())
    assert found["wape"] == pytest.approx(cv.select(error.abs().sum() / pl.sum("y")).item())


@pytest.mark.parametrize(("season", "method"), [(None, "naive"), (2, "seasonal_naive")])
@pytest.mark.parametrize("gaps", [[], [1, 5]])
def test_its_columns_are_those_of_the_other_verbs(frame, season, method, gaps):
    cv, history = small()
    history = history.filter(~pl.col("ds").is_in(gaps)).with_columns(y=pl.col("y") * (pl.col("ds") > 1))
    past = {"train": history, "by": "unique_id", "time": "ds", "season": season}
    expected = cv.err.with_baseline("y", method, **past).err.with_naive_scale(
        "y", skip_leading_zeros=True, **past
    )
    bt = frame(cv).err.backtest(train=frame(history.reverse()), season=season, skip_leading_zeros=True)
    assert columns(bt.frame) == close_to(expected.with_columns(horizon=pl.col("ds") - pl.col("cutoff")))


def test_without_a_cutoff_each_series_is_cut_before_its_scored_times(frame):
    _, history = small()
    cv = pl.DataFrame({"unique_id": ["a", "a", "b", "new", "new"], "ds": [7, 9, 4, 3, 5], "y": 1, "p": 2})
    added = columns(frame(cv).err.backtest(train=frame(history)).frame)
    assert added["baseline"] == [36 % 17, 36 % 17, 169 % 17, None, None]
    assert added["horizon"] == [1, 3, 1, 1, 3]
    assert added["naive_mae"][0] == pytest.approx(np.abs(np.diff(history["y"][:7])).mean())


@pytest.mark.parametrize(
    "times",
    [
        *(
            pd.date_range("2021-01-01", periods=60, freq=f)
            for f in ["MS", "ME", "BME", "WOM-3FRI", "QE", "YS", "W", "4W", "B", "15min"]
        ),
        pd.date_range("2021-02-05", periods=60, freq="D", tz="Europe/Paris"),
        pd.date_range("2021-10-29", periods=60, freq="h", tz="Europe/Paris"),
        pd.bdate_range("2021-01-01", periods=60, freq="C", weekmask="Sun Mon Tue Wed Thu"),
        pd.period_range("2021-01", periods=60, freq="M"),
        pd.timedelta_range(0, periods=60, freq="6h"),
        pd.RangeIndex(1400, 2000, 10),
    ],
    ids=lambda times: str(getattr(times, "freq", "numbers")),
)
def test_horizons_and_seasons_count_the_steps_of_the_data(times):
    df = pd.DataFrame({"ds": times, "y": np.arange(60.0), "p": 0.0})
    cv = df[48:].drop(index=[50, 55])
    steps = (cv["y"] - 47).tolist()
    for history in (df[:48], df.drop(index=[3, 20, 21])):
        for scored in (cv, cv.assign(cutoff=times[47])):
            added = scored.err.backtest(train=history, season=12).frame
            assert added["horizon"].tolist() == steps
            assert added["baseline"].tolist() == (cv["y"] - 12).tolist()
            assert set(added["naive_mae"]) == {12}


def test_a_week_that_a_holiday_moves_is_still_one_step():
    days = [dt.date(2024, 1, 5) + dt.timedelta(7 * i - (i in (4, 21))) for i in range(24)]
    df = pl.DataFrame({"ds": days, "y": range(24), "p": 0})
    assert df[20:].err.backtest(train=df).frame["horizon"].to_list() == [1, 2, 3, 4]


def test_the_long_layout_gives_the_wide_numbers(frame):
    cv, history = small()
    long = cv.unpivot(["near", "flat"], index=["unique_id", "ds", "cutoff", "y"], variable_name="model")
    wide = cv.err.backtest(pred=["flat", "near"], train=history, season=2)
    bt = frame(long).err.backtest(train=history, season=2, model="model")
    assert columns(bt.summary(ci=0.9)) == close_to(wide.summary(ci=0.9))
    assert columns(bt.total().summary()) == close_to(wide.total().summary())


def test_columns_with_another_part_are_no_models(frame):
    cv, history = small()
    cv = cv.with_columns(
        w=pl.col("ds"), note=pl.lit("x"), naive_mae=9.0, **{"gone-lo-80": 0, "near-lo-97.5": 0}
    )
    bt = frame(cv.with_columns(**{"near-hi-97.5": 5})).err.backtest(train=history, weight="w")
    assert columns(bt.summary())["model"] == ["near", "flat"]
    assert columns(bt.frame)["naive_mae"] == pytest.approx(
        small()[0].err.backtest(train=history).frame["naive_mae"].to_list()
    )
    covered = only(bt.summary(pred="near", metrics="coverage97.5", weight=None))["coverage97.5"]
    assert covered == pytest.approx((cv["y"] <= 5).mean())


def test_a_forecast_called_baseline_is_kept_and_scored():
    cv, history = small()
    with pytest.warns(ef.ErrframeWarning, match="keeps its own 'baseline'"):
        bt = cv.rename({"flat": "baseline"}).err.backtest(train=history)
    expected = cv.err.backtest(train=history).summary()
    assert columns(bt.summary()) == close_to(expected.with_columns(model=pl.Series(["near", "baseline"])))


def test_remembered_arguments_stand_in_for_the_usual_names():
    cv, history = small()
    names = {"y": "sold", "ds": "day", "unique_id": "shop"}
    e = cv.rename(names).err("sold", "flat", time="day", baseline="near")
    bt = e.backtest(train=history.rename(names), series="shop")
    assert rows(bt.summary()) == rows(cv.err.backtest("y", "flat", train=history).summary(baseline="near"))
    assert inspect.signature(e.backtest).parameters["time"].default == "ds"


def test_a_second_backtest_takes_the_place_of_the_first():
    cv, history = small()
    again = cv.err.backtest(train=history).backtest(train=history, season=2)
    assert again.summary().equals(cv.err.backtest(train=history, season=2).summary())


def test_a_lazy_frame_stays_lazy_and_is_right_in_every_batch():
    n = 150_000
    history = pl.DataFrame(
        {"unique_id": np.arange(4 * n) // 4, "ds": np.arange(4 * n) % 4, "y": np.arange(4.0 * n)}
    )
    bt = history.lazy().filter(ds=3).with_columns(p=pl.col("y") + 2).err.backtest(train=history.lazy())
    assert isinstance(bt.frame, pl.LazyFrame)
    assert only(bt.summary(metrics=["mase", "skill"])) == {
        "model": "p",
        "n": n,
        "mase": 2,
        "skill": -1,
        "dropped": 0,
    }


def test_equal_models_seldom_win_and_a_better_one_is_found():
    # A short run of the published simulation, so each bound is widened by two standard errors.
    for what, share, low, high in calibration_backtests.rows(40):
        assert low is None or low - 0.1 <= share <= high + 0.1, what


MONTHS = pl.DataFrame({"ds": range(202301, 202313), "y": range(12)})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"train": None}, "needs `train`"),
        (None, {"series": "shop"}, "no column 'shop' for `series`"),
        (None, {"cutoff": "cut_off"}, "for `cutoff`. Did you mean 'cutoff'"),
        (lambda cv: cv.rename({"ds": "day"}), {}, "no column 'ds' for `time`"),
        (None, {"series": None}, "In `train`: Rows are repeated.*`series`"),
        (None, {"season": 0}, "above zero"),
        (None, {"season": 12}, "No series has more than one season"),
        (None, {"model": "unique_id"}, "Name it in `pred`: 'near', 'flat'"),
        (lambda cv: cv.drop("near", "flat"), {}, "no numeric column of forecasts"),
        (lambda cv: cv.with_columns(pl.col("unique_id").str.to_uppercase()), {}, "only by case"),
        (lambda cv: cv.drop("cutoff"), {}, "repeated in 4 rows.*`cutoff` for overlapping"),
        (lambda cv: cv.drop("cutoff").head(1).with_columns(ds=0), {}, "no time before those that are scored"),
        (None, {"train": small()[1].filter(ds=0)}, "No series in `train` has two observations"),
        (lambda cv: cv.select(ds=202401, y=1, p=1), {"train": MONTHS}, "months written like 202301"),
    ],
)
def test_refusals(change, options, message):
    cv, history = small()
    with pytest.raises(ef.ErrframeError, match=message):
        (change(cv) if change else cv).err.backtest(**{"train": history} | options)
