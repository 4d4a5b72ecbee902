"""The segments that deserve a closer look, with a bounded sample of the rows of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.uncertainty import Array
from errframe._frames.rows import LocalRows
from errframe._frames.sampling import sampled
from errframe._input.cases import Cases
from errframe._input.models import Layout
from errframe._input.names import PRED, as_raw
from errframe._input.sample import Sample
from errframe._methods.losses.pointwise import RowLoss

# The segments share this many rows, but each gets some hundreds, however many segments there are.
_ROWS, _FEWEST_EACH = 50_000, 400
_MOST_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class FlaggedSegments:
    """Rows in memory, with arithmetic on all their segments at once.

    Attributes:
        cases: Where the rows came from.
        facts: What is known of each segment from all its rows, with its `index` among all segments.
        rows: Sorted by `segment`, the position in `facts`, and then by prediction.
    """

    cases: Cases
    facts: pl.DataFrame
    rows: pl.DataFrame

    @cached_property
    def segment(self) -> np.ndarray:
        return self.rows["segment"].to_numpy().astype(np.intp)

    @cached_property
    def y(self) -> Array:
        return self.rows["y"].to_numpy()

    @cached_property
    def pred(self) -> Array:
        return self.rows["pred"].to_numpy()

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.segment, minlength=self.facts.height)

    @cached_property
    def shares(self) -> Array:
        """Each row's share of its segment's weight."""
        weight = self.rows["weight"].to_numpy() if self.cases.layout.weighted else np.ones(self.rows.height)
        return np.asarray(weight / np.bincount(self.segment, weight)[self.segment])

    def fact(self, name: str) -> Array:
        return self.facts[name].to_numpy()

    def mean(self, values: Array) -> Array:
        return np.asarray(np.bincount(self.segment, self.shares * values, self.facts.height))

    def quantile(self, values: Array, level: float) -> Array:
        """Each segment's smallest value that has this share of the weight at or below it."""
        order = np.lexsort((values, self.segment))
        reached = np.cumsum(self.shares[order])
        return np.asarray(
            values[order][np.searchsorted(reached, np.arange(self.facts.height) + level - 1e-9)]
        )

    def losses(self, loss: RowLoss, pred: Array) -> Array:
        """Each row's loss under these predictions, or NaN."""
        rows = self.rows.with_columns(tried=pred)
        return rows.select(loss.of(pl.col("y"), pl.col("tried"))).to_series().to_numpy()

    def where(self, chosen: np.ndarray) -> FlaggedSegments:
        """Some of the segments."""
        renumbered = (np.cumsum(chosen) - 1)[self.segment]
        rows = self.rows.with_columns(segment=renumbered).filter(chosen[self.segment])
        return replace(self, facts=self.facts.filter(chosen), rows=rows)

    def sample(self, **columns: Array) -> Sample:
        """The rows, for the engine to score by segment, with their weights and their dependence."""
        layout = Layout(self.cases.layout.models, weighted=self.cases.layout.weighted)
        rows = LocalRows.of(self.rows.with_columns(**columns))
        return Sample(rows, layout, ("segment",), self.cases.cluster, self.cases.time)


def gathered(cases: Cases, facts: pl.DataFrame) -> Iterator[FlaggedSegments]:
    """These segments of one model's scored cases, in batches of bounded size.

    Segments of like size are drawn together, so that a large one does not crowd out a small one.
    """
    # Where most actuals are zero, the others hold the evidence.
    fewest = _FEWEST_EACH / (1 - pl.col("zero_share")).clip(lower_bound=0.02)
    each = fewest.clip(lower_bound=_ROWS / max(facts.height, 1))
    count = pl.col("count")
    size_class = (count / each).log(4).ceil().clip(lower_bound=0).cast(pl.Int64)
    batch = count.clip(upper_bound=each).cum_sum().over("size_class") // _MOST_AT_ONCE
    batches = facts.with_columns(size_class=size_class).with_columns(batch=batch)
    for part in batches.partition_by("size_class", "batch"):
        yield _drawn(cases, part, int(part.select(each.sum()).item()))


def _drawn(cases: Cases, facts: pl.DataFrame, size: int) -> FlaggedSegments:
    keys = {name: cases.columns[name] for name in cases.cluster}
    if cases.time is not None:
        keys["time"] = cases.time
    columns = ["y", *cases.layout.models[0].prediction.columns, "segment", as_raw("y"), as_raw(PRED), *keys]
    columns += [scale.name for metric in cases.losses for scale in metric.scales]
    if cases.layout.weighted:
        columns.append("weight")
    rows = attach(cases.within(facts).rows, facts, cases.keys, [])
    table = sampled(rows, size, columns, keys).table
    return FlaggedSegments(cases, facts, table.sort("segment", "pred", maintain_order=True))
