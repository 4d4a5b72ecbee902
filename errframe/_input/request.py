"""The problem as the user states it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

import polars as pl

from errframe._frames.frame import Frame, Ref
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of
from errframe.units import Unit

Refs = Ref | list[Any]
Missing = Literal["drop", "each", "raise"]
ScoreOn = Literal["raw", "log", "log1p"]


class Options(TypedDict, total=False):
    """The keyword arguments that the verbs share.

    Attributes:
        model: Long layout: the column that names the model.
        key: Long layout: the column or columns that identify one case.
        weight: A column of row weights, zero or more.
        baseline: A model's name in long layout, else a column, else a number. The default is the
            mean of y in the same segment.
        missing: `"drop"` scores all models on the cases that all of them cover, `"each"` scores
            each on its own, and `"raise"` refuses gaps.
        unit: The unit of y.
        to: The unit to report in.
        score_on: `"raw"`, or `"log"` or `"log1p"` to score the logs.
        cluster: The column or columns whose rows are not independent, for intervals and tests.
        time: The column that orders rows in time, for intervals and tests.
    """

    model: Ref
    key: Refs
    weight: Ref
    baseline: Ref
    missing: Missing
    unit: str | None
    to: str | Unit | None
    score_on: ScoreOn
    cluster: Refs
    time: Ref


@dataclass(frozen=True, eq=False)
class Request:
    """A frame, its actuals and predictions, and the options that apply.

    Attributes:
        kept: For each row of a frame in memory, whether to read it. A report looks at one model this
            way, on the rows that all share.
        spent: Columns, or lists of them, that had a part in a wider call, and so are no features.
    """

    frame: Frame
    y: Ref
    pred: Refs = None
    model: Ref = None
    key: Refs = None
    weight: Ref = None
    baseline: Ref = None
    missing: Missing = "drop"
    unit: str | None = None
    to: str | Unit | None = None
    score_on: ScoreOn = "raw"
    cluster: Refs = None
    time: Ref = None
    kept: pl.Series | None = None
    spent: tuple[Refs, ...] = ()

    def __post_init__(self) -> None:
        one_of("missing", self.missing, ("drop", "each", "raise"))
        one_of("score_on", self.score_on, ("raw", "log", "log1p"))
        if self.model is None and self.key is not None:
            raise ErrframeValueError(
                "`key` belongs to the long layout. Pass `model` too, or leave `key` out."
            )

    @property
    def refs(self) -> list[Any]:
        """Whatever may name a column here. `baseline` and a unit's rate may be numbers instead."""
        options = [
            self.y,
            self.pred,
            self.model,
            self.key,
            self.weight,
            self.baseline,
            self.cluster,
            self.time,
        ]
        return [
            ref for option in [*options, getattr(self.to, "times", None)] for ref in self.frame.listed(option)
        ]

    @property
    def preds(self) -> list[Any]:
        """The prediction columns: at least one, and none twice."""
        preds = self.frame.listed(self.pred)
        labels = [self.frame.label(pred) for pred in preds]
        if not preds:
            raise ErrframeTypeError("`pred` is needed: name a column of predictions, or a list of them.")
        if len(set(labels)) < len(labels):
            twice = next(label for label in labels if labels.count(label) > 1)
            raise ErrframeValueError(f"`pred` has {twice!r} twice. List each model once, under its own name.")
        if self.model is not None and len(preds) > 1:
            raise ErrframeValueError("With `model`, the layout is long, so `pred` must be one column.")
        return preds


def given_arguments(y: Ref, pred: Refs, options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were given, safe from later changes to the caller's lists."""
    given = {name: value for name, value in {"y": y, "pred": pred}.items() if value is not None} | dict(
        options
    )
    return {name: list(value) if isinstance(value, list) else value for name, value in given.items()}


def applicable(
    verb: str, remembered: Mapping[str, Any], given: Mapping[str, Any], ignores: Collection[str]
) -> dict[str, Any]:
    """A verb's arguments. One that it cannot honour is an error if given, and left out if remembered."""
    for name in ignores:
        if given.get(name) is not None:
            raise ErrframeTypeError(f"{verb} cannot use `{name}`. Leave it out.")
    arguments = {name: value for name, value in {**remembered, **given}.items() if name not in ignores}
    if "y" not in arguments:
        raise ErrframeTypeError(
            "`y` is needed: name the column of actual values, here or in df.err(y, pred)."
        )
    return arguments


def require_level(argument: str, level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ErrframeValueError(f"`{argument}` must be between 0 and 1, such as 0.95, not {level!r}.")


def require_count(argument: str, count: object, least: int = 1) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise ErrframeValueError(f"`{argument}` must be a whole number, {least} or more, not {count!r}.")
