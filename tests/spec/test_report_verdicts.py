"""What a report concludes: by which loss, about which model, and with which of its optional sections."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest

import errframe as ef


def said(report):
    return " ".join(str(report).split())


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def claims():
    """A true rate, half of it, and one that is three times too low in the north."""
    random, n = rng(), 6000
    zone = random.choice(["north", "south", "east", "west"], n)
    true = random.uniform(0.05, 0.4, n) * np.where(zone == "north", 2, 1)
    years = random.uniform(0.5, 1, n)
    rate = random.poisson(true * years) / years
    blind = true / np.where(zone == "north", 3, 1)
    return pl.DataFrame(
        {"zone": zone, "years": years, "rate": rate, "true": true, "half": true / 2, "blind": blind}
    )


def test_mostly_zero_actuals_lead_with_rmse_and_the_total(claims):
    text = said(claims.err.report("rate", ["half", "true"], weight="years", features=[]))
    resid, weights = (claims["rate"] - claims["true"]).to_numpy(), claims["years"].to_numpy()
    rmse = np.sqrt(np.average(resid**2, weights=weights))
    assert f"true predicts rate with an RMSE of {rmse:.3g}, weighted by years. Its total" in text
    assert "always predicting zero would look good" in text
    assert "Against half, the two measures disagree" in text
    assert re.search(r"true \S+ \S+ \S+% – best half \S+ \S+ \+\S+% \+\S+% split", text)
    assert text.count("zero in") == 1
    assert "typical" not in text


def test_a_segment_whose_total_is_off_is_found_among_zeros(claims):
    text = said(claims.err.report("rate", "blind", weight="years", features="zone"))
    north = claims.filter(zone="north")
    ratio = north["rate"].dot(north["years"]) / north["blind"].dot(north["years"])
    assert f"It is weak where zone = north: there the actual total is {ratio:.2g} times" in text
    assert re.search(r"too low \(± \S+%\), a bias that is more than chance", text)


@pytest.mark.parametrize(
    ("metric", "best", "phrase"),
    [
        ("mae", "half", "misses rate by"),
        ("poisson", "true", "with a Poisson deviance of"),
        ("r2", "true", "This goes by the mean miss, since R² cannot be told row by row."),
        ("medae", "half", "with a median miss of"),
        ("bias", "true", "with a bias of"),
        (ef.metrics.loss("name", lambda y, pred: (y - pred).abs() ** 3), "true", "with a name of"),
    ],
    ids=str,
)
def test_a_stated_metric_decides_alone(claims, metric, best, phrase):
    text = said(claims.head(2000).err.report("rate", ["half", "true"], metric=metric, features="zone"))
    assert text.startswith(f"How well {best} predicts rate")
    assert phrase in text
    assert "disagree" not in text


def test_where_the_losses_disagree_it_says_why_and_goes_by_rmse():
    y = 100 + rng().exponential(10, 2000)
    df = pl.DataFrame({"y": y, "middle": np.median(y), "average": y.mean()})
    text = said(df.err.report("y", ["middle", "average"]))
    less = 1 - y.std() / np.sqrt(np.mean((y - np.median(y)) ** 2))
    assert f"the two measures disagree: average's RMSE is {100 * less:.2g}% less, but its mean miss" in text
    assert "Mean miss rewards being close in the typical row" in text
    assert "This page is about average, which has the least RMSE." in text


def test_a_totals_row_comes_before_all_else():
    y = rng().uniform(50, 150, 200)
    pred = y + rng(1).normal(0, 5, 200)
    report = pl.DataFrame({"y": [*y, y.sum()], "p": [*pred, pred.sum()]}).err.report("y", "p")
    assert re.match(r"One row is the sum of all the others.*row 200,", str(report).split("\n\n")[1], re.S)


def test_a_curve_is_not_called_even_and_shows_in_the_calibration():
    x = np.linspace(-1, 1, 2000)
    y = 100 + 50 * x + 20 * x**2 + rng().normal(size=2000)
    line = np.polyval(np.polyfit(x, y, 1), x)
    text = said(pl.DataFrame({"y": y, "p": line}).err.report("y", "p"))
    assert "leans neither" not in text
    assert (
        f"off in group 1: it predicts {line[:200].mean():.3g}, and actuals average {y[:200].mean():.3g}."
        in text
    )


def test_how_the_miss_grows_is_told_once():
    pred = rng().lognormal(5, 1, 3000)
    df = pl.DataFrame(
        {"y": pred * rng(1).normal(1, 0.1, 3000), "p": pred, "size": pred ** rng(2).normal(1, 0.1, 3000)}
    )
    text = said(df.err.report("y", "p"))
    assert len(re.findall("(grows|changes) with the prediction", text)) == 1
    assert "It is weak where" not in text


@pytest.mark.parametrize(("shift", "unit"), [(0, "degC"), (-20, None)])
def test_a_miss_is_no_percentage_of_a_temperature_or_of_signed_values(shift, unit):
    y = np.linspace(10, 30, 40) + shift
    assert "of the actual values" not in said(
        pl.DataFrame({"y": y, "p": y + 1}).err.report("y", "p", unit=unit)
    )


def test_against_shows_where_the_model_got_worse():
    zone, noise = np.resize(["north", "south", "east", "west"], 800), rng().normal(size=800)
    y = rng(1).uniform(100, 200, 800)
    df = pl.DataFrame(
        {"zone": zone, "y": y, "old": y + 4 * noise, "new": y + noise * np.where(zone == "east", 7, 1)}
    )
    text = said(df.err.report("y", "new", against="old"))
    east = np.abs(noise[zone == "east"]).mean()
    assert "new beats old" in text
    assert (
        f"than old where zone = east: there it misses by {7 * east:.3g}, against {4 * east:.3g} for old."
        in text
    )


def test_it_names_no_winner_on_a_few_shared_cases():
    y = np.arange(20.0)
    df = pl.DataFrame({"y": y, "whole": y + 1, "patchy": np.where(y < 3, y, np.nan)})
    with pytest.raises(ef.ErrframeError, match=r"too few to name a winner.*'patchy'"):
        df.err.report("y", ["whole", "patchy"])


def test_an_average_over_series_changes_the_winner():
    shop = np.repeat(["large", "small"], [90, 10])
    y, sign = np.arange(100.0), np.resize([1, -1], 100)
    misses = {"pooled": np.where(shop == "large", 1, 9), "even": 3}
    e = pl.DataFrame({"shop": shop, "y": y} | {name: y + sign * miss for name, miss in misses.items()}).err(
        "y", list(misses)
    )
    assert said(e.report(metric="mae")).startswith("How well pooled")
    assert "even typically misses y by 3, as a mean over shop." in said(
        e.report(metric="mae", average="shop")
    )


def test_it_says_where_a_range_fails():
    month = np.resize(["Sep", "Oct", "Nov", "Dec"], 2000)
    mid = rng().uniform(100, 200, 2000)
    y = mid + rng(1).normal(size=2000) * np.where(month == "Dec", 4, 1)
    df = pl.DataFrame({"month": month, "y": y, "mid": mid, "lo": mid - 1.28, "hi": mid + 1.28})
    text = said(df.err.report("y", ef.interval("lo", "hi", level=0.8, point="mid")))
    inside = np.abs(y - mid) <= 1.28
    december = inside[month == "Dec"].mean()
    assert (
        f"The 80% range holds {inside.mean():.0%} of actuals, and {december:.0%} where month = Dec." in text
    )
    assert "holds too few" in text
    wide = ef.interval(pl.col("lo") - 9, pl.col("hi") + 9, level=0.8, name="wide")
    text = said(df.err.report("y", [wide, ef.interval("lo", "hi", level=0.8, name="narrow")]))
    assert f"The 80% range holds {inside.mean():.0%} of actuals, and {december:.0%} where" in text
    assert "narrow is the better of the 2 models" in text
    assert "since a model has no point prediction" in text


def test_over_adds_why_the_error_changed():
    month = np.repeat([8, 9], 1000)
    sky = np.where(rng().random(2000) < np.where(month == 9, 0.5, 0.1), "rain", "dry")
    pred = rng(1).uniform(100, 200, 2000)
    y = pred + rng(2).normal(size=2000) * np.where(sky == "rain", 9, 2)
    e = pl.DataFrame({"month": month, "sky": sky, "y": y, "p": pred}).err("y", "p")
    text = said(e.report(over="month"))
    assert "sky = rain" in str(e.explain_change(over="month"))
    assert [line for line in str(e.explain_change(over="month")).splitlines() if line not in text] == []
    with pytest.raises(ef.ErrframeError, match="values of `over`"):
        e.report(before=8)


def test_a_backtest_has_its_own_sections(frame):
    random, days = rng(), [dt.date(2024, 1, 1) + dt.timedelta(i) for i in range(35)]
    sales = 50 + 10 * np.resize(np.arange(7), (8, 35)) + random.normal(0, 3, (8, 35))
    ahead = np.arange(1, 8)
    miss = np.outer([1, 1, 1, 1, 1, 1, 4, 1], ahead / 4) * random.choice([-1, 1], (8, 7))
    whole = pl.DataFrame(
        {"unique_id": np.repeat([f"s{i}" for i in range(8)], 35), "ds": days * 8, "y": sales.ravel()}
    )
    cv = whole.filter(pl.col("ds") >= days[28]).with_columns(good=pl.col("y") - miss.ravel(), flat=80.0)
    history = whole.filter(pl.col("ds") < days[28])
    text = said(frame(cv).err.backtest(train=frame(history), season=7).report())
    scale = np.abs(sales[:, 7:28] - sales[:, :21]).mean(axis=1, keepdims=True)
    mase, naive = np.abs(miss) / scale, np.abs(sales[:, 28:] - sales[:, 21:28]) / scale
    parts = [
        f"good predicts y with a MASE of {mase.mean():.3g}.",
        f"That is {1 - mase.mean() / naive.mean():.0%} less error",
        "than the seasonal naive forecast",
        "good is the better of the 2 models",
        f"{mase[:, 0].mean():.3g} at 1 step ahead, and {mase[:, 6].mean():.3g} at 7 steps.",
        "The worst period is 2024-02-04",
        f"Mean actual s6 {mase[6].mean():.3f}",
    ]
    assert [part for part in parts if part not in text] == []


def test_a_section_that_is_left_out_says_why():
    text = said(pl.DataFrame({"y": np.arange(60.0), "p": 30}).err.report("y", "p"))
    assert "“Calibration: is it right on average?”, since its predictions are too much alike" in text
    assert "“Where it is weak” and “How the error varies”, since no column could serve as a feature." in text


def test_a_feature_that_repeats_another_gives_way():
    random = rng()
    heat, wind = random.uniform(0, 30, (2, 3000))
    y = 100 + random.normal(size=3000) * (1 + heat / 5 + wind / 15)
    df = pl.DataFrame(
        {"heat": heat, "felt": heat + random.normal(0, 3, 3000), "wind": wind, "y": y, "p": 100}
    )
    assert re.findall(r"(\w+) Miss In %", said(df.err.report("y", "p"))) == ["heat", "wind", "felt"]
