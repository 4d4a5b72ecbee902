"""`diagnose` on prediction intervals: how they are wrong, and a fix that gives the promised coverage."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import errframe as ef
from tests.backends import columns, only, rows

N, Z = 3000, stats.norm.ppf(0.9)
RNG = np.random.default_rng(0)
MEAN, SD = RNG.uniform(50, 150, N), RNG.uniform(2, 8, N)
Y = RNG.normal(MEAN, SD)
# The shift of the interval, and its width as a share of the true one.
PLANTED = {"ok": (0, 1), "too narrow": (0, 0.5), "too wide": (0, 1.6), "off centre": (-4, 1)}
BAND = ef.interval("lo", "hi", level=0.8)
QUANTILES = ef.quantiles({0.1: "lo", 0.5: "mid", 0.9: "hi"})


def banded(shift, width):
    mid, half = MEAN + shift, width * Z * SD
    return pl.DataFrame({"y": Y, "lo": mid - half, "mid": mid, "hi": mid + half})


def figure(advice):
    return float(re.search(r"(?:factor of|by|Add) (-?[\d.]*\d)", advice)[1])


@pytest.mark.parametrize("model", [BAND, QUANTILES], ids=["no point", "median"])
def test_each_fault_is_named_with_its_true_size(frame, model):
    df = pl.concat(banded(*how).with_columns(case=pl.lit(name)) for name, how in PLANTED.items())
    found = {row["case"]: row for row in rows(frame(df).err.diagnose("y", model, by="case"))}
    assert {name: row["finding"] for name, row in found.items()} == {name: name for name in PLANTED}
    sizes = [figure(found[name]["advice"]) for name in ("too narrow", "too wide", "off centre")]
    assert sizes == pytest.approx([2, 1 / 1.6, 4], rel=0.06)
    assert (found["ok"]["ratio"] is None) == (model is BAND)


def test_widening_gives_the_promised_coverage_on_skewed_and_weighted_rows():
    rng = np.random.default_rng(1)
    y, w = MEAN * rng.lognormal(0, 0.4, N), rng.gamma(2, 1, N)
    lo, hi = MEAN * np.exp(-0.2 * Z), MEAN * np.exp(0.2 * Z)
    df = pl.DataFrame({"y": y, "lo": lo, "mid": MEAN, "hi": hi, "w": w})
    times = figure(only(df.err.diagnose("y", QUANTILES, weight="w"))["advice"])
    holds = (MEAN + times * (lo - MEAN) <= y) & (y <= MEAN + times * (hi - MEAN))
    assert np.average(holds, weights=w) == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize("rate", [0.05, 0.5, 4])
def test_true_quantiles_of_counts_are_spared_though_they_hold_too_much(rate):
    mean = rate * MEAN / 100
    ends = {name: stats.poisson.ppf(q, mean) for name, q in {"lo": 0.1, "hi": 0.9}.items()}
    df = pl.DataFrame({"y": np.random.default_rng(2).poisson(mean), **ends})
    assert only(df.err.diagnose("y", BAND))["finding"] == "ok"


def test_intervals_of_unlike_size_are_moved_by_a_share_of_their_width():
    size = np.random.default_rng(3).lognormal(0, 2, N)
    advice = only(banded(-Z * SD, 1).select(pl.all() * size).err.diagnose("y", BAND))["advice"]
    assert ("up" in advice, figure(advice)) == (True, pytest.approx(50, abs=3))


def test_an_interval_without_width_is_extended():
    advice = only(banded(0, 0).err.diagnose("y", BAND))["advice"]
    assert np.mean(np.abs(Y - MEAN) <= figure(advice)) == pytest.approx(0.8, abs=0.005)


def test_the_stated_metric_says_which_columns_are_judged():
    df = banded(0, 1).with_columns(p25=MEAN - 0.1 * SD, p75=MEAN + 0.1 * SD, point=MEAN - 9)
    e = df.err("y", ef.quantiles({0.1: "lo", 0.25: "p25", 0.75: "p75", 0.9: "hi"}, point="point"))
    stated = [None, "crps", "coverage80", "mae", ef.metrics.pinball(0.9), ef.metrics.pinball(0.75)]
    found = [columns(e.diagnose(metric=metric))["finding"][0] for metric in stated]
    assert found[:4] == ["too narrow", "too narrow", "ok", "offset"]
    assert [finding == "offset" for finding in found[4:]] == [False, True]
    with pytest.raises(ef.ErrframeError, match="no quantiles"):
        e.diagnose(pred="point", metric="coverage80")
    with pytest.raises(ef.ErrframeError, match="no point"):
        e.diagnose(pred=BAND, metric="mae")


def test_a_few_clusters_are_little_evidence():
    df = banded(0, 1).with_columns(day=np.arange(N) // 750)
    e = df.with_columns(y=pl.when(day=0).then(pl.col("y") + 30).otherwise("y")).err("y", BAND)
    assert only(e.diagnose())["finding"] != "ok"
    assert only(e.diagnose(cluster="day"))["finding"] == "ok"
