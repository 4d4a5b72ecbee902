"""The bridge to scikit-learn, with real searches and pipelines."""

import importlib
import pickle
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns

pytest.importorskip("errframe.sklearn", exc_type=ImportError)

import joblib
from scipy import sparse, stats
from sklearn import config_context
from sklearn import metrics as sk
from sklearn import model_selection as ms
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from errframe.sklearn import fold_errors, from_search, out_of_fold, scorer

RNG = np.random.default_rng(5)
N = 43
X = RNG.normal(size=(N, 12))
Y = 30 + X[:, 0] * 2 + X[:, 1] + RNG.normal(0, 2, N)
W = RNG.uniform(0.1, 3, N)
GROUPS = np.repeat(range(4), [20, 12, 7, 4])
GRID = {"alpha": [1000, 0.01, 10, 30]}
MAE, MSE, RMSE = (f"neg_{name}_error" for name in ("mean_absolute", "mean_squared", "root_mean_squared"))
ONE_SE = {"rule": "1se", "simpler": "larger"}
SHORT = ef.metrics.loss("short", lambda y, pred: (y - pred).clip(lower_bound=0))


def searched(scoring, grid=GRID, estimator=None, **options):
    return ms.GridSearchCV(estimator or Ridge(), grid, scoring=scoring, cv=3, **options).fit(X, Y)


def test_a_missing_extra_names_the_command(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("errframe.sklearn")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match="pip install joblib scikit-learn tqdm"):
        importlib.import_module("errframe.sklearn")


@pytest.mark.parametrize(
    ("ours", "theirs"), [("rmse", RMSE), ("r2", "r2"), ("medae", "neg_median_absolute_error")]
)
def test_a_scorer_equals_scikit_learns(ours, theirs):
    found = ms.cross_val_score(Ridge(), X, Y, scoring=scorer(ours))
    assert found == pytest.approx(ms.cross_val_score(Ridge(), X, Y, scoring=theirs))


def test_a_scorer_takes_bias_by_its_size():
    model = Ridge().fit(X, Y)
    assert [scorer("bias")(model, X, Y + shift) for shift in (2, -2)] == pytest.approx([-2, -2])


def test_sample_weights_are_routed_to_a_scorer():
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=False)
        ours, theirs = (
            ms.cross_val_score(
                model, X, Y, scoring=each.set_score_request(sample_weight=True), params={"sample_weight": W}
            )
            for each in (scorer("mae"), sk.get_scorer(MAE))
        )
    assert ours == pytest.approx(theirs)


def test_a_loss_of_your_own_survives_workers_and_pickling():
    search = pickle.loads(pickle.dumps(searched(scorer(SHORT), n_jobs=2)))
    assert search.score(X, Y) == pytest.approx(-(Y - search.predict(X)).clip(0).mean())
    assert search.best_score_ == pytest.approx(searched(scorer(SHORT)).best_score_)


@pytest.mark.parametrize(("metric", "message"), [("ratio", "no direction"), ("mase", "never sees")])
def test_scorer_refusals(metric, message):
    with pytest.raises(ValueError, match=message):
        scorer(metric)


@pytest.mark.parametrize("library", [np.asarray, sparse.coo_matrix, pd.DataFrame, pl.DataFrame])
def test_out_of_fold_equals_cross_val_predict(library):
    long = out_of_fold(
        Ridge(), library(X), pd.Series(Y, index=range(N, 0, -1)), grid={"alpha": [1, 10]}, cv=3
    )
    expected = {
        "row": list(range(N)) * 2,
        "fold": np.repeat(range(3), [15, 14, 14]).tolist() * 2,
        "candidate": [0] * N + [1] * N,
        "alpha": [1] * N + [10] * N,
        "y": Y.tolist() * 2,
        "pred": [p for alpha in (1, 10) for p in ms.cross_val_predict(Ridge(alpha), library(X), Y, cv=3)],
    }
    assert type(long) is (pl.DataFrame if library is pl.DataFrame else pd.DataFrame)
    assert list(long.columns) == list(expected)
    assert columns(long) == close_to(expected)


