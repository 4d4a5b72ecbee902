"""`diagnose`: each finding on planted errors, none on healthy ones, and advice that works."""

import re
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import errframe as ef
from benchmarks import calibration_diagnosis as simulation
from tests.backends import close_to, columns, only, rows, table_type

PRICES = np.array([52, 60, 71, 88, 95])
N = 600


def planted():
    """For each case, named by its finding and a variant: y and the prediction."""
    rng = np.random.default_rng(3)
    signal, noise = rng.uniform(50, 150, N), rng.normal(0, 5, N)
    y, spike = signal + noise, 2000.0 * (np.arange(N) == 17)
    skewed = np.exp(rng.normal(4, 1.2, N))
    counts = rng.poisson(skewed / 20)
    return {
        "perfect": (y, y),
        "too few rows": (y[:4], signal[:4]),
        "wrong scale: log": (y, np.log(signal)),
        "wrong scale: log10": (skewed * np.exp(noise / 20), np.log10(skewed)),
        "wrong scale: log1p": (counts, np.log1p(skewed / 20)),
        "wrong scale: thousands": (y, signal / 1000),
        "wrong scale: seconds": (y, signal * 60),
        "wrong scale: miles": (y, signal / 1.609344),
        "slope: shrunk": (y, 100 + (signal - 100) / 2),
        "slope: stretched": (y, signal * 1.3),
        "slope: halved about zero": (y - 100, (signal - 100) / 2),
        "offset: low": (y, signal - 4),
        "offset: high": (y, signal + 400),
        "offset: far too low": (y, signal - 80),
        "offset: as small as a log": (y / 30, signal / 30 - 2.2),
        "curve": (y + (signal - 100) ** 2 / 50, signal + 17),
        "totals row": (np.append(y, y.sum()), np.append(signal, signal.sum())),
        "totals row: rounded, and predicted as any other": (
            np.append(y.round(), y.sum()),
            np.append(signal, 100),
        ),
        "totals row: of costs": (-np.append(y[:6], y[:6].sum()), -np.append(signal[:6], signal[:6].sum())),
        "mostly zero": (rng.poisson(signal / 500), signal / 500),
        "no skill": (y, np.full(N, y.mean())),
        "one row: in y": (y + spike, signal),
        "one row: in the prediction": (y, signal + spike),
        "mixed scales": (skewed * (1 + noise / 50), skewed),
        "heavy tail": (signal + rng.laplace(size=N) * rng.exponential(size=N), signal),
        "heavy tail: a little larger on large predictions": (
            signal + rng.standard_t(3, N) * signal**0.5 / 3,
            signal,
        ),
        "mixed scales: with a heavy tail too": (skewed * np.exp(rng.laplace(size=N) / 10), skewed),
        "uniform": (signal + rng.uniform(-5, 5, N), signal),
        "ok": (y, signal),
    }


PLANTED = planted()
STACKED = pl.concat(
    pl.DataFrame({"case": name, "y": y.astype(float), "p": p}) for name, (y, p) in PLANTED.items()
)
# A weak baseline, so that each case is judged alone although all share a frame.
STACKED = STACKED.with_columns(base=pl.col("y").mean().over("case"))
EXPECTED = {name: name.partition(":")[0] for name in PLANTED}


def diagnosed(y, p, **options):
    return only(pl.DataFrame({"y": y, "p": p}).err.diagnose("y", "p", **options))


def findings(df, **options):
    return {row["case"]: row["finding"] for row in rows(df.err.diagnose("y", "p", by="case", **options))}


def number(pattern, text):
    return float(
        re.search(pattern.replace("#", r"([-+]? ?[\d,.]*\d)"), text)[1].replace(",", "").replace(" ", "")
    )


@pytest.mark.parametrize(
    ("resid", "finding", "words"),
    [
        ([3, -1, 2, -4, 0], "ok", ""),
        ([0, 0, 0, 0, 10], "one row", "Row 4 "),
        ([2] * 5, "offset", "Add 2 lakh"),
    ],
)
def test_worked_examples(frame, resid, finding, words):
    df, resid = frame({"y": PRICES, "p": PRICES - resid}), np.array(resid)
    table = df.err.diagnose("y", "p", unit="lakh")
    row = only(table)
    assert type(table) is table_type(df)
    assert " ".join(row) == "n ratio normal_low normal_high bias_share top_share finding advice"
    assert (row["n"], row["finding"]) == (5, finding)
    assert row["ratio"] == pytest.approx(np.sqrt(np.mean(resid**2)) / np.abs(resid).mean())
    assert row["bias_share"] == pytest.approx(resid.mean() ** 2 / np.mean(resid**2))
    assert row["top_share"] == pytest.approx((resid**2).max() / (resid**2).sum())
    assert words in row["advice"]


