"""`unit`, `to` and `convert`, and columns that carry their own unit of time."""

from datetime import date, datetime, timedelta
from math import sqrt

import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, dtypes, only

HOUSES = {"y": [52, 60, 71, 88, 95], "p": [49, 61, 69, 92, 95]}


class TestReportedUnit:
    def test_each_metric_scales_by_its_power(self, frame):
        metrics = ["mae", "mse", "rmse", "ratio", "skill"]
        row = only(frame(HOUSES).err.summary("y", "p", unit="lakh", to="rupees", metrics=metrics))
        assert [row[m] for m in metrics] == pytest.approx(
            [200_000, 6e10, sqrt(6e10), sqrt(6) / 2, 1 - 2 / 14.64]
        )

    def test_minutes_to_seconds(self, frame):
        row = only(frame(HOUSES).err.summary("y", "p", unit="minutes", to="seconds", metrics=["mae", "mse"]))
        assert (row["mae"], row["mse"]) == pytest.approx((2 * 60, 6 * 3_600))

    def test_an_offset_cancels_in_errors_but_not_in_percentages(self, frame):
        df = frame({"y": [20], "p": [18]})
        row = only(df.err.summary("y", "p", unit="°C", to="°F", metrics=["mae", "mse", "mape"]))
        assert (row["mae"], row["mse"], row["mape"]) == pytest.approx((3.6, 12.96, 3.6 / 68))

    @pytest.mark.parametrize("baseline", ["usual", 15])
    def test_the_baseline_is_converted_too(self, frame, baseline):
        df = frame({"y": [20], "p": [18], "usual": [15]})
        row = only(df.err.summary("y", "p", baseline=baseline, unit="°C", to="°F"))
        assert row["base_mae"] == pytest.approx(9)

    def test_a_threshold_is_in_the_reported_unit(self, frame):
        table = frame(HOUSES).err.summary("y", "p", unit="km", to="m", metrics=[ef.metrics.within(2_500)])
        assert only(table)["within"] == pytest.approx(0.6)

    def test_worst_reports_residuals_in_it(self, frame):
        row = only(frame(HOUSES).err.worst("y", "p", n=1, unit="lakh INR", to="INR"))
        assert (row["resid"], row["rss_share"]) == pytest.approx((-400_000, 16 / 30))

    def test_without_to_a_unit_is_only_a_label(self, frame):
        e = frame(HOUSES).err("y", "p")
        assert columns(e.summary(unit="happy customers / (shop")) == close_to(e.summary())

    @pytest.mark.parametrize(("unit", "to"), [("kg", "km"), ("USD", "EUR"), ("orders", "kg")])
    def test_units_that_do_not_match_raise(self, frame, unit, to):
        with pytest.raises(ef.ErrframeError, match=unit):
            frame(HOUSES).err.summary("y", "p", unit=unit, to=to)

    def test_to_needs_a_unit_to_start_from(self, frame):
        with pytest.raises(ef.ErrframeError, match="unit"):
            frame(HOUSES).err.summary("y", "p", to="km")


class TestRates:
    def test_a_number(self, frame):
        table = frame(HOUSES).err.summary("y", "p", unit="USD", to=ef.unit("EUR", times=0.92))
        assert only(table)["mae"] == pytest.approx(1.84)

    def test_a_column_converts_each_row_at_its_own_rate(self, frame):
        df = frame({"y": [10, 20], "p": [7, 22], "fx": [1, 2]})
        e = df.err("y", "p", unit="USD", to=ef.unit("EUR", times="fx"))
        row = only(e.summary())
        assert (row["mae"], row["bias"], row["base_mae"]) == pytest.approx((3.5, -0.5, 15))
        assert only(e.summary(baseline=15))["base_mae"] == pytest.approx(7.5)
        assert columns(e.worst())["resid"] == pytest.approx([-4, 3])

    def test_a_row_without_a_rate_is_dropped_and_counted(self, frame):
        df = frame({"y": [10, 20], "p": [7, 22], "fx": [2, None]})
        row = only(df.err.summary("y", "p", unit="USD", to=ef.unit("EUR", times="fx")))
        assert (row["n"], row["mae"], row["dropped"]) == (1, 6, 1)

    @pytest.mark.parametrize("times", [0, -1, float("nan"), "fx", "nowhere"])
    def test_a_rate_must_be_positive(self, frame, times):
        df = frame({"y": [10, 20], "p": [7, 22], "fx": [1, -2]})
        with pytest.raises(ef.ErrframeError):
            df.err.summary("y", "p", unit="USD", to=ef.unit("EUR", times=times))


class TestTidyUnit:
    @pytest.mark.parametrize(
        ("options", "label"),
        [
            ({"unit": "orders"}, "orders"),
            ({"unit": "lakh INR", "to": "INR"}, "INR"),
            ({"unit": "USD", "to": ef.unit("EUR", times=0.92)}, "EUR"),
        ],
        ids=["label", "converted", "rate"],
    )
    def test_each_metric_has_its_own(self, frame, options, label):
        metrics = ["mae", "base_rmse", "mse", "ratio", "rel_mae", "r2"]
        table = frame(HOUSES).err.summary("y", "p", metrics=metrics, tidy=True, **options)
        assert columns(table)["unit"] == [label, label, f"{label}²", None, None, None]

    def test_a_compound_unit_is_squared_whole(self, frame):
        table = frame(HOUSES).err.summary("y", "p", unit="km/h", metrics=["mse"], tidy=True)
        assert only(table)["unit"] == "(km/h)²"

    def test_a_users_loss_has_the_power_it_declares(self, frame):
        metrics = [
            ef.metrics.loss("declared", lambda y, pred: (y - pred).abs(), unit_power=1),
            ef.metrics.loss("undeclared", lambda y, pred: (y - pred).abs()),
        ]
        table = frame(HOUSES).err.summary("y", "p", unit="kg", metrics=metrics, tidy=True)
        assert columns(table)["unit"] == ["kg", None]


