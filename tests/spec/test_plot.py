import datetime as dt
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import columns

alt = pytest.importorskip("altair")
vl_convert = pytest.importorskip("vl_convert")

HOUSES = {
    "city": ["Pune", "Delhi", "Pune", "Delhi", "Pune", "Delhi"],
    "y": [52, 60, 71, 88, 95, None],
    "ols": [49, 61, 69, 92, 95, 70],
    "gbm": [51, 61, 70, 89, 94, 70],
}
ROW_CHARTS = ["residuals", "actual_vs_pred", "distribution", "concentration"]
AWKWARD = '</script><!--<b>a.b "c" \\ {{1}} $'


def spec(chart):
    return chart.to_dict(validate=False)


def data(chart, *fields):
    """The distinct rows, in any layer, that have these fields."""
    tables = spec(chart)["datasets"].values()
    found = (tuple(row[f] for f in fields) for rows in tables for row in rows if row.keys() >= {*fields})
    return list(dict.fromkeys(found))


def notes(chart):
    return " ".join(spec(chart)["title"].get("subtitle", []))


def drawn_text(chart):
    """All that the picture says. Getting there also proves that the chart is valid."""
    svg = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    return " ".join(svg.itertext()).replace("\u2060", "")


def noise(n, **more):
    rng = np.random.default_rng(0)
    return pl.DataFrame({"y": rng.normal(size=n), "p": rng.normal(size=n), **more})


def test_points_are_the_scored_rows(frame):
    e = frame(HOUSES).err("y", "ols", unit="lakh INR", to="INR")
    expected = [(49e5, 3e5), (61e5, -1e5), (69e5, 2e5), (92e5, -4e5), (95e5, 0)]
    assert data(e.plot.residuals(), "predicted", "value", "rows") == [(*point, 1) for point in expected]
    assert data(e.plot.actual_vs_pred(), "resid", "predicted", "value") == [(-4e5, 92e5, 88e5)]


def test_segments_are_the_summary(frame):
    e = frame(HOUSES).err("y", ["ols", "gbm"])
    table = columns(e.summary(by="city", metrics="mae", ci=0.95))
    expected = zip(*(table[name] for name in ("city", "model", "mae", "mae_low", "mae_high")), strict=True)
    assert set(data(e.plot.segments(by="city"), "label", "model", "value", "low", "high")) == set(expected)


def test_long_layout_draws_what_wide_does(frame):
    wide = pl.DataFrame(HOUSES).with_row_index("id")
    long = wide.unpivot(["gbm", "ols"], index=["id", "y"], variable_name="name", value_name="p")
    chart = frame(long).err("y", "p", model="name", key="id").plot.residuals()
    assert [panel["title"]["text"] for panel in spec(chart)["concat"]] == ["gbm", "ols"]
    fields = ("predicted", "value", "rows")
    assert data(chart, *fields) == data(wide.err.plot.residuals("y", ["gbm", "ols"]), *fields)


def test_compare_draws_the_differences_and_fills_the_clear_ones():
    df = noise(200).with_columns(near=pl.col("y") + 0.1, alike=-pl.col("p"))
    e = df.err("y", ["near", "alike"])
    expected = e.compare(against="p").select("model", "diff", "low", "high", pl.col("verdict") != "unclear")
    assert set(data(e.plot.compare(against="p"), "label", "value", "low", "high", "solid")) == set(
        expected.rows()
    )
    assert expected["verdict"].to_list() == [True, False]


def test_tuning_marks_the_choice_on_a_log_axis():
    base = noise(60).with_row_index("id").with_columns(fold=pl.col("id") % 3)
    misses = {0.01: 3.0, 1.0: 1.0, 100.0: 2.0}
    long = pl.concat(base.with_columns(alpha=a, p=pl.col("y") + pl.col("p") * m) for a, m in misses.items())
    e = long.err("y", "p", model="alpha", key="id", unit="USD")
    chart, table = e.plot.tuning(fold="fold"), e.select(fold="fold").table
    expected = table.select("alpha", "mse", (pl.col("mse") + pl.col("se")).alias("high"), "chosen")
    assert set(data(chart, "at", "value", "high", "chosen")) == set(expected.rows())
    text = drawn_text(chart)
    assert "mse (USD²)" in text
    assert "alpha (log axis)" in text


