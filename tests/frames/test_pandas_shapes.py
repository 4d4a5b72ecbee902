"""Every verb gives the same numbers on an oddly shaped pandas frame as on a plain one."""

import io
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import errframe as ef
from tests.backends import columns, only

ROW, RANDOM = np.arange(72), np.random.default_rng(0)
SHOP, Y = ROW % 3, RANDOM.uniform(5, 20, 72)
PLAIN = pd.DataFrame(
    {
        "y": Y,
        "pred": Y + RANDOM.normal(size=72) + 9 * (SHOP == 1),
        "other": Y + RANDOM.normal(size=72),
        "shop": np.array(["a", "b", "c"])[SHOP],
        "month": pd.date_range("2020-01", periods=24, freq="MS").repeat(3),
        "fold": ROW // 18,
    }
)


def labelled(labels, levels=()):
    names = dict(zip(PLAIN, labels, strict=True))
    df = PLAIN.set_axis(labels, axis=1)
    return (df.set_index([names[level] for level in levels]) if levels else df), names


def named_as_usual(df):
    return df, {name: name for name in PLAIN}


def with_shops(shops, dtype=object, months=PLAIN["month"]):
    return named_as_usual(PLAIN.assign(shop=pd.Series(shops, dtype=dtype).array.take(SHOP), month=months))


def with_multiindexes():
    """Rows repeat their labels. Some columns go by a tuple, and some by the short name that pandas allows."""
    labels = [("y", ""), ("fit", 0), ("fit", 1), ("shop", ""), ("month", ""), ("fit", "fold")]
    df, names = labelled(pd.MultiIndex.from_tuples(labels))
    return df.set_axis([ROW % 2, ROW % 5]), names | {name: name for name in ("y", "shop", "month")}


def with_units():
    pytest.importorskip("pint_pandas")
    units = {"y": "pint[m]", "pred": "pint[m]", "other": "pint[cm]", "fold": "pint[s]"}
    return named_as_usual(PLAIN.assign(other=PLAIN["other"] * 100).astype(units))


PERIODS = PLAIN["month"].dt.to_period("M")
SHAPES = {
    "integer labels and index levels": lambda: labelled([5, 4, 3, 2, 1, 0], ["shop", "month", "fold"]),
    "MultiIndex rows and columns": with_multiindexes,
    "our own names and patterns": lambda: labelled(["err", "resid", "model", "row", "^a.*$", "n"]),
    "intervals and periods": lambda: with_shops(pd.interval_range(8, 11), None, PERIODS),
    "mixed objects": lambda: with_shops([1, "1", "z"], months=PERIODS.astype(object)),
    "CSV": lambda: named_as_usual(pd.read_csv(io.StringIO(PLAIN.to_csv()), parse_dates=["month"])),
    "pint": with_units,
}


def added(df, name, c):
    """A column that a verb added, read back by the name that it was given."""
    return ef.err(df).summary(c.y, c.pred, baseline=name, metrics="base_mae")["base_mae"]


def drawn(plot, *arguments, **options):
    pytest.importorskip("altair")
    return [len(rows) for rows in plot(*arguments, **options).to_dict(validate=False)["datasets"].values()]


VERBS = {
    "summary": lambda e, c: e.summary(by=c.shop, ci=0.9, cluster=c.fold, time=c.month)["mae_low"],
    "period": lambda e, c: e.summary(by=ef.period(c.month, "1y"), baseline=12.5)["skill"],
    "long": lambda e, c: e.summary(model=c.shop, missing="each")["mae"],
    "breakdown": lambda e, c: e.breakdown(features=[c.shop, c.month])["mae"],
    "worst": lambda e, c: e.worst(by=c.shop, n=2, show=c.month)["rss_share"],
    "join": lambda e, c: e.worst(n=3, features=c.df, on=[c.shop, c.month])["rss_share"],
    "diagnose": lambda e, c: e.diagnose(by=c.shop)["bias_share"],
    "find_segments": lambda e, c: e.find_segments(features=c.shop, min_rows=5).table["lift"],
    "compare": lambda e, c: e.compare(against=c.other, time=c.month)["low"],
    "check": lambda e, c: e.check(limit=1e9, by=c.shop)["mae"],
    "select": lambda e, c: e.select(c.y, [c.pred, c.other], fold=c.fold).table["se"],
    "report": lambda e, c: [str(e.report(features=[c.shop, c.month])).count("\n\n")],
    "with_residuals": lambda e, c: e.with_residuals().iloc[:, -1],
    "with_baseline": lambda e, c: added(e.with_baseline(by=c.shop, train=c.df.iloc[:40]), "baseline", c),
    "naive": lambda e, c: added(e.with_baseline(c.y, "naive", by=c.shop, time=c.month), "baseline", c),
    "with_naive_scale": lambda e, c: ef.err(
        ef.err(c.df.iloc[54:]).with_naive_scale(
            c.y, train=c.df.iloc[:54], by=c.shop, time=c.month, season="1y"
        )
    ).summary(c.y, c.pred, metrics="mase")["mase"],
    "back_transform": lambda e, c: e.back_transform(pred=c.fold, fold=c.fold).iloc[:, -1],
    "convert": lambda e, c: e.convert(c.y, "m", "km")[c.y],
    "plot.residuals": lambda e, c: drawn(e.plot.residuals, by=c.shop),
    "plot.segments": lambda e, c: drawn(e.plot.segments, by=c.shop),
}