def test_each_planted_error_is_found(frame):
    assert findings(frame(STACKED), baseline="base") == EXPECTED


@pytest.mark.parametrize("times", [1e-120, 1e-3, 1e120])
def test_scaling_y_changes_no_finding(times):
    scaled = STACKED.filter(~pl.col("case").str.contains("scale: log")).with_columns(
        pl.col("y", "p", "base") * times
    )
    assert findings(scaled, baseline="base").items() <= EXPECTED.items()


def test_a_change_of_unit_does_not_hide_logs():
    assert findings(STACKED, baseline="base", unit="km", to="m") == EXPECTED


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("wrong scale: log", "back_transform(scale='log')"),
        ("wrong scale: log10", "back_transform(scale='log10')"),
        ("wrong scale: log1p", "back_transform(scale='log1p')"),
        ("wrong scale: thousands", "Multiply them by 1,000."),
        ("wrong scale: seconds", "Divide them by 60."),
        ("totals row", f"Row {N} "),
        ("mostly zero", "metric='poisson'"),
        ("no skill", "overall median"),
        ("one row: in the prediction", "Row 17 "),
        ("mixed scales", "score_on='log'"),
        ("heavy tail", "worst"),
        ("uniform", "clipped"),
    ],
)
def test_advice_names_the_fix(case, words):
    assert words in diagnosed(*PLANTED[case])["advice"]


def followed(advice, prediction):
    """The predictions after doing what the advice says."""
    if formula := re.search(r"prediction \+ np.interp\(.*?\)", advice):
        return eval(formula[0], {"np": np, "prediction": prediction})
    if "Add" in advice:
        return prediction + number("Add #", advice)
    return prediction * number("Use #", advice) + number("× prediction #", advice)


@pytest.mark.parametrize("shift", [0, 1e7])
@pytest.mark.parametrize("case", [name for name in PLANTED if name.startswith(("curve", "slope", "offset"))])
def test_following_the_advice_removes_the_finding(case, shift):
    y, p = (values + shift for values in PLANTED[case])
    assert diagnosed(y, followed(diagnosed(y, p)["advice"], p))["finding"] == "ok"


def three_to_one(y, pred):
    return pl.when(y > pred).then(3 * (y - pred)).otherwise(pred - y)


LOSSES = {
    "mae": ("mae", sk.mean_absolute_error),
    "rmse": ("rmse", sk.root_mean_squared_error),
    "poisson": ("poisson", sk.mean_poisson_deviance),
    "gamma": ("gamma", sk.mean_gamma_deviance),
    "mape": ("mape", sk.mean_absolute_percentage_error),
    "pinball": (ef.metrics.pinball(0.9), partial(sk.mean_pinball_loss, alpha=0.9)),
    "own": (ef.metrics.loss("own", three_to_one), partial(sk.mean_pinball_loss, alpha=0.75)),
}


@pytest.mark.parametrize("stated", [None, *LOSSES])
def test_following_the_advice_lowers_the_loss_by_what_it_says(stated):
    rng = np.random.default_rng(4)
    mean = rng.uniform(2, 40, 1500)
    y = rng.gamma(4, mean / 4)
    faults = {"low": 0.4 * mean, "high": mean + 25, "flat": 12 + mean / 3, "bent": 1 + mean**2 / 25}
    df = pl.concat(pl.DataFrame({"case": name, "y": y, "p": p}) for name, p in faults.items())
    for row in rows(df.err.diagnose("y", "p", by="case", metric=stated and LOSSES[stated][0])):
        p = faults[row["case"]]
        for name in [stated] if stated else ["mae", "rmse"]:
            loss = LOSSES[name][1]
            gain = 100 * (1 - loss(y, followed(row["advice"], p)) / loss(y, p))
            assert gain > 0
            assert gain == pytest.approx(number(f"{name} by #%", row["advice"]), abs=0.6)


def test_a_median_is_an_offset_only_under_a_loss_that_asks_for_the_mean():
    rng = np.random.default_rng(5)
    signal, extra = rng.uniform(50, 150, 3000), rng.gamma(0.5, 20, 3000)
    centres = {"median": signal + np.median(extra), "mean": signal + extra.mean()}
    for metric, blamed in {
        None: None,
        "rmse": "median",
        "r2": "median",
        "mae": "mean",
        "wape": "mean",
    }.items():
        for centre, p in centres.items():
            assert (diagnosed(signal + extra, p, metric=metric)["finding"] == "offset") == (centre == blamed)


