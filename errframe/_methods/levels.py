"""Cut one feature into a few levels that a person can read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from errframe._engine.lookup import PerfectHash
from errframe._frames.frame import Column, free_label
from errframe._frames.rows import LocalRows, totals
from errframe._input.cases import values_of
from errframe._input.segments import bin_index, bin_labels, edge_texts, ordinal, quantile_edges
from errframe._wording import MISSING, OTHER

# From coarse to fine, each with the way to write it.
_PERIODS = {
    "100y": "100 years from %Y",
    "10y": "10 years from %Y",
    "1y": "%Y",
    "1q": "%Y Q%q",
    "1mo": "%Y-%m",
    "1w": "week of %Y-%m-%d",
    "1d": "%Y-%m-%d",
    "6h": "6 hours from %Y-%m-%d %H:%M",
    "1h": "%Y-%m-%d %H:%M",
    "10m": "10 minutes from %Y-%m-%d %H:%M",
    "1m": "%Y-%m-%d %H:%M",
    "1s": "%Y-%m-%d %H:%M:%S",
}
_ROWS_A_BIN = 20


@dataclass(frozen=True)
class Grain:
    """How finely to cut.

    Attributes:
        bins: The most quantile bins.
        values: Numbers with at most this many distinct values get a level for each.
        periods: The most calendar periods.
        categories: The most categories, before the rest are folded into one level.
        rare: A category with fewer rows is folded too. None means 1% of the rows.
        round_edges: Move the edges of bins to round numbers nearby.
    """

    bins: int
    values: int
    periods: int
    categories: int
    rare: int | None = None
    round_edges: bool = False


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of a feature. Each row's code is a position in `texts`, or one past them for a gap.

    Attributes:
        code: Null for a gap.
        ends: Where the levels have an order, the lower and upper end of each.
        signs: How a value compares with those ends.
        folded: The last level holds the rare categories.
    """

    code: pl.Expr
    texts: Sequence[str]
    ends: Sequence[tuple[str, str]] = ()
    signs: tuple[str, str] = ("≤", "≤")
    folded: bool = False

    @property
    def missing(self) -> int:
        return len(self.texts)

    def names(self) -> pl.Series:
        """The text for each code."""
        return pl.Series([*self.texts, free_label(MISSING, self.texts, "*")], dtype=pl.String)

    def describe(self, subject: str, start: int, stop: int) -> str:
        """The condition that the code is at least `start` and below `stop`."""
        if start == self.missing:
            return f"{subject} is missing"
        if self.folded and stop == self.missing and stop - start == 1:
            return f"{subject} is a rare value"
        if stop - start == 1 and self.signs == ("≤", "≤"):
            return f"{subject} = {self.texts[start]}"
        if (start, stop) == (0, self.missing):
            return f"{subject} is not missing"
        low, high = self.ends[start][0], self.ends[stop - 1][1]
        if stop == self.missing:
            return f"{subject} {'>' if self.signs[0] == '<' else '≥'} {low}"
        return (f"{low} {self.signs[0]} " if start else "") + f"{subject} {self.signs[1]} {high}"


def of_numbers(values: pl.Series, grain: Grain) -> Levels:
    """Quantile bins of numbers or durations or, if there are few distinct values, a level for each."""
    value, dtype = ordinal(values.name, values.dtype), values.dtype
    numbers = values.to_frame().select(value).to_series().drop_nulls()
    # The first rows usually settle that there are many, without counting them all.
    if numbers.head(1000).n_unique() <= grain.values and len(seen := numbers.unique()) <= grain.values:
        distinct = (seen.sort() + 0.0).to_list()
        texts = edge_texts(distinct, dtype)
        return Levels(bin_index(value, distinct[:-1]), texts, list(zip(texts, texts, strict=True)))
    q = min(grain.bins, max(2, len(numbers) // _ROWS_A_BIN))
    edges = quantile_edges(LocalRows.of(values.to_frame()), value, q)
    if edges[-1] == numbers.max():
        # Many rows tie at the top. They get a bin of their own, in place of an empty one above them.
        edges = sorted({*edges[:-1], numbers.filter(numbers < edges[-1]).top_k(1).item()})
    if grain.round_edges and not dtype.is_temporal():
        edges = _rounded(edges)
    if not dtype.is_temporal() and (numbers.floor() == numbers).all():
        edges = sorted({edge // 1 if math.isfinite(edge) else edge for edge in edges})
    ends = list(pairwise(["", *edge_texts(edges, dtype), ""]))
    return Levels(bin_index(value, edges), bin_labels(edges, dtype), ends, ("<", "≤"))


def of_times(values: pl.Series, grain: Grain) -> Levels:
    """The finest calendar periods, on the local clock, of which there are not too many."""
    clock = pl.col(values.name)
    if isinstance(values.dtype, pl.Datetime):
        clock = clock.dt.replace_time_zone(None)
    clock = clock.cast(pl.Datetime("ms"))
    times = values.drop_nulls().unique().to_frame().select(clock).to_series()
    # One day is better named by its date than by its century.
    chosen, starts = "1d", times.head(1).dt.truncate("1d")
    for every in _PERIODS:
        finer = times.dt.truncate(every).unique()
        if len(finer) > grain.periods and len(starts) > 1:
            break
        if len(finer) > len(starts):
            chosen, starts = every, finer.sort()
    ticks = starts.to_physical().to_list()
    # An edge belongs to the bin below it, and a period's start to the period.
    code = bin_index(clock.to_physical().cast(pl.Float64), [tick - 0.5 for tick in ticks[1:]])
    bounds = starts.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    texts = starts.dt.to_string(_PERIODS[chosen]).to_list()
    return Levels(code, texts, list(pairwise([*bounds, ""])), ("≤", "<"))


def of_categories(values: pl.Series, column: Column, grain: Grain | None) -> Levels:
    """Each category in its natural order, then one level for the rare ones. Without a grain, none is rare."""
    every = totals(LocalRows.of(values.to_frame()), [values.name], rows=pl.len())
    counts = every.rename({values.name: "key"}).drop_nulls("key").sort("key")
    kept = counts
    if grain is not None:
        rows = pl.col("rows")
        # Where all are small, none is rare beside the others.
        fewest = pl.min_horizontal(rows.sum() / 100, rows.max() / 10) if grain.rare is None else grain.rare
        common = counts.filter(rows >= fewest, rows.rank("ordinal", descending=True) <= grain.categories)
        kept = common if counts.height - common.height > 1 else counts
    labels = values_of(column, kept["key"])
    texts = [str(label) for label in labels]
    if len(set(texts)) < len(texts):
        texts = [repr(label) for label in labels]
    key, folded = pl.col(values.name), kept.height < counts.height
    code = key.replace_strict(kept["key"], range(kept.height), default=kept.height) if texts else pl.lit(0)
    codes = every.select(pl.when(key.is_not_null()).then(code)).to_series()
    lookup = PerfectHash(every, [values.name])
    other = [str(free_label(OTHER, texts, "*"))] * folded
    return Levels(pl.lit(codes).gather(lookup.position(lookup.hash)), texts + other, folded=folded)


def _rounded(edges: list[float]) -> list[float]:
    """Each edge with just the digits that keep it well apart from its neighbours."""
    if len(edges) < 2 or not all(map(math.isfinite, edges)):
        return edges
    gaps = [math.inf, *(high - low for low, high in pairwise(edges)), math.inf]
    return [
        round(edge, -math.floor(math.log10(min(near) / 2))) + 0.0
        for edge, near in zip(edges, pairwise(gaps), strict=True)
    ]
