"""worst: the rows that each model missed most."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Literal

import polars as pl

from errframe._core.cases import Cases
from errframe._core.lookup import attach
from errframe._core.matching import comparable
from errframe._core.measure import measure
from errframe._core.numbers import needs_zero
from errframe._core.reading import read_cases
from errframe._core.request import Refs, Request, require_count
from errframe._core.scores import Scores
from errframe._core.segments import By
from errframe._core.table import Item, Table, key_items
from errframe._frames import wrap
from errframe._frames.frame import Frame, Ref, free_label
from errframe._frames.rows import SMALL, Rows, grouped
from errframe.exceptions import ErrframeValueError, counted, one_of
from errframe.metrics import Metric, rss

Rank = Literal["abs", "under", "over", "relative"]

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
        raise ErrframeValueError("`features` is another frame, and `on` the column to join it on. Pass both.")
    frame, long = request.frame, request.model is not None
    leading = [request.y, *request.preds, *([] if long or against is None else [against])]
    others = frame.labels if show is None else frame.listed(show)
    join_keys = [frame.label(ref) for ref in frame.listed(on)]
    labels = list(dict.fromkeys(frame.label(ref) for ref in leading + others if not isinstance(ref, pl.Expr)))
    fetched = list(dict.fromkeys(labels + join_keys))
    computed = {
        f"shown{i}": frame.value(ref) for i, ref in enumerate(leading + others) if isinstance(ref, pl.Expr)
    }
    carried = frame.carried(fetched) | computed

    cases = read_cases(request, by=by, against=against, extra=carried, position=True)
    if rank == "relative" and cases.numbers.are_times:
        raise needs_zero("rank='relative'", cases.numbers.labels["y"])
    scores = measure(cases, {"rss": rss} | ({"zeros": _ZERO_ACTUALS} if rank == "relative" else {}))
    found = ranked(scores, n, rank, list(carried))
    rows = frame.take(found, fetched)

    # A key that is a plain column is shown once. Bins and periods stand beside the column that they cut.
    plain = [ref for ref in (*frame.listed(by), request.model) if frame.has(ref)]
    keys = key_items(
        cases, found, model=True if against is not None and frame.is_list(request.pred) else None
    )
    order = {label: i for i, label in enumerate(labels) if label not in plain}
    own = sorted(
        (Item(*item, True) for item in rows.items() if item[0] in order), key=lambda item: order[item.label]
    )
    items = [
        *(item._replace(is_users=item.is_users and item.label not in order) for item in keys),
        *(Item(name, found[name]) for name in ("row", "resid", "rss_share")),
        *(
            Item(column.label, found[name])
            for name, column in computed.items()
            if int(name[5:]) < len(leading)
        ),
        *own,
        *(
            Item(column.label, found[name])
            for name, column in computed.items()
            if int(name[5:]) >= len(leading)
        ),
    ]
    if features is not None:
        items += _joined(rows, wrap(features), join_keys, {item.label for item in items if item.is_users})
    return Table(frame, items, rows)


def ranked(scores: Scores, n: int, rank: Rank = "abs", carried: list[str] | None = None) -> pl.DataFrame:
    """The keys, `model`, `row`, `resid`, `rss_share` and carried columns of the worst rows, in order.

    `scores` must have measured `rss`, on cases that were read with positions.
    """
    cases, parts = scores.cases, []
    for model, pred in enumerate(cases.layout.preds):
        segments = scores.table if cases.layout.long else scores.table.filter(pl.col("model") == model)
        resid = pl.col("y") - pl.col(pred)
        rows = cases.rows.pipe(_ranking(cases, model, rank))
        columns = [
            "segment",
            "row",
            "miss",
            resid.alias("resid"),
            *["weight"] * cases.layout.weighted,
            *(carried or []),
        ]
        best = _top(_pruned(rows, segments, cases.keys, n), n, columns)
        part = best.hstack(segments.select(*cases.by, "model", "rss")[best["segment"]])
        squared = pl.col("resid") ** 2 * (pl.col("weight") if cases.layout.weighted else 1.0)
        parts.append(part.with_columns(rss_share=pl.when(pl.col("rss") > 0).then(squared / pl.col("rss"))))
    found = pl.concat(parts).sort("segment", "model", "miss", "row", descending=[False, False, True, False])
    return found.filter(cases.not_rival).with_columns(pl.col("row").cast(pl.Int64))


def _ranking(cases: Cases, model: int, rank: Rank) -> Any:
    def miss(pred: str) -> pl.Expr:
        y = pl.col("y")
        resid = y - pl.col(pred)
        relative = pl.when(resid == 0).then(0.0).when(y != 0).then((resid / y).abs())
        return {"abs": resid.abs(), "under": resid, "over": -resid, "relative": relative}[rank]

    value = miss(cases.layout.preds[model])
    value = (value - miss("rival") if cases.layout.has_rival else value).fill_null(-math.inf)
    counts = cases.layout.counts(model)
    return lambda part: (part if counts is None else part.filter(counts)).with_columns(miss=value)


def _top(rows: Rows, n: int, columns: list[Any]) -> pl.DataFrame:
    def top(part: pl.LazyFrame) -> pl.LazyFrame:
        nth = pl.col("miss").top_k(n).min().over("segment")
        ordered = part.filter(pl.col("miss") >= nth).sort("segment", "miss", "row", descending=[False, True, False])
        return ordered.filter(pl.int_range(pl.len()).over("segment") < n)

    return rows.reduce(lambda part: top(part.select(columns)), top)


def _pruned(rows: Rows, segments: pl.DataFrame, keys: list[str], n: int) -> Rows:
    """The rows with their `segment`, less those that n rows of a sample of that segment beat."""
    total = int(segments["n"].sum())
    # This share makes the sample about as large as what it leaves.
    share = math.sqrt(max(n * segments.height, 100) / max(total, 1))
    if total < SMALL or share > 0.2 or n == 0:
        return attach(rows, segments, keys, [])
    # Multiplying by the golden ratio spreads the sample evenly over any pattern in the rows' order.
    sampled = pl.col("row").cast(pl.UInt32, wrap_numerical=True) * pl.lit(0x9E3779B1, pl.UInt32) < int(
        share * 2**32
    )
    sample = _top(
        attach(rows.pipe(lambda part: part.filter(sampled)), segments, keys, []),
        n,
        ["segment", "row", "miss"],
    )
    nth = grouped(sample.lazy(), ["segment"], [pl.col("miss", "row").last(), pl.len()]).filter(
        pl.col("len") == n
    )
    bounds = (
        segments.lazy()
        .with_row_index("segment")
        .join(nth, on="segment", how="left", maintain_order="left")
        .select(
            *keys,
            bound=pl.col("miss").fill_null(-math.inf),
            last=pl.col("row").cast(pl.Int64).fill_null(2**62),
        )
        .collect()
    )
    miss, bound = pl.col("miss"), pl.col("bound")
    likely = rows.pipe(lambda part: part.filter(miss >= bounds["bound"].min()))
    beats = (miss > bound) | ((miss == bound) & (pl.col("row") <= pl.col("last")))
    return attach(likely, bounds, keys, ["bound", "last"]).pipe(lambda part: part.filter(beats))


def _joined(rows: Frame, features: Frame, on: list[Hashable], taken: set[Hashable]) -> list[Item]:
    """The features of these rows, by a left join."""
    if not on:
        raise ErrframeValueError("`on` must name at least one column.")
    ours = {f"key{i}": rows.value(label) for i, label in enumerate(on)}
    theirs = {f"key{i}": features.value(label) for i, label in enumerate(on)}
    wanted = rows.rows(ours).reduce(lambda part: part)
    labels = [label for label in dict.fromkeys(features.labels) if label not in on]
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
        raise ErrframeValueError(
            f"`features` repeats {counted(repeated.height, 'key')} of {', '.join(map(repr, on))}, such as "
            f"{', '.join(map(repr, repeated.row(0)))}, so the join would multiply rows. Keep one row a key."
        )
    found = wanted.join(matched, on=list(ours), how="left", maintain_order="left")
    return [
        Item(free_label(label, taken, "_right"), values, True)
        for label, values in features.take(found, labels).items()
    ]
