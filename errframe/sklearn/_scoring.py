"""Metrics as scorers, and scorers back as metrics."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import get_scorer, make_scorer

from errframe import metrics
from errframe.accessor import err
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics import Metric
from errframe.metrics.metric import ANY, Goal
from errframe.metrics.names import MetricLike, resolve_directed
from errframe.sklearn._direction import best_at

_SKLEARN_METRICS = {
    "mean_absolute_error": metrics.mae,
    "mean_squared_error": metrics.mse,
    "root_mean_squared_error": metrics.rmse,
    "mean_squared_log_error": metrics.msle,
    "root_mean_squared_log_error": metrics.rmsle,
    "mean_absolute_percentage_error": metrics.mape(),
    "median_absolute_error": metrics.medae,
    "max_error": metrics.max_error,
    "mean_pinball_loss": metrics.pinball(0.5),
    "mean_tweedie_deviance": metrics.tweedie(0),
    "mean_poisson_deviance": metrics.poisson,
    "mean_gamma_deviance": metrics.gamma,
    "r2_score": metrics.r2,
    "explained_variance_score": metrics.explained_variance,
    "d2_absolute_error_score": metrics.d2,
}


# Something to try a scorer on, where the user's own rows are not at hand.
_TRIAL_Y = np.arange(1.0, 21.0)


class Scored(NamedTuple):
    """What a scorer measures: its scores times `sign` are values of `metric`."""

    metric: Metric
    sign: int

    def refuse_if_backwards(self) -> None:
        if (self.metric.goal == "min") != (self.sign < 0):
            mistake = "maximises the error" if self.sign > 0 else "minimises the score"
            raise ErrframeValueError(
                f"This scorer {mistake} {self.metric.name}, so it prefers the worst model. "
                f"Make it with make_scorer(..., greater_is_better={self.sign < 0}), and run again."
            )


class _Score:
    """A metric as a function of arrays."""

    def __init__(self, metric: MetricLike) -> None:
        self.metric = metric
        self.__name__ = resolve_directed(metric).name

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        arrays = {"y": y_true, "pred": y_pred} | ({} if sample_weight is None else {"weight": sample_weight})
        frame = pl.DataFrame({name: one_target(values).astype(float) for name, values in arrays.items()})
        # A candidate must not gain by leaving rows unpredicted.
        scored = err(frame)("y", "pred", weight="weight" if "weight" in arrays else None, missing="raise")
        value = scored.summary(metrics=[self.metric]).item(0, 1)
        if value is None:
            return math.nan
        return float(abs(value) if resolve_directed(self.metric).goal == "zero" else value)


def one_target(values: Any) -> Any:
    array = np.asarray(values)
    if array.ndim not in (1, 2) or array.size != len(array):
        raise ErrframeValueError(
            f"errframe scores one target at a time, but got an array of shape {array.shape}."
        )
    return array.ravel()


def scorer(metric: MetricLike) -> Any:
    """Any errframe metric as a scikit-learn scorer, where greater is better. It takes sample weights.

    Errors are negated, and a bias is scored by its size.

    Examples:
        >>> from sklearn.dummy import DummyRegressor
        >>> from errframe.sklearn import scorer
        >>> scorer("wape")(DummyRegressor().fit([[0], [0]], [1, 3]), [[0], [0]], [1, 3])
        -0.5
    """
    own = resolve_directed(metric)
    if own.scales:
        raise ErrframeValueError(
            f"{own.name} reads a column that a scorer never sees. Use out_of_fold and select."
        )
    return make_scorer(_Score(metric), greater_is_better=own.goal == "max")


def scored_by(scoring: Any, scores: Any, X: Any, y: Any, key: str | None = None) -> Scored:
    """Read a scorer, or its name. The sign is the scorer's own, whatever it is called.

    Args:
        scoring: The scorer.
        scores: What it gave.
        X: Features to try it on, if it is the user's own.
        y: Their target.
        key: Its name in a search with several scores.
    """
    try:
        scoring = get_scorer("r2" if scoring is None else scoring)
    except ValueError as error:
        raise ErrframeValueError(
            f"`scoring` is neither scikit-learn's nor made by scorer(): {error}"
        ) from None
    function, sign = getattr(scoring, "_score_func", scoring), getattr(scoring, "_sign", 1)
    name = getattr(function, "__name__", "score").strip("<>")
    if isinstance(function, _Score):
        metric = resolve_directed(function.metric)
        if metric.goal == "zero":
            metric = replace(metric, name=f"abs_{name}", doc=f"|{metric.doc}|", goal="min", is_mean=False)
        return Scored(metric, sign)
    if getattr(function, "__module__", "").startswith("sklearn.") and name in _SKLEARN_METRICS:
        metric = _SKLEARN_METRICS[name]
        if metric.root and has_several_outputs(y):
            metric = replace(
                metric, doc=f"the mean of each output's {metric.name}", is_mean=False, root=False
            )
        return Scored(metric, sign)

    is_bare, best = function is scoring, best_at(scoring, X, y, key)
    if is_bare and key:
        name = key
    # A bare function states no direction. If no value is above zero, it must be a negated error.
    if best is None and is_bare and (np.asarray(scores) > 0).any():
        raise ErrframeValueError(
            f"Nothing tells whether {name} is an error or a score. Make the scorer with "
            "make_scorer(..., greater_is_better=...), or have the function return a negated error."
        )
    greater_is_better = (best != "min") == (sign > 0)
    return Scored(own_score(name, "the scorer's own", "max" if greater_is_better else "min"), sign)


def own_score(name: str, doc: str, goal: Goal = "max") -> Metric:
    """A score that errframe only reads, and has no formula for."""
    return replace(metrics.r2, name=name, doc=doc, goal=goal, bounds=ANY)


def has_several_outputs(y: Any) -> bool:
    return math.prod(np.shape(y)[1:]) > 1


def fold_errors(scores: Any, scoring: Any) -> pd.DataFrame:
    """The output of `cross_val_score` as positive errors, with their mean and standard deviation.

    Args:
        scores: One score for each fold.
        scoring: The scorer that gave them, or its name.

    Examples:
        >>> from errframe.sklearn import fold_errors
        >>> fold_errors([-2.1, -1.9, -2.4], "neg_mean_absolute_error").round(2)
           fold  mae  mean   std   best  worst
        0     0  2.1  2.13  0.21  False  False
        1     1  1.9  2.13  0.21   True  False
        2     2  2.4  2.13  0.21  False   True
    """
    if isinstance(scores, dict):
        raise ErrframeTypeError("Pass one array of scores, such as cross_validate's ['test_score'].")
    scores = one_target(scores).astype(float)
    metric, sign = scored = scored_by(scoring, scores, _TRIAL_Y[:, None], _TRIAL_Y)
    scored.refuse_if_backwards()
    if not len(scores) or not np.isfinite(scores).all():
        raise ErrframeValueError(
            "Each fold needs a finite score. Use error_score='raise' to see why one failed."
        )
    if not np.allclose(sign * scores, np.clip(sign * scores, *metric.bounds), atol=0):
        raise ErrframeValueError(
            f"These scores cannot be from {scoring!r}. Pass them as cross_val_score gave them."
        )
    folds, errors = np.arange(len(scores)), sign * scores + 0.0
    marks = {"best": folds == scores.argmax(), "worst": folds == scores.argmin()}
    return pd.DataFrame(
        {"fold": folds, metric.name: errors, "mean": errors.mean(), "std": errors.std(), **marks}
    )