@pytest.mark.parametrize(
    ("options", "metric", "title"),
    [
        ({"unit": "km", "to": "m"}, "mae", "mae (m)"),
        ({"unit": "km"}, "mse", "mse (km²)"),
        ({"unit": "km"}, "mape", '"mape"'),
        ({"unit": "km", "score_on": "log"}, "mae", "mae (log scale)"),
    ],
)
def test_an_axis_has_the_metrics_own_unit(options, metric, title):
    chart = pl.DataFrame(HOUSES).err.plot.segments("y", "ols", by="city", metric=metric, **options)
    assert title in json.dumps(spec(chart), ensure_ascii=False)


def test_a_weight_acts_as_that_many_rows():
    df = pl.DataFrame({"y": [8, 1, 0, 50], "p": 0, "w": [1, 2, 7, 0]})
    e = df.err("y", "p", weight="w")
    assert dict(data(e.plot.concentration(), "row_share", "error_share"))[0.1] == pytest.approx(0.8)
    assert dict(data(e.plot.concentration(metric="mse"), "row_share", "error_share"))[0.1] == pytest.approx(
        64 / 66
    )
    assert [share for (share,) in data(e.plot.distribution(), "share")] == pytest.approx([0.7, 0.2, 0.1])


@pytest.mark.parametrize("name", ["residuals", "actual_vs_pred", "distribution"])
def test_a_large_frame_is_merged_but_keeps_its_worst_row(name):
    df = noise(100_000)
    df[77_777, "y"] = 1e4
    chart = getattr(df.err("y", "p").plot, name)()
    assert len(json.dumps(spec(chart))) < 500_000
    assert data(chart, "row", "resid")[0] == (77_777, 1e4 - df[77_777, "p"])
    if name == "distribution":
        assert "The axis leaves out 1 row, with misses of up to 10,000." in notes(chart)
        assert len(data(chart, "low")) > 20
    else:
        assert sum(rows for *_, rows in data(chart, "predicted", "value", "rows")) == 100_000


def test_what_is_cut_is_said():
    df = noise(1000, shop=[f"A shop with a very long name indeed, {i % 500} of 500" for i in range(1000)])
    chart = df.err.plot.segments("y", "p", by="shop")
    assert "The worst 40 of 500 segments are shown." in notes(chart)
    worst = df.err.summary("y", "p", by="shop")["mae"].top_k(40).sort(descending=True)
    assert [value for _, value in data(chart, "label", "value")] == worst.to_list()

    models = {f"m{i}": pl.col("y") + 14 - i for i in range(14)}
    e = df.with_columns(**models, side=pl.col("y") > 0).err("y", list(models))
    chart = e.plot.segments(by="side")
    assert "The best 6 of 14 models are shown." in notes(chart)
    assert {model for (model,) in data(chart, "model")} == {f"m{i}" for i in range(8, 14)}
    assert "6 of 14 lines are shown" in notes(e.plot.concentration())


def test_bins_keep_their_order_and_periods_lie_on_a_time_axis(frame):
    days = [dt.datetime(2024, month, 5) for month in (1, 2, 4)]
    e = frame({"y": [1, 9, 5], "p": [0, 0, 0], "x": [1, 2, 3], "day": days}).err("y", "p")
    assert data(e.plot.segments(by=ef.bins("x", edges=[1, 2])), "label") == [
        ("(-inf, 1]",),
        ("(1, 2]",),
        ("(2, inf)",),
    ]
    april = dt.datetime(2024, 4, 1, tzinfo=dt.UTC).timestamp() * 1000
    assert data(e.plot.segments(by=ef.period("day", "1mo")), "at", "value")[-1] == (april, 5)


