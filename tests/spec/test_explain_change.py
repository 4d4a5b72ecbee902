"""`explain_change`: an exact split of a change, and an account that names only real causes."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, only, rows, table_type

RNG = np.random.default_rng(16)
N = 3000
AFTER = np.arange(N) >= N // 2
NOISE = RNG.normal(size=N)
CHANCE = RNG.random(N)
BASE = pl.DataFrame(
    {
        "month": np.where(AFTER, "Sep", "Aug"),
        "date": [dt.date(2024, 8, 2) + dt.timedelta(days=i // 50) for i in range(N)],
        "region": RNG.choice(["east", "north", "south", "west"], N),
        "x": RNG.normal(size=N),
        "p": RNG.uniform(50, 150, N),
    }
)
MONTHS = {"over": "month", "before": "Aug", "after": "Sep"}


def planted(rain_after=0.1, times=1.0):
    """Rain has three times the error. `times` multiplies the errors after."""
    rain = np.where(AFTER, rain_after, 0.1) > CHANCE
    resid = NOISE * np.where(rain, 15, 5) * np.where(AFTER, times, 1)
    return BASE.with_columns(weather=np.where(rain, "rain", "dry"), y=pl.col("p") + resid)


RAINY = planted(rain_after=0.35)
# Level a shrinks, b stays and gets worse, c vanishes and d appears.
SMALL = pl.DataFrame(
    {
        "side": [0] * 5 + [1] * 5,
        "g": list("aaabc") + list("abddd"),
        "y": [2.0, 4, 3, 0, 9, 5, 0, 7, 8, 3],
        "p": [1.0, 5, 2, 2, 5, 4, 6, 2, 3, 8],
        "w": [1, 2, 1, 3, 1, 2, 1, 0, 1, 4],
    }
)


def explain(df, **options):
    return df.err.explain_change("y", "p", **options)


def test_the_split_is_kitagawas(frame):
    df = frame(SMALL.drop("w"))
    change = explain(df, over="side", features="g")
    # MAE goes from 1.8 to 4.4, so their mean is 3.1.
    mix, within = [-0.4 * (1 - 3.1), 0.0, -0.2 * (4 - 3.1), 0.6 * (5 - 3.1)], [0.0, 0.2 * 4, 0.0, 0.0]
    expected = {
        "feature": ["g"] * 4,
        "level": list("abcd"),
        "n_before": [3, 1, 1, 0],
        "n_after": [1, 1, 0, 3],
        "before": [1.0, 2.0, 4.0, None],
        "after": [1.0, 6.0, None, 5.0],
        "mix": mix,
        "within": within,
        "effect": np.add(mix, within).tolist(),
    }
    assert list(columns(change.table)) == list(expected)
    assert columns(change.table) == close_to(expected)
    assert columns(change.features) == close_to({"feature": ["g"], "mix": [1.8], "within": [0.8]})
    assert " ".join(only(change.overall)) == "n_before n_after before after diff low high p verdict"
    assert type(change.table) is type(change.overall) is table_type(df)


@pytest.mark.parametrize("scale", [1, 1e120])
@pytest.mark.parametrize(
    "metric",
    ["mae", "rmse", "bias", "wape", "actual_to_expected", ef.metrics.mape("skip"), ef.metrics.within(2)],
    ids=lambda metric: getattr(metric, "name", metric),
)
def test_effects_add_up_to_the_change_in_summary(metric, scale):
    df = SMALL.with_columns(pl.col("y", "p") * scale)
    e = df.err("y", "p", weight="w", unit="km", to="m")
    change = e.explain_change(over="side", metric=metric)
    before, after = e.summary(by="side", metrics=[metric]).to_series(2)
    assert change.overall.row(0)[:5] == pytest.approx((5, 5, before, after, after - before))
    sums = change.table.group_by("feature").agg(pl.sum("effect"))
    assert dict(sums.rows()) == pytest.approx({"g": after - before, "prediction": after - before})
    of_levels = e.summary(by=["side", "g"], metrics=[metric]).filter(side=1).to_series(3)
    assert change.table.filter(pl.col("n_after") > 0, feature="g")["after"].to_list() == pytest.approx(
        of_levels.to_list()
    )


def test_the_coverage_of_an_interval_is_judged_by_its_target():
    df = planted(times=np.where(BASE["region"] == "west", 3, 1)).with_columns(
        lo=pl.col("p") - 7.5, hi=pl.col("p") + 7.5
    )
    change = df.err.explain_change(
        "y", ef.interval("lo", "hi", 0.8, point="p"), metric="coverage80", **MONTHS
    )
    assert change.overall["verdict"].item() == "worse"
    assert "doing worse where region = west" in str(change)


def test_a_shift_of_mix_is_named(frame):
    change = explain(frame(RAINY), unit="min", **MONTHS)
    assert columns(change.features)["feature"][0] == "weather"
    assert set(columns(change.features)["feature"]) == {"weather", "region", "x", "prediction"}
    assert [(cause.kind, cause.condition) for cause in change.causes] == [("mix", "weather = rain")]
    assert change.causes[0].amount == pytest.approx(rows(change.features)[0]["mix"])
    for part in ["MAE rose by", " min (", "in Aug to", "were already harder", "do not add up"]:
        assert part in str(change)
    assert repr(pickle.loads(pickle.dumps(change))) == repr(change)


def test_a_range_that_got_worse_is_named_and_its_echo_is_not():
    df = planted(times=np.where(BASE["x"] > 0.85, 2.5, 1)).with_columns(echo=pl.col("x") + CHANCE * 2)
    (cause,) = explain(df, **MONTHS).causes
    assert (cause.kind, cause.condition[:6]) == ("within", "x > 0.")


def test_causes_that_cancel_are_told_beneath_an_unclear_change():
    change = explain(planted(times=np.where(BASE["region"] == "west", 1.9, 0.7)), **MONTHS)
    assert change.overall["verdict"].item() == "unclear"
    assert "Beneath it, a rise of" in str(change)


@pytest.mark.parametrize(
    ("times", "verdict", "words"), [(1, "unclear", "is unclear"), (0.6, "better", "spread evenly")]
)
def test_no_cause_is_named_for_no_change_or_an_even_one(times, verdict, words):
    change = explain(planted(times=times), **MONTHS)
    assert (change.overall["verdict"].item(), change.causes) == (verdict, [])
    assert words in str(change)


def test_the_interval_is_near_welchs():
    stats = pytest.importorskip("scipy.stats")
    errors = planted(times=1.08).select((pl.col("y") - pl.col("p")).abs()).to_series().to_numpy()
    welch = stats.ttest_ind(errors[AFTER], errors[~AFTER], equal_var=False)
    found = only(explain(planted(times=1.08), features=[], **MONTHS).overall)
    assert [found["low"], found["high"]] == pytest.approx(welch.confidence_interval(), abs=0.03)
    assert found["p"] == pytest.approx(welch.pvalue, rel=0.3)


def test_mae_and_rmse_must_agree_unless_a_loss_is_stated():
    resid = np.where(AFTER, np.where(CHANCE < 0.02, 30, 1), 2 + NOISE / 10)
    df = BASE.with_columns(y=pl.col("p") + resid)
    assert [explain(df, metric=each, **MONTHS).overall["verdict"].item() for each in (None, "mae")] == [
        "split",
        "better",
    ]


@pytest.mark.parametrize("dependence", ["cluster", "time"])
def test_one_stormy_day_is_no_trend(frame, dependence):
    storm = BASE["date"] == dt.date(2024, 9, 10)
    weather = (
        pl.when(storm | (pl.col("date") == dt.date(2024, 8, 10)))
        .then(pl.lit("rain"))
        .otherwise(pl.lit("dry"))
    )
    df = planted(times=np.where(storm, 15, 1)).select("month", "date", "y", "p", weather=weather)
    assert explain(df, **MONTHS).causes
    change = explain(frame(df), **MONTHS, **{dependence: "date"})
    assert (change.causes, only(change.overall)["verdict"]) == ([], "unclear")


@pytest.mark.parametrize(
    ("sides", "counts"),
    [
        ({"over": ef.period("date", "1w")}, (350, 50)),
        ({"over": ef.period("date", "1w"), "after": "2024-08-14"}, (350, 350)),
        ({"over": ef.period("date", "1mo"), "before": "2024-08", "after": dt.date(2024, 9, 1)}, (1500, 1500)),
        ({"over": "date", "before": [dt.date(2024, 8, 2), "2024-08-03"]}, (100, 50)),
        ({"over": ef.bins("date", edges=[dt.date(2024, 8, 2)])}, (50, 2950)),
        ({"over": "ordered"}, (1500, 1500)),
    ],
)
def test_the_sides(frame, sides, counts):
    df = frame(RAINY.with_columns(ordered=pl.col("month").cast(pl.Enum(["Sep", "Aug", "Oct"]))))
    found = only(explain(df, features="weather", **sides).overall)
    assert (found["n_before"], found["n_after"]) == counts
    assert sides["over"] != "ordered" or found["diff"] < 0


def test_a_period_without_actuals_is_not_the_last(frame):
    df = frame({"week": [1, 1, 2, 2, 2, 3], "y": [1, 2, 3, 4, 5, None], "p": [0] * 6})
    found = only(explain(df, over="week").overall)
    assert (found["before"], found["after"]) == (1.5, 4)


def test_a_date_is_a_feature_where_it_does_not_restate_the_sides():
    df = RAINY.with_columns(split=np.where(CHANCE < 0.5, "train", "test"))
    assert "date" in explain(df, over="split", before="train", after="test").features["feature"]
    assert "date" in explain(RAINY, features="date", **MONTHS).features["feature"]


def test_the_long_layout_with_one_model():
    long = RAINY.with_columns(name=pl.lit("gbm")).with_row_index("id")
    assert columns(explain(long, model="name", key="id", **MONTHS).table) == close_to(
        explain(RAINY, **MONTHS).table
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "month"}, "both needed. There are: 'Aug', 'Sep'"),
        (MONTHS | {"after": "Oct"}, "'Oct'.*There are: 'Aug', 'Sep'"),
        (MONTHS | {"after": ["Aug", "Sep"]}, "both have Aug"),
        (MONTHS | {"after": []}, "is empty"),
        ({"over": ef.period("date", "1y")}, "needs two values"),
        (MONTHS | {"metric": "medae"}, "cannot be split"),
        (MONTHS | {"metric": "r2"}, "cannot be split"),
        (MONTHS | {"metric": "nrmse"}, "cannot be split"),
        (MONTHS | {"pred": ["p", "x"]}, "one model"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ef.ErrframeError, match=message):
        RAINY.err("y", "p").explain_change(**options)


@pytest.mark.parametrize("features", [None, []])
def test_the_waterfall_runs_from_before_to_after(features):
    pytest.importorskip("altair")
    df = planted(rain_after=0.35, times=1.2)
    spec = df.err.plot.change("y", "p", features=features, **MONTHS).to_dict()
    bars = next(rows for rows in spec["datasets"].values() if "start" in rows[0])
    overall = only(explain(df, features=[], **MONTHS).overall)
    assert [bar["start"] for bar in bars] == pytest.approx(
        [overall["before"], *(bar["end"] for bar in bars[:-1])]
    )
    assert bars[-1]["end"] == pytest.approx(overall["after"])
    assert bars[0]["label"].endswith("all rows" if features == [] else "mix of weather")


def test_a_store_on_both_sides_is_set_against_itself(frame):
    store = np.arange(N) % 30
    df = frame(BASE.with_columns(store=store, y=pl.col("p") + (1 + store) * (3 + NOISE) * (1 + 0.08 * AFTER)))
    found = only(explain(df, cluster="store", features=[], **MONTHS).overall)
    assert 0 < found["low"] < 0.08 * 3 * 15.5 < found["high"]


def test_a_side_that_is_one_cluster_is_not_certain():
    found = only(explain(planted(), cluster="month", features=[], **MONTHS).overall)
    assert found["verdict"] == "unclear"


def test_sides_may_be_bins_of_equal_weight(frame):
    e, halves = frame(SMALL).err("y", "p"), ef.bins("p", q=2, weight="w")
    found = only(e.explain_change(over=halves).overall)
    assert [found["before"], found["after"]] == pytest.approx(columns(e.summary(by=halves))["mae"])


@pytest.mark.parametrize(("offset", "spread", "shifted"), [(3, 1, True), (0, 3, False)])
def test_a_shift_of_all_predictions_is_told_apart_from_more_noise(frame, offset, spread, shifted):
    rng = np.random.default_rng(0)
    y = np.append(rng.normal(-0.2, 1, 500), rng.normal(offset, spread, 500))
    df = frame({"week": np.repeat([1, 2], 500), "x": rng.random(1000), "y": y, "p": np.zeros(1000)})
    account = str(df.err.explain_change("y", "p", over="week"))
    assert ("too high, and are now 2.9" in account) == ("shifted as a whole" in account) == shifted


def test_a_sudden_shift_of_mix_is_named_when_rows_are_in_time():
    change = planted(rain_after=0.4).err.explain_change("y", "p", **MONTHS, time="date")
    assert [(cause.feature, cause.kind) for cause in change.causes] == [("weather", "mix")]
