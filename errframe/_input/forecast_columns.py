"""Find the models in a backtest's frame, from its columns' names and types."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from errframe._frames.frame import Ref
from errframe._input.models import LEVEL_DIGITS
from errframe._input.quantile_models import Quantiles, quantiles
from errframe._input.request import Request
from errframe.exceptions import ErrframeValueError, listed

# The Nixtla libraries' names for the ends of an interval, and for a quantile, in per cent.
_QUANTILE = re.compile(r"(?P<model>.+)-(?P<side>lo|hi|q)-(?P<percent>\d{1,2}(\.\d+)?)")


def model_arguments(request: Request, keys: Sequence[Hashable], time: Hashable) -> dict[str, Any]:
    """`pred` and, in a long layout that has none, `key`. `keys` identify a series and a window."""
    arguments = {"pred": _models(request, keys)}
    if request.model is not None and request.key is None:
        arguments["key"] = [*keys, time]
    return arguments


def _models(request: Request, keys: Sequence[Hashable]) -> Any:
    """`pred` or else every other numeric column, each with the quantiles that are named after it."""
    frame = request.frame
    levels: dict[Hashable, dict[float, Ref]] = defaultdict(dict)
    for label in frame.labels:
        if isinstance(label, str) and (match := _QUANTILE.fullmatch(label)):
            share = float(match["percent"]) / 100
            level = {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}[match["side"]]
            levels[match["model"]][round(level, LEVEL_DIGITS)] = label

    def with_quantiles(pred: Any) -> Any:
        if not isinstance(pred, str):
            return pred
        own = levels.get(pred) or levels.get(pred.removesuffix("-median"))
        return quantiles(own, point=pred) if own else pred

    pred = request.pred
    if pred is None:
        ends = [label for columns in levels.values() for label in columns.values()]
        pred = _other_numbers(request, [*keys, *ends])
    if isinstance(pred, Quantiles) or not frame.is_list(pred):
        return with_quantiles(pred)
    return [with_quantiles(each) for each in frame.listed(pred)]


def _other_numbers(request: Request, used: Sequence[Hashable]) -> list[Hashable]:
    frame = request.frame
    # A column `baseline` is a forecast like any other.
    taken = (request.non_features - {"baseline"}) | {"horizon", *map(frame.own, used)}
    kind = frame.kind(request.y)
    kind = kind if kind in ("duration", "time") else "number"
    found = [label for label in frame.labels if label not in taken and frame.kind(label) == kind]
    if not found:
        raise ErrframeValueError("The frame has no numeric column of forecasts. Name one in `pred`.")
    if request.model is not None and len(found) > 1:
        raise ErrframeValueError(
            f"With `model`, one column holds the forecasts. Name it in `pred`: {listed(map(repr, found))}."
        )
    return found
