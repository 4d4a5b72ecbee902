"""`select`: pooled scores, glmnet's one-standard-error rule, and the statement of the choice."""

import pickle

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, table_type

RNG = np.random.default_rng(3)
N = 100
Y = RNG.normal(20, 5, N)
MISS = RNG.normal(0, 1, N)
FOLD = np.repeat(range(4), [50, 30, 15, 5])
W = RNG.uniform(0.5, 2, N)
# The best is 0.1, and only 10 is more than a standard error behind it.
SIZES = {0.01: 1.01, 0.1: 1.0, 1.0: 1.02, 10.0: 2.0}
LONG = pl.concat(
    pl.DataFrame({"row": range(N), "fold": FOLD, "w": W, "alpha": alpha, "y": Y, "p": Y + size * MISS})
    for alpha, size in SIZES.items()
)
WIDE = LONG.pivot("alpha", index=["row", "fold", "w", "y"], values="p")
ONE_SE = {"fold": "fold", "rule": "1se", "simpler": "larger"}


def select(df, **options):
    return df.err.select("y", "p", model="alpha", key="row", **options)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_table_follows_glmnet(frame, weight):
    df, w = frame(LONG.reverse()), W if weight else np.ones(N)
    selection = select(df, fold="fold", weight=weight)
    sizes = np.bincount(FOLD, w)
    by_fold = np.array([np.bincount(FOLD, w * (size * MISS) ** 2) / sizes for size in SIZES.values()])
    pooled = np.average(by_fold, axis=1, weights=sizes)
    expected = {
        "alpha": list(SIZES),
        "n": [N] * 4,
        "mse": pooled.tolist(),
        "se": np.sqrt(np.average((by_fold - pooled[:, None]) ** 2, axis=1, weights=sizes) / 3).tolist(),
        "fold_mean": by_fold.mean(axis=1).tolist(),
        "within_1se": [True, True, True, False],
        "chosen": [False, True, False, False],
    }
    assert selection.chosen == 0.1
    assert type(selection.table) is table_type(df)
    assert list(columns(selection.table)) == list(expected)
    assert columns(selection.table) == close_to(expected)


@pytest.mark.parametrize(("simpler", "chosen"), [("larger", 1.0), ("smaller", 0.01)])
def test_one_standard_error_rule(frame, simpler, chosen):
    assert select(frame(LONG), **ONE_SE | {"simpler": simpler}).chosen == chosen


def test_wide_layout_goes_by_position(frame):
    selection = frame(WIDE).err.select("y", ["10.0", "1.0", "0.1", "0.01"], **ONE_SE)
    assert selection.chosen == "0.01"
    assert columns(selection.table)["se"] == pytest.approx(select(LONG, **ONE_SE).table["se"].to_list()[::-1])


def test_rmse_agrees_with_mse_on_a_fine_grid():
    df = pl.DataFrame({"y": Y, "fold": FOLD, **{f"{k:.3f}": Y + k * MISS for k in np.arange(1, 1.2, 0.004)}})
    mse, rmse = (df.err.select("y", df.columns[2:], metric=metric, **ONE_SE) for metric in ("mse", "rmse"))
    assert mse.chosen == rmse.chosen not in (df.columns[2], df.columns[-1])


def test_rss_agrees_with_mse():
    mse, rss = (select(LONG, metric=metric, **ONE_SE).table for metric in ("mse", "rss"))
    assert rss["se"].to_list() == pytest.approx((N * mse["se"]).to_list())


def test_pooling_can_choose_otherwise_than_the_fold_mean():
    df = pl.DataFrame({"y": [0] * 4, "a": [1, 1, 1, 5], "b": [2.5] * 4, "fold": [0, 0, 0, 1]})
    selection = df.err.select("y", ["a", "b"], metric="mae", fold="fold")
    assert selection.chosen == "a"
    assert selection.table["fold_mean"].to_list() == [3, 2.5]


def test_without_folds_there_is_no_standard_error(frame):
    table = columns(select(frame(LONG)).table)
    assert table["se"] == table["fold_mean"] == table["within_1se"] == [None] * 4


