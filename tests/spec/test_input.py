"""What the verbs accept, what they drop, and how they say so."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, only

NAN, INF = float("nan"), float("inf")
PLAIN = {"y": [2, 10], "p": [0, 0], "q": [1, 9], "w": [3, 1]}


class TestDtypes:
    @pytest.mark.parametrize(
        ("dtype", "y", "p", "metric", "expected"),
        [
            (pl.UInt8, [3, 200], [5, 190], "mae", 6),
            (pl.UInt64, [3, 200], [5, 190], "bias", 4),
            (pl.Int8, [127, -128], [-128, 127], "mae", 255),
            (pl.Int32, [60_000, 0], [0, 60_000], "mse", 3.6e9),
            (pl.Int64, [2**62, 0], [-(2**62), 0], "max_error", 2.0**63),
            (pl.Float32, [2.0**100, 0.0], [0.0, 2.0**100], "mse", 2.0**200),
            (pl.Decimal(5, 2), [Decimal("1.05")], [Decimal("1.02")], "mse", 0.0009),
        ],
        ids=["UInt8", "UInt64", "Int8", "Int32", "Int64", "Float32", "Decimal"],
    )
    def test_numbers_are_scored_in_float64(self, frame, dtype, y, p, metric, expected):
        df = frame({"y": pl.Series(y, dtype=dtype), "p": pl.Series(p, dtype=dtype)})
        assert only(df.err.summary("y", "p", metrics=[metric]))[metric] == pytest.approx(expected)

    def test_small_integer_weights_do_not_wrap(self, frame):
        df = frame({"y": [2, 10], "p": [0, 0], "w": pl.Series([240, 80], dtype=pl.UInt8)})
        assert only(df.err.summary("y", "p", weight="w"))["mae"] == pytest.approx(4)

    @pytest.mark.parametrize("role", ["y", "pred", "weight", "baseline"])
    def test_text_raises_with_the_column_and_a_value(self, frame, role):
        df = frame({**PLAIN, "typed": ["4", "8"]})
        with pytest.raises(TypeError, match=r"typed.*\b4\b") as caught:
            df.err.summary(**{"y": "y", "pred": "p", role: "typed"})
        assert isinstance(caught.value, ef.ErrframeError)

    @pytest.mark.parametrize(
        "values",
        [pl.Series(["4", "8"], dtype=pl.Categorical), pl.Series([[4], [8]])],
        ids=["categories", "lists"],
    )
    def test_other_non_numbers_raise(self, frame, values):
        with pytest.raises(ef.ErrframeError, match="guess"):
            frame({"y": [4, 8], "guess": values}).err.summary("y", "guess")

    @pytest.mark.parametrize(
        ("y", "p"),
        [(timedelta(minutes=1), 60), (date(2024, 1, 1), 60), (date(2024, 1, 1), timedelta(days=1))],
        ids=["duration and number", "date and number", "date and duration"],
    )
    def test_actual_and_prediction_must_be_of_one_kind(self, frame, y, p):
        with pytest.raises(ef.ErrframeError, match="guess"):
            frame({"y": [y], "guess": [p]}).err.summary("y", "guess")

    @pytest.mark.parametrize("role", ["y", "pred", "weight", "baseline"])
    def test_infinity_raises_with_the_column_and_the_count(self, frame, role):
        df = frame({"y": [1, 2, 3], "p": [1, 2, 4], "broken": [INF, 1, INF]})
        with pytest.raises(ValueError, match="broken") as caught:
            df.err.summary(**{"y": "y", "pred": "p", role: "broken"})
        assert isinstance(caught.value, ef.ErrframeError)
        assert caught.match(r"\b2\b")

    def test_opposite_infinities_are_not_mistaken_for_a_gap(self, frame):
        with pytest.raises(ef.ErrframeError, match=r"(?i)inf"):
            frame({"y": [INF, -INF, 1], "p": [INF, -INF, 1]}).err.summary("y", "p")


UNEVEN = {"y": [0, 0, 0], "full": [2, 2, 50], "gappy": [3, 3, None]}


class TestMissing:
    @pytest.mark.parametrize("gap", [None, NAN], ids=["null", "nan"])
    def test_a_row_without_a_prediction_leaves_every_statistic(self, frame, gap):
        df = frame({"y": [1, 20, 3], "p": [2.0, gap, 6.0]})
        with pytest.warns(ef.ErrframeWarning):
            row = only(df.err.summary("y", "p", metrics=["mae", "r2", "medae", "base_mae"]))
        assert row == pytest.approx({"n": 2, "mae": 2, "r2": -4, "medae": 2, "base_mae": 1, "dropped": 1})

    @pytest.mark.parametrize("role", ["y", "weight", "baseline"])
    def test_a_row_without_another_input_is_dropped_and_counted(self, frame, role):
        df = frame({"y": [1, 1, 1, 1], "p": [3, 50, 50, 5], "gappy": [1, None, NAN, 1]})
        row = only(df.err.summary(**{"y": "y", "pred": "p", role: "gappy"}))
        assert (row["n"], row["mae"], row["dropped"]) == (2, pytest.approx(3), 2)

    def test_models_are_scored_on_the_same_rows(self, frame):
        with pytest.warns(ef.ErrframeWarning, match="gappy"):
            table = columns(frame(UNEVEN).err.summary("y", ["full", "gappy"]))
        assert (table["mae"], table["n"], table["dropped"]) == ([2, 3], [2, 2], [1, 1])

    def test_each_scores_a_model_and_its_baseline_on_its_own_rows(self, frame):
        df = frame({"y": [1, 3, 11], "full": [3, 5, 61], "gappy": [4, 6, None]})
        with pytest.warns(ef.ErrframeWarning, match="gappy"):
            table = columns(df.err.summary("y", ["full", "gappy"], missing="each"))
        assert (table["mae"], table["n"], table["dropped"]) == ([18, 3], [3, 2], [0, 1])
        assert table["base_mae"] == pytest.approx([4, 1])

    @pytest.mark.parametrize("role", ["y", "pred", "weight", "baseline"])
    def test_raise_names_the_column(self, frame, role):
        with pytest.raises(ef.ErrframeError, match="gappy"):
            frame(UNEVEN).err.summary(**{"y": "y", "pred": "full", role: "gappy"}, missing="raise")

    def test_raise_ignores_gaps_in_keys_and_unused_columns(self, frame):
        table = frame({**UNEVEN, "unused": [None, INF, NAN]}).err.summary(
            "y", "full", by="gappy", missing="raise"
        )
        assert columns(table)["mae"] == [2, 50]

    def test_one_warning_counts_each_models_gaps_where_there_is_an_actual(self, frame):
        df = frame(
            {
                "y": [1] * 20 + [None] * 5,
                "ols": [None] * 7 + [1] * 13 + [None] * 5,
                "gbm": [None] * 13 + [1] * 7 + [None] * 5,
            }
        )
        with pytest.warns(ef.ErrframeWarning) as caught:
            df.err.summary("y", ["ols", "gbm"], metrics=["mae", "medae", "skill"])
        assert len(caught) == 1
        for fact in ["ols", "gbm", "7", "13"]:
            assert fact in str(caught[0].message)

    @pytest.mark.parametrize("dtype", [pl.Float64, pl.Null], ids=["floats", "untyped"])
    def test_no_prediction_at_all_gives_null_metrics(self, frame, dtype):
        df = frame({"y": [1, 2], "p": pl.Series([None, None], dtype=dtype)})
        metrics = ["mae", "wape", "rss", "max_error", "medae", "r2", "base_mae"]
        with pytest.warns(ef.ErrframeWarning):
            row = only(df.err.summary("y", "p", metrics=metrics))
        assert row == {"n": 0, **dict.fromkeys(metrics), "dropped": 2}


@pytest.mark.parametrize(
    "call",
    [
        lambda df: df.err.summary("y", "gappy"),
        lambda df: df.err("y", "gappy").worst(),
        lambda df: ef.err(df).summary("y", "full", metrics=["mape"]),
        lambda df: df.err.summary("y", "full", by=ef.bins("y", q=2)),
    ],
    ids=["summary", "worst", "mape", "bins"],
)
def test_warnings_point_at_the_users_line(frame, call):
    with pytest.warns(ef.ErrframeWarning) as caught:
        call(frame(UNEVEN))
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, call.__code__.co_firstlineno)]


class TestColumnNames:
    @pytest.fixture
    def odd(self, frame):
        data = {"^a.*$": [2, 10], "*": [0, 0], "a.b": [3, 1], "": ["k", "k"], "^y$": [7, 8], "y": [5, 6]}
        return frame(data).err("^a.*$", ["*"])

    def test_summary_reads_names_literally(self, odd):
        row = only(odd.summary(by="", weight="a.b", baseline="^y$", metrics=["mae", "base_mae"]))
        assert row == pytest.approx({"": "k", "model": "*", "n": 2, "mae": 4, "base_mae": 4.25, "dropped": 0})

    def test_a_key_keeps_a_name_that_looks_like_a_pattern(self, odd):
        assert columns(odd.summary(by="^y$"))["^y$"] == [7, 8]

    def test_worst_shows_them(self, odd):
        row = only(odd.worst(n=1))
        assert list(row.items())[-6:] == [
            ("^a.*$", 10),
            ("*", 0),
            ("a.b", 1),
            ("", "k"),
            ("^y$", 8),
            ("y", 6),
        ]

    def test_with_residuals_keeps_them(self, odd):
        result = columns(odd.with_residuals())
        assert list(result) == ["^a.*$", "*", "a.b", "", "^y$", "y", "*_resid", "*_abs_resid"]
        assert result["*_resid"] == [2, 10]

    @pytest.mark.parametrize("name", ["^a.*$", "*"])
    def test_convert_changes_only_that_column(self, odd, name):
        result = columns(odd.convert(name, "km", "m"))
        assert result["^a.*$"] == ([2, 10] if name == "*" else pytest.approx([2_000, 10_000]))
        assert result["a.b"] == [3, 1]

    def test_names_do_not_imply_roles(self, frame):
        df = frame({"pred": [2, 10], "y": [0, 0], "weight": [9, 1], "time": [2, 10]})
        row = only(df.err.summary("pred", "y"))
        assert (row["bias"], row["base_mae"]) == (6, 4)

    @pytest.mark.parametrize(("typed", "actual"), [("prcie", "price"), ("PRICE", "price"), ("gbm", " gbm ")])
    def test_an_unknown_name_raises_with_the_nearest(self, frame, typed, actual):
        df = frame({"y": [1], "price": [1], " gbm ": [1]})
        with pytest.raises(ef.ErrframeError, match=actual):
            df.err.summary("y", typed)

    @pytest.mark.parametrize("option", ["by", "weight", "baseline", "average"])
    def test_every_option_checks_its_column(self, frame, option):
        with pytest.raises(ef.ErrframeError, match="nowhere"):
            frame(PLAIN).err.summary("y", "p", **{option: "nowhere"})

    @pytest.mark.parametrize("values", [np.array, pd.Series, pl.Series], ids=["array", "pd", "pl"])
    @pytest.mark.parametrize("role", ["pred", "weight", "by"])
    def test_loose_values_are_refused_with_advice(self, frame, role, values):
        with pytest.raises(TypeError, match="column") as caught:
            frame(PLAIN).err.summary(**{"y": "y", "pred": "p", role: values([1, 2])})
        assert isinstance(caught.value, ef.ErrframeError)


class TestRememberedOptions:
    def test_they_give_the_same_table_as_direct_ones(self, frame):
        df = frame(PLAIN)
        options = {"weight": "w", "baseline": "q", "unit": "km", "to": "m"}
        remembered = df.err("y", "p", **options).summary()
        assert columns(remembered) == close_to(ef.err(df).summary("y", "p", **options))

    def test_a_verbs_own_arguments_win_for_that_call_only(self, frame):
        e = frame(PLAIN).err("y", "p", weight="w")
        assert only(e.summary(pred="q"))["mae"] == pytest.approx(1)
        assert only(e.summary(weight=None))["mae"] == pytest.approx(6)
        assert only(e.summary())["mae"] == pytest.approx(4)

    def test_calling_again_makes_a_new_accessor(self, frame):
        plain = frame(PLAIN).err("y", "p")
        weighted = plain(weight="w")
        assert (only(weighted.summary())["mae"], only(plain.summary())["mae"]) == pytest.approx((4, 6))

    def test_the_frame_remembers_nothing(self, frame):
        df = frame(PLAIN)
        df.err("y", "p", weight="w").summary()
        assert only(df.err.summary("y", "p"))["mae"] == pytest.approx(6)
        with pytest.raises(ef.ErrframeError, match="pred"):
            df.err.summary("y")

    def test_a_list_changed_afterwards_does_not_change_the_accessor(self, frame):
        models = ["p"]
        e = frame(PLAIN).err("y", models)
        models.append("q")
        assert columns(e.summary())["model"] == ["p"]

    def test_an_option_that_does_not_apply_is_an_error_only_if_direct(self, frame):
        df = frame(PLAIN)
        assert columns(df.err("y", "p", weight="w").with_residuals())["resid"] == [2, 10]
        with pytest.raises(ef.ErrframeError, match="weight"):
            df.err.with_residuals("y", "p", weight="w")


class TestErrors:
    @pytest.mark.parametrize(("option", "allowed"), [("missing", "each"), ("score_on", "log1p")])
    def test_an_unknown_choice_lists_the_allowed_ones(self, frame, option, allowed):
        with pytest.raises(ValueError, match=allowed) as caught:
            frame(PLAIN).err.summary("y", "p", **{option: "other"})
        assert isinstance(caught.value, ef.ErrframeError)

    def test_a_misspelt_option_is_not_ignored(self, frame):
        df = frame(PLAIN)
        with pytest.raises(TypeError, match="weights"):
            df.err.summary("y", "p", weights="w")
        with pytest.raises(TypeError, match="weights"):
            df.err("y", "p", weights="w")

    def test_err_needs_a_frame(self):
        with pytest.raises(TypeError, match="dict") as caught:
            ef.err(PLAIN)
        assert isinstance(caught.value, ef.ErrframeError)


def test_an_unknown_argument_is_matched_with_the_verbs_own():
    e = pl.DataFrame(PLAIN).err("y", "p")
    with pytest.raises(TypeError, match=r"^summary has no argument 'metrcs'. Did you mean 'metrics'"):
        e.summary(metrcs="mae")
    with pytest.raises(TypeError, match="Did you mean 'season'"):
        e.with_baseline(season_length=12)


def test_a_baseline_that_covers_no_row_warns(frame):
    df = frame({**PLAIN, "b": [NAN, NAN]})
    with pytest.warns(ef.ErrframeWarning, match="No row has a baseline"):
        assert only(df.err.summary("y", "p", baseline="b"))["dropped"] == 2