def test_a_precomputed_kernel_is_cut_both_ways():
    model = KernelRidge(kernel="precomputed")
    found = out_of_fold(model, X @ X.T, Y)["pred"].tolist()
    assert found == pytest.approx(ms.cross_val_predict(model, X @ X.T, Y))


def test_a_scaler_never_sees_held_out_rows():
    seen = []

    class Spy(StandardScaler):
        def fit(self, X, y=None):
            seen.append(set(X[:, 0]))
            return super().fit(X, y)

    pipeline = make_pipeline(Spy(), Ridge())
    # Without a seed, this splitter would give each candidate other folds if it were asked again.
    cv = ms.KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    long = out_of_fold(pipeline, np.c_[range(N), X], Y, grid={"ridge__alpha": [1, 10]}, cv=cv)
    held_out = long.groupby(["candidate", "fold"])["row"].agg(set).tolist()
    assert seen == [set(range(N)) - rows for rows in held_out]
    assert held_out[:3] == held_out[3:]
    assert not hasattr(pipeline[0], "mean_")


def test_groups_stay_in_one_fold_in_parallel_too():
    with joblib.parallel_config("threading"):
        long = out_of_fold(Ridge(), X, Y, cv=4, groups=GROUPS, n_jobs=2).sort_values("row")
    expected = ms.cross_val_predict(Ridge(), X, Y, cv=ms.GroupKFold(4), groups=GROUPS)
    assert long["pred"].tolist() == pytest.approx(expected)


def test_repeated_splits_add_a_column_for_the_key():
    long = out_of_fold(Ridge(), X, Y, grid=GRID, cv=ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0))
    assert long.groupby("repeat")["row"].nunique().tolist() == [N, N]
    e = long.err("y", "pred", model="alpha", key=["row", "repeat"])
    assert e.select(fold="fold").chosen == 10
    assert e.compare(against=10)["n"].tolist() == [2 * N] * 3


def test_parameters_of_any_type_make_columns():
    grid = [{"model": [Ridge()], "model__alpha": [1, 0.5]}, {"model": [Lasso()], "model__positive": [True]}]
    long = out_of_fold(Pipeline([("model", Ridge())]), pl.DataFrame(X), Y, grid=grid, cv=2)
    assert long.filter(row=0).select("^model.*$").rows() == [
        ("Ridge()", 1, None),
        ("Ridge()", 0.5, None),
        ("Lasso()", None, True),
    ]
    assert long.err.select("y", "pred", model="candidate", key="row").chosen in range(3)


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (X, Y[1:], "43 rows"),
        (X, np.c_[Y, Y], "one target"),
        (pl.LazyFrame(X), Y, "collect"),
        (X, "price", "values"),
    ],
)
def test_out_of_fold_refusals(features, target, message):
    with pytest.raises(ef.ErrframeError, match=message):
        out_of_fold(Ridge(), features, target)


@pytest.mark.parametrize(("scoring", "metric"), [(MAE, "mae"), (RMSE, "rmse"), (scorer("mse"), "mse")])
def test_from_search_equals_select_on_unequal_folds(scoring, metric, monkeypatch):
    cv = ms.LeaveOneGroupOut()
    search = ms.GridSearchCV(Ridge(), GRID, scoring=scoring, cv=cv).fit(X, Y, groups=GROUPS)
    long = out_of_fold(Ridge(), X, Y, grid=GRID, cv=cv, groups=GROUPS)
    expected = long.err.select("y", "pred", model="alpha", key="row", fold="fold", metric=metric, **ONE_SE)
    monkeypatch.delattr(Ridge, "fit")
    found = from_search(search, X, Y, groups=GROUPS, **ONE_SE)
    assert found.chosen == expected.chosen
    assert columns(found.table) == close_to(expected.table)
    with pytest.raises(ef.ErrframeError, match="groups"):
        from_search(search, X, Y)


