"""worst: the rows that each model missed most."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._frames import wrap
from errframe._frames.frame import Frame, Ref, free_label
from errframe._frames.table import Item, Table
from errframe._input.matching import comparable
from errframe._input.numbers import needs_zero
from errframe._input.reading import read_cases
from errframe._input.request import Refs, Request, require_count
from errframe._input.segments import By
from errframe._methods.ranking import Rank, ranked
from errframe._verbs.result import key_items
from errframe.exceptions import ErrframeValueError, counted, one_of
from errframe.metrics import Metric, rss

_ZEROS = "y is zero in {rows}, whose relative error is not defined, so they are ranked last."
_ZERO_ACTUALS = Metric("zeros", lambda s: s.unless((s.y == 0) & (s.resid != 0), s.count(), _ZEROS))


def worst(
    request: Request,
    *,
    n: int = 10,
    by: By = None,
    rank: Rank = "abs",
    against: Ref = None,
    show: Refs = None,
    features: Any = None,
    on: Refs = None,
) -> Table:
    require_count("n", n, 0)
    one_of("rank", rank, ("abs", "under", "over", "relative"))
    if (features is None) != (on is None):
        raise ErrframeValueError(
            "`features` is another frame, and `on` the column to join it on: pass both. "
            "`show` picks among this frame's own columns."
        )
    frame, long = request.frame, request.model is not None
    rival = [] if long or against is None else [against]
    shown = [request.y, *request.preds, *rival, *(frame.labels if show is None else frame.listed(show))]
    # An expression is computed with the ranking. Plain columns are fetched for the few rows that win.
    computed = {f"shown{i}": frame.value(ref) for i, ref in enumerate(shown) if isinstance(ref, pl.Expr)}
    join_keys = [frame.label(ref) for ref in frame.listed(on)]
    fetched = list(
        dict.fromkeys([frame.label(ref) for ref in shown if not isinstance(ref, pl.Expr)] + join_keys)
    )
    carried = frame.carried(fetched) | computed

    cases = read_cases(request, by=by, against=against, extra=carried, position=True)
    if rank == "relative" and cases.numbers.are_times:
        raise needs_zero("rank='relative'", cases.numbers.labels["y"])
    scores = measure(cases, {"rss": rss} | ({"zeros": _ZERO_ACTUALS} if rank == "relative" else {}))
    found = ranked(scores, n, rank, list(carried))
    rows = frame.take(found, fetched)

    # A key that is a plain column is shown once. Bins and periods stand beside the column that they cut.
    unseen: dict[Hashable, list[Item]] = defaultdict(list)
    for label, values in rows.items():
        if not any(frame.same(key, label) for key in (*frame.listed(by), request.model)):
            unseen[label].append(Item(label, values, True))
    columns = []
    for i, ref in enumerate(shown):
        name = f"shown{i}"
        columns += (
            [Item(computed[name].label, found[name])] if name in computed else unseen.pop(frame.own(ref), [])
        )
    taken = {item.label for item in columns if item.is_users}
    keys = [key._replace(is_users=key.is_users and key.label not in taken) for key in key_items(cases, found)]
    items = [*keys, *(Item(name, found[name]) for name in ("row", "resid", "rss_share")), *columns]
    if features is not None:
        items += _joined(rows, wrap(features), join_keys, {item.label for item in items if item.is_users})
    return Table(frame, items, rows, scores.notices)


def _joined(rows: Frame, features: Frame, on: list[Hashable], taken: set[Hashable]) -> list[Item]:
    """The features of these rows, by a left join."""
    if not on:
        raise ErrframeValueError("`on` must name at least one column.")
    ours = {f"key{i}": rows.join_key(label) for i, label in enumerate(on)}
    theirs = {f"key{i}": features.join_key(label) for i, label in enumerate(on)}
    wanted = rows.rows(ours).reduce(lambda part: part)
    labels = [label for label in dict.fromkeys(features.labels) if label not in map(features.own, on)]
    carried = features.carried(labels)
    matches = features.rows(theirs | carried, position=True)
    # Keys that are all missing match nothing, whatever type they were given.
    known = not any(
        key.fill_nan(None).is_null().all() if key.dtype.is_float() else key.is_null().all() for key in wanted
    )
    if known:
        casts = [comparable(name, ours[name], theirs[name]) for name in ours]
        wanted = wanted.select(cast for cast, _ in casts)
        matches = matches.pipe(lambda part: part.with_columns(cast for _, cast in casts))
    else:
        wanted = wanted.select(
            pl.repeat(None, pl.len(), dtype=column.dtype).alias(name) for name, column in theirs.items()
        )
    matched = matches.reduce(lambda part: part.join(wanted.lazy(), on=list(ours), how="semi"))
    repeated = matched.filter(matched.select(*ours).is_duplicated()).select(*ours).unique().sort(*ours)
    if repeated.height:
        example = (
            key if ours[name].spelled or theirs[name].spelled else repr(key)
            for name, key in repeated.row(0, named=True).items()
        )
        raise ErrframeValueError(
            f"`features` repeats {counted(repeated.height, 'key')} of {', '.join(map(repr, on))}, such as "
            f"{', '.join(example)}, so the join would multiply rows. Keep one row a key."
        )
    found = wanted.join(matched, on=list(ours), how="left", maintain_order="left")
    return [
        Item(free_label(label, taken, "_right"), values, True)
        for label, values in features.take(found, labels).items()
    ]