def test_zeros_never_lead_to_a_forecast_of_zero(frame):
    rng = np.random.default_rng(6)
    rate, exposure = rng.uniform(0.02, 0.3, 10_000), rng.uniform(0.1, 1, 10_000)
    df = frame({"y": rng.poisson(rate * exposure) / exposure, "w": exposure, "true": rate, "low": 0.7 * rate})
    e = df.err("y", ["true", "low"], weight="w")
    for metric in (None, "mae"):
        assert columns(e.diagnose(metric=metric))["finding"] == ["mostly zero"] * 2
    true, low = rows(e.diagnose(metric="poisson"))
    assert true["finding"] == "ok"
    assert followed(low["advice"], 0.7 * rate).sum() == pytest.approx(rate.sum(), rel=0.1)


def test_half_of_a_real_rate_is_to_be_doubled():
    planes = pl.read_parquet(Path(__file__).parents[2] / "examples/data/claims.parquet")
    planes = planes.with_columns(rate=pl.col("claims") / pl.col("flights"), half=pl.col("glm") / 2)
    row = only(planes.err.diagnose("rate", "half", weight="flights", metric="poisson"))
    assert number("Use #", row["advice"]) == pytest.approx(2, abs=0.1)


def test_no_sales_blame_a_forecast_only_if_it_expected_many():
    expected = {"a few": 0.02, "many": 2.0, "selling": 1.0}
    p = np.repeat(list(expected.values()), 60)
    df = pl.DataFrame({"case": np.repeat(list(expected), 60), "y": (p == 1) * np.tile([0, 1, 2], 60), "p": p})
    assert findings(df, metric="poisson", baseline=9) == {"a few": "ok", "many": "offset", "selling": "ok"}


def test_a_total_is_found_beside_rows_without_a_prediction():
    y, p = PLANTED["ok"]
    p = np.where(np.arange(N) < 30, np.nan, p)
    with pytest.warns(ef.ErrframeWarning, match="30 rows"):
        assert diagnosed(np.append(y, y.sum()), np.append(p, np.nansum(p)))["finding"] == "totals row"


def test_a_metric_without_a_row_loss_is_quoted_before_and_after():
    y, p = PLANTED["offset: low"]
    advice = diagnosed(y, p, metric="r2")["advice"]
    quoted = [number("r2 from #", advice), number("r2 from .* to #", advice)]
    assert quoted == pytest.approx([sk.r2_score(y, p), sk.r2_score(y, followed(advice, p))], abs=1e-3)


