"""`by`: which segments there are, what their keys look like, and the order they come in."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import columns, dtypes, rows


def numbered(**keys):
    """The keys, with errors 1, 2, 3… so that a segment's mae tells which rows it holds."""
    table = pl.DataFrame(keys, strict=False)
    return table.with_columns(y=pl.int_range(1, pl.len() + 1), p=0)


def segments(df, by):
    return columns(df.err.summary("y", "p", by=by, metrics=["mae"]))


def days(keys):
    return [key and key.isoformat()[:10] for key in keys]


class TestKeys:
    def test_a_null_key_is_a_segment_and_comes_last(self, frame):
        table = segments(frame({"g": [None, "a", "a"], "y": [1, 1, 1], "p": [21, 2, 4]}), "g")
        assert (table["g"], table["mae"]) == (["a", None], [2, 20])

    def test_nan_and_null_are_one_key(self, frame):
        table = segments(frame(numbered(g=[float("nan"), 1.5, None, -2.0])), "g")
        assert (table["g"], table["mae"]) == ([-2, 1.5, None], [4, 2, 2])

    def test_a_key_that_is_always_null(self, frame):
        table = segments(frame(numbered(g=[None, None, None])), "g")
        assert (table["g"], table["n"]) == ([None], [3])

    def test_only_combinations_that_occur_appear(self, frame):
        first = pl.Series(["a", "b"], dtype=pl.Enum(["a", "b", "c"]))
        second = pl.Series(["x", "z"], dtype=pl.Categorical)
        table = segments(frame(numbered(first=first, second=second)), ["first", "second"])
        assert (table["first"], table["second"]) == (["a", "b"], ["x", "z"])

    def test_crossed_keys_sort_from_the_left_with_nulls_last_in_each(self, frame):
        df = frame(numbered(h=[1, None, 2, 10, 2, None], g=["b", "a", None, "a", "a", None]))
        table = segments(df, ["g", "h"])
        assert list(table) == ["g", "h", "n", "mae", "dropped"]
        assert table["g"] == ["a", "a", "a", "b", None, None]
        assert table["h"] == [2, 10, None, 1, 2, None]
        assert table["mae"] == [5, 4, 2, 1, 3, 6]

    @pytest.mark.parametrize(
        "ascending",
        [
            pl.Series(["B", "a", "é"]),
            pl.Series([2, 10, 200], dtype=pl.UInt8),
            pl.Series([2**53, 2**53 + 1, 2**53 + 2]),
            pl.Series([-1.5, 0.25, 10], dtype=pl.Float32),
            pl.Series([False, True, None]),
            pl.Series([date(1999, 12, 31), date(2024, 2, 1), None]),
            pl.Series([datetime(2024, 1, d) for d in (1, 2, 3)]).dt.replace_time_zone("Asia/Kolkata"),
            pl.Series([timedelta(hours=h) for h in (-1, 2, 10)], dtype=pl.Duration("ms")),
            pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "unused", "mid", "high"])),
            pl.Series(["ant", "bee", None], dtype=pl.Categorical),
        ],
        ids=lambda keys: str(keys.dtype.base_type()),
    )
    def test_keys_keep_their_dtype_and_natural_order(self, frame, ascending):
        df = frame(numbered(g=ascending.gather([2, 0, 1])))
        table = df.err.summary("y", "p", by="g", metrics=["mae"])
        own = columns(frame({"g": ascending, "place": [0, 1, 2]}))
        assert columns(table)["g"] == [own["g"][own["place"].index(place)] for place in range(3)]
        assert columns(table)["mae"] == [2, 3, 1]
        assert dtypes(table)["g"] == dtypes(df)["g"]

    def test_categories_are_matched_by_label(self, frame):
        g = pl.Series(["z", "m", "z", "a", "m", "a"], dtype=pl.Categorical)
        table = segments(frame(numbered(g=g)), "g")
        assert (table["g"], table["mae"]) == (["a", "m", "z"], [5, 3.5, 2])

    def test_the_actual_can_be_a_key(self, frame):
        table = segments(frame({"y": [2, 1, 2], "p": [3, 1, 5]}), "y")
        assert (table["y"], table["mae"]) == ([1, 2], [0, 2])

    def test_a_segment_that_lost_every_row_stays(self, frame):
        df = frame({"g": ["a", "a", "b"], "y": [None, None, 3], "p": [1, 2, 4]})
        metrics = ["mae", "rss", "medae", "skill", "share"]
        lost, kept = rows(df.err.summary("y", "p", by="g", metrics=metrics))
        assert lost == {"g": "a", "n": 0, **dict.fromkeys(metrics), "dropped": 2}
        assert (kept["n"], kept["dropped"]) == (1, 0)

    def test_many_segments_stay_in_order_and_with_their_own_numbers(self, frame):
        rng = np.random.default_rng(0)
        g, y = rng.integers(0, 2_000, 300_000), rng.normal(size=300_000)
        df = frame({"g": g, "y": y, "p": np.zeros(len(y))})
        table = columns(df.err.summary("y", "p", by="g", metrics=["bias", "base_mae"]))
        n = np.bincount(g)
        mean = np.bincount(g, y) / n
        assert table["g"] == list(range(2_000))
        np.testing.assert_allclose(table["bias"], mean, atol=1e-12)
        np.testing.assert_allclose(table["base_mae"], np.bincount(g, abs(y - mean[g])) / n)


