"""What the scores in a fitted search's results are."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import RANSACRegressor, TweedieRegressor
from sklearn.metrics._scorer import _PassthroughScorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from errframe import metrics
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric
from errframe.metrics.names import MetricLike, resolve
from errframe.sklearn._scoring import Scored, has_several_outputs, own_score, scored_by

_POWER_BETWEEN = {("mse", "rmse"): 0.5, ("rmse", "mse"): 2.0, ("msle", "rmsle"): 0.5, ("rmsle", "msle"): 2.0}


class FoldScores(NamedTuple):
    """A metric's `values`, with a row for each candidate and a column for each fold."""

    metric: Metric
    values: Any
    scorer: Any


def fold_scores(search: Any, wanted: MetricLike | None, X: Any, y: Any) -> FoldScores:
    # One function may return several scores, so the results say which there are.
    keys = [key.removeprefix("mean_test_") for key in search.cv_results_ if key.startswith("mean_test_")]
    scorers = search.scorer_ if isinstance(search.scorer_, Mapping) else dict.fromkeys(keys, search.scorer_)
    if wanted is None and len(scorers) > 1:
        wanted = search.refit if isinstance(search.refit, str) else None
        if wanted is None:
            raise ErrframeValueError(
                f"The search has several scorers. Pass `metric`, one of {list(scorers)}."
            )
    name = wanted.name if isinstance(wanted, Metric) else wanted
    found = {
        key: _read(search, key, scorers[key], X, y) for key in ([str(name)] if name in scorers else scorers)
    }
    for key, scored in sorted(found.items(), key=lambda each: each[1].metric.name != name):
        metric, sign = scored
        values = sign * _by_fold(search, key) + 0.0
        if name in (None, key, metric.name):
            result = FoldScores(metric, values, scorers[key])
        elif metric.is_mean and not has_several_outputs(y) and (metric.name, name) in _POWER_BETWEEN:
            power = _POWER_BETWEEN[metric.name, str(name)]
            result = FoldScores(resolve(str(name)), values**power, scorers[key])
        else:
            continue
        # A bare function may return errors beside the score that the search went by.
        if key in ("score", search.refit) or hasattr(scorers[key], "_sign"):
            scored.refuse_if_backwards()
        return result
    names = ", ".join(scored.metric.name for scored in found.values())
    raise ErrframeValueError(
        f"The search scored {names}, not {name}. Add that to its `scoring`, or use out_of_fold."
    )


def takes_weights(scorer: Any) -> bool:
    """Whether a search that is fitted with `sample_weight` scores with it too."""
    request = getattr(get_routing_for_object(scorer), "score", None)
    asked = getattr(request, "requests", {}).get("sample_weight")
    if asked is not None:
        return bool(asked)
    # Unless it is asked for, only scikit-learn 1.7 and later pass it on.
    if not hasattr(_PassthroughScorer, "_accept_sample_weight"):
        return False
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


def _by_fold(search: Any, key: str) -> Any:
    return np.column_stack([search.cv_results_[f"split{i}_test_{key}"] for i in range(search.n_splits_)])


def _read(search: Any, key: str, scorer: Any, X: Any, y: Any) -> Scored:
    if not isinstance(scorer, _PassthroughScorer):
        return scored_by(scorer, _by_fold(search, key), X, y, None if key == "score" else key)
    models = (
        clone(search.estimator).set_params(**clone(p, safe=False)) for p in search.cv_results_["params"]
    )
    first, *others = {metric.name: metric for metric in map(_default_score, models)}.values()
    if others:
        raise ErrframeValueError(
            f"Without `scoring`, some candidates were scored by {first.name} and some by {others[0].name}, "
            "which cannot be compared. Give the search a `scoring`, and run it again."
        )
    return Scored(first, 1)


def _default_score(model: Any) -> Metric:
    """What the model's own `score` method gives. By scikit-learn's rule, greater is better."""
    if isinstance(model, Pipeline):
        return _default_score(model[-1])
    if isinstance(model, RANSACRegressor | RFE | RFECV):
        return metrics.r2 if model.estimator is None else _default_score(model.estimator)
    method = getattr(type(model), "score", None)
    if method is TweedieRegressor.score:
        family = type(model).__name__.removesuffix("Regressor").lower()
        if isinstance(model, TweedieRegressor):
            family += f"_{model.power:g}"
        return own_score(f"d2_{family}", "the share of deviance explained")
    if method in (RegressorMixin.score, DummyRegressor.score):
        return metrics.r2
    if method is ClassifierMixin.score:
        return own_score("accuracy", "the share of rows that are right")
    return own_score("score", "the estimator's own")
