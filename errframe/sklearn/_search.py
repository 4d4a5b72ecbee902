"""A fitted search, read as `select` would read it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_regressor
from sklearn.metrics._scorer import _PassthroughScorer
from sklearn.model_selection import check_cv

from errframe._input.table import Item
from errframe._methods.selection import Candidates, Rule, Selection, Simpler, check_rule, choose, stated
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted
from errframe.metrics import Metric
from errframe.metrics.names import MetricLike, resolve
from errframe.sklearn._folds import library_of, parameter_columns
from errframe.sklearn._scoring import Scored, scored_by

_POWER_BETWEEN = {("mse", "rmse"): 0.5, ("rmse", "mse"): 2.0, ("msle", "rmsle"): 0.5, ("rmsle", "msle"): 2.0}


def from_search(
    search: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    metric: MetricLike | None = None,
    rule: Rule = "min",
    simpler: Simpler = None,
) -> Selection[Any]:
    """The result of `select` from a fitted `GridSearchCV` or `RandomizedSearchCV`, without refitting.

    Mean losses are pooled by fold size. Other scores cannot be, and are the plain mean of the folds.
    `.chosen` is the parameter's value if one parameter varies, and else the dict of parameters.

    Args:
        search: The fitted search.
        X: The features that it was fitted on, to recover the sizes of the folds.
        y: Its target.
        groups: Its groups, if any.
        metric: Which of several scorers to use, by its key or errframe's name. The default is the
            one that the search refitted on.
        rule: `"min"`, or `"1se"` for the simplest candidate within one standard error of the best.
        simpler: Whether `"larger"` or `"smaller"` values of the parameter are simpler.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from sklearn.model_selection import GridSearchCV
        >>> from errframe.sklearn import from_search
        >>> X, y = load_diabetes(return_X_y=True)
        >>> grid = {"alpha": [0.001, 0.03, 0.1, 10]}
        >>> search = GridSearchCV(Ridge(), grid, scoring="neg_mean_squared_error", cv=3)
        >>> from_search(search.fit(X, y), X, y, rule="1se", simpler="larger").chosen
        0.1
    """
    check_rule(rule, simpler)
    if not hasattr(search, "cv_results_") or "iter" in search.cv_results_:
        raise ErrframeTypeError("from_search needs a fitted GridSearchCV or RandomizedSearchCV.")
    own, values = _fold_values(search, metric)
    sizes = _fold_sizes(search, X, y, groups)
    power = 2 if own.root else 1
    scores = (values**power @ sizes / sizes.sum()) ** (1 / power) if own.is_mean else values.mean(axis=1)

    parameters = search.cv_results_["params"]
    columns = parameter_columns(parameters)
    varying = [name for name, column in columns.items() if column.n_unique() > 1] or list(columns)
    label = varying[0] if len(varying) == 1 else None
    ordered = label is not None and columns[label].dtype != pl.String
    if simpler and not ordered:
        raise ErrframeValueError(
            f"`simpler` needs one numeric parameter to order by, but the search varies {varying}."
        )
    order = (
        columns[varying[0]].arg_sort(nulls_last=True).to_numpy() if ordered else np.arange(len(parameters))
    )
    by_fold = {
        "candidate": np.repeat(np.arange(len(order), dtype=np.uint32), len(sizes)),
        "value": values[order].ravel(),
        "size": np.tile(sizes, len(order)),
    }
    candidates = Candidates(
        library_of(X),
        [Item(name, columns[name].gather(order), True) for name in varying],
        [parameters[i] if label is None else parameters[i].get(label) for i in order],
        label,
        pl.DataFrame({"n": int(sizes.sum()), "value": scores[order]}).fill_nan(None),
        pl.DataFrame(by_fold).fill_nan(None),
    )
    pooling = "pooled over rows" if own.is_mean else "as the fold mean, since it cannot be pooled"
    rows, folds = counted(int(sizes.sum()), "held-out row"), counted(len(sizes), "fold")
    basis = [
        f"{stated(own)} on the scale of the search's y, {pooling}.",
        f"All candidates were scored on the same {rows} and the same {folds}.",
        "To see whether mae and mse would choose differently, use out_of_fold and select.",
    ]
    return choose(candidates, own, rule, simpler, None, basis)


def _fold_values(search: Any, wanted: MetricLike | None) -> tuple[Metric, Any]:
    """The metric, and its value for each candidate and fold."""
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
    found = {key: _read(search, scorers[key]) for key in ([wanted] if wanted in scorers else scorers)}
    for key, scored in sorted(found.items(), key=lambda each: each[1].metric.name != name):
        metric, sign = scored
        power = 1.0 if name in (None, key, metric.name) else _POWER_BETWEEN.get((metric.name, str(name)))
        if power:
            scored.refuse_if_backwards()
            folds = [search.cv_results_[f"split{i}_test_{key}"] for i in range(search.n_splits_)]
            values = sign * np.column_stack(folds) + 0.0
            return (metric, values) if power == 1 else (resolve(str(name)), values**power)
    names = ", ".join(scored.metric.name for scored in found.values())
    raise ErrframeValueError(
        f"The search scored {names}, not {name}. Add that to its `scoring`, or use out_of_fold."
    )


def _read(search: Any, scorer: Any) -> Scored:
    # Without `scoring`, a search uses the estimator's own score, which for a regressor is R².
    return scored_by(
        "r2" if isinstance(scorer, _PassthroughScorer) and is_regressor(search.estimator) else scorer
    )


def _fold_sizes(search: Any, X: Any, y: Any, groups: Any) -> Any:
    splitter = check_cv(search.cv)
    try:
        sizes, again = ([len(test) for _, test in splitter.split(X, y, groups)] for _ in range(2))
    except ValueError as error:
        raise ErrframeValueError(
            f"Pass the X, y and `groups` that the search was fitted with: {error}"
        ) from None
    if sizes != again or len(sizes) != search.n_splits_:
        raise ErrframeValueError(
            "The search's folds cannot be made again. Give it a list of splits, or a seeded splitter."
        )
    return np.array(sizes, dtype=float)