class TestNameClashes:
    @pytest.mark.parametrize("name", ["n", "mae", "dropped", "model"])
    def test_the_users_key_keeps_its_name(self, frame, name):
        df = frame(numbered(**{name: ["a", "b"]}))
        table = columns(df.err.summary("y", ["p"], by=name, metrics=["mae"]))
        ours = {"model": ["p", "p"], "n": [1, 1], "mae": [1, 2], "dropped": [0, 0]}
        renamed = {f"{label}_err" if label == name else label: values for label, values in ours.items()}
        assert list(table.items()) == [(name, ["a", "b"]), *renamed.items()]

    def test_when_the_suffixed_name_is_taken_too(self, frame):
        table = segments(frame(numbered(n=["a"], n_err=["b"])), ["n", "n_err"])
        assert list(table)[:2] == ["n", "n_err"]
        assert list(table.values()) == [["a"], ["b"], [1], [1], [0]]

    def test_in_a_tidy_table(self, frame):
        df = frame(numbered(unit=["icu"], value=["high"]))
        table = columns(df.err.summary("y", "p", by=["unit", "value"], metrics=["mae"], tidy=True))
        assert list(table) == ["unit", "value", "metric", "value_err", "unit_err", "n", "dropped"]
        assert (table["unit"], table["value_err"]) == (["icu"], [1])


