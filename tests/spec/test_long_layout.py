"""`model` and `key`: a row for each model and case gives the numbers of the wide layout."""

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, dtypes, rows

MODELS = ["arima", "ets", "naive"]
METRICS = ["mae", "rmse", "medae", "r2", "base_mae", "skill", "share"]
LONG = {"model": "model", "key": ["series", "day"]}


def backtest(days=10):
    rng = np.random.default_rng(5)
    size = 3 * days
    y = rng.normal(50, 10, size)
    cases = {
        "series": np.repeat(["a", "b", "c"], days),
        "day": np.tile(np.arange(days), 3),
        "x": rng.random(size),
        "w": rng.integers(1, 5, size),
        "last": y + rng.normal(0, 6, size),
        "y": y,
    }
    return pl.DataFrame(cases | {model: y + rng.normal(0, 3, size) for model in MODELS})


def stacked(wide):
    cases = [name for name in wide.columns if name not in MODELS]
    long = wide.unpivot(MODELS, index=cases, variable_name="model", value_name="p")
    return long[np.random.default_rng(6).permutation(len(long))]


def blank(wide, **gaps):
    return wide.with_columns(wide[name].clone().scatter(at, None) for name, at in gaps.items())


WIDE = backtest()
GAPPY = blank(WIDE, arima=[0, 1, 12], ets=[1, 25], y=[7], w=[20])
GAPS = {"null": stacked(GAPPY), "absent": stacked(GAPPY).drop_nulls("p")}


class TestSameAsWide:
    @pytest.mark.parametrize(
        "options",
        [
            {},
            {"by": "series", "weight": "w"},
            {"by": ef.bins("x", q=7), "baseline": "last"},
            {"average": "series", "baseline": 50, "unit": "km", "to": "m"},
            {"by": "series", "score_on": "log", "tidy": True, "missing": "raise"},
        ],
        ids=["overall", "weighted", "bins", "average", "tidy logs"],
    )
    def test_summary(self, frame, options):
        long = frame(stacked(WIDE)).err.summary("y", "p", metrics=METRICS, **LONG, **options)
        wide = WIDE.err.summary("y", MODELS, metrics=METRICS, **options)
        assert list(columns(long)) == wide.columns
        assert columns(long) == close_to(wide)

    @pytest.mark.parametrize("gaps", GAPS)
    @pytest.mark.parametrize("missing", ["drop", "each"])
    def test_summary_with_gaps(self, frame, missing, gaps):
        options = {"by": "series", "weight": "w", "metrics": METRICS, "missing": missing}
        with pytest.warns(ef.ErrframeWarning) as caught:
            long = frame(GAPS[gaps]).err.summary("y", "p", **LONG, **options)
        assert len(caught) == 1
        assert "arima" in str(caught[0].message)
        with pytest.warns(ef.ErrframeWarning):
            assert columns(long) == close_to(GAPPY.err.summary("y", MODELS, **options))

    @pytest.mark.filterwarnings("ignore::errframe.ErrframeWarning")
    @pytest.mark.parametrize("missing", ["drop", "each"])
    def test_worst(self, frame, missing):
        options = {"by": "series", "n": 3, "missing": missing}
        long = columns(frame(GAPS["absent"]).err.worst("y", "p", **LONG, **options))
        shared = GAPPY.err.worst("y", MODELS, **options).select(
            "series", "model", "resid", "rss_share", "day"
        )
        assert {name: long[name] for name in shared.columns} == close_to(shared)
        assert GAPS["absent"]["p"].gather(long["row"]).to_list() == long["p"]

    def test_worst_against_another_model(self, frame):
        long = rows(frame(stacked(WIDE)).err.worst("y", "p", n=4, against="naive", **LONG))
        wide = rows(WIDE.err.worst("y", "ets", n=4, against="naive"))
        assert [row["x"] for row in long if row["model"] == "ets"] == [row["x"] for row in wide]

    def test_a_model_as_the_baseline_wins_over_a_column_of_that_name(self, frame):
        df = frame(stacked(WIDE).with_columns(naive=0))
        long = rows(df.err.summary("y", "p", baseline="naive", **LONG))
        wide = rows(WIDE.err.summary("y", MODELS, baseline="naive"))
        assert long[:2] == [pytest.approx(row) for row in wide[:2]]

    def test_at_scale_with_absent_cases(self, frame):
        wide = blank(backtest(days=34_000), ets=range(0, 100_000, 7))
        with pytest.warns(ef.ErrframeWarning):
            long = frame(stacked(wide).drop_nulls("p")).err.summary("y", "p", by="series", **LONG)
        kept = wide.drop_nulls().partition_by("series")
        assert columns(long)["mae"] == pytest.approx(
            [(s["y"] - s[m]).abs().mean() for s in kept for m in MODELS]
        )


PAIR = {"id": [1, 2, 1, 2], "algo": ["a", "a", "b", "b"], "sold": [10, 20, 10, 20], "p": [11, 23, 14, 26]}


def summary(df, **options):
    return df.err.summary("sold", "p", **{"model": "algo", "key": "id", **options})


