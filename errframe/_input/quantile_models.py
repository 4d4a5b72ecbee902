"""Models that predict quantiles or an interval, as the user states them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import polars as pl

from errframe._frames.frame import Frame, Ref, kind_of
from errframe._frames.rows import distinct
from errframe._input.models import LEVEL_DIGITS, Role
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, listed

MOST_LEVELS = 200
LEVEL = pl.col("level").cast(pl.Float64).fill_nan(None).round(LEVEL_DIGITS)


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A model with quantiles. Make one with `errframe.quantiles` or `errframe.interval`.

    Attributes:
        columns: The column of each level or, with `level`, the one column that holds them all.
    """

    columns: Mapping[float, Ref] | Ref
    level: Ref = None
    point: Ref = None
    name: Hashable = None

    def __repr__(self) -> str:
        stated = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"quantiles({', '.join(stated).removeprefix('columns=')})"


def quantiles(
    columns: Mapping[float, Ref] | Ref, point: Ref = None, name: Hashable = None, *, level: Ref = None
) -> Quantiles:
    """A model that predicts quantiles. It stands wherever a name stands in `pred` or `against`.

    Args:
        columns: The column of each level, as in `{0.1: "p10", 0.9: "p90"}`. With `level`, the one column
            of a frame that has a row for each quantile.
        point: The column that point metrics score. By default, the 0.5 quantile.
        name: The model's name. By default, that of `point`.
        level: The column with each row's level. `key` must then identify a case.

    Examples:
        >>> df = pl.DataFrame({"y": [5, 9], "p10": [2, 2], "p50": [4, 4], "p90": [8, 8]})
        >>> model = ef.quantiles({0.1: "p10", 0.5: "p50", 0.9: "p90"})
        >>> df.err.summary("y", model, metrics=["mae", "coverage80"]).row(0)
        (2, 3.0, 0.5, 0)
    """
    if isinstance(columns, Mapping) == (level is not None):
        raise ErrframeTypeError(
            "ef.quantiles takes a column for each level, as in {0.1: 'p10', 0.9: 'p90'}, or else one column "
            "together with `level`, the column of each row's level."
        )
    if not isinstance(columns, Mapping):
        return Quantiles(columns, level, point, name)
    by_level = {require_quantile_level(q): ref for q, ref in columns.items()}
    if not by_level or len(by_level) < len(columns):
        raise ErrframeValueError(f"ef.quantiles needs one or more distinct levels, not {list(columns)}.")
    return Quantiles({q: by_level[q] for q in sorted(by_level)}, None, point, name)


def interval(low: Ref, high: Ref, level: float, point: Ref = None, name: Hashable = None) -> Quantiles:
    """A model that predicts a central interval: at `level=0.8`, its ends are the 0.1 and 0.9 quantiles.

    Args:
        low: The column of lower ends.
        high: The column of upper ends.
        level: The share of actuals that the interval is meant to hold.
        point: The column that point metrics score.
        name: The model's name. By default, that of `point`.

    Examples:
        >>> df = pl.DataFrame({"y": [5, 9], "lo": [2, 2], "hi": [8, 8]})
        >>> model = ef.interval("lo", "hi", level=0.8)
        >>> df.err.summary("y", model, metrics=["coverage80", "width80"]).row(0)
        (2, 0.5, 6.0, 0)
    """
    tail = round((1 - require_quantile_level(level)) / 2, LEVEL_DIGITS)
    return quantiles({tail: low, 1 - tail: high}, point, name)


def require_quantile_level(level: Any) -> float:
    if isinstance(level, bool) or not (isinstance(level, Real) and 0 < float(level) < 1):
        meant = (
            f" Write {float(level) / 100:g}." if isinstance(level, Real) and 1 < float(level) < 100 else ""
        )
        raise ErrframeValueError(f"A level must be between 0 and 1, such as 0.8, not {level!r}.{meant}")
    return round(float(level), LEVEL_DIGITS)


def is_stacked(model: object) -> bool:
    """Whether the frame has a row for each of its quantiles, rather than a column."""
    return isinstance(model, Quantiles) and model.level is not None


def shared_levels(frame: Frame, level: Ref, model: Ref) -> tuple[float, ...]:
    """The levels that every model has. It takes a pass over the rows."""
    columns = {"level": frame.value(level)} | ({} if model is None else {"model": frame.key(model)})
    label = columns["level"].label
    if kind_of(columns["level"].dtype) != "number":
        raise ErrframeTypeError(f"`level` column {label!r} must hold numbers between 0 and 1. Convert it.")
    pairs = distinct(frame.rows(columns), *columns.keys() - {"level"}, level=LEVEL).drop_nulls("level")
    levels = pairs["level"].unique().sort()
    if len(levels) > MOST_LEVELS:
        raise ErrframeValueError(
            f"Column {label!r} has {len(levels):,} levels, and a model may have {MOST_LEVELS}. Keep fewer."
        )
    for each in levels.reverse():
        require_quantile_level(each)
    models = 1 if model is None else pairs["model"].n_unique()
    shared = pairs.filter(pl.len().over("level") == models)["level"].unique().sort()
    if shared.is_empty():
        raise ErrframeValueError(
            f"No level in {label!r} is shared by all the models. There are: "
            f"{listed(f'{each:g}' for each in levels) or 'none'}. Filter the frame to models that share some."
        )
    return tuple(shared)


def name_of(frame: Frame, model: Any) -> Hashable:
    """The name of a column of predictions, or of a model with quantiles."""
    if not isinstance(model, Quantiles):
        return frame.label(model)
    if model.name is not None:
        return model.name
    if model.point is not None:
        return frame.label(model.point)
    if not isinstance(model.columns, Mapping):
        return frame.label(model.columns)
    labels = [frame.label(ref) for ref in model.columns.values()]
    return labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"


def columns_of(model: Any, stacked_levels: tuple[float, ...] = ()) -> dict[Role, Ref]:
    """The user's column for each of a model's roles."""
    if not isinstance(model, Quantiles):
        return {"point": model}
    roles: dict[Role, Ref] = {} if model.point is None else {"point": model.point}
    own = (
        model.columns if isinstance(model.columns, Mapping) else dict.fromkeys(stacked_levels, model.columns)
    )
    roles.update(own.items())
    return roles


def point_of(model: Any) -> Ref:
    """The column of a model's point prediction."""
    roles = columns_of(model)
    if (point := roles.get("point", roles.get(0.5))) is None:
        raise ErrframeValueError(
            "This needs a column of point predictions. Name one in `pred`, or as `point`."
        )
    return point


def refs_of(model: Any) -> list[Any]:
    """Every column that a model reads."""
    stacked = [model.columns, model.level] if is_stacked(model) else []
    return [*columns_of(model).values(), *stacked]
