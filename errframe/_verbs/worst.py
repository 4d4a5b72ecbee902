"""worst: the rows that each model missed most."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import polars as pl

from errframe._engine.measure import measure
from errframe._frames import wrap
from errframe._frames.frame import Frame, Ref, free_label
from errframe._frames.table import Item, Table
from errframe._input.cases import Cases
from errframe._input.logs import LOGS
from errframe._input.names import as_read
from errframe._input.numbers import needs_zero
from errframe._input.quantile_models import refs_of
from errframe._input.reading import read_cases
from errframe._input.request import Refs, Request, require_count
from errframe._input.segments import By
from errframe._methods.worst.joined_features import features_of
from errframe._methods.worst.ranking import Rank, ranked
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError, one_of
from errframe.metrics import Metric, crps, rss

_ZEROS = "y is zero in {rows}, whose relative error is not defined, so they are ranked last."
_ZERO_ACTUALS = Metric("zeros", lambda s: s.unless((s.y == 0) & (s.resid != 0), s.count(), _ZEROS))


@dataclass(frozen=True, eq=False, kw_only=True)
class Worst(Result):
    """The worst rows of each segment and model, worst first.

    The values are `row`, `resid`, `rss_share`, and `loss`, which the rows are ranked by. `actual` and
    `predicted` are in the reported unit, and never logs.

    Attributes:
        rows: The columns that were asked for, of just these rows.
    """

    rows: Frame


def worst(
    cases: Cases,
    n: int = 10,
    *,
    rank: Rank | None = None,
    show: Sequence[Hashable] = (),
    kept: Sequence[str] = (),
) -> Worst:
    """Rank by `rank`, or else by the loss, or else by the size of the miss (without a point, crps).

    Args:
        cases: Read with positions, and with `frame.carried(show)` or more among the extra columns.
        n: How many rows for each segment and model.
        rank: How to rank, whatever loss is stated.
        show: The labels of the frame's columns to fetch.
        kept: More of the cases' own columns to add to the values.
    """
    frame, numbers = cases.request.frame, cases.numbers
    if rank == "relative" and numbers.are_times:
        raise needs_zero("rank='relative'", numbers.labels["y"])
    if rank == "relative" and numbers.score_on != "raw":
        raise ErrframeValueError(
            "rank='relative' needs y to have a true zero, which its logs lack. Leave out `rank`: on the log "
            "scale, a miss is relative already."
        )
    points = [model.column("point") for model in cases.layout.models]
    loss = None
    if rank is None and _goes_by_loss(cases.request):
        loss = cases.losses[0]
    elif rank is None and not all(points):
        loss = crps
    # The loss is measured too, since it may refuse the rows or have something to say about them.
    metrics = {"rss": rss} if all(points) else {}
    if loss is not None:
        metrics["loss"] = loss
    if rank == "relative":
        metrics["zeros"] = _ZERO_ACTUALS
    scores = measure(cases.pooled(), metrics)

    def readable(name: str | None) -> pl.Expr:
        if name is None:
            return pl.lit(None)
        if numbers.are_times:
            return pl.col(as_read(name))
        return pl.col(name) if numbers.score_on == "raw" else LOGS[numbers.score_on].undone(pl.col(name))

    own = [{"actual": readable("y"), "predicted": readable(point)} for point in points]
    found = ranked(scores, n, loss or rank or "abs", [*frame.carried(show), *kept], own).rename(
        {"miss": "loss"}
    )
    shown = ["row", "resid", "rss_share"] if all(points) else ["row"]
    if loss is not None and loss.is_mean:
        shown.append("loss")
    result = Result.of(cases, found, shown, notices=scores.notices)
    return Worst(**vars(result), rows=frame.take(found, show))


def _goes_by_loss(request: Request) -> bool:
    """In a backtest, the largest misses would all be of the largest series."""
    return request.metric is not None or (request.backtest is not None and "point" in request.roles)


def worst_table(
    request: Request, *, n: int, by: By, rank: Rank | None, against: Ref, show: Refs, features: Any, on: Refs
) -> Table:
    """The worst rows, beside the frame's own columns and any features."""
    require_count("n", n, 0)
    if rank is not None:
        one_of("rank", rank, get_args(Rank))
    frame = request.frame
    join_keys = [frame.label(ref) for ref in frame.listed(on)]
    if (features is None) != (on is None):
        raise ErrframeValueError(
            "`features` is another frame, and `on` the column to join it on: pass both. "
            "`show` picks among this frame's own columns."
        )
    if features is not None and not join_keys:
        raise ErrframeValueError("`on` must name at least one column.")
    predictions = [ref for model in (*request.preds, *request.in_columns(against)) for ref in refs_of(model)]
    shown = [request.y, *predictions, *(frame.labels if show is None else frame.listed(show))]
    # An expression is computed with the ranking. Plain columns are fetched for the few rows that win.
    computed = {f"shown{i}": frame.value(ref) for i, ref in enumerate(shown) if isinstance(ref, pl.Expr)}
    plain = [frame.label(ref) for ref in shown if not isinstance(ref, pl.Expr)]
    fetched = list(dict.fromkeys(plain + join_keys))

    metrics = request.losses if rank is None and _goes_by_loss(request) else ()
    extra = frame.carried(fetched) | computed
    cases = read_cases(request, by=by, metrics=metrics, against=against, extra=extra, position=True)
    found = worst(cases, n, rank=rank, show=fetched, kept=list(computed))

    # A key that is a plain column is shown once. Bins and periods stand beside the column that they cut.
    unseen: dict[Hashable, list[Item]] = defaultdict(list)
    for label, values in found.rows.items():
        if not any(frame.same(key, label) for key in (*frame.listed(by), request.model)):
            unseen[label].append(Item(label, values, True))
    columns = []
    for i, ref in enumerate(shown):
        if (name := f"shown{i}") in computed:
            columns.append(Item(computed[name].label, found.values[name]))
        else:
            columns += unseen.pop(frame.own(ref), [])
    taken = {item.label for item in columns if item.is_users}
    items = [
        *(
            item._replace(is_users=item.is_users and item.label not in taken)
            for item in found.labelled(frame).items
        ),
        *columns,
    ]
    if features is not None:
        taken = {item.label for item in items if item.is_users}
        joined = features_of(found.rows, frame, wrap(features), join_keys)
        items += [Item(free_label(label, taken, "_right"), values, True) for label, values in joined.items()]
    return Table(frame, items, found.rows, found.notices)