def test_scores_that_cannot_be_pooled_are_fold_means():
    search = searched(None)
    found = from_search(search, X, Y)
    assert found.chosen == search.best_params_["alpha"]
    assert found.table["r2"].max() == pytest.approx(search.best_score_)
    assert "fold mean" in str(found)


def test_a_randomized_search_over_a_pipeline_chooses_its_parameters():
    space = {"ridge__alpha": stats.loguniform(0.1, 100), "standardscaler__with_std": [True, False]}
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = ms.RandomizedSearchCV(pipeline, space, n_iter=5, scoring="r2", cv=3, random_state=0).fit(X, Y)
    found = from_search(search, pl.DataFrame(X), Y)
    assert found.chosen == search.best_params_
    assert found.table.columns[:4] == [*space, "n", "r2"]
    with pytest.raises(ValueError, match="one numeric parameter"):
        from_search(search, X, Y, **ONE_SE)


def test_no_limit_on_depth_is_the_largest_depth():
    search = searched(MAE, {"max_depth": [None, 1]}, DecisionTreeRegressor(random_state=0))
    found = from_search(search, pl.DataFrame(X), Y, rule="1se", simpler="smaller")
    assert (found.chosen, found.table["max_depth"].to_list()) == (1, [1, None])


def test_one_of_several_scorers():
    search = searched({"abs": MAE, "square": MSE}, refit="square")
    names = [from_search(search, X, Y, metric=each).table.columns[2] for each in (None, "abs", "mae", "rmse")]
    assert names == ["mse", "mae", "mae", "rmse"]
    with pytest.raises(ValueError, match="scored mae, mse, not r2"):
        from_search(search, X, Y, metric="r2")


def test_the_sign_comes_from_the_scorer_and_not_its_name():
    def neg_gain(y, pred):
        return abs(y - pred).mean()

    search = searched(sk.make_scorer(neg_gain, greater_is_better=False))
    assert from_search(search, X, Y).table["neg_gain"].min() == pytest.approx(-search.best_score_)


@pytest.mark.parametrize("several", [False, True])
def test_a_plain_function_can_be_the_scorer(several):
    def gain(model, X, y):
        score = -abs(y - model.predict(X)).mean()
        return {"other": -score, "gain": score} if several else score

    search = searched(gain, refit="gain" if several else True)
    assert from_search(search, X, Y).chosen == search.best_params_["alpha"]


def test_a_search_that_maximised_an_error_raises():
    with pytest.raises(ValueError, match="greater_is_better=False"):
        from_search(searched(sk.make_scorer(sk.mean_squared_error)), X, Y)


def test_a_backwards_scorer_matters_only_if_it_is_read():
    search = searched({"log": sk.make_scorer(sk.mean_squared_error), "abs": MAE}, refit=False)
    assert from_search(search, X, Y, metric="mae").chosen == 10


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more of the test")
def test_a_candidate_that_failed_to_fit_is_never_chosen():
    found = from_search(searched(MAE, {"alpha": [-1, 0.01, 10, 1000]}), X, Y)
    assert (found.chosen, columns(found.table)["mae"][0]) == (10, None)


def test_an_unfitted_search_raises():
    with pytest.raises(TypeError, match="fitted"):
        from_search(ms.GridSearchCV(Ridge(), GRID), X, Y)


def test_fold_errors_are_positive():
    table = columns(fold_errors([-2.1, -1.9, -2.4], MAE))
    assert table["mae"] == [2.1, 1.9, 2.4]
    assert (table["mean"][0], table["std"][0]) == pytest.approx((6.4 / 3, np.std([2.1, 1.9, 2.4])))
    assert (table["best"], table["worst"]) == ([False, True, False], [False, False, True])