def test_times_are_drawn_as_times():
    due = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
    df = pl.DataFrame({"y": [due + dt.timedelta(minutes=5)], "p": [due]})
    chart = df.err.plot.residuals("y", "p", to="min")
    assert data(chart, "row", "predicted", "value") == [(0, due.timestamp() * 1000, 5)]
    assert "too early" in notes(chart)
    assert "Predicted time (UTC)" in drawn_text(chart)


@pytest.mark.parametrize("name", [*ROW_CHARTS, "segments"])
def test_one_row_and_no_rows(name):
    df = pl.DataFrame(HOUSES)
    assert "No rows could be scored." in drawn_text(getattr(df.head(0).err.plot, name)("y", "ols"))
    text = drawn_text(getattr(df.head(1).err.plot, name)("y", "ols", unit="km"))
    assert "NaN" not in text
    assert "(km)" in text or name == "concentration"


@pytest.mark.parametrize("name", ["residuals", "concentration", "segments", "compare", "tuning"])
def test_a_users_text_stays_text(name, tmp_path):
    model = AWKWARD[:17]
    df = pl.DataFrame(HOUSES).rename({"y": AWKWARD, "ols": model, "city": "n"})
    arguments = {"segments": {"by": "n"}, "compare": {"against": "gbm"}}.get(name, {})
    chart = getattr(df.err(AWKWARD, [model, "gbm"], unit=AWKWARD).plot, name)(**arguments)
    assert model in drawn_text(chart)
    chart.save(tmp_path / "chart.html")
    for page in (chart.to_html(), (tmp_path / "chart.html").read_text("utf-8")):
        assert page.count("</script") == page.count("<script")
        assert "<!--" not in page


def test_charts_combine_like_any_other():
    e = pl.DataFrame(HOUSES).err("y", "ols")
    assert "mae of y by city" in drawn_text(
        e.plot.residuals().properties(width=200) | e.plot.segments(by="city")
    )


def test_a_gap_is_warned_of_once():
    df = pl.DataFrame(HOUSES | {"ols": [None, 61, 69, 92, 95, 70]})
    with pytest.warns(ef.ErrframeWarning, match="no prediction") as caught:
        df.err.plot.segments("y", "ols", by="city")
    assert [warning.filename for warning in caught] == [__file__]


def test_bad_arguments_are_refused():
    e = pl.DataFrame(HOUSES).err("y", "ols")
    with pytest.raises(ef.ErrframeError, match="cannot use `baseline`"):
        e.plot.residuals(baseline=3)
    with pytest.raises(ef.ErrframeError, match="not made of a loss on each row"):
        e.plot.concentration(metric="medae")
    with pytest.raises(ef.ErrframeError, match="not both"):
        e.plot.segments(metric="mae", metrics=["rmse"])
    with pytest.raises(ef.ErrframeError, match="needs a metric"):
        e.plot.segments(metrics=[])


def test_the_extra_is_named_if_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "altair", None)
    with pytest.raises(ImportError, match=r"pip install altair") as caught:
        pl.DataFrame(HOUSES).err.plot.residuals("y", "ols")
    assert isinstance(caught.value, ef.ErrframeError)


