"""`breakdown`: which columns it takes, how it cuts them, and that each row is a plain summary."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, rows, table_type

N = 400


def scored(n=N, **features):
    rng = np.random.default_rng(0)
    y = rng.normal(50, 10, n)
    return {"y": y, "p": y + rng.normal(size=n), **features}


def levels(table):
    """For each feature, the rows of each level."""
    found = {}
    for row in rows(table)[1:]:
        found.setdefault(row["feature"], {})[row["level"]] = row["n"]
    return found


def test_the_overall_row_comes_first_and_gaps_last(frame):
    df = frame({"y": [1, 1, 1, 1], "p": [2, 4, 21, -5], "city": ["b", "b", None, "a"]})
    table = df.err.breakdown("y", "p")
    assert type(table) is table_type(df)
    found = columns(table)
    assert " ".join(found) == "feature level n mae rmse ratio bias base_mae skill r2 share dropped"
    assert found["feature"] == ["overall", "city", "city", "city"]
    assert found["level"] == ["all", "a", "b", "(missing)"]
    assert found["mae"] == [7.5, 6, 2, 20]
    assert found["share"] == pytest.approx([1, 6 / 30, 4 / 30, 20 / 30])


def test_numbers_are_cut_as_bins_cuts_them(frame):
    rng = np.random.default_rng(1)
    e = frame(scored(x=rng.normal(size=N), w=rng.integers(0, 4, N))).err("y", "p", weight="w")
    found, expected = columns(e.breakdown()), columns(e.summary(by=ef.bins("x")))
    assert set(found["feature"]) == {"overall", "x"}
    assert found["level"][1:] == expected.pop("x")
    assert {name: found[name][1:] for name in expected} == close_to(expected)


def test_every_backend_names_levels_alike(frame):
    df = frame(
        pl.DataFrame(
            {
                "y": [1.0] * 4,
                "p": [2.0] * 4,
                "rooms": [10, 2, None, 2],
                "size": [0.5, float("nan"), None, float("inf")],
                "new": [True, False, None, True],
                "grade": pl.Series(["low", "high", "low", "low"], dtype=pl.Enum(["low", "mid", "high"])),
                "kind": pl.Series(["z", "a", "z", None], dtype=pl.Categorical),
                "hash": [2**60, 2**60, 2**60 + 1, 2**60],
                "wait": [timedelta(hours=hours) for hours in (2, 1, 1, 1)],
            }
        )
    )
    found = {name: list(counts.items()) for name, counts in levels(df.err.breakdown("y", "p")).items()}
    assert found == {
        "rooms": [("2", 2), ("10", 1), ("(missing)", 1)],
        "size": [("0.5", 1), ("inf", 1), ("(missing)", 2)],
        "new": [("False", 1), ("True", 2), ("(missing)", 1)],
        "grade": [("low", 3), ("high", 1)],
        "kind": [("a", 1), ("z", 2), ("(missing)", 1)],
        "hash": [(str(2**60), 3), (str(2**60 + 1), 1)],
        "wait": [("1:00:00", 3), ("2:00:00", 1)],
    }


@pytest.mark.parametrize(
    ("step", "count", "first", "expected"),
    [
        (1, 10, "2024-01-01", 10),
        (1, 70, "week of 2024-01-01", 10),
        (1, 366, "2024-01", 12),
        (10, 140, "2024 Q1", 16),
        (30, 120, "2024", 10),
    ],
)
def test_dates_get_a_period_that_fits(frame, step, count, first, expected):
    days = [date(2024, 1, 1) + timedelta(days=step * i) for i in range(count)]
    found = levels(frame(scored(count, day=days)).err.breakdown("y", "p", metrics="mae"))["day"]
    assert (next(iter(found)), len(found), sum(found.values())) == (first, expected, count)


def test_periods_follow_the_local_clock(frame):
    local = pl.Series([datetime(2024, 1, 31, 23, 30), datetime(2024, 2, 1), None])
    df = frame(pl.DataFrame(scored(3, at=local.dt.replace_time_zone("Asia/Kolkata"))))
    assert levels(df.err.breakdown("y", "p")) == {"at": {"2024-01": 1, "2024-02": 1, "(missing)": 1}}


def test_rare_categories_fold_into_a_level_that_no_category_can_be_taken_for(frame):
    shop = ["other"] * 200 + ["(other)"] * 100 + ["(missing)"] * 85 + [None] * 5 + list("abcdefghij")
    found = levels(frame(scored(shop=shop)).err.breakdown("y", "p"))["shop"]
    assert found == {"(missing)": 85, "(other)": 100, "other": 200, "(other)*": 10, "(missing)*": 5}


def test_only_the_largest_of_many_categories_are_kept(frame):
    data = {"y": [1.0] * N, "p": [2.0] * N, "shop": [f"s{i % 50:02}" for i in range(N)]}
    found = levels(frame(data).err.breakdown("y", "p"))["shop"]
    assert found == {f"s{i:02}": 8 for i in range(20)} | {"(other)": 240}


def test_a_tie_at_the_top_gets_its_own_bin(frame):
    found = levels(frame(scored(x=[*range(20), *[99] * 380])).err.breakdown("y", "p"))
    assert found == {"x": {"(-inf, 19]": 20, "(19, inf)": 380}}


def test_columns_that_tell_nothing_are_left_out_unless_named(frame):
    data = scored(
        id=np.arange(N) * 7,
        code=[f"c{i}" for i in range(N)],
        note=[f"note {i % 300}" for i in range(N)],
        same=[1] * N,
        empty=pl.Series([None] * N, dtype=pl.Float64),
        tags=[[i] for i in range(N)],
        place=[{"x": i % 2} for i in range(N)],
        x=np.arange(N) / 1.0,
    )
    e = frame(data).err.with_residuals("y", "p").err("y", "p")
    assert list(levels(e.breakdown())) == ["x"]
    named = levels(e.breakdown(features=["same", "empty", "id", "same"]))
    assert (named["same"], named["empty"], len(named["id"])) == ({"1": N}, {"(missing)": N}, 10)
    for nested in ("tags", "place"):
        with pytest.raises(ef.ErrframeError, match=f"'{nested}' holds lists or other nested"):
            e.breakdown(features=nested)


def test_options_are_not_features(frame):
    half = [1.0, 2.0] * 5
    df = frame(scored(10, w=half, base=half, rate=half, naive_mae=half, x=half))
    options = {"weight": "w", "baseline": "base", "unit": "USD", "to": ef.unit("EUR", times="rate")}
    assert list(levels(df.err.breakdown("y", "p", metrics="mase", **options))) == ["x"]


def test_bins_periods_and_expressions_can_be_features():
    df = pl.DataFrame(scored(4, x=[1, 2, 3, None], day=[date(2024, month, 9) for month in (1, 2, 5, 6)]))
    features = [ef.bins("x", edges=[2]), ef.period("day", "1q"), (pl.col("x") > 1).alias("big")]
    assert levels(df.err.breakdown("y", "p", features=features)) == {
        "x": {"(-inf, 2]": 2, "(2, inf)": 1, "(missing)": 1},
        "day": {"2024-01-01": 2, "2024-04-01": 2},
        "big": {"False": 1, "True": 2, "(missing)": 1},
    }
    assert "y" not in levels(df.err.breakdown(pl.col("y").alias("actual"), "p"))


def test_long_layout_gives_the_wide_numbers_and_one_warning(frame):
    rng = np.random.default_rng(2)
    wide = pl.DataFrame(scored(id=range(N), x=rng.normal(size=N), shop=rng.integers(0, 40, N).astype(str)))
    wide = wide.with_columns(q=pl.when(pl.col("id") > 30).then(pl.col("p") + 1))
    long = wide.unpivot(["p", "q"], index=["id", "y", "x", "shop"], variable_name="model").drop_nulls()
    with pytest.warns(ef.ErrframeWarning, match="31 rows") as caught:
        expected = frame(wide).err.breakdown("y", ["p", "q"])
    assert len(caught) == 1
    assert list(columns(expected))[:4] == ["feature", "level", "model", "n"]
    with pytest.warns(ef.ErrframeWarning, match="31 rows"):
        found = frame(long).err.breakdown("y", "value", model="model", key="id")
    assert columns(found) == close_to(expected)


def test_a_metric_warns_once(frame):
    df = frame({"y": [0, 1, 2], "p": [1, 1, 1], "a": ["u", "v", "v"], "b": ["u", "u", "v"]})
    with pytest.warns(ef.ErrframeWarning, match="y is zero") as caught:
        df.err.breakdown("y", "p", metrics="mape")
    assert len(caught) == 1


def test_y_as_a_feature_warns(frame):
    with pytest.warns(ef.ErrframeWarning, match="even for a perfect model"):
        frame(scored(30)).err.breakdown("y", "p", features="y")


@pytest.mark.parametrize("n", [0, 1])
def test_tiny_frames(frame, n):
    data = pl.DataFrame(scored(1, x=[1.5], city=["a"], day=[date(2024, 5, 6)])).head(n)
    e = frame(data).err("y", "p")
    assert columns(e.breakdown())["n"] == [n]
    assert columns(e.breakdown(features=["x", "city", "day"]))["level"] == [
        "all",
        *["1.5", "a", "2024-05-06"] * n,
    ]


def test_what_only_pandas_has():
    df = pd.DataFrame(scored(4), index=pd.Index(list("uuvv"), name="site"))
    df[7] = pd.period_range("2024-01", periods=2, freq="M").repeat(2)
    df["band"] = pd.arrays.IntervalArray.from_tuples([(10, 20), (2, 10)] * 2)
    df["cut"] = pd.cut([1, 1, 1, 30], [0, 5, 50])
    df["mixed"] = [1, "1", None, 1]
    df[("a", "b")] = [0, 0, 0, 1]
    for _ in range(2):
        df.insert(0, "twice", [1, 1, 2, 2], allow_duplicates=True)
    assert levels(df.err.breakdown("y", "p")) == {
        "7": {"2024-01": 2, "2024-02": 2},
        "band": {"(2, 10]": 2, "(10, 20]": 2},
        "cut": {"(0, 5]": 3, "(5, 50]": 1},
        "mixed": {"1": 2, "'1'": 1, "(missing)": 1},
        "('a', 'b')": {"0": 3, "1": 1},
    }
    assert levels(df.err.breakdown("y", "p", features="site")) == {"site": {"u": 2, "v": 2}}
    with pytest.raises(ef.ErrframeError, match="labelled 'twice'"):
        df.err.breakdown("y", "p", features="twice")


def test_an_unknown_feature_is_named(frame):
    with pytest.raises(ef.ErrframeError, match="Did you mean 'city'"):
        frame(scored(2, city=["a", "b"])).err.breakdown("y", "p", features="City")


def test_columns_made_from_y_or_by_a_model_are_no_features(frame):
    df = pl.DataFrame(scored(x=np.arange(N) % 3, naive_mae=np.arange(N) % 4))
    df = df.with_columns(logged=pl.col("y").log(), q=pl.col("p").log(), q_back="p")
    assert list(levels(frame(df).err("y", ["p", "q_back"]).breakdown(pred="p"))) == ["x"]


def test_whole_numbers_are_cut_at_whole_numbers(frame):
    table = frame(scored(40, year=np.arange(1981, 2021))).err.breakdown("y", "p", features="year")
    assert list(levels(table)["year"].items()) == [("(-inf, 2000]", 20), ("(2000, inf)", 20)]


def test_folding_hides_neither_the_most_error_nor_the_worst_small_level():
    shop = np.repeat([f"s{i:02}" for i in range(40)], [200] * 30 + [100] * 9 + [4])
    miss = np.select([shop == "s35", shop == "s39"], [3.0, 15.0], 1.0)
    found = levels(pl.DataFrame({"y": miss, "p": 0.0, "shop": shop}).err.breakdown("y", "p"))["shop"]
    assert (found["s35"], found["s39"], len(found), sum(found.values())) == (100, 4, 21, len(shop))


Y, P = pl.col("y"), pl.col("p")
RESTATED = {
    "miss": P - Y,
    "size": (Y - P).abs().round(1),
    "whole": (Y - P).cast(pl.Int64),
    "square": ((Y - P) ** 2).cast(pl.Float32),
    "per cent": (100 * (P / Y - 1).abs()).round(2),
    "of prediction": (Y - P) / P,
    "log ratio": (Y / P).log(),
    "log size": (Y - P).abs().log10(),
    "thousands": Y / 1000,
    "pounds": Y * 2.20462,
    "rounded": Y.round().cast(pl.Int64),
    "logged": Y.log1p().round(3),
    "forecast": P.round(),
    "smeared": P.log() - 0.02,
}


def test_a_column_that_restates_y_the_prediction_or_the_error_is_no_feature():
    rng = np.random.default_rng(3)
    real = {
        "resid": pl.Series(rng.normal(size=N)),
        "p_back": pl.Series(rng.normal(size=N)),
        "input": P / 2,
        "hint": (Y - P).abs() * pl.Series(rng.uniform(0.8, 1.2, N)),
    }
    df = pl.DataFrame(scored()).with_columns(**RESTATED, **real)
    assert list(levels(df.err.breakdown("y", "p"))) == list(real)
    assert list(levels(df.err.breakdown("y", "p", unit="kg", to="lb", score_on="log"))) == list(real)
    assert list(levels(df.err.breakdown("y", "p", features="miss"))) == ["miss"]


def test_the_count_behind_a_rate_and_the_cost_of_its_events_are_no_features():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.5, 2, N)
    for mean in (0.2, 5):
        count = rng.poisson(mean * years)
        df = pl.DataFrame({"y": count / years, "p": mean, "years": years, "count": count, "x": rng.random(N)})
        df = df.with_columns(cost=pl.col("count") * pl.col("x"))
        found = list(levels(df.err.breakdown("y", "p", weight="years")))
        assert found == (["x"] if mean < 1 else ["x", "cost"])


def test_a_feature_that_all_but_settles_y_is_not_y_rounded():
    rooms = np.arange(N) % 8
    y = 10 * rooms + np.random.default_rng(0).normal(size=N)
    assert list(levels(pl.DataFrame({"y": y, "p": 35.0, "rooms": rooms}).err.breakdown("y", "p"))) == [
        "rooms"
    ]


def test_values_that_a_sample_would_miss_have_their_own_levels():
    n = 1_000_000
    i = pl.int_range(n)
    rare = i.is_in([5, 77_777, 999_000]).cum_sum() * i.is_in([5, 77_777, 999_000])
    df = pl.select(y=i / n, p=0.0, flag=rare, day=pl.date(2024, 1 + rare, 1))
    found = levels(df.lazy().err.breakdown("y", "p", metrics="mae"))
    assert found["flag"] == {"0": n - 3, "1": 1, "2": 1, "3": 1}
    assert found["day"] == {"2024-01": n - 3, "2024-02": 1, "2024-03": 1, "2024-04": 1}


def test_intervals_are_those_of_summary():
    e = pl.DataFrame(scored(shop=np.arange(N) % 3, day=np.arange(N) // 10)).err("y", "p", cluster="day")
    found, expected = e.breakdown(ci=0.9, metrics="mae"), e.summary(by="shop", ci=0.9, metrics="mae")
    assert columns(found[1:].drop("feature", "level")) == close_to(expected.drop("shop"))


def test_too_many_levels_are_refused():
    at = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 9), "1m", eager=True)
    with pytest.raises(ef.ErrframeError, match="at most 10,000 levels"):
        pl.DataFrame(scored(len(at), at=at)).err.breakdown("y", "p", features=ef.period("at", "1m"))
