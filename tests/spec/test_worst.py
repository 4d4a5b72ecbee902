"""`worst`: which rows it picks, in what order, and what it shows beside them."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import xlogy

import errframe as ef
from tests.backends import LOCAL, close_to, columns, dtypes, only, table_type

HOUSES = {
    "id": [11, 12, 13, 14, 15],
    "gbm": [49, 61, 69, 92, 95],  # residuals 3 -1 2 -4 0
    "city": ["pune", "agra", "pune", "agra", "pune"],
    "price": [52, 60, 71, 88, 95],
    "ols": [52, 65, 70, 92, 89],  # residuals 0 -5 1 -4 6
}
OURS = ["row", "resid", "rss_share"]


@pytest.fixture
def houses(frame):
    return frame(HOUSES).err("price", "gbm")


def test_worst_first_with_the_whole_row(frame):
    df = frame(HOUSES)
    table = df.err.worst("price", "gbm", n=2)
    expected = {
        "row": [3, 0],
        "resid": [-4, 3],
        "rss_share": [16 / 30, 9 / 30],
        "price": [88, 52],
        "gbm": [92, 49],
        "id": [14, 11],
        "city": ["agra", "pune"],
        "ols": [92, 52],
    }
    assert type(table) is table_type(df)
    assert list(columns(table)) == list(expected)
    assert columns(table) == close_to(expected)


def test_ten_rows_by_default_and_never_more_than_there_are(frame):
    e = frame({"y": range(12), "p": [0] * 12}).err("y", "p")
    assert columns(e.worst())["row"] == list(range(11, 1, -1))
    assert len(columns(e.worst(n=100))["row"]) == 12


def test_an_empty_frame_gives_the_columns_and_no_rows(frame):
    table = frame(pl.DataFrame(HOUSES).clear()).err.worst("price", "gbm", by="city", show=["id"])
    assert columns(table) == {name: [] for name in ["city", *OURS, "price", "gbm", "id"]}


def test_a_perfect_model_has_no_shares(frame):
    table = columns(frame({"y": [1, 2], "p": [1, 2]}).err.worst("y", "p"))
    assert (table["row"], table["rss_share"]) == ([0, 1], [None, None])


def test_shares_are_weighted(frame):
    df = frame({"y": [1, 3], "p": [0, 0], "w": [2, 4]})
    assert columns(df.err.worst("y", "p", weight="w"))["rss_share"] == pytest.approx([36 / 38, 2 / 38])


class TestRank:
    @pytest.mark.parametrize(
        ("rank", "expected"), [("abs", [3, 0]), ("under", [0, 2]), ("over", [3, 1]), ("relative", [0, 3])]
    )
    def test_rank(self, houses, rank, expected):
        assert columns(houses.worst(n=2, rank=rank))["row"] == expected

    def test_relative_uses_the_size_of_a_negative_actual(self, frame):
        df = frame({"y": [100, -10], "p": [80, -5]})
        assert columns(df.err.worst("y", "p", rank="relative"))["row"] == [1, 0]

    @pytest.mark.filterwarnings("ignore::errframe.ErrframeWarning")
    def test_an_exact_zero_is_not_the_worst_relative_miss(self, frame):
        df = frame({"y": [0, 10], "p": [0, 9]})
        assert only(df.err.worst("y", "p", n=1, rank="relative"))["row"] == 1

    def test_against_ranks_by_the_extra_miss(self, houses):
        table = columns(houses.worst(n=2, against="ols"))
        assert (table["row"], table["resid"], table["ols"]) == ([0, 2], [3, 2], [52, 70])

    @pytest.mark.parametrize(
        ("option", "word"),
        [
            ({"rank": "big"}, "under"),
            ({"n": -1}, r"\bn\b"),
            ({"n": 1.5}, r"\bn\b"),
            ({"against": "osl"}, "ols"),
        ],
        ids=["rank", "negative n", "fractional n", "against"],
    )
    def test_bad_arguments(self, frame, option, word):
        with pytest.raises(ef.ErrframeError, match=word):
            frame(HOUSES).err.worst("price", "gbm", **option)


class TestSegmentsAndModels:
    def test_n_rows_for_each_with_shares_of_that_segment(self, houses):
        table = columns(houses.worst(pred=["ols", "gbm"], by="city", n=2))
        assert list(table) == ["city", "model", *OURS, "price", "ols", "gbm", "id"]
        assert table["city"] == ["agra"] * 4 + ["pune"] * 4
        assert table["model"] == ["ols", "ols", "gbm", "gbm"] * 2
        assert table["row"] == [1, 3, 3, 1, 4, 2, 0, 2]
        assert table["rss_share"] == pytest.approx(
            [25 / 41, 16 / 41, 16 / 17, 1 / 17, 36 / 37, 1 / 37, 9 / 13, 4 / 13]
        )

    def test_null_keys_come_last(self, frame):
        df = frame({"g": [None, "a", "a"], "y": [1, 1, 1], "p": [21, 2, 4]})
        table = columns(df.err.worst("y", "p", by="g", n=1))
        assert (table["g"], table["row"], table["rss_share"]) == (
            ["a", None],
            [2, 0],
            pytest.approx([0.9, 1]),
        )

    def test_by_bins_keeps_the_rows_own_value(self, houses):
        table = columns(houses.worst(by=ef.bins("id", edges=[12]), n=1))
        assert (table["row"], table["id"]) == ([0, 3], [11, 14])


class TestMissing:
    def test_gaps_are_never_the_worst(self, frame):
        df = frame({"y": [0, 0, 0, 0], "p": [2, float("nan"), None, 7]})
        with pytest.warns(ef.ErrframeWarning, match=r"\b2\b"):
            table = columns(df.err.worst("y", "p"))
        assert (table["row"], table["resid"]) == ([3, 0], [-7, -2])
        assert table["rss_share"] == pytest.approx([49 / 53, 4 / 53])

    @pytest.mark.parametrize(("missing", "expected"), [("drop", [1, 0]), ("each", [2, 0])])
    def test_one_models_gap(self, frame, missing, expected):
        df = frame({"y": [0, 0, 0], "a": [1, 2, 50], "b": [4, 3, None]})
        with pytest.warns(ef.ErrframeWarning):
            assert columns(df.err.worst("y", ["a", "b"], n=1, missing=missing))["row"] == expected

    @pytest.mark.parametrize("bad", [None, float("inf")])
    def test_refusals_name_the_column(self, frame, bad):
        with pytest.raises(ef.ErrframeError, match="guess"):
            frame({"y": [1, 2], "guess": [1.0, bad]}).err.worst("y", "guess", missing="raise")


class TestShownColumns:
    @pytest.mark.parametrize(
        ("show", "expected"), [(["ols", "id"], ["ols", "id"]), ("city", ["city"]), ([], []), (["price"], [])]
    )
    def test_show(self, frame, show, expected):
        table = frame(HOUSES).err.worst("price", "gbm", show=show)
        assert list(columns(table)) == [*OURS, "price", "gbm", *expected]

    def test_they_keep_their_dtypes(self, frame):
        df = frame(
            {
                "y": pl.Series([3, 200], dtype=pl.UInt8),
                "p": pl.Series([5, 190], dtype=pl.Float32),
                "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"])),
                "at": pl.Series([datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
                "tags": [["a"], ["b", "c"]],
            }
        )
        assert dtypes(df.err.worst("y", "p")).items() >= dtypes(df).items()

    def test_the_users_columns_keep_their_names(self, frame):
        df = frame({"y": [5], "p": [3], "row": ["front"], "resid": ["old"], "model": ["t"]})
        row = only(df.err.worst("y", ["p"]))
        assert list(row) == [
            "model_err",
            "row_err",
            "resid_err",
            "rss_share",
            "y",
            "p",
            "row",
            "resid",
            "model",
        ]
        assert list(row.values()) == ["p", 0, 2, 1, 5, 3, "front", "old", "t"]


class TestFeatures:
    @pytest.mark.parametrize("other", LOCAL)
    def test_left_joined_from_any_kind_of_frame(self, frame, other):
        df = frame(HOUSES)
        features = LOCAL[other]({"area": [70, 90, 50], "id": [13, 99, 14], "view": ["sea", "none", "park"]})
        table = df.err.worst("price", "gbm", n=3, show=["id"], features=features, on="id")
        assert type(table) is table_type(df)
        assert list(columns(table).items())[-3:] == [
            ("id", [14, 11, 13]),
            ("area", [50, None, 70]),
            ("view", ["park", None, "sea"]),
        ]

    def test_on_several_columns_that_are_not_shown(self, frame):
        features = frame({"city": ["pune", "agra", "pune"], "id": [14, 14, 11], "area": [1, 2, 3]})
        table = frame(HOUSES).err.worst("price", "gbm", n=2, show=[], features=features, on=["city", "id"])
        assert columns(table)["area"] == [2, 3]

    def test_many_rows_may_share_one_feature_row(self, frame):
        features = frame({"city": pl.Series(["pune", "agra"], dtype=pl.Categorical), "state": ["MH", "UP"]})
        table = frame(HOUSES).err.worst("price", "gbm", features=features, on="city")
        assert columns(table)["state"] == ["UP", "MH", "MH", "UP", "MH"]

    def test_keys_match_across_numeric_types(self, frame):
        features = frame({"id": [14.0, 11.0, None], "area": [50, 60, 70]})
        table = frame(HOUSES).err.worst("price", "gbm", n=2, features=features, on="id")
        assert columns(table)["area"] == [50, 60]

    def test_a_name_in_both_frames_loses_neither_column(self, frame):
        features = frame({"id": [14], "city": ["Agra, UP"], "resid": ["yes"]})
        row = only(frame(HOUSES).err.worst("price", "gbm", n=1, features=features, on="id"))
        assert (row["city"], row["resid"], row["resid_err"]) == ("agra", "yes", -4)
        assert "Agra, UP" in row.values()

    def test_repeated_keys_raise_if_they_would_multiply_rows(self, frame):
        e = frame(HOUSES).err("price", "gbm")
        features = frame({"id": [14, 11, 11], "area": [1, 2, 3]})
        assert only(e.worst(n=1, features=features, on="id"))["area"] == 1
        with pytest.raises(ef.ErrframeError, match=r"\bid\b"):
            e.worst(n=2, features=features, on="id")

    def test_a_number_never_matches_text_silently(self, frame):
        with pytest.raises(ef.ErrframeError, match=r"\bid\b"):
            frame(HOUSES).err.worst("price", "gbm", features=frame({"id": ["14"], "area": [1]}), on="id")

    def test_on_must_be_in_both_frames(self, frame):
        e, features = frame(HOUSES).err("price", "gbm"), frame({"house": [14], "area": [1]})
        for on in ["id", "house"]:
            with pytest.raises(ef.ErrframeError, match=on):
                e.worst(features=features, on=on)

    def test_features_and_on_go_together(self, frame):
        df = frame(HOUSES)
        with pytest.raises(ef.ErrframeError, match=r"\bon\b"):
            df.err.worst("price", "gbm", features=df)
        with pytest.raises(ef.ErrframeError, match="features"):
            df.err.worst("price", "gbm", on="id")


class TestOrderAtScale:
    """Enough rows for the streaming engine to split and reorder them, and nearly all of them tied."""

    @pytest.fixture(scope="class")
    @classmethod
    def tied(cls):
        rng = np.random.default_rng(2)
        size = 300_000
        g = rng.integers(0, 50, size)
        y = rng.integers(-3, 4, size).astype(float)
        y[rng.choice(size, 40, replace=False)] = 9
        g[-1], y[-1] = 50, 0  # a segment of one row with no error at all
        return {"id": np.arange(size), "g": g, "y": y, "p": np.zeros(size)}

    def test_ties_go_to_the_earlier_row(self, frame, tied):
        expected = np.argsort(-abs(tied["y"]), kind="stable")[:200].tolist()
        table = columns(frame(tied).err.worst("y", "p", n=200))
        assert table["row"] == table["id"] == expected

    def test_within_segments(self, frame, tied):
        ranked = np.argsort(-abs(tied["y"]), kind="stable")
        expected = [row for g in range(51) for row in ranked[tied["g"][ranked] == g][:3]]
        table = columns(frame(tied).err.worst("y", "p", n=3, by="g"))
        assert table["row"] == table["id"] == expected

    def test_the_join_keeps_the_ranking(self, frame, tied):
        ids = np.random.default_rng(3).permutation(tied["id"])
        features = frame({"id": ids, "twice": ids * 2})
        table = columns(frame(tied).err.worst("y", "p", n=2_000, features=features, on="id"))
        expected = np.argsort(-abs(tied["y"]), kind="stable")[:2_000]
        assert table["twice"] == (expected * 2).tolist()


class TestTheStatedLoss:
    DATA = {"y": [1.0, 100, 0, 20], "p": [0.05, 90, 3, 21], "old": [1.0, 99, 4, 21], "w": [1.0, 0.1, 1, 40]}  # noqa: RUF012

    def test_ranks_by_the_rows_weighted_loss(self, frame):
        y, p, w = (np.array(self.DATA[name]) for name in ("y", "p", "w"))
        loss = 2 * w * (xlogy(y, y / p) - y + p)
        table = columns(frame(self.DATA).err("y", "p", weight="w", metric="poisson").worst())
        assert table["row"] == list(np.argsort(-loss))
        assert table["loss"] == pytest.approx(sorted(loss, reverse=True))

    def test_a_root_or_a_score_ranks_by_the_loss_behind_it(self, frame):
        e = frame(self.DATA).err("y", "p", weight="w")
        assert columns(e.worst(metric="rmse"))["loss"] == pytest.approx([40, 10, 9, 0.95**2])
        assert columns(e.worst(metric="r2"))["row"] == [3, 1, 2, 0]
        assert columns(e.worst(metric="medae"))["row"] == [3, 2, 1, 0]

    def test_against_a_rival_it_is_the_extra_loss(self, frame):
        table = columns(frame(self.DATA).err.worst("y", "p", against="old", metric="rmse"))
        assert (table["row"], table["loss"]) == ([1, 0, 3, 2], pytest.approx([99, 0.95**2, 0, -7]))

    @pytest.mark.parametrize(
        ("metric", "loss"), [("winkler80", [32, 14, 10]), ("crps", [3.2, 1.4, 1]), (None, [3.2, 1.4, 1])]
    )
    def test_an_interval_needs_no_point(self, frame, metric, loss):
        df = frame({"y": [5, 9, 0], "low": [0, 4, 1], "high": [10, 6, 5]})
        table = columns(df.err.worst("y", ef.interval("low", "high", level=0.8), metric=metric, show=[]))
        assert list(table) == ["row", "loss", "y", "low", "high"]
        assert (table["row"], table["loss"]) == ([1, 2, 0], pytest.approx(loss))

    def test_a_row_without_a_scale_goes_last_and_spoils_no_other(self, frame):
        df = frame({"y": [1, 2, 3], "p": [0, 0, 0], "naive_mse": [1, 0, 3]})
        with pytest.warns(ef.ErrframeWarning, match="scale"):
            table = columns(df.err.worst("y", "p", metric="rmsse"))
        assert (table["row"], table["loss"]) == ([2, 0, 1], pytest.approx([3, 1, 0]))

    def test_where_the_metric_is_undefined_the_errors_rank(self, frame):
        table = frame({"y": [0, 0, 0], "p": [1, 3, 2]}).err.worst("y", "p", metric="wape")
        assert columns(table)["row"] == [1, 2, 0]

    def test_a_row_for_each_quantile(self, frame):
        data = {"id": [1, 1, 2, 2], "q": [0.1, 0.9] * 2, "y": [5, 5, 9, 9], "value": [0, 10, 4, 6]}
        table = columns(frame(data).err.worst("y", ef.quantiles("value", level="q"), key="id"))
        assert (table["id"], table["loss"]) == ([2, 1], pytest.approx([3.2, 1]))

    def test_rank_overrides_it(self, frame):
        table = columns(frame(self.DATA).err("y", "p", weight="w", metric="poisson").worst(rank="abs"))
        assert (table["row"], "loss" in table) == ([1, 2, 3, 0], False)


@pytest.mark.parametrize(("ours", "message"), [(["A", "b "], "case, spaces"), (["x", "z"], "No key")])
def test_features_whose_keys_do_not_quite_match_are_refused(frame, ours, message):
    df, features = (
        frame({"id": ours, "y": [1, 2], "p": [0, 0]}),
        frame({"id": ["A", "b"], "x": [1, 2]}),
    )
    with pytest.raises(ef.ErrframeError, match=message):
        df.err.worst("y", "p", n=1, features=features, on="id")


def test_a_miss_is_no_percentage_of_a_log():
    with pytest.raises(ef.ErrframeError, match="logs lack"):
        pl.DataFrame({"y": [1.01, 30], "p": [1.1, 3]}).err.worst("y", "p", rank="relative", score_on="log")