def test_minutes_and_seconds_choose_the_same(frame):
    minutes, seconds = (select(frame(LONG), unit="min", to=to, **ONE_SE) for to in (None, "s"))
    assert minutes.chosen == seconds.chosen
    assert columns(seconds.table)["mse"] == pytest.approx([3600 * v for v in columns(minutes.table)["mse"]])
    assert "min²" in str(minutes)


@pytest.mark.parametrize(("times", "plus"), [(1e150, 0), (1e-150, 0), (1, 1e9)])
def test_the_choice_holds_at_any_scale(times, plus):
    assert select(LONG.with_columns(pl.col("y", "p") * times + plus), **ONE_SE).chosen == 1.0


def test_directions():
    df = pl.DataFrame({"y": [0, 10, 20], "low": [-3, 7, 17], "near": [1, 11, 21], "noisy": [-4, 10, 24]})
    chosen = [df.err.select("y", df.columns[1:], metric=metric).chosen for metric in ("r2", "bias", "medae")]
    assert chosen == ["near", "noisy", "near"]


def test_a_tie_goes_to_the_simpler_or_else_the_earlier():
    df = pl.DataFrame({"y": [0, 0], "a": [1, 2], "b": [2, 1]})
    assert df.err.select("y", ["b", "a"]).chosen == "b"
    assert df.err.select("y", ["b", "a"], simpler="larger").chosen == "a"


def test_a_candidate_cannot_win_by_skipping_hard_rows(frame):
    df = frame({"y": [0, 0, 0], "a": [2, 2, 50], "b": [3, 3, None]})
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        selection = df.err.select("y", ["a", "b"], metric="mae")
    assert (selection.chosen, columns(selection.table)["mae"]) == ("a", [2, 3])
    with pytest.warns(ef.ErrframeWarning, match="no prediction"):
        assert "its own rows" in str(df.err.select("y", ["a", "b"], missing="each"))


def test_a_best_value_at_the_edge_warns(frame):
    with pytest.warns(ef.ErrframeWarning, match=r"alpha = 0\.1, is at the edge"):
        select(frame(LONG.filter(pl.col("alpha") >= 0.1)))


def test_a_null_candidate_stands_beyond_the_largest():
    with pytest.warns(ef.ErrframeWarning, match="edge"):
        select(LONG.with_columns(pl.col("alpha").replace(0.01, None)))
    assert select(LONG.with_columns(pl.col("alpha").replace({1.0: 0.05, 10.0: None}))).chosen == 0.1


def test_the_statement():
    selection = select(LONG, unit="min", **ONE_SE)
    text = str(selection)
    for part in [
        "alpha = 1",
        "alpha = 0.1",
        "mse",
        "min²",
        "original scale",
        "same 100 rows",
        "same 4 folds",
    ]:
        assert part in text
    for part in ["mae would choose the same", "fitted with", "optimistic"]:
        assert part in text
    assert "<table>" in selection._repr_html_()
    assert "log scale" in str(select(LONG, score_on="log"))


def test_the_statement_tells_when_mae_and_mse_disagree():
    df = pl.DataFrame({"y": [0] * 4, "steady": [2] * 4, "spiky": [0, 0, 0, 6]})
    assert "mae would choose differently: 'spiky'" in str(df.err.select("y", ["steady", "spiky"]))
    assert "mse would choose differently: 'steady'" in str(df.err.select("y", df.columns[1:], metric="mae"))


def test_the_other_loss_is_put_to_the_same_rule():
    # Both losses are lowest for 'full', but only mae finds 'simple' within a standard error.
    df = pl.DataFrame({"y": [0] * 4, "full": [1, 1, 2, 2], "simple": [0, 0, 0, 7], "fold": [0, 0, 1, 1]})
    selection = df.err.select("y", ["full", "simple"], **ONE_SE)
    assert selection.chosen == "full"
    assert "mae would choose differently: 'simple'" in str(selection)