def test_the_extra_is_loaded_only_on_use():
    code = (
        "import sys, errframe, polars as pl; str(pl.DataFrame({'y': [1, 2], 'p': 1}).err.report('y', 'p'));"
        "assert not {'altair', 'vl_convert'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("key", [pl.col("step"), pl.duration(hours="step")], ids=["numbers", "durations"])
def test_a_long_horizon_lies_along_an_axis_and_shop_numbers_do_not(frame, key):
    df = noise(4800, step=np.arange(4800) % 96 + 1).with_columns(k=key)
    growing = frame(df.with_columns(pl.col("y", "p") * pl.col("step"))).err.plot.segments("y", "p", by="k")
    assert sorted(at for (at,) in data(growing, "at")) == pytest.approx(range(1, 97))
    assert "worst 40 of 96" in notes(frame(df).err.plot.segments("y", "p", by="k"))


def counts(n=2000):
    rng = np.random.default_rng(1)
    rate, exposure = rng.gamma(2, 0.1, n), rng.uniform(0.1, 2, n)
    claims = rng.poisson(rate * exposure)
    return pl.DataFrame({"y": claims / exposure, "p": rate, "w": exposure, "shop": rng.integers(0, 3, n)})


def test_concentration_shares_out_the_stated_loss(frame):
    df = counts()
    y, p, w = df.select("y", "p", "w").to_numpy().T
    deviance = y * np.log(np.where(y > 0, y, 1) / p) - y + p
    order = np.argsort(-deviance)
    expected = np.interp(0.1, w[order].cumsum() / w.sum(), (w * deviance)[order].cumsum() / (w @ deviance))
    chart = frame(df).err("y", "p", weight="w", metric="poisson").plot.concentration()
    assert "Poisson deviance" in spec(chart)["title"]["text"]
    assert dict(data(chart, "row_share", "error_share"))[0.1] == pytest.approx(expected, rel=1e-4)


def test_an_average_gives_each_series_the_same_say(frame):
    e = frame({"s": ["a", "b", "b", "b", "b"], "y": [6, 1, 1, 1, 1], "p": [0] * 5}).err("y", "p", average="s")
    assert dict(data(e.plot.concentration(), "row_share", "error_share"))[0.5] == pytest.approx(6 / 7)
    assert [share for _, share in data(e.plot.distribution(), "low", "share")] == pytest.approx([0.5, 0.5])
    assert data(e.plot.segments(), "value", "n") == [(3.5, 5)]
    assert data(e.plot.calibration(), "predicted", "actual", "n") == [(0, 3.5, 5)]


def test_calibration_is_by_tenth_of_the_weight(frame):
    df = counts().sort("p")
    tenth = ((pl.col("w").cum_sum() - pl.col("w")) / pl.sum("w") * 10).floor()
    df = df.with_columns(tenth=tenth)
    means = df.group_by("tenth").agg(pl.col("p", "y").dot("w") / pl.sum("w")).sort("tenth").drop("tenth")
    chart = frame(df).err.plot.calibration("y", "p", weight="w")
    drawn = np.array(data(chart, "predicted", "actual", "low", "high"))
    assert drawn[:, :2] == pytest.approx(means.to_numpy())
    ends = df.err.summary("y", "p", weight="w", by="tenth", metrics="mean_y", ci=0.95)
    assert drawn[:, 2:] == pytest.approx(ends.select("mean_y_low", "mean_y_high").to_numpy())


def test_calibration_along_a_feature_draws_the_actuals_once(frame):
    chart = frame(HOUSES).err.plot.calibration("y", ["ols", "gbm"], by="city")
    delhi = {
        model: value for label, model, value in data(chart, "label", "model", "value") if label == "Delhi"
    }
    assert delhi == {"actual": 74, "ols": 76.5, "gbm": 75}
    assert {model for model, low in data(chart, "model", "low") if low is not None} == {"actual"}


def test_calibration_of_quantiles_is_the_share_at_or_below_each(frame):
    df = noise(200).with_columns(lo=-0.5, hi=0.5, side=pl.col("p") > 0)
    e = frame(df).err("y", [ef.interval("lo", "hi", level=0.8, point="p", name="narrow"), "hi"])
    expected = [
        (f"{side} · narrow", q, pytest.approx((df.filter(side=side)["y"] <= end).mean()))
        for side in (False, True)
        for q, end in ((0.1, -0.5), (0.9, 0.5))
    ]
    assert sorted(data(e.plot.calibration(by="side"), "model", "predicted", "actual")) == expected
    assert spec(e.plot.calibration(quantiles=False))["title"]["text"] == "Calibration of y"


def test_a_ranking_does_not_crown_zero_without_a_word():
    e = counts().with_columns(zero=0.0).err("y", ["p", "zero"])
    chart = e.plot.compare()
    assert set(data(chart, "label", "verdict", "solid")) == {("zero", "best", True), ("p", "split", False)}
    assert "rmse points the other way" in notes(chart)
    assert "split" in drawn_text(e.plot.compare(against="p"))
    assert set(data(e.plot.compare(metric="rmse"), "label", "verdict")) == {("p", "best"), ("zero", "worse")}


def test_only_skewed_values_get_a_bent_axis():
    df = noise(3000)
    assert "axis)" not in drawn_text(df.err.plot.residuals("y", "p"))
    prices = df.select(p=(8 + pl.col("p")).exp(), y=(8 + pl.col("p") + pl.col("y") / 5).exp())
    assert drawn_text(prices.err.plot.actual_vs_pred("y", "p")).count("(log-like axis)") == 2


def test_every_row_is_counted_in_its_own_panel(frame):
    df = counts(30_000).with_columns(q=pl.when(pl.col("shop") > 0).then(pl.col("p") * 2))
    with pytest.warns(ef.ErrframeWarning):
        chart = spec(frame(df).err.plot.residuals("y", ["p", "q"], missing="each"))
    for panel, model in zip(chart["concat"], ("p", "q"), strict=True):
        points, *_, worst = (chart["datasets"][layer["data"]["name"]] for layer in panel["layer"])
        resid = (df["y"] - df[model]).drop_nulls()
        assert sum(point["rows"] for point in points) == len(resid)
        assert sum(point["rows"] * point["value"] for point in points) == pytest.approx(resid.sum())
        assert [row["resid"] for row in worst] == resid.top_k(10).sort(descending=True).to_list()


def test_equal_misses_are_marked_alike_on_every_backend(frame):
    chart = frame({"y": np.arange(30_000) + 1, "p": np.arange(30_000)}).err.plot.residuals("y", "p")
    assert data(chart, "resid", "predicted") == [(1, 29_999 - i) for i in range(10)]


def backtest():
    """Three shops that sell 1, 2 and 3 more each day. The forecasts of `b` are far too low."""
    day = pl.date(2024, 1, 1) + pl.duration(days="t")
    sales = pl.DataFrame({"unique_id": ["a", "b", "c"], "pace": [1, 2, 3]}).join(
        pl.DataFrame({"t": range(10)}), how="cross"
    )
    sales = sales.with_columns(ds=day, y=pl.col("pace") * pl.col("t"))
    windows = pl.concat(
        sales.filter(pl.col("t").is_between(t + 1, t + 3)).with_columns(cutoff=dt.date(2024, 1, 1 + t))
        for t in (5, 6)
    )
    ets = pl.col("y") - pl.when(unique_id="b").then(10).otherwise(1)
    cv = windows.select(
        "unique_id", "ds", "cutoff", "y", ets=ets, **{"ets-lo-80": ets - 2, "ets-hi-80": ets + 2}
    )
    return cv, sales.select("unique_id", "ds", "y")


def test_series_draws_the_worst_with_history_windows_and_bands(frame):
    cv, history = backtest()
    chart = frame(cv).err.backtest(train=frame(history), unit="km", to="m").plot.series(n=1)
    assert [panel["title"]["text"] for panel in spec(chart)["concat"]] == ["b: mase 5"]
    first = dt.datetime(2024, 1, 1, tzinfo=dt.UTC).timestamp() * 1000
    actuals = [(first + t * 86_400_000, 2000 * t, t < 6) for t in range(10)]
    assert data(chart, "at", "value", "is_history") == actuals
    expected = [(window, 2000 * t - 10_000) for window in (1, 2) for t in range(5 + window, 8 + window)]
    assert data(chart, "window", "value") == expected
    assert data(chart, "window", "low", "high") == [(w, value - 2000, value + 2000) for w, value in expected]


def test_series_can_be_named_in_either_layout():
    cv, history = backtest()
    long = cv.rename({"ets": "p"}).select("unique_id", "ds", "cutoff", "y", "p", name=pl.lit(AWKWARD[:17]))
    bt = long.err.backtest(train=history, model="name")
    text = drawn_text(bt.plot.series(series=["c", "a"]))
    assert text.index("c: mase 0.333") < text.index("a: mase 1")
    with pytest.raises(ef.ErrframeError, match=r"no scored series 'A'\. Did you mean 'a'"):
        bt.plot.series(series="A")
    with pytest.raises(ef.ErrframeError, match="needs a backtest"):
        cv.err.plot.series("y", "ets")