class TestBins:
    def test_edges_are_right_closed_and_open_at_both_ends(self, frame):
        df = frame(numbered(x=[-50, 2, 2.5, 10, 10.5, 100, 1e6, None, float("nan")]))
        table = segments(df, ef.bins("x", edges=[2, 10, 100]))
        assert table["n"] == [2, 2, 2, 1, 2]
        assert table["mae"] == [1.5, 3.5, 5.5, 7, 8.5]
        assert table["x"][-1] is None
        assert "100" in str(table["x"][3])

    def test_an_empty_bin_does_not_appear(self, frame):
        assert segments(frame(numbered(x=[0, 9])), ef.bins("x", edges=[1, 2, 3]))["n"] == [1, 1]

    @pytest.mark.parametrize("q", [4, 10])
    def test_quantile_edges_are_linear_and_unweighted(self, frame, q):
        rng = np.random.default_rng(1)
        x = rng.lognormal(size=58)
        df = frame(numbered(x=[*x.tolist(), None, float("nan")], w=rng.integers(1, 50, 60)))
        edges = np.quantile(x, np.arange(1, q) / q)
        table = columns(df.err.summary("y", "p", by=ef.bins("x", q=q), weight="w", metrics=["max_error"]))
        bin_of = np.searchsorted(edges, x)
        assert table["n"] == [*np.bincount(bin_of), 2]
        assert table["max_error"][:q] == [np.flatnonzero(bin_of == b).max() + 1 for b in range(q)]

    def test_deciles_by_default(self, frame):
        assert segments(frame(numbered(x=range(50))), ef.bins("x"))["n"] == [5] * 10

    def test_edges_come_from_the_column_even_where_rows_are_dropped(self, frame):
        df = frame({"x": [1, 2, 3, 4], "y": [None, None, 1, 1], "p": [0] * 4})
        table = segments(df, ef.bins("x", q=2))
        assert (table["n"], table["dropped"]) == ([0, 2], [2, 0])

    @pytest.mark.parametrize(("x", "n"), [([0] * 8 + [1, 2], [8, 2]), ([7] * 4, [4]), ([None] * 3, [3])])
    def test_tied_quantiles_are_merged(self, frame, x, n):
        df = frame(numbered(x=pl.Series(x, dtype=pl.Float64)))
        assert segments(df, ef.bins("x", q=4))["n"] == n

    def test_close_edges_get_distinct_labels(self, frame):
        table = segments(frame(numbered(x=1e6 + np.arange(8) / 1e4)), ef.bins("x", q=4))
        assert table["n"] == [2] * 4
        assert len(set(table["x"])) == 4

    def test_crossed_with_a_column(self, frame):
        df = frame(numbered(g=["b", "a", "b", "a"], x=[1, 2, 3, 4]))
        table = segments(df, ["g", ef.bins("x", q=2)])
        assert (table["g"], table["mae"]) == (["a", "a", "b", "b"], [2, 4, 1, 3])
        assert table["x"][:2] == table["x"][2:]

    def test_binning_the_actual_warns_but_the_prediction_does_not(self, frame):
        df = frame({"y": [1, 2, 3, 4], "p": [1, 3, 2, 5]})
        with pytest.warns(ef.ErrframeWarning, match="bias"):
            assert segments(df, ef.bins("y", q=2))["mae"] == [0.5, 1]
        assert segments(df, ef.bins("p", q=2))["mae"] == [0.5, 1]

    def test_text_is_refused(self, frame):
        with pytest.raises(ef.ErrframeError, match="city"):
            segments(frame(numbered(city=["1", "2"])), ef.bins("city", q=2))


@pytest.mark.parametrize("arguments", [{"q": 0}, {"q": 2.5}, {"edges": [1, float("nan")]}], ids=str)
def test_bins_refuse_arguments_that_make_no_bins(arguments):
    with pytest.raises(ef.ErrframeError):
        segments(numbered(x=[1, 2]), ef.bins("x", **arguments))