def test_folds_must_be_the_same_for_every_candidate(frame):
    df = LONG.with_columns(fold=pl.when(alpha=1.0).then(pl.col("row") % 4).otherwise("fold"))
    with pytest.raises(ValueError, match="fold"):
        select(frame(df), fold="fold")


@pytest.mark.parametrize(
    ("df", "options", "message"),
    [
        (LONG, {"rule": "1se", "simpler": "larger"}, "needs `fold`"),
        (LONG, {"rule": "1se", "fold": "fold"}, "needs simpler"),
        (LONG, {"rule": "best"}, "one of"),
        (LONG, {"metric": "ratio"}, "no direction"),
        (LONG, {"cluster": "fold"}, "cannot use `cluster`"),
        (LONG.filter(fold=0), ONE_SE, "two folds"),
        (LONG.with_columns(pl.col("fold").replace(3, None)), ONE_SE, "'fold' is missing"),
        (LONG.cast({"alpha": pl.String}), ONE_SE, "holds text"),
        (LONG.cast({"alpha": pl.String}).cast({"alpha": pl.Categorical}), ONE_SE, "holds text"),
        (LONG.clear(), {"fold": "fold"}, "No candidate"),
    ],
)
def test_refusals(df, options, message):
    with pytest.raises(ef.ErrframeError, match=message):
        select(df, **options)


def test_forgetting_the_long_layout_warns():
    with pytest.warns(ef.ErrframeWarning, match="`model` and `key`"):
        LONG.err.select("y", "p")


def test_it_says_what_simpler_means_and_if_the_grid_ends_there():
    assert "Simpler means a larger alpha.\n" in str(select(LONG, **ONE_SE))
    assert "None simpler was tried" in str(select(LONG.filter(pl.col("alpha") < 10), **ONE_SE))


def test_simpler_never_goes_by_a_candidates_number():
    df = LONG.with_columns(candidate=pl.col("alpha").rank("dense"))
    with pytest.raises(ValueError, match="only numbers them"):
        df.err.select("y", "p", model="candidate", key="row", **ONE_SE)


@pytest.mark.parametrize("numbered_on", [0, 4])
def test_repeats_are_not_new_rows(frame, numbered_on):
    df = pl.concat(LONG.with_columns(repeat=i, fold=pl.col("fold") + numbered_on * i) for i in range(3))
    selection = frame(df).err.select("y", "p", model="alpha", key=["row", "repeat"], fold="fold")
    assert columns(selection.table)["se"] == pytest.approx(select(LONG, fold="fold").table["se"].to_list())
    assert "same 100 rows and the same 12 folds" in str(selection)


def test_it_goes_by_the_remembered_loss_and_average():
    df = pl.DataFrame({"y": 0, "a": [1, 1, 1, 5], "b": 2.5, "shop": list("xxxz")})
    e = df.err("y", ["a", "b"], metric="mae")
    assert e.select().chosen == "a"
    averaged = e.select(average="shop")
    assert (averaged.chosen, averaged.table["mae"].to_list()) == ("b", [3, 2.5])
    assert "mean over series" in str(averaged)


def test_a_sparse_candidate_does_not_decide_among_the_others(frame):
    df = frame({"y": [0] * 3, "a": [1] * 3, "b": [0, 9, 9], "c": [1, None, None]})
    with pytest.raises(ValueError, match=r"too few to name a winner.*'c'"):
        df.err.select("y", ["a", "b", "c"])


@pytest.mark.parametrize("verb", ["select", "compare", "report"])
def test_a_sparse_baseline_does_not_decide_either(verb):
    e = pl.DataFrame({"y": 0, "a": 1, "b": [0, 9, 9], "naive": [1, None, None]}).err("y", ["a", "b"])
    with pytest.raises(ValueError, match=r"1 of 3 cases have a baseline.*too few to name a winner"):
        getattr(e, verb)(baseline="naive")


def test_a_selection_pickles_without_the_rows(frame):
    selection = select(frame(pl.concat(LONG.with_columns(pl.col("row") + N * i) for i in range(30))))
    assert len(packed := pickle.dumps(selection)) < 10_000
    assert repr(pickle.loads(packed)) == repr(selection)
