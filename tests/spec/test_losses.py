"""A stated loss rules every verdict. Without one, a verdict claims only what MAE and RMSE agree on."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, mean_poisson_deviance

import errframe as ef
from tests.backends import columns, only

RATE = 0.3 / np.random.default_rng(0).integers(1, 7, 5000) ** 0.7
CLAIMS = pl.DataFrame({"y": np.random.default_rng(1).poisson(RATE), "true": RATE, "half": RATE / 2})


def test_the_default_summary_adds_the_loss_and_gives_skill_on_it(frame):
    row = only(frame(CLAIMS).err("y", "true", metric="poisson").summary())
    own = mean_poisson_deviance(CLAIMS["y"], RATE)
    base = mean_poisson_deviance(CLAIMS["y"], np.full(5000, CLAIMS["y"].mean()))
    assert list(row)[5:] == ["poisson", "base_poisson", "skill", "r2", "dropped"]
    assert (row["poisson"], row["base_poisson"], row["skill"]) == pytest.approx((own, base, 1 - own / base))


def test_skill_stays_on_mae_where_more_is_better(frame):
    row = only(frame(CLAIMS).err("y", "true", metric=ef.metrics.within(0.2)).summary())
    assert {"within", "base_within"} <= set(row)
    assert row["skill"] == pytest.approx(1 - row["mae"] / row["base_mae"])


def test_a_baseline_that_the_loss_cannot_score_has_no_value(frame):
    df = frame(CLAIMS.with_columns(baseline=0.0))
    with pytest.warns(ef.ErrframeWarning, match="The baseline has no score"):
        row = only(df.err.summary("y", "true", metric="poisson"))
    assert row["poisson"] > 0
    assert row["base_poisson"] is row["skill"] is None


@pytest.mark.parametrize(
    ("metric", "verdict"), [(None, "split"), ("mae", "better"), ("rmse", "worse"), ("poisson", "worse")]
)
def test_half_of_the_truth_is_better_only_by_mae(frame, metric, verdict):
    assert only(frame(CLAIMS).err("y", "half", metric=metric).compare(against="true"))["verdict"] == verdict


@pytest.mark.parametrize(("pred", "rival"), [("half", "true"), ("true", "half")])
def test_a_split_fails_the_gate_either_way(frame, pred, rival):
    with pytest.raises(ef.CheckFailed, match=r"mae is .* but rmse is .* State in `metric`") as failure:
        frame(CLAIMS).err.check("y", pred, against=rival)
    assert only(failure.value.table)["status"] == "split"


def test_a_split_within_the_tolerance_passes(frame):
    df = frame(CLAIMS.with_columns(near=pl.col("half") * 0.97))
    assert only(df.err.check("y", "near", against="half"))["status"] == "ok"


def test_a_ratio_is_judged_by_its_distance_from_one(frame):
    e = frame(CLAIMS).err("y", metric="actual_to_expected")
    assert only(e.compare(pred="half", against="true"))["verdict"] == "worse"
    assert only(e.check(pred="true", limit=1.1))["status"] == "ok"
    with pytest.raises(ef.CheckFailed):
        e.check(pred="half", limit=0.9)


def panel():
    """`good` and `twin` are alike, `bad` is worse, and in region 1 `good` and `bad` change places."""
    rng = np.random.default_rng(2)
    region, y = np.repeat([0, 1], 600), rng.gamma(2, 10, 1200)
    sizes = {"bad": np.where(region, 1, 2), "good": np.where(region, 3, 1), "twin": np.where(region, 2, 1)}
    preds = {name: y + size * rng.laplace(size=1200) for name, size in sizes.items()}
    return pl.DataFrame(
        {"id": range(1200), "region": region, "series": np.arange(1200) // 4, "y": y, **preds}
    )


PANEL, MODELS = panel(), ["bad", "good", "twin"]
LONG = PANEL.unpivot(MODELS, index=["id", "region", "series", "y"], variable_name="model")


class TestRanking:
    @pytest.fixture(params=["wide", "long"])
    def e(self, request, frame):
        if request.param == "wide":
            return frame(PANEL).err("y", MODELS)
        return frame(LONG).err("y", "value", model="model", key="id")

    def test_each_segment_has_its_own_best(self, e):
        table = columns(e.compare(by="region"))
        assert table["rank"] == [1, 2, 3] * 2
        assert table["model"][2:] == ["bad", "bad", "twin", "good"]
        assert table["verdict"] == ["best", "unclear", "worse", "best", "worse", "worse"]
        second = PANEL.filter(region=1)
        maes = np.array([mean_absolute_error(second["y"], second[name]) for name in table["model"][3:]])
        assert table["mae"][3:] == pytest.approx(maes)
        assert table["change"][3:] == pytest.approx(maes / maes[0] - 1)

    def test_win_rate_counts_pairs_of_a_series_and_a_rival(self, e):
        table = columns(e.compare(average="series"))
        maes = PANEL.group_by("series").agg((pl.col(MODELS) - pl.col("y")).abs().mean())
        wins = [
            np.mean([maes[own] < maes[other] for other in MODELS if other != own]) for own in table["model"]
        ]
        assert table["win_rate"] == pytest.approx(wins)

    def test_ties_share_their_rank_and_their_wins(self, frame):
        df = frame(PANEL.with_columns(copy="good"))
        table = columns(df.err.compare("y", ["good", "copy"], average="series"))
        assert (table["rank"], table["verdict"], table["win_rate"]) == ([1, 1], ["best"] * 2, [0.5] * 2)

    def test_the_losses_may_disagree(self, frame):
        table = columns(frame(CLAIMS).err.compare("y", ["true", "half"]))
        assert (table["model"], table["verdict"]) == (["half", "true"], ["best", "split"])

    def test_the_true_best_is_seldom_called_worse(self):
        preds = np.random.default_rng(3).laplace(size=(6, 500 * 60))
        df = pl.DataFrame(
            {"run": np.arange(500 * 60) // 60, "y": 0.0} | dict(zip("abcdef", preds, strict=True))
        )
        table = df.err.compare("y", list("abcdef"), by="run", metric="mae").filter(model="a")
        assert 0 < (table["verdict"] == "worse").mean() <= 0.06


FEW = np.arange(200) < 20
SPARSE = pl.DataFrame({"y": 0.0, "a": 1.0, "b": np.where(FEW, 0.1, 2.0), "c": np.where(FEW, 1.0, np.nan)})


@pytest.mark.filterwarnings("ignore:Some rows have an actual")
@pytest.mark.parametrize("long", [False, True], ids=["wide", "long"])
class TestASparseThirdModel:
    @pytest.fixture
    def e(self, frame, long):
        if not long:
            return frame(SPARSE).err("y", ["a", "b", "c"])
        rows = SPARSE.with_row_index().unpivot(index=["index", "y"]).drop_nans()
        return frame(rows).err("y", "value", model="variable", key="index")

    def test_does_not_reverse_a_pair(self, e):
        table = columns(e.compare(against="a"))
        assert (table["n"], table["diff"]) == ([200, 20], pytest.approx([0.81, 0]))

    def test_does_not_hide_rows_from_a_limit(self, e):
        with pytest.raises(ef.CheckFailed, match=r"over limit: 'b' overall: mae is 1\.81 on 200 rows"):
            e.check(against="c", limit=1.5)

    def test_does_not_pick_the_winner(self, e):
        with pytest.raises(ef.ErrframeError, match=r"Only 20 of 200 cases .* 'c' \(180 rows\)"):
            e.compare()


def test_gaps_in_a_baseline_do_not_cost_a_pair_its_rows(frame):
    e = frame(SPARSE).err("y", "b", baseline="c")
    assert only(e.compare(against="a"))["n"] == 200