class TestModelColumn:
    @pytest.mark.parametrize(
        "algo",
        [
            pl.Series([10.0, 10.0, 2.5, 2.5]),
            pl.Series(["a", "a", "z", "z"], dtype=pl.Enum(["z", "unused", "a"])),
        ],
        ids=["numbers", "categories"],
    )
    def test_keeps_its_name_dtype_and_natural_order(self, frame, algo):
        df = frame({**PAIR, "algo": algo})
        table = summary(df, metrics=["mae"])
        assert columns(table) == {"algo": [algo[2], algo[0]], "n": [2, 2], "mae": [5, 2], "dropped": [0, 0]}
        assert dtypes(table)["algo"] == dtypes(df)["algo"]

    def test_each_needs_no_key(self, frame):
        table = columns(summary(frame({**PAIR, "algo": ["a", "b", "b", "b"]}), key=None, missing="each"))
        assert (table["n"], table["mae"]) == ([1, 3], pytest.approx([1, 13 / 3]))

    def test_a_null_key_is_one_more_case(self, frame):
        table = columns(summary(frame({**PAIR, "id": [1, None, 1, float("nan")]})))
        assert (table["n"], table["mae"]) == ([2, 2], [2, 5])

    def test_equal_counts_do_not_hide_different_cases(self, frame):
        with pytest.warns(ef.ErrframeWarning):
            table = columns(summary(frame({**PAIR, "id": [1, 2, 1, 3]})))
        assert (table["n"], table["mae"], table["dropped"]) == ([1, 1], [1, 4], [2, 2])

    def test_with_residuals_under_a_remembered_layout(self, frame):
        result = frame(PAIR).err("sold", "p", model="algo", key="id").with_residuals()
        assert columns(result)["resid"] == [-1, -3, -4, -6]


class TestRefusals:
    @pytest.mark.parametrize("verb", ["summary", "worst"])
    def test_a_repeated_model_and_key(self, frame, verb):
        df = frame({**PAIR, "id": [1, 1, 2, 2], "sold": [10, 10, 20, 20]})
        with pytest.raises(ef.ErrframeError, match=r"\bid\b"):
            getattr(df.err, verb)("sold", "p", model="algo", key="id")

    @pytest.mark.parametrize("role", ["y", "weight", "baseline"])
    def test_values_that_disagree_for_one_key(self, frame, role):
        e = frame({**PAIR, "torn": [1, 2, 2, 1]}).err("sold", "p", model="algo", key="id")
        with pytest.raises(ef.ErrframeError, match="torn"):
            e.summary(**{role: "torn"})

    def test_an_absent_case_when_missing_is_raise(self, frame):
        with pytest.raises(ef.ErrframeError, match="missing"):
            summary(frame(pl.DataFrame(PAIR).head(3)), missing="raise")

    @pytest.mark.parametrize(
        ("options", "word"),
        [
            ({"key": None}, "key"),
            ({"key": None, "missing": "raise"}, "key"),
            ({"model": None}, "model"),
            ({"baseline": "nobody"}, "nobody"),
            ({"pred": ["p", "sold"]}, "pred"),
        ],
        ids=["no key", "no key to check", "no model", "unknown baseline", "both layouts"],
    )
    def test_options_that_do_not_fit(self, frame, options, word):
        with pytest.raises(ef.ErrframeError, match=word):
            frame(PAIR).err.summary(**{"y": "sold", "pred": "p", "model": "algo", "key": "id", **options})


def test_a_column_can_be_the_rival(frame):
    long, wide = frame(stacked(WIDE)).err("y", "p", **LONG), WIDE.err("y", MODELS)
    assert columns(long.compare(against="last")) == close_to(wide.compare(against="last"))
    assert columns(long.check(against="last")) == close_to(wide.check(against="last"))
    ours, theirs = (columns(e.worst(against="last"))["resid"] for e in (long, wide))
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("actuals", [[0.1 + 0.2, 0.3], [0.1 + 0.2 - 0.3, 0.0], [0.3, 0.30000001192092896]])
def test_actuals_may_differ_by_rounding(frame, actuals):
    df = frame({"m": ["a", "b"], "k": [1, 1], "y": actuals, "p": [actuals[0] + 1, actuals[0] + 2]})
    assert columns(df.err.summary("y", "p", model="m", key="k"))["mae"] == pytest.approx([1, 2])


@pytest.mark.parametrize("actuals", [[0.3, 0.3001], [2.0**25, 2.0**25 + 1], [1e-20, 2e-20]])
def test_actuals_may_not_differ_by_more(frame, actuals):
    df = frame({"m": ["a", "b"], "k": [1, 1], "y": actuals, "p": [0, 0]})
    with pytest.raises(ef.ErrframeError, match="'y' disagrees"):
        df.err.summary("y", "p", model="m", key="k")


def test_models_that_each_cover_few_cases_are_scored_on_their_own_rows(frame):
    df = frame(pl.select(id=pl.int_range(20_000), y=1.0, p=2.0).with_columns(m=pl.col("id") // 20))
    e = df.err("y", "p", model="m", key="id")
    assert columns(e.summary(metrics="mae", missing="each"))["n"] == [20] * 1000
    with pytest.raises(ef.ErrframeError, match=r"1,000 models in 'm' each cover few of the cases"):
        e.summary()
