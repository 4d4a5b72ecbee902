"""Out-of-fold predictions of every candidate, on the same folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from errframe._frames import wrap
from errframe._frames.frame import Frame
from errframe._input.table import Item, Table
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.sklearn._scoring import one_target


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
        X: The features. The result is a polars frame if this is one, and else a pandas frame.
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
    if len(target) != np.shape(X)[0]:
        raise ErrframeValueError(f"X has {np.shape(X)[0]:,} rows, but y has {len(target):,}.")
    splitter = GroupKFold(cv) if groups is not None and isinstance(cv, Integral) else check_cv(cv)
    splits = list(splitter.split(X, target, groups))
    candidates = list(ParameterGrid(grid or {}))
    fits = [delayed(_predict)(estimator, each, X, target, *split) for each in candidates for split in splits]
    predictions = tqdm(
        Parallel(n_jobs, return_as="generator")(fits), "Fitting", len(fits), leave=False, unit="fit"
    )

    held_out = [np.arange(len(target))[test] for _, test in splits]
    rows, sizes = np.concatenate(held_out), [len(test) for test in held_out]
    repeats = np.repeat(_repeats(held_out, len(target)), sizes)
    places = {"row": rows, "fold": np.repeat(np.arange(len(splits)), sizes)}
    if repeats.any():
        places["repeat"] = repeats
    # In X's order and with its index, so that a column of the result can be put beside X.
    order = np.lexsort((rows, repeats))
    pred = np.concatenate(list(predictions)).reshape(len(candidates), -1)[:, order].ravel()
    places = {name: np.tile(values[order], len(candidates)) for name, values in places.items()}
    candidate = pl.Series(np.repeat(np.arange(len(candidates)), len(rows)))
    items = [
        *(Item(name, pl.Series(values)) for name, values in places.items()),
        Item("candidate", candidate),
        *(
            Item(name, values.gather(candidate), True)
            for name, values in parameter_columns(candidates).items()
        ),
        Item("y", pl.Series(target[places["row"]].astype(float))),
        Item("pred", pl.Series(pred)),
    ]
    indexed = wrap(X.iloc[places["row"], :0]) if isinstance(X, pd.DataFrame) else None
    return Table(library_of(X), items, indexed).native()


def library_of(X: Any) -> Frame:
    return wrap(pl.DataFrame() if isinstance(X, pl.DataFrame) else pd.DataFrame())


def parameter_columns(candidates: Sequence[Mapping[str, Any]]) -> dict[str, pl.Series]:
    """Each parameter's value for each candidate: numbers and booleans as they are, and all else as text."""
    columns = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = [candidate.get(name) for candidate in candidates]
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not all(isinstance(value, Real | None) for value in values):
            values = [None if value is None else str(value) for value in values]
        columns[name] = pl.Series(values, strict=False)
    return columns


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