def test_the_best_fold_of_a_score_is_the_highest():
    scores = ms.cross_val_score(Ridge(), X, Y)
    assert fold_errors(scores, "r2").query("best")["r2"].item() == scores.max()


@pytest.mark.parametrize(
    ("scores", "scoring", "message"),
    [
        ([2.1, 1.9], MAE, "cannot be from"),
        ([3], "r2", "cannot be from"),
        ([1], sk.make_scorer(sk.max_error), "greater_is_better=False"),
        ([-1, np.nan], MAE, "finite"),
        ([-1], "mae", "neither scikit-learn"),
    ],
)
def test_fold_errors_refusals(scores, scoring, message):
    with pytest.raises(ValueError, match=message):
        fold_errors(scores, scoring)


def test_fold_errors_says_which_part_of_cross_validate_to_pass():
    with pytest.raises(TypeError, match="test_score"):
        fold_errors({"test_score": [-1]}, MAE)


def test_predictions_line_up_with_the_frame_that_they_came_from():
    df = pd.DataFrame(X, index=RNG.permutation(2 * N)[:N])
    folds = ms.KFold(4, shuffle=True, random_state=0)
    expected = ms.cross_val_predict(Ridge(alpha=10), X, Y, cv=folds)
    found = out_of_fold(Ridge(), df, Y, grid=GRID, cv=folds)
    assert df.assign(p=found[found["alpha"] == 10]["pred"])["p"].to_numpy() == pytest.approx(expected)
    assert out_of_fold(Ridge(alpha=10), pl.DataFrame(X), Y, cv=folds)["pred"].to_numpy() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("holder", [list, pd.Series, pl.Series])
def test_out_of_fold_takes_text(holder):
    texts, model = [f"word{i % 5} word{i % 3}" for i in range(N)], make_pipeline(CountVectorizer(), Ridge())
    found = out_of_fold(model, holder(texts), Y)
    assert columns(found)["pred"] == pytest.approx(ms.cross_val_predict(model, texts, Y))


def test_out_of_fold_takes_ragged_rows_and_frames_that_forbid_duplicate_labels():
    model = make_pipeline(CountVectorizer(analyzer=list), Ridge())
    assert len(out_of_fold(model, [["a"] * (1 + i % 3) for i in range(N)], Y)) == N
    strict = pd.DataFrame(X).set_flags(allows_duplicate_labels=False)
    assert len(out_of_fold(Ridge(), strict, Y, grid=GRID, cv=2)) == 4 * N


@pytest.mark.parametrize("routed", [False, True])
def test_a_weighted_search_on_masks_pools_as_its_scorer_weighed(routed):
    masks = [(k != GROUPS, k == GROUPS) for k in range(4)]
    with config_context(enable_metadata_routing=routed):
        model, scoring = Ridge(), sk.get_scorer(MSE)
        if routed:
            model.set_fit_request(sample_weight=True)
            scoring.set_score_request(sample_weight=True)
        search = ms.GridSearchCV(model, {"alpha": [1]}, scoring=scoring, cv=masks).fit(X, Y, sample_weight=W)
    pred = np.concatenate([Ridge().fit(X[fit], Y[fit], W[fit]).predict(X[test]) for fit, test in masks])
    # scikit-learn 1.6 fits with the weights but, unless they are routed, scores without them.
    weights = (
        None
        if -search.cv_results_["split0_test_score"][0]
        == pytest.approx(sk.mean_squared_error(Y[:20], pred[:20]))
        else W
    )
    with pytest.warns(ef.ErrframeWarning, match="unweighted") if weights is None else nullcontext():
        found = from_search(search, X, Y, sample_weight=W).table
    assert found["mse"].item() == pytest.approx(sk.mean_squared_error(Y, pred, sample_weight=weights))
    assert found["n"].item() == N


