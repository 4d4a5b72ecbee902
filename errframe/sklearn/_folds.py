"""Out-of-fold predictions of every candidate, on the same folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _num_samples
from tqdm import tqdm

from errframe._frames import wrap
from errframe._frames.frame import Frame
from errframe._frames.table import Item, Table
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.sklearn._parameters import parameter_columns
from errframe.sklearn._scoring import one_target
from errframe.sklearn._splits import splits_of


def out_of_fold(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    grid: Any = None,
    cv: Any = 5,
    groups: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Each candidate's predictions for the rows that it was not fitted on, ready for `select`.

    The whole estimator is cloned and fitted in each fold, so a pipeline never sees held-out rows.

    Args:
        estimator: A regressor or a pipeline.
        X: The features, in any form that the estimator takes. The result is a polars frame if this
            is of polars, and else a pandas frame.
        y: The target, matched with X by position.
        grid: Parameter values, as for `GridSearchCV`.
        cv: A number of folds, or a splitter. With `groups`, a number means `GroupKFold`.
        groups: Labels of rows that must stay in one fold.
        n_jobs: How many fits run at once.

    Returns:
        A long frame: `row fold candidate <parameters> y pred`. Where the splits hold a row out more than
        once, `repeat` follows `fold`. Each candidate's rows are in X's order, with any pandas index.

    Examples:
        >>> from sklearn.linear_model import Ridge
        >>> from errframe.sklearn import out_of_fold
        >>> out_of_fold(Ridge(), houses.select("area"), houses["price"], grid={"alpha": [1, 10]}).columns
        ['row', 'fold', 'candidate', 'alpha', 'y', 'pred']
    """
    if isinstance(X, pl.LazyFrame):
        raise ErrframeTypeError("scikit-learn needs X in memory. Call .collect() on it first.")
    for name, values in {"y": y, "groups": groups}.items():
        if isinstance(values, str):
            raise ErrframeTypeError(f"`{name}` holds values here, as in scikit-learn. Pass df[{values!r}].")
    (X,), target = indexable(X), one_target(y)
    if len(target) != _num_samples(X):
        raise ErrframeValueError(f"X has {_num_samples(X):,} rows, but y has {len(target):,}.")
    splitter = GroupKFold(cv) if groups is not None and isinstance(cv, Integral) else check_cv(cv)
    splits = splits_of(splitter, X, target, groups)
    candidates = list(ParameterGrid(grid or {}))
    fits = [delayed(_predict)(estimator, each, X, target, *split) for each in candidates for split in splits]
    predictions = tqdm(
        Parallel(n_jobs, return_as="generator")(fits), "Fitting", len(fits), leave=False, unit="fit"
    )

    held_out = [split.test for split in splits]
    rows, sizes = np.concatenate(held_out), [len(test) for test in held_out]
    repeats = np.repeat(_repeats(held_out, len(target)), sizes)
    places = {"row": rows, "fold": np.repeat(np.arange(len(splits)), sizes)}
    if repeats.any():
        places["repeat"] = repeats
    # In X's order and with its index, so that a column of the result can be put beside X.
    order = np.lexsort((rows, repeats))
    pred = np.concatenate(list(predictions)).reshape(len(candidates), -1)[:, order].ravel()
    places = {name: np.tile(values[order], len(candidates)) for name, values in places.items()}
    candidate = np.repeat(np.arange(len(candidates)), len(rows))
    items = [
        *(Item(name, pl.Series(values)) for name, values in places.items()),
        Item("candidate", pl.Series(candidate)),
        *parameter_items(estimator, candidates, X, candidate),
        Item("y", pl.Series(target[places["row"]].astype(float))),
        Item("pred", pl.Series(pred)),
    ]
    has_index = isinstance(X, pd.DataFrame | pd.Series)
    indexed = wrap(pd.DataFrame(index=X.index[places["row"]])) if has_index else None
    return Table(library_of(X), items, indexed).native()


def library_of(X: Any) -> Frame:
    return wrap(pl.DataFrame() if isinstance(X, pl.DataFrame | pl.Series) else pd.DataFrame())


def parameter_items(estimator: Any, candidates: Sequence[Mapping[str, Any]], X: Any, at: Any) -> list[Item]:
    """A column for each parameter, in X's library, with the values of the candidates at these positions."""
    columns = parameter_columns(estimator, candidates, polars=isinstance(X, pl.DataFrame | pl.Series))
    return [Item(name, values[at], is_users=True) for name, values in columns.items()]


def _predict(estimator: Any, parameters: Mapping[str, Any], X: Any, y: Any, train: Any, test: Any) -> Any:
    model = clone(estimator).set_params(**clone(parameters, safe=False))
    model.fit(*_safe_split(model, X, y, train))
    held_out, _ = _safe_split(model, X, y, test, train)
    return one_target(model.predict(held_out)).astype(float)


def _repeats(held_out: Sequence[Any], rows: int) -> list[int]:
    """A new repeat begins with each split that holds out a row again."""
    repeats, repeat, seen = [], 0, np.zeros(rows, bool)
    for test in held_out:
        if seen[test].any():
            repeat, seen[:] = repeat + 1, False
        seen[test] = True
        repeats.append(repeat)
    return repeats
