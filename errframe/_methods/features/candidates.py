"""Which of a frame's columns may be features, judged by their types and their part in the call."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from errframe._frames.frame import Column, Frame, not_a_key
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics import Metric

MOST_FEATURES = 1000

# "cut" is a column that the user has cut with ef.bins or ef.period.
Kind = Literal["number", "duration", "time", "category", "text", "cut"]
AMOUNTS, LABELS = ("number", "duration"), ("category", "text")


@dataclass(frozen=True, eq=False)
class Candidates:
    """Columns that may be features. Pass `columns` to `read_cases`, and the cases to `surveyed`.

    Attributes:
        named: The user chose them, so each is used or refused, and none is skipped.
    """

    refs: Mapping[str, Any]
    kinds: Mapping[str, Kind]
    columns: Mapping[str, Column]
    skipped: Mapping[Hashable, str]
    named: bool


def read_candidates(request: Request, features: By, metrics: Sequence[Metric] = ()) -> Candidates:
    """The features that were named, each once, or else every column that has no other part in the call."""
    frame, named = request.frame, features is not None
    if named:
        distinct = {frame.own(ref) if frame.has(ref) else id(ref): ref for ref in frame.listed(features)}
        refs = list(distinct.values())
    else:
        scales = [scale.column for metric in metrics for scale in metric.scales]
        used = request.non_features | {frame.own(ref) for ref in scales if frame.has(ref)}
        refs = [label for label in dict.fromkeys(frame.labels) if label not in used]
    if len(refs) > MOST_FEATURES:
        raise ErrframeValueError(
            f"One call takes at most {MOST_FEATURES:,} features, not {len(refs):,}. "
            "Name the ones that matter in `features`."
        )
    kept, kinds, skipped, columns = {}, {}, {}, dict[str, Column]()
    for i, ref in enumerate(refs):
        name = f"feature{i}"
        if not named and frame.labels.count(ref) > 1:
            skipped[ref] = "a repeated label"
            continue
        try:
            kinds[name], read = _read(frame, name, ref)
            kept[name] = ref
            columns |= read
        except ErrframeTypeError:
            if named:
                raise
            skipped[ref] = "nested values"
    return Candidates(kept, kinds, columns, skipped, named)


def _read(frame: Frame, name: str, ref: Any) -> tuple[Kind, dict[str, Column]]:
    """A feature's kind, and the columns that it needs."""
    if isinstance(ref, Bins | Period):
        return "cut", {name: ref.read(frame), **ref.extra_columns(name, frame)}
    kind = frame.kind(ref)
    if kind == "other":
        raise not_a_key(frame.label(ref))
    if kind == "time":
        return kind, {name: frame.clock(ref)}
    return kind, {name: frame.value(ref) if kind in AMOUNTS else frame.key(ref)}