def numbers(verb, df, names):
    return list(VERBS[verb](ef.err(df)(names["y"], names["pred"]), SimpleNamespace(df=df, **names)))


@cache
def expected(verb):
    return numbers(verb, *named_as_usual(PLAIN))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("verb", VERBS)
def test_the_numbers_are_those_of_a_plain_frame(verb, shape):
    assert expected(verb)
    assert numbers(verb, *SHAPES[shape]()) == pytest.approx(expected(verb))


def test_a_csv_row_number_is_no_feature_and_its_dates_must_be_parsed():
    e = pd.read_csv(io.StringIO(PLAIN.to_csv())).err("y", "pred")
    assert set(e.breakdown()["feature"]) == {"overall", "other", "shop", "month", "fold"}
    with pytest.raises(ef.ErrframeError, match="'month' holds text"):
        e.compare(against="other", time="month")


def test_tuples_are_categories():
    df, _ = with_shops([(1, 1), (1, 2), (2, 1)])
    assert list(df.err.breakdown("y", "pred", features="shop")["level"])[1:] == ["(1, 1)", "(1, 2)", "(2, 1)"]


def test_periods_of_a_column_without_values():
    e, years = PLAIN.assign(month=None).err("y", "pred"), ef.period("month", "1y")
    assert only(e.summary(by=years, metrics="mae"))["month"] is None
    assert list(e.with_baseline(by=years)["baseline"]) == pytest.approx(list((Y.sum() - Y) / 71))


def test_a_short_name_and_a_full_one_are_the_same_column():
    df, _ = with_multiindexes()
    assert df.err.breakdown("y", ("fit", 0))["feature"].nunique() == 5
    assert df.err.worst("y", ("fit", 0), by="shop").shape[1] == 3 + 6
    with pytest.raises(ef.ErrframeError, match="levels"):
        df.err.with_baseline("y", name=("a", "b", "c"))


@pytest.mark.parametrize(
    ("labels", "baseline", "base_mae"),
    [([0, 1, 2], np.int64(2), 1), ([0, 1, 2], 2.0, 13), ([0.1, 0.5, 0.9], 0.9, 1)],
)
def test_a_numeric_baseline_is_a_label_if_there_is_one_like_it(labels, baseline, base_mae):
    df = pd.DataFrame([[10, 10, 9], [20, 20, 19]], columns=labels)
    assert only(df.err.summary(*labels[:2], baseline=baseline))["base_mae"] == base_mae


@pytest.mark.parametrize(
    ("ours", "theirs", "baseline"),
    [
        ([1, "1", "z"], [1.0, 2.0], [10, 20, 20]),
        ([1, "1", "z"], ["1", "z"], [20, 10, 30]),
        ([(1, 2), (1, 1), (2, 1)], [(1, 1), (1, 2)], [30, 10, 20]),
        ([pd.Interval(1, 2), pd.Interval(0, 1), None], pd.interval_range(0.0, 2.0), [30, 10, 20]),
    ],
)
def test_keys_match_by_value_whatever_else_each_frame_holds(ours, theirs, baseline):
    df, train = pd.DataFrame({"g": ours}), pd.DataFrame({"g": theirs, "y": [10, 30]})
    assert list(df.err.with_baseline("y", by="g", train=train)["baseline"]) == baseline


def test_charts_keep_the_order_of_intervals_and_take_any_name():
    pytest.importorskip("altair")
    df, _ = with_shops(pd.interval_range(8, 11), None)
    rows = df.err.plot.segments("y", "pred", by="shop").to_dict(validate=False)["datasets"].values()
    assert [row["label"] for row in max(rows, key=len)] == ["(8, 9]", "(9, 10]", "(10, 11]"]
    grid = PLAIN.rename(columns={"fold": "^a.*$"})
    assert drawn(grid.err.plot.tuning, "y", "pred", model="^a.*$", missing="each")


class TestPint:
    @pytest.fixture
    def df(self):
        pytest.importorskip("pint_pandas")
        return pd.DataFrame({"y": [10.0, 20.0], "p": [12.0, 18.0]}).astype("pint[m/s]")

    @pytest.mark.parametrize("baseline", [14, "b"])
    def test_a_plain_baseline_is_in_the_unit_of_y(self, df, baseline):
        row = only(df.assign(b=14).err.summary("y", "p", baseline=baseline, to="cm/s"))
        assert (row["mae"], row["base_mae"]) == pytest.approx((200, 500))

    def test_scales_are_read_in_their_own_unit(self, df):
        df["naive_mae"] = pd.Series([50.0, 50.0], dtype="pint[cm/s]")
        df["naive_mse"] = df["naive_mae"] ** 2
        table = columns(df.err.summary("y", "p", metrics=["mase", "rmsse"]))
        assert table["mase"] + table["rmsse"] == pytest.approx([4, 4])

    def test_keys_in_different_units_are_refused(self, df):
        with pytest.raises(ef.ErrframeError, match=r"'p'.*meter.*centimeter"):
            df.err.with_baseline("y", by="p", train=df.astype("pint[cm/s]"))
