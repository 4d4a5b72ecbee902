"""Candidates' parameters as columns, from which each value comes back as it went in."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from errframe._frames.frame import Series
from errframe._methods.selection.literals import as_literals

Parameters = Mapping[str, Any]


def parameter_columns(estimator: Any, candidates: Sequence[Parameters], *, polars: bool) -> dict[str, Series]:
    """Each parameter's value for each candidate, with a null where it is None or not set."""
    columns: dict[str, Series] = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = [_plain(candidate.get(name)) for candidate in candidates]
        types = {type(value) for value in values if value is not None}
        if types == {int, float} and not _whole_numbers_count(estimator, candidates, name):
            values, types = [None if value is None else float(value) for value in values], {float}
        one_type = len(types) <= 1 and types <= {bool, int, float, str}
        if polars:
            columns[name] = pl.Series(values) if one_type else as_literals(values)
        elif one_type:
            columns[name] = pd.Series(values, dtype="Int64" if types == {int} and None in values else None)
        else:
            columns[name] = pd.Series(
                [v if isinstance(v, Hashable) else str(v) for v in values], dtype=object
            )
    return columns


def _plain(value: Any) -> Any:
    """NumPy's scalars as Python's, and lists as tuples, which can be keys."""
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _whole_numbers_count(estimator: Any, candidates: Sequence[Parameters], name: str) -> bool:
    """Whether 1 and 1.0 mean different things, as for `max_features`: one feature, or all of them."""
    path, _, parameter = name.rpartition("__")
    usual = estimator.get_params().get(path, estimator)
    return any(
        getattr(allowed, "type", None) is Integral
        for candidate in candidates
        for allowed in getattr(candidate.get(path, usual), "_parameter_constraints", {}).get(parameter, [])
    )
