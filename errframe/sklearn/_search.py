"""A fitted search, read as `select` would read it."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.validation import _num_samples

from errframe._display.selection import Selection
from errframe._frames.forks import refuse_if_forked
from errframe._methods.selection import Basis, Candidates, Rule, Simpler, Validation, check_rule, choose
from errframe.accessor.notices import give
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted
from errframe.metrics.names import MetricLike
from errframe.sklearn._folds import library_of, parameter_items
from errframe.sklearn._scoring import one_target
from errframe.sklearn._search_scores import fold_scores, takes_weights
from errframe.sklearn._splits import splits_of


def from_search(
    search: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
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
        sample_weight: The `sample_weight` that it was fitted with. A fold's size is then its total weight.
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
    refuse_if_forked()
    check_rule(rule, simpler)
    if not hasattr(search, "cv_results_") or "iter" in search.cv_results_:
        raise ErrframeTypeError("from_search needs a fitted GridSearchCV or RandomizedSearchCV.")
    own, values, scorer = fold_scores(search, metric, X, y)
    weighted = sample_weight is not None and takes_weights(scorer)
    held_out, sizes = _folds(search, X, y, groups, _weights(sample_weight if weighted else None, X))
    power = 2 if own.root else 1
    scores = (values**power @ sizes / sizes.sum()) ** (1 / power) if own.is_mean else values.mean(axis=1)

    candidates, order = _candidates(search, X, simpler)
    by_fold = {
        "candidate": np.repeat(np.arange(len(order), dtype=np.uint32), len(sizes)),
        "value": values[order].ravel(),
        "size": np.tile(sizes, len(order)),
    }
    rows = len(np.unique(held_out))
    validation = Validation(
        own,
        pl.DataFrame({"n": len(held_out), "value": scores[order]}).fill_nan(None),
        pl.DataFrame(by_fold).fill_nan(None),
        repeats=len(held_out) / rows,
    )
    basis = Basis(
        scale=None,
        over="rows" if own.is_mean else "folds",
        weight="sample_weight" if weighted else None,
        rows=rows,
        folds=len(sizes),
        repeats=validation.repeats,
    )
    choice = choose(candidates, validation, basis, rule, simpler)
    if sample_weight is not None and not weighted:
        give(["The search scored its folds without `sample_weight`, so these scores are unweighted."])
    give(choice.notices)
    return Selection(choice, library_of(X))


def _candidates(search: Any, X: Any, simpler: Simpler) -> tuple[Candidates, Any]:
    """The candidates, ascending if one number tells them apart, and their positions in the search."""
    parameters = search.cv_results_["params"]
    names = list(dict.fromkeys(name for candidate in parameters for name in candidate))
    varying = [name for name in names if len({repr(each.get(name)) for each in parameters}) > 1] or names
    label = varying[0] if len(varying) == 1 else None
    settings = [each if label is None else each.get(label) for each in parameters]

    def in_order(order: Any) -> Candidates:
        items = parameter_items(search.estimator, parameters, X, order)
        return Candidates(
            [item for item in items if item.label in varying], [settings[i] for i in order], label
        )

    order = np.arange(len(settings))
    if label is not None and in_order(order).are_amounts:
        # None becomes NaN, which sorts last: it stands for no limit.
        order = np.argsort(np.array(settings, dtype=float), kind="stable")
    elif simpler:
        raise ErrframeValueError(
            f"`simpler` needs one numeric parameter to order by, but the search varies {varying}."
        )
    return in_order(order), order


def _weights(sample_weight: Any, X: Any) -> Any:
    rows = _num_samples(X)
    weights = np.ones(rows) if sample_weight is None else one_target(sample_weight).astype(float)
    if len(weights) != rows or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ErrframeValueError(
            f"`sample_weight` must hold a finite number, zero or more, for each of X's {counted(rows)}."
        )
    return weights


def _folds(search: Any, X: Any, y: Any, groups: Any, weights: Any) -> tuple[Any, Any]:
    """The positions that were held out, and each fold's size."""
    splitter = check_cv(search.cv, y, classifier=is_classifier(search.estimator))
    try:
        splits, again = (splits_of(splitter, X, y, groups) for _ in range(2))
    except (IndexError, ValueError) as error:
        raise ErrframeValueError(
            f"Pass the X, y and `groups` that the search was fitted with: {error}"
        ) from None
    sizes, sizes_again = ([weights[split.test].sum() for split in each] for each in (splits, again))
    if sizes != sizes_again or len(sizes) != search.n_splits_:
        raise ErrframeValueError(
            "The search's folds cannot be made again. Give it a list of splits, or a seeded splitter."
        )
    return np.concatenate([split.test for split in splits]), np.array(sizes)
