"""A user's own loss, as a metric."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import ANY, Metric, Scale, Stats

_GAPS = "Your loss is missing in {rows}, so it is null wherever they count. Fill the gaps in its `columns`."


def loss(
    name: str,
    fn: Callable[..., pl.Expr],
    unit_power: float | None = None,
    *,
    columns: Sequence[Any] = (),
) -> Metric:
    """The mean of your own loss for each row. It works in every verb, with intervals.

    Args:
        name: The name of its column.
        fn: Takes y, the prediction and then each of `columns` as polars expressions, and returns each
            row's loss as one.
        unit_power: The power of y's unit that the loss is in, for labels.
        columns: Further columns of the frame that `fn` needs, such as a cost. They are not converted.

    Examples:
        >>> shortfall = ef.metrics.loss("shortfall", lambda y, pred: (y - pred).clip(lower_bound=0))
        >>> pl.DataFrame({"y": [10, 10], "p": [4, 13]}).err.summary("y", "p", metrics=shortfall).row(0)
        (2, 3.0, 0)
    """
    labels = columns if isinstance(columns, list | tuple) else [columns]
    further = tuple(Scale(label, 0) for label in labels)
    if _reads_other_rows(fn, len(further)):
        raise ErrframeValueError(
            f"The loss {name!r} looks at other rows, as a mean or a shift does, but rows are scored in parts "
            "and in any order. Add that value to the frame as a column, and list it in `columns`."
        )

    def formula(s: Stats) -> Estimate:
        _refuse_named_columns(name, fn, 2 + len(further))
        value = fn(s.y, s.pred, *(pl.col(column.name) for column in further))
        if not further:
            return s.mean(value)
        is_missing = value.cast(pl.Float64).fill_nan(None).is_null()
        return s.unless(is_missing, s.mean(value), _GAPS)

    return Metric(
        name, formula, "mean of your own loss", unit_power, bounds=ANY, is_mean=True, scales=further
    )


def _reads_other_rows(fn: Callable[..., pl.Expr], further: int) -> bool:
    """Whether the loss of a trial row changes with the rows beside it."""
    arguments = {"y": [9.0, 2.0, 0.5, 4.0], "pred": [1.5, 3.0, 0.25, 7.0]}
    trial = pl.DataFrame(arguments | {f"column {i}": [1.0, 1.0, 2.0, 2.0] for i in range(further)})
    # The function may need other types than these. Its faults are told when it is used.
    with contextlib.suppress(Exception):
        value = fn(*map(pl.col, trial.columns)).alias("loss")
        whole, part = (rows.with_columns(value)["loss"] for rows in (trial, trial.slice(1, 2)))
        return not whole.slice(1, 2).equals(part)
    return False


def _refuse_named_columns(name: str, fn: Callable[..., pl.Expr], arity: int) -> None:
    """The rows that are scored have other names than the frame, so `pl.col("y")` would read the wrong one."""
    arguments = [f"argument {position} of the loss" for position in range(arity)]
    takes = (
        "two polars expressions" if arity == 2 else "y, the prediction and `columns` as polars expressions"
    )
    advice = f"The loss {name!r} must take {takes} and return one"
    try:
        value = fn(*map(pl.col, arguments))
    except (TypeError, AttributeError) as error:
        raise ErrframeTypeError(f"{advice}, but it raised: {error}") from error
    if not isinstance(value, pl.Expr):
        raise ErrframeTypeError(f"{advice}, not {type(value).__name__}.")
    named = [column for column in dict.fromkeys(value.meta.root_names()) if column not in arguments]
    if named or value.meta.has_multiple_outputs():
        raise ErrframeValueError(
            f"The loss {name!r} reads columns by itself, but can see only its arguments. Pass "
            f"columns={named or '[...]'} to ef.metrics.loss, and take each as an argument after y and pred."
        )
