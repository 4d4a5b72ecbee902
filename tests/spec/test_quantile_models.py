"""Models that predict intervals or quantiles, in every layout."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

import errframe as ef
from tests.backends import close_to, columns, only

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
SPREADS = {"true": 0.5, "narrow": 0.15}


def draw(n=400):
    """Lognormal actuals, and the quantiles of a model that knows their spread and one that does not."""
    rng = np.random.default_rng(0)
    median = rng.lognormal(3, 1, n)
    quantiles = {
        f"{name} {q}": median * np.exp(spread * stats.norm.ppf(q))
        for name, spread in SPREADS.items()
        for q in LEVELS
    }
    y = median * rng.lognormal(0, 0.5, n)
    return pl.DataFrame({"id": range(n), "g": np.arange(n) % 2, "y": y, **quantiles})


DATA = draw()
TRUE, NARROW = (ef.quantiles({q: f"{name} {q}" for q in LEVELS}, name=name) for name in SPREADS)
STACKED = pl.concat(
    DATA.select("id", "g", "y", model=pl.lit(name), level=q, value=f"{name} {q}")
    for name in SPREADS
    for q in LEVELS
).sample(fraction=1, shuffle=True, seed=0)
LONG = STACKED.pivot("level", index=["id", "g", "y", "model"], values="value")
IN_ROWS = {"pred": ef.quantiles("value", level="level"), "model": "model", "key": "id"}
IN_COLUMNS = {"pred": ef.quantiles({q: str(q) for q in LEVELS}), "model": "model", "key": "id"}
LAYOUTS = [(DATA, {"pred": [NARROW, TRUE]}), (LONG, IN_COLUMNS), (STACKED, IN_ROWS)]


def crps(data, name, levels=LEVELS):
    return 2 * np.mean([mean_pinball_loss(data["y"], data[f"{name} {q}"], alpha=q) for q in levels])


@pytest.fixture(params=LAYOUTS, ids=["wide", "long", "stacked"])
def e(request, frame):
    data, options = request.param
    return frame(data).err("y", **options)


def test_the_default_summary_adds_coverage_and_crps(e):
    table = columns(e.summary(by="g"))
    assert list(table)[-4:] == ["coverage50", "coverage80", "crps", "dropped"]
    parts = [(DATA.filter(g=g), name) for g in (0, 1) for name in ("narrow", "true")]
    assert table["crps"] == pytest.approx([crps(*part) for part in parts])
    assert table["mae"] == pytest.approx([(d["y"] - d[f"{m} 0.5"]).abs().mean() for d, m in parts])
    covered = [d["y"].is_between(d[f"{m} 0.1"], d[f"{m} 0.9"]).mean() for d, m in parts]
    assert table["coverage80"] == pytest.approx(covered)


def test_verdicts_go_by_a_score_of_the_quantiles(e):
    row = only(e.compare(against="true", metric="crps"))
    assert row["diff"] == pytest.approx(crps(DATA, "narrow") - crps(DATA, "true"))
    assert row["verdict"] == only(e.compare(against="true", metric="coverage80"))["verdict"] == "worse"
    ranking = columns(e.compare(metric="winkler80"))
    assert (ranking["model"], ranking["verdict"]) == (["true", "narrow"], ["best", "worse"])
    assert e.select(metric="crps").chosen == "true"


def test_a_limit_on_coverage_is_a_floor(frame):
    e = frame(DATA).err("y", metric="coverage80")
    assert columns(e.check(pred=TRUE, limit=0.7, by="g"))["status"] == ["ok"] * 3
    with pytest.raises(ef.CheckFailed, match=r"over limit: 'narrow' overall: coverage80 is 0\.\d+ "):
        e.check(pred=NARROW, limit=0.7)


def test_an_interval_includes_its_ends_and_follows_the_unit(frame):
    df = frame({"y": [2, 8, 9, 0], "lo": [2] * 4, "hi": [8] * 4, "w": [1, 1, 1, 5]})
    table = df.err.summary(
        "y",
        ef.interval("lo", "hi", level=0.8),
        metrics=["coverage80", "width80", "winkler80"],
        weight="w",
        unit="min",
        to="s",
    )
    winkler = 60 * (6 + 10 * (1 + 5 * 2) / 8)
    assert columns(table) == close_to(
        {"n": [4], "coverage80": [0.25], "width80": [360.0], "winkler80": [winkler], "dropped": [0]}
    )


def test_the_point_is_no_quantile(frame):
    df = frame({"y": [5], "p": [9], "lo": [2], "hi": [8]})
    row = only(df.err.summary("y", ef.interval("lo", "hi", 0.8, point="p"), metrics=["mae", "crps"]))
    assert (row["mae"], row["crps"]) == pytest.approx((4, 0.1 * 3 + 0.1 * 3))


def test_without_a_point_the_default_summary_scores_the_interval_alone(frame):
    e = frame({"y": [5], "lo": [2], "hi": [8]}).err("y", ef.interval("lo", "hi", level=0.9))
    assert list(columns(e.summary())) == ["n", "coverage90", "crps", "dropped"]
    with pytest.raises(ef.ErrframeError, match="'lo to hi' has no point prediction"):
        e.summary(metrics="mae")


def test_pinball_and_below_take_the_quantile_of_their_level(frame):
    metrics = [ef.metrics.pinball(0.1), ef.metrics.pinball(0.9), ef.metrics.below(0.9)]
    row = only(frame(DATA).err.summary("y", TRUE, metrics=metrics))
    for q in (0.1, 0.9):
        assert row[f"pinball_{q}"] == pytest.approx(mean_pinball_loss(DATA["y"], DATA[f"true {q}"], alpha=q))
    assert row["below"] == pytest.approx((DATA["y"] <= DATA["true 0.9"]).mean())


def test_models_are_scored_on_the_quantiles_that_they_share(frame):
    few = ef.interval("narrow 0.1", "narrow 0.9", level=0.8, name="narrow")
    stacked = STACKED.filter((pl.col("model") == "true") | pl.col("level").is_in([0.1, 0.9]))
    expected = [crps(DATA, name, (0.1, 0.9)) for name in ("narrow", "true")]
    for e in (frame(DATA).err("y", [few, TRUE]), frame(stacked).err("y", **IN_ROWS)):
        assert columns(e.summary(metrics="crps"))["crps"] == pytest.approx(expected)


def test_a_missing_quantile_drops_its_case(frame):
    gappy = STACKED.filter(~((pl.col("id") == 0) & (pl.col("level") == 0.9) & (pl.col("model") == "true")))
    with pytest.warns(ef.ErrframeWarning, match=r"no prediction from 'true' \(1 row\)"):
        table = columns(frame(gappy).err.summary("y", **IN_ROWS, metrics="crps"))
    assert table["crps"] == pytest.approx([crps(DATA[1:], name) for name in ("narrow", "true")])
    assert table["dropped"] == [1, 1]


def test_one_model_in_rows_needs_no_model_column(frame):
    df = frame(STACKED.filter(model="true"))
    row = only(df.err.summary("y", IN_ROWS["pred"], key="id", metrics="crps"))
    assert row == pytest.approx({"n": 400, "crps": crps(DATA, "true"), "dropped": 0})


def test_a_few_crossed_quantiles_are_scored_and_counted(frame):
    df = frame({"y": [5, 5, 5], "lo": [2, 2, 8], "hi": [8, 8, 2]})
    with pytest.warns(ef.ErrframeWarning, match=r"cross in 'm' \(1 row\)"):
        row = only(df.err.summary("y", ef.interval("lo", "hi", 0.8, name="m"), metrics="width80"))
    assert row["width80"] == pytest.approx(2)
    with pytest.raises(ef.ErrframeError, match=r"2 of 3 rows\. Are the columns swapped"):
        df.err.summary("y", ef.interval("hi", "lo", 0.8))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.interval("lo", "hi", level=80), r"Write 0\.8"),
        (lambda: ef.quantiles({10: "a"}), r"Write 0\.1"),
        (lambda: ef.quantiles("a"), "together with `level`"),
        (lambda: DATA.err.summary("y", TRUE, metrics="coverage95"), r"0\.75, 0\.9 \(intervals of 50, 80%\)"),
        (lambda: DATA.err.summary("y", TRUE, metrics=ef.metrics.pinball(0.3)), r"0\.3 quantile, but 'true'"),
        (lambda: DATA.err.summary("y", "true 0.5", metrics="coverage80"), "has no quantiles"),
        (lambda: DATA.err.compare("y", TRUE, against="narrow 0.5", metric="crps"), "all the models share"),
        (lambda: STACKED.err.summary("y", IN_ROWS["pred"]), "`key` is needed"),
        (lambda: STACKED.err.summary("y", IN_ROWS["pred"], key="id"), "quantile is repeated for 400 keys"),
        (lambda: STACKED.with_columns(pl.col("level") * 100).err.summary("y", **IN_ROWS), r"Write 0\.9"),
        (lambda: STACKED.with_columns(y="value").err.summary("y", **IN_ROWS), "'y' disagrees"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ErrframeError, match=message):
        call()


def test_quantiles_are_no_features(frame):
    table = frame(DATA.drop("^narrow.*$", "id")).err.breakdown("y", TRUE)
    assert set(columns(table)["feature"]) == {"overall", "g"}


def test_utilsforecast_agrees():
    losses = pytest.importorskip("utilsforecast.losses")
    data = DATA.select(
        "y", unique_id="g", **{f"m-{e}-80": f"true {q}" for e, q in (("lo", 0.1), ("hi", 0.9))}
    )
    ends = ["m-lo-80", "m-hi-80"]
    ours = data.err.summary("y", ef.interval(*ends, 0.8), by="unique_id", metrics=["coverage80", "crps"])
    covered = losses.coverage(data, ["m"], 80).sort("unique_id")["m"]
    pinball = losses.mqloss(data, {"m": ends}, np.array([0.1, 0.9])).sort("unique_id")["m"]
    assert ours["coverage80"].to_list() == pytest.approx(covered.to_list())
    assert ours["crps"].to_list() == pytest.approx((2 * pinball).to_list())