def test_a_true_model_of_a_weak_signal_is_seldom_said_to_lack_skill():
    rng = np.random.default_rng(8)
    size = rng.lognormal(0, 0.5, 20_000)
    df = pl.DataFrame(
        {"y": size * rng.lognormal(-1.125, 1.5, 20_000), "p": size, "case": np.arange(20_000) // 200}
    )
    assert list(findings(df).values()).count("no skill") <= 7


def test_a_wild_row_is_found_among_few():
    y, p = PLANTED["ok"]
    df = pl.DataFrame({"y": y + 90 * (np.arange(N) % 20 == 0), "p": p, "case": np.arange(N) // 20})
    assert set(findings(df).values()) == {"one row"}


def test_a_log_or_a_deviance_is_advised_only_if_it_runs_on_every_model():
    y, p = PLANTED["mixed scales"]
    for lowest, words in {0.1: "score_on='log'", 0.0: "score_on='log1p'", -5.0: "ef.bins"}.items():
        df = pl.DataFrame({"y": y, "p": p, "other": np.where(p == p.min(), lowest, p)})
        assert words in df.err.diagnose("y", ["p", "other"])["advice"][0]
    y, p = PLANTED["mostly zero"]
    assert "poisson" not in diagnosed(y, p - p.min())["advice"]
    with pytest.raises(ef.ErrframeError, match="poisson needs predictions above zero"):
        diagnosed(y, p - p.min(), metric="poisson")


@pytest.mark.parametrize("centre", ["mean", "median"])
@pytest.mark.parametrize("family", simulation.FAMILIES)
def test_a_true_model_is_seldom_blamed(family, centre):
    assert simulation.blamed(family, centre, n=100, runs=150) <= 0.07


def test_a_small_segment_is_not_lost_in_the_sample_of_a_large_one():
    rng = np.random.default_rng(7)
    p, case = rng.normal(100, 20, 300_000), np.where(np.arange(300_000) < 12, "small", "large")
    df = pl.DataFrame({"case": case, "y": p + rng.normal(9, 3, len(p)), "p": p})
    advice = df.err.diagnose("y", "p", by="case")["advice"]
    assert [number("Add #", each) for each in advice] == pytest.approx(
        [9, (df["y"] - p)[:12].mean()], abs=0.03
    )


@pytest.mark.parametrize("n", [5, 10, 100])
def test_healthy_segments_seldom_get_a_finding_and_fill_the_normal_range(n):
    rng, segments = np.random.default_rng(n), 2000
    p = rng.normal(100, 20, n * segments)
    df = pl.DataFrame({"y": p + rng.normal(0, 5, len(p)), "p": p, "g": np.arange(len(p)) // n})
    table = df.err.diagnose("y", "p", by="g")
    assert (table["finding"] != "ok").mean() < 0.07
    assert 0.003 < (table["ratio"] < table["normal_low"]).mean() < 0.018
    assert 0.003 < (table["ratio"] > table["normal_high"]).mean() < 0.018


def test_evidence_without_size_is_no_finding():
    rng = np.random.default_rng(0)
    p = rng.normal(100, 20, 20_000)
    assert diagnosed(1.01 * p + rng.normal(0, 5, len(p)), p)["finding"] == "ok"


def test_a_narrow_segment_is_judged_against_the_whole_frames_constant(frame):
    rng = np.random.default_rng(1)
    p = np.repeat([10.0, 100.0], 200)
    df = frame({"case": p, "y": p + rng.normal(size=400), "p": p, "same": p})
    assert findings(df) == {10: "ok", 100: "ok"}
    assert findings(df, baseline="same") == {10: "no skill", 100: "no skill"}


@pytest.mark.parametrize("option", ["cluster", "time"])
def test_dependent_rows_are_less_evidence(frame, option):
    rng = np.random.default_rng(2)
    p, group = rng.normal(100, 20, 400), np.arange(400) // 100
    y = p + np.array([6, -3, 5, 1])[group] + rng.normal(size=400)
    e = frame({"y": y, "p": p, "group": group}).err("y", "p")
    assert only(e.diagnose())["finding"] == "offset"
    assert only(e.diagnose(**{option: "group"}))["finding"] == "ok"


def test_weights_decide_which_row_is_blamed(frame):
    y, p = (values.copy() for values in PLANTED["ok"])
    w = np.ones(N)
    y[[3, 5, 8]] += [1e6, 300, 250]
    w[[3, 8]] = [0, 4]
    row = only(frame({"y": y, "p": p, "w": w}).err.diagnose("y", "p", weight="w"))
    assert (row["n"], row["finding"], row["advice"][:6]) == (N, "one row", "Row 8 ")


@pytest.mark.parametrize("missing", ["drop", "each"])
def test_long_layout_gives_the_wide_table(frame, missing):
    y = PLANTED["heavy tail"][0]
    signal = PLANTED["ok"][1]
    wide = pl.DataFrame({"id": range(N), "y": y, "a": signal, "b": signal - 9, "g": ["u", None] * (N // 2)})
    wide = wide.with_columns(b=pl.when(pl.col("id") >= 10).then("b"))
    long = wide.unpivot(["a", "b"], index=["id", "y", "g"], variable_name="model").drop_nulls("value")
    with pytest.warns(ef.ErrframeWarning, match="10 rows") as caught:
        expected = frame(wide).err.diagnose("y", ["a", "b"], by="g", missing=missing)
    assert len(caught) == 1
    assert columns(expected)["finding"] == ["heavy tail", "offset"] * 2
    with pytest.warns(ef.ErrframeWarning, match="10 rows"):
        found = frame(long).err.diagnose("y", "value", by="g", model="model", key="id", missing=missing)
    assert columns(found) == close_to(expected)


def test_logs_and_times_are_advised_in_their_own_terms():
    y, p = PLANTED["ok"]
    assert diagnosed(y, p / 2, score_on="log")["advice"].startswith(
        "On the log scale: the model predicts too low"
    )
    due = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(9)]
    assert "Add 90 seconds" in diagnosed([time + timedelta(seconds=90) for time in due], due)["advice"]


def test_segments_with_nothing_to_score(frame):
    data = pl.DataFrame({"y": [None, 1.0], "p": [1.0, 2.0], "g": ["a", "b"]})
    found = columns(frame(data).err.diagnose("y", "p", by="g"))
    assert (found["n"], found["finding"]) == ([0, 1], ["too few rows"] * 2)
    assert found["normal_low"] == found["normal_high"] == [None, None]
    empty = frame(data.clear()).err("y", "p")
    assert only(empty.diagnose())["finding"] == "too few rows"
    assert rows(empty.diagnose(by="g")) == []
