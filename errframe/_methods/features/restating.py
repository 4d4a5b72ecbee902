"""Tell from its values that a column only restates y, a prediction or the error.

Such a column would explain every miss, or repeat what is known, so it is no feature.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from errframe._engine.uncertainty import Array

ACTUAL, PREDICTION, ERROR = "restates y", "restates a prediction", "restates the error"
# In fewer rows, only an exact copy is more than a coincidence.
_ROWS_TO_ALLOW_CHANGES = 20
# Undoing a log raises the prediction by a factor, which is at most about two.
_LOG_OF_CORRECTION = 0.7


class _Form(NamedTuple):
    """One way to write a quantity."""

    reason: str
    values: Array
    is_log: bool = False


def restated(
    columns: Mapping[str, Array], y: Array, preds: list[Array], weight: Array | None
) -> dict[str, str]:
    """What each column restates, for those that do. All hold the same rows, with NaN for a gap."""
    found: dict[str, str] = {}
    if not columns or len(y) < 2:
        return found
    found |= {name: ACTUAL for name, values in columns.items() if _marks_events(values, y)}
    with np.errstate(all="ignore"):
        standard = np.array([_standardised(values) for values in columns.values()])
        for form in _forms(y, preds, weight):
            # Rounding and gaps weaken a correlation, but not this far. Real features follow a prediction.
            least = 0.85 if form.reason == PREDICTION else 0.5
            near = np.abs(standard @ _standardised(form.values)) > least
            for name in (name for name, is_near in zip(columns, near, strict=True) if is_near):
                if name not in found and _restates(columns[name], form):
                    found[name] = form.reason
    return found


def _marks_events(column: Array, y: Array) -> bool:
    """Whether y is mostly zero and the column has a value on just the other rows, as a claim's cost has."""
    known = np.isfinite(y)
    events = y[known] != 0
    if not _ROWS_TO_ALLOW_CHANGES <= events.sum() < known.sum() / 2:
        return False
    return bool(((np.nan_to_num(column[known]) != 0) == events).all())


def _forms(y: Array, preds: list[Array], weight: Array | None) -> Iterator[_Form]:
    yield from _forms_of_value(ACTUAL, y)
    if weight is not None:
        # A rate times its exposure is the count that it was made from.
        yield _Form(ACTUAL, y * weight)
        for pred in preds:
            yield _Form(PREDICTION, pred * weight)
            resid = y - pred
            yield from (_Form(ERROR, weight * each) for each in (resid, np.abs(resid), resid**2))
    for pred in preds:
        yield from _forms_of_value(PREDICTION, pred)
        resid = y - pred
        relative = [resid / y, resid / pred, resid / np.abs(y), resid / (np.abs(y) + np.abs(pred))]
        for error in [resid, *relative, np.log(y / pred), np.log1p(y) - np.log1p(pred)]:
            size = np.abs(error)
            yield from (_Form(ERROR, each) for each in (error, size, size**2, np.log(size), np.log1p(size)))
        yield from (_Form(ERROR, each) for each in (y / pred, pred / y, np.sign(resid)))


def _forms_of_value(reason: str, value: Array) -> Iterator[_Form]:
    yield from (_Form(reason, each) for each in (value, np.abs(value), value**2))
    yield from (_Form(reason, log(value), is_log=True) for log in (np.log, np.log1p, np.log10, np.log2))


def _standardised(values: Array) -> Array:
    """Centred, and of length one, so that a product is a correlation. Gaps count for nothing."""
    known = np.isfinite(values)
    centred = np.where(known, values - values[known].sum() / max(known.sum(), 1), 0.0)
    centred = centred / np.abs(centred).max()
    return np.asarray(centred / np.linalg.norm(centred))


def _restates(column: Array, form: _Form) -> bool:
    known = np.isfinite(column) & np.isfinite(form.values)
    column, values = column[known], form.values[known]
    distinct, is_few = len(np.unique(column)), len(column) < _ROWS_TO_ALLOW_CHANGES
    if distinct < (3 if is_few else 2):
        return False
    if is_few or distinct == 2:
        signs = (1, -1) if form.reason == ERROR else (1,)
        return any(_is_equal(column, sign * values, 1e-9) for sign in signs)

    if form.reason == PREDICTION:
        # A model may be proportional to a real feature, so here no factor is allowed.
        shift = np.median(values - column)
        if form.is_log and 0 < shift < _LOG_OF_CORRECTION and _is_equal(column, values - shift, 1e-6):
            return True
        return _is_equal(column, values, 1e-6) or _is_rounded(column, values, evenly=True)

    # The error may have been computed before y or the prediction was stored with fewer digits.
    is_error = form.reason == ERROR
    factor = column @ values / (values @ values)
    power_of_ten = np.sign(factor) * 10 ** np.round(np.log10(np.abs(factor)))
    return (
        _is_equal(column, values * (factor if distinct >= 10 else power_of_ten), 1e-3 if is_error else 1e-6)
    ) or _is_rounded(column, values * power_of_ten, evenly=not is_error)


def _is_equal(column: Array, values: Array, tolerance: float) -> bool:
    size = np.abs(values)
    # Values that hardly vary, such as times, must agree in how they vary too.
    allowed = np.minimum(tolerance * (size + size.mean()), 0.05 * values.std())
    return bool((np.abs(column - values) <= allowed).all())


def _is_rounded(column: Array, values: Array, *, evenly: bool) -> bool:
    """Whether the column is the values rounded to its own last digit: up, down or to the nearest.

    With `evenly`, the remainders must also fill a step, as those of rounding do. That spares a real feature
    which merely lies very close to y.
    """
    step = _last_digit(column)
    removed = (values - column) / step
    fits = np.abs(removed).max() <= 1 and np.ptp(removed * np.where(values < 0, -1, 1)) <= 1.001
    fits = fits or (np.abs(removed).max() <= 1 and np.ptp(removed) <= 1.001)
    return bool(fits and (not evenly or removed.std() > 0.22))


def _last_digit(column: Array) -> float:
    """The largest power of ten of which all values are multiples. NaN if there is none of note."""
    first = math.floor(math.log10(np.abs(column).max()))
    for power in range(first, max(first - 10, -300), -1):
        steps = column / 10.0**power
        if np.abs(steps - np.round(steps)).max() < 1e-3:
            return 10.0**power
    return math.nan