class TestPeriod:
    @pytest.mark.parametrize(
        ("every", "starts", "n"),
        [
            ("1w", ["2023-12-25", "2024-01-01", "2024-01-29", "2024-04-01"], [1, 1, 2, 1]),
            ("1mo", ["2023-12-01", "2024-01-01", "2024-02-01", "2024-04-01"], [1, 2, 1, 1]),
            ("1q", ["2023-10-01", "2024-01-01", "2024-04-01"], [1, 3, 1]),
        ],
    )
    def test_calendar_periods(self, frame, every, starts, n):
        day = ["2024-02-01", None, "2024-01-31", "2023-12-31", "2024-04-01", "2024-01-01"]
        table = segments(frame(numbered(day=pl.Series(day).str.to_date())), ef.period("day", every))
        assert days(table["day"]) == [*starts, None]
        assert table["n"] == [*n, 1]

    @pytest.mark.parametrize(("month", "day", "hours"), [(3, 31, 23), (10, 27, 25)])
    def test_days_are_local_across_a_clock_change(self, frame, month, day, hours):
        change = datetime(2024, month, day)
        first, last = change - timedelta(days=1), change + timedelta(days=1, hours=23)
        df = frame(numbered(at=pl.datetime_range(first, last, "1h", time_zone="Europe/Berlin", eager=True)))
        table = df.err.summary("y", "p", by=ef.period("at", "1d"))
        assert columns(table)["n"] == [24, hours, 24]
        assert columns(table)["at"][1].replace(tzinfo=None) == change
        assert dtypes(table)["at"] == dtypes(df)["at"]

    def test_the_repeated_hour_is_two_periods(self, frame):
        at = pl.datetime_range(
            datetime(2024, 10, 27, 0), datetime(2024, 10, 27, 1, 30), "30m", time_zone="UTC", eager=True
        )
        df = frame(numbered(at=at.dt.convert_time_zone("Europe/Berlin")))
        assert segments(df, ef.period("at", "1h"))["mae"] == pytest.approx([1.5, 3.5])

    def test_a_day_whose_midnight_was_skipped(self, frame):
        at = pl.Series([datetime(2018, 11, d, 12) for d in (3, 4, 4)])
        df = frame(numbered(at=at.dt.replace_time_zone("America/Sao_Paulo")))
        table = segments(df, ef.period("at", "1d"))
        assert (days(table["at"]), table["n"]) == (["2018-11-03", "2018-11-04"], [1, 2])

    def test_numbers_are_refused(self, frame):
        with pytest.raises(ef.ErrframeError, match="stamp"):
            segments(frame(numbered(stamp=[20240101, 20240102])), ef.period("stamp", "1mo"))

    def test_an_unknown_duration_is_refused(self, frame):
        with pytest.raises(ef.ErrframeError, match="fortnightly"):
            segments(frame(numbered(day=[date(2024, 1, 1)])), ef.period("day", "fortnightly"))


def test_a_million_rows_with_very_many_scattered_text_keys(frame):
    rng = np.random.default_rng(0)
    group, y = rng.integers(0, 200_000, 1_000_000), rng.integers(0, 100, 1_000_000)
    keys = pl.Series([f"k{i:06d}" for i in range(200_000)]).gather(group)
    table = frame(pl.DataFrame({"key": keys, "y": y, "p": 0})).err.summary(
        "y", "p", by="key", metrics=["mae", "base_mae"]
    )
    seen, position, n = np.unique(group, return_inverse=True, return_counts=True)
    mean = np.bincount(position, y) / n
    assert table["key"].to_list() == [f"k{i:06d}" for i in seen]
    np.testing.assert_allclose(table["mae"], mean)
    np.testing.assert_allclose(
        table["base_mae"], np.bincount(position, np.abs(y - mean[position])) / n, atol=1e-12
    )


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [("America/Havana", "2023-11-04", [24, 25]), ("America/Sao_Paulo", "2018-11-03", [24, 23])],
    ids=["twice", "never"],
)
def test_a_day_is_one_period_however_often_its_midnight_comes(frame, zone, start, hours):
    times = pl.Series(pd.date_range(start, periods=sum(hours), freq="h", tz=zone))
    df = frame(pl.DataFrame({"t": times, "y": 1, "p": 2}))
    assert columns(df.err.summary("y", "p", by=ef.period("t", "1d")))["n"] == hours


class TestBinsOfEqualWeight:
    def test_each_holds_the_same_weight(self, frame):
        df = frame({"x": [1, 2, 3, 4, 5, 6], "w": [4, 1, 1, 1, 1, None], "y": [1] * 6, "p": [0] * 6})
        table = columns(df.err.summary("y", "p", by=ef.bins("x", 2, weight="w")))
        assert (table["x"], table["n"]) == (["(-inf, 1.5]", "(1.5, inf)"], [1, 5])

    def test_a_negative_weight_is_refused(self, frame):
        df = frame({"x": [1, 2], "w": [1, -1], "y": [1, 1], "p": [0, 0]})
        with pytest.raises(ef.ErrframeError, match="zero or more"):
            df.err.summary("y", "p", by=ef.bins("x", 2, weight="w"))