def minutes(values, resolution):
    return pl.Series(
        [None if v is None else timedelta(minutes=v) for v in values], dtype=pl.Duration(resolution)
    )


TRIPS = {"y": minutes([10, 20, None], "ns"), "p": minutes([13, 16, 5], "ms")}


class TestDurations:
    def test_scored_in_seconds_whatever_their_resolution(self, frame):
        table = columns(frame(TRIPS).err.summary("y", "p", metrics=["mae", "wape"], tidy=True))
        assert table["value"] == pytest.approx([210, 7 / 30])
        assert table["unit"][0] in {"s", "seconds"}
        assert table["dropped"] == [1, 1]

    def test_fractions_of_a_second_count(self, frame):
        df = frame({"y": pl.Series([1_500]).cast(pl.Duration("ns")), "p": minutes([0], "us")})
        assert only(df.err.summary("y", "p"))["mae"] == pytest.approx(1.5e-6)

    def test_to_needs_no_unit(self, frame):
        assert only(frame(TRIPS).err.summary("y", "p", to="minutes"))["mae"] == pytest.approx(3.5)

    def test_residuals_are_seconds(self, frame):
        e = frame(TRIPS).err("y", "p")
        assert columns(e.with_residuals())["resid"] == pytest.approx([-180, 240, None])
        worst = only(e.worst(n=1))
        assert (worst["resid"], worst["y"]) == (pytest.approx(240), timedelta(minutes=20))


ARRIVALS = {
    "y": [datetime(2024, 5, 1, 12, 0), datetime(2024, 5, 1, 13, 0), None],
    "p": pl.Series(
        [datetime(2024, 5, 1, 12, 3), datetime(2024, 5, 1, 12, 56), None], dtype=pl.Datetime("ms")
    ),
}


class TestArrivalTimes:
    def test_residuals_are_seconds(self, frame):
        row = only(frame(ARRIVALS).err.summary("y", "p"))
        assert (row["mae"], row["bias"], row["base_mae"], row["dropped"]) == pytest.approx(
            (210, 30, 1_800, 1)
        )

    def test_dates_in_days(self, frame):
        df = frame({"y": [date(2024, 3, 1), date(2024, 1, 1)], "p": [date(2024, 2, 28), date(2024, 1, 2)]})
        assert only(df.err.summary("y", "p", to="days"))["mae"] == pytest.approx(1.5)

    def test_zones_are_compared_as_instants(self, frame):
        noon = pl.Series([datetime(2024, 1, 1, 12)])
        df = frame({"y": noon.dt.replace_time_zone("UTC"), "p": noon.dt.replace_time_zone("Asia/Kolkata")})
        assert only(df.err.summary("y", "p"))["bias"] == pytest.approx(5.5 * 3_600)

    def test_a_zoned_time_against_a_naive_one_is_refused(self, frame):
        noon = pl.Series([datetime(2024, 1, 1, 12)])
        with pytest.raises(ef.ErrframeError, match="zone"):
            frame({"y": noon.dt.replace_time_zone("Asia/Kolkata"), "p": noon}).err.summary("y", "p")

    @pytest.mark.parametrize("metric", ["mape", "mpe", "smape", "wape", "nrmse", "base_wape"])
    def test_metrics_that_divide_by_the_actual_refuse_them(self, frame, metric):
        with pytest.raises(ef.ErrframeError, match=metric.removeprefix("base_")):
            frame(ARRIVALS).err.summary("y", "p", metrics=[metric])


class TestConvert:
    def test_changes_the_named_columns_where_they_stand(self, frame):
        data = {"a": pl.Series([1, 200], dtype=pl.UInt8), "id": [7, 8], "b": [0.5, None]}
        df = frame(data)
        result = df.err.convert(["b", "a"], "lakh INR", "INR")
        assert type(result) is type(df)
        assert list(columns(result)) == ["a", "id", "b"]
        assert columns(result) == close_to({"a": [1e5, 2e7], "id": [7, 8], "b": [5e4, None]})
        assert dtypes(result)["id"] == dtypes(df)["id"]
        assert columns(df)["a"] == [1, 200]

    @pytest.mark.parametrize(("difference", "expected"), [(False, 35.6), (True, 3.6)])
    def test_a_difference_takes_no_offset(self, frame, difference, expected):
        result = frame({"t": [2]}).err.convert("t", "°C", "°F", difference=difference)
        assert only(result)["t"] == pytest.approx(expected)

    def test_at_each_rows_own_rate(self, frame):
        df = frame({"cost": [10, 10], "fx": [0.5, 2]})
        result = df.err.convert("cost", "USD", ef.unit("EUR", times="fx"))
        assert columns(result) == {"cost": [5, 20], "fx": [0.5, 2]}

    @pytest.mark.parametrize(
        ("column", "to", "word"), [("label", "m", "label"), ("lenght", "m", "length"), ("length", "kg", "kg")]
    )
    def test_refusals(self, frame, column, to, word):
        with pytest.raises(ef.ErrframeError, match=word):
            frame({"length": [1], "label": ["1"]}).err.convert(column, "km", to)
