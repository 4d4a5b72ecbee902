"""`diagnose`: each finding on planted errors, none on healthy ones, and advice that works."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import errframe as ef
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
        "no skill": (y, np.full(N, y.mean())),
        "one row: in y": (y + spike, signal),
        "one row: in the prediction": (y, signal + spike),
        "mixed scales": (skewed * (1 + noise / 50), skewed),
        "heavy tail": (signal + rng.laplace(size=N) * rng.exponential(size=N), signal),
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
def test_worked_examples(any_frame, resid, finding, words):
    df, resid = any_frame({"y": PRICES, "p": PRICES - resid}), np.array(resid)
    table = df.err.diagnose("y", "p", unit="lakh")
    row = only(table)
    assert type(table) is table_type(df)
    assert " ".join(row) == "n ratio normal_low normal_high bias_share top_share finding advice"
    assert (row["n"], row["finding"]) == (5, finding)
    assert row["ratio"] == pytest.approx(np.sqrt(np.mean(resid**2)) / np.abs(resid).mean())
    assert row["bias_share"] == pytest.approx(resid.mean() ** 2 / np.mean(resid**2))
    assert row["top_share"] == pytest.approx((resid**2).max() / (resid**2).sum())
    assert words in row["advice"]


def test_each_planted_error_is_found(any_frame):
    assert findings(any_frame(STACKED), baseline="base") == EXPECTED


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
        ("no skill", "overall median"),
        ("one row: in the prediction", "Row 17 "),
        ("mixed scales", "score_on='log'"),
        ("heavy tail", "worst"),
        ("uniform", "clipped"),
    ],
)
def test_advice_names_the_fix(case, words):
    assert words in diagnosed(*PLANTED[case])["advice"]


@pytest.mark.parametrize("shift", [0, 1e7])
@pytest.mark.parametrize("case", [name for name in PLANTED if name.startswith(("slope", "offset"))])
def test_following_the_advice_removes_the_finding(case, shift):
    y, p = (values + shift for values in PLANTED[case])
    advice = diagnosed(y, p)["advice"]
    if case.startswith("offset"):
        mended = p + number("Add #", advice)
    else:
        mended = p * number("Use #", advice) + number("× prediction #", advice)
    assert diagnosed(y, mended)["finding"] == "ok"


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


def test_a_narrow_segment_is_judged_against_the_whole_frames_constant(any_frame):
    rng = np.random.default_rng(1)
    p = np.repeat([10.0, 100.0], 200)
    df = any_frame({"case": p, "y": p + rng.normal(size=400), "p": p, "same": p})
    assert findings(df) == {10: "ok", 100: "ok"}
    assert findings(df, baseline="same") == {10: "no skill", 100: "no skill"}


@pytest.mark.parametrize("option", ["cluster", "time"])
def test_dependent_rows_are_less_evidence(any_frame, option):
    rng = np.random.default_rng(2)
    p, group = rng.normal(100, 20, 400), np.arange(400) // 100
    y = p + np.array([6, -3, 5, 1])[group] + rng.normal(size=400)
    e = any_frame({"y": y, "p": p, "group": group}).err("y", "p")
    assert only(e.diagnose())["finding"] == "offset"
    assert only(e.diagnose(**{option: "group"}))["finding"] == "ok"


def test_weights_decide_which_row_is_blamed(any_frame):
    y, p = (values.copy() for values in PLANTED["ok"])
    w = np.ones(N)
    y[[3, 5, 8]] += [1e6, 300, 250]
    w[[3, 8]] = [0, 4]
    row = only(any_frame({"y": y, "p": p, "w": w}).err.diagnose("y", "p", weight="w"))
    assert (row["n"], row["finding"], row["advice"][:6]) == (N, "one row", "Row 8 ")


@pytest.mark.parametrize("missing", ["drop", "each"])
def test_long_layout_gives_the_wide_table(any_frame, missing):
    y = PLANTED["heavy tail"][0]
    signal = PLANTED["ok"][1]
    wide = pl.DataFrame({"id": range(N), "y": y, "a": signal, "b": signal - 9, "g": ["u", None] * (N // 2)})
    wide = wide.with_columns(b=pl.when(pl.col("id") >= 10).then("b"))
    long = wide.unpivot(["a", "b"], index=["id", "y", "g"], variable_name="model").drop_nulls("value")
    with pytest.warns(ef.ErrframeWarning, match="10 rows") as caught:
        expected = any_frame(wide).err.diagnose("y", ["a", "b"], by="g", missing=missing)
    assert len(caught) == 1
    assert columns(expected)["finding"] == ["heavy tail", "offset"] * 2
    with pytest.warns(ef.ErrframeWarning, match="10 rows"):
        found = any_frame(long).err.diagnose("y", "value", by="g", model="model", key="id", missing=missing)
    assert columns(found) == close_to(expected)


def test_logs_and_times_are_advised_in_their_own_terms():
    y, p = PLANTED["ok"]
    assert diagnosed(y, p / 2, score_on="log")["advice"].startswith(
        "On the log scale: the model predicts too low"
    )
    due = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(9)]
    assert "Add 90 seconds" in diagnosed([time + timedelta(seconds=90) for time in due], due)["advice"]


def test_segments_with_nothing_to_score(any_frame):
    data = pl.DataFrame({"y": [None, 1.0], "p": [1.0, 2.0], "g": ["a", "b"]})
    found = columns(any_frame(data).err.diagnose("y", "p", by="g"))
    assert (found["n"], found["finding"]) == ([0, 1], ["too few rows"] * 2)
    assert found["normal_low"] == found["normal_high"] == [None, None]
    empty = any_frame(data.clear()).err("y", "p")
    assert only(empty.diagnose())["finding"] == "too few rows"
    assert rows(empty.diagnose(by="g")) == []