def test_a_default_score_is_named_for_what_it_is():
    model = make_pipeline(StandardScaler(), PoissonRegressor())
    assert "d2_poisson" in from_search(searched(None, {"poissonregressor__alpha": [1, 9]}, model), X, Y).table
    with pytest.raises(ValueError, match="cannot be compared"):
        from_search(searched(None, {"power": [0, 1]}, TweedieRegressor()), X, Y)


def test_an_error_is_never_taken_for_a_score():
    def miss(y, pred):
        return abs(y - pred).mean()

    def both(model, X, y):
        return {"miss": miss(y, model.predict(X)), "fit": sk.r2_score(y, model.predict(X))}

    search = searched(both, refit="fit")
    assert from_search(search, X, Y, metric="miss").chosen == from_search(searched(MAE), X, Y).chosen
    assert from_search(search, X, Y).table["fit"].max() == pytest.approx(search.best_score_)
    for scoring in (sk.make_scorer(miss), lambda model, X, y: miss(y, model.predict(X))):
        with pytest.raises(ValueError, match="maximises the error"):
            from_search(searched(scoring), X, Y)
    with pytest.raises(ValueError, match="an error or a score"):
        from_search(searched(lambda model, X, y: abs(model.coef_).sum()), X, Y)


def test_the_rmse_of_several_outputs_is_no_root_of_a_mean():
    both = np.c_[Y, 10 * Y]
    search = ms.GridSearchCV(Ridge(), GRID, scoring=RMSE, cv=3).fit(X, both)
    assert from_search(search, X, both).table["rmse"].min() == pytest.approx(-search.best_score_)
    with pytest.raises(ValueError, match="not mse"):
        from_search(search, X, both, metric="mse")


def test_a_search_with_repeated_folds_is_no_surer_than_with_one_repeat():
    once = list(ms.KFold(3).split(X))
    first, again = (
        from_search(ms.GridSearchCV(Ridge(), GRID, scoring=MSE, cv=once * k).fit(X, Y), X, Y) for k in (1, 4)
    )
    assert again.table["se"].tolist() == pytest.approx(first.table["se"].tolist())


@pytest.mark.filterwarnings("ignore:.*edge of the grid")
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("name", "values"),
    [("max_depth", [1, None]), ("max_features", [1, 0.5]), ("max_features", ["sqrt", 0.5, 2, None])],
)
def test_a_chosen_parameter_keeps_its_type(library, name, values):
    long = out_of_fold(DecisionTreeRegressor(random_state=0), library(X), Y, grid={name: values}, cv=2)
    for winner, value in enumerate(values):
        pred = np.where(long["candidate"].to_numpy() == winner, long["y"].to_numpy(), 0)
        rigged = long.assign(pred=pred) if library is pd.DataFrame else long.with_columns(pred=pred)
        chosen = rigged.err.select("y", "pred", model=name, key="row").chosen
        assert (chosen, type(chosen)) == (value, type(value))


def test_a_count_and_a_share_of_features_have_no_order():
    model, grid = DecisionTreeRegressor(random_state=0), {"max_features": [1, 0.5]}
    with pytest.raises(ValueError, match="one numeric parameter"):
        from_search(searched(MAE, grid, model), X, Y, **ONE_SE)
    with pytest.raises(ValueError, match="several types"):
        out_of_fold(model, X, Y, grid=grid).err.select(
            "y", "pred", model="max_features", key="row", simpler="larger"
        )


def test_deviances_go_by_their_own_names():
    scoring = ["neg_mean_poisson_deviance", "neg_mean_gamma_deviance"]
    search = ms.GridSearchCV(PoissonRegressor(), {"alpha": [1]}, scoring=scoring, refit=False, cv=2)
    search.fit(X[:40], y := np.arange(1.0, 41))
    for name, scorer_name in zip(("poisson", "gamma"), scoring, strict=True):
        found = columns(from_search(search, X[:40], y, metric=name).table)[name]
        assert found == pytest.approx(-search.cv_results_[f"mean_test_{scorer_name}"])
