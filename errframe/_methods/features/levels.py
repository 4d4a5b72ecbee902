"""Cut one feature into a few levels that a person can read."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from errframe._frames.frame import Column, free_label
from errframe._frames.rows import LocalRows
from errframe._input.bin_edges import bin_index, bin_labels, edge_texts, ordinal, quantile_edges
from errframe._input.cases import values_of
from errframe._wording import MISSING, OTHER, key_text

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
class Resolution:
    """How finely to cut a feature.

    Attributes:
        bins: The most quantile bins.
        values: Numbers with at most this many distinct values get a level for each.
        periods: The most calendar periods.
        categories: The most categories, before the rest are folded into one level.
        rare: A category with fewer rows is folded too. None means 1% of both the rows and the error.
        round_edges: Move the edges of bins to round numbers nearby.
    """

    bins: int
    values: int
    periods: int
    categories: int
    rare: int | None = None
    round_edges: bool = False


COARSE = Resolution(bins=10, values=12, periods=24, categories=20)
ROUND = replace(COARSE, round_edges=True)
FINE = Resolution(bins=20, values=24, periods=60, categories=500, round_edges=True)


@dataclass(frozen=True, eq=False)
class Levels(ABC):
    """The levels of a feature. Each row's code is a position in `texts`, or one past them for a gap.

    Attributes:
        value: What the levels divide. Null is a gap, and in ranges NaN is too.
    """

    value: pl.Expr
    texts: Sequence[str]

    @property
    def missing(self) -> int:
        return len(self.texts)

    @property
    def ordered(self) -> bool:
        return isinstance(self, Ranges)

    @property
    @abstractmethod
    def code(self) -> pl.Expr: ...

    def names(self) -> pl.Series:
        """The text for each code."""
        return pl.Series([*self.texts, free_label(MISSING, self.texts, "*")], dtype=pl.String)

    def words(self) -> pl.Series:
        """As `names`, for a reader who does not know the notation of intervals."""
        return self.names()

    def holds(self, start: int, stop: int) -> pl.Expr:
        """Whether the code is in `range(start, stop)`. It is cheaper than computing the code."""
        return self._is_gap if start == self.missing else self._holds(start, stop).fill_null(False)

    def describe(self, subject: str, start: int, stop: int) -> str:
        """The condition of `holds`, in words."""
        return f"{subject} is missing" if start == self.missing else self._describe(subject, start, stop)

    @property
    def _is_gap(self) -> pl.Expr:
        return self.value.is_null()

    @abstractmethod
    def _holds(self, start: int, stop: int) -> pl.Expr: ...

    @abstractmethod
    def _describe(self, subject: str, start: int, stop: int) -> str: ...


@dataclass(frozen=True, eq=False)
class Ranges(Levels):
    """Levels in order. A value on an edge belongs to the level below it.

    Attributes:
        ends: The lower and upper end of each level, as text.
        signs: How a value compares with those ends.
    """

    edges: Sequence[float]
    ends: Sequence[tuple[str, str]]
    signs: tuple[str, str]

    @property
    def code(self) -> pl.Expr:
        index = bin_index(self.value, self.edges).cast(pl.UInt16)
        return pl.when(self._is_gap).then(pl.lit(self.missing, pl.UInt16)).otherwise(index)

    @property
    def _is_gap(self) -> pl.Expr:
        return self.value.is_nan().fill_null(True)

    def words(self) -> pl.Series:
        if self.signs[0] != "<" or not self.edges:
            return self.names()
        (_, first), *inner, (last, _) = self.ends
        return pl.Series([f"up to {first}", *(f"{a} to {b}" for a, b in inner), f"over {last}", MISSING])

    def _holds(self, start: int, stop: int) -> pl.Expr:
        # In polars, NaN is above every edge.
        below = self.value <= self.edges[stop - 1] if stop < self.missing else self.value.is_not_nan()
        return below & (self.value > self.edges[start - 1]) if start else below

    def _describe(self, subject: str, start: int, stop: int) -> str:
        if stop - start == 1 and self.signs == ("≤", "≤"):
            return f"{subject} = {self.texts[start]}"
        if (start, stop) == (0, self.missing):
            return f"{subject} is not missing"
        low, high = self.ends[start][0], self.ends[stop - 1][1]
        if stop == self.missing:
            return f"{subject} {'>' if self.signs[0] == '<' else '≥'} {low}"
        below = f"{subject} {self.signs[1]} {high}"
        return f"{low} {self.signs[0]} {below}" if start else below


@dataclass(frozen=True, eq=False)
class Categories(Levels):
    """A level for each of the keys `kept`, and one more if others are folded together."""

    kept: pl.Series

    @property
    def folded(self) -> bool:
        return len(self.texts) > len(self.kept)

    @property
    def code(self) -> pl.Expr:
        other = len(self.kept)
        known = self.value.replace_strict(self.kept, range(other), default=other) if other else pl.lit(0)
        return pl.when(self.value.is_null()).then(self.missing).otherwise(known).cast(pl.UInt16)

    def _holds(self, start: int, stop: int) -> pl.Expr:
        if start == len(self.kept):
            return self.value.is_not_null() & (self.code == start)
        if self.kept.dtype == pl.String or self.kept.dtype.is_integer():
            return self.value == pl.lit(self.kept[start], self.kept.dtype)
        return self.value == pl.lit(self.kept.slice(start, 1)).first()

    def _describe(self, subject: str, start: int, stop: int) -> str:
        return f"{subject} is a rare value" if start == len(self.kept) else f"{subject} = {self.texts[start]}"


def of_numbers(sample: pl.Series, distinct: pl.Series | None, resolution: Resolution) -> Levels:
    """Quantile bins of a sample of numbers or durations or, if `distinct` has few, a level for each."""
    name, dtype = sample.name, sample.dtype
    numbers = sample.to_frame().select(ordinal(name, dtype)).to_series().drop_nulls()
    # NaN is not turned into null here, since polars would redo that for each edge.
    value = (pl.col(name).to_physical() if dtype.is_temporal() else pl.col(name)).cast(pl.Float64)
    if distinct is not None and len(distinct) <= resolution.values:
        values = (distinct.sort() + 0.0).to_list()  # adding zero turns -0.0 into 0.0
        texts = edge_texts(values, dtype)
        between = [low / 2 + high / 2 for low, high in pairwise(values)]
        edges = [
            mid if mid < high else low for mid, (low, high) in zip(between, pairwise(values), strict=True)
        ]
        return Ranges(value, texts, edges, list(zip(texts, texts, strict=True)), ("≤", "≤"))
    if distinct is not None and numbers.n_unique() < 2:
        numbers = distinct
    q = min(resolution.bins, max(2, len(numbers) // _ROWS_A_BIN))
    edges = quantile_edges(LocalRows.of(numbers.to_frame("value")), pl.col("value"), q)
    if edges[-1] == numbers.max():
        # Many rows tie at the top. They get a bin of their own, in place of an empty one above them.
        edges = sorted({*edges[:-1], numbers.filter(numbers < edges[-1]).top_k(1).item()})
    if resolution.round_edges and not dtype.is_temporal():
        edges = _rounded(edges)
    if not dtype.is_temporal() and (numbers.floor() == numbers).all():
        edges = sorted({edge // 1 if math.isfinite(edge) else edge for edge in edges})
    ends = list(pairwise(["", *edge_texts(edges, dtype), ""]))
    return Ranges(value, bin_labels(edges, dtype), edges, ends, ("<", "≤"))


def local_clock(name: str, dtype: pl.DataType) -> pl.Expr:
    clock = pl.col(name).dt.replace_time_zone(None) if isinstance(dtype, pl.Datetime) else pl.col(name)
    return clock.cast(pl.Datetime("ms"))


def of_times(clock: pl.Expr, times: pl.Series, resolution: Resolution) -> Levels:
    """Calendar periods: the finest kind of which these times fill at most `resolution.periods`."""
    # One day is better named by its date than by its century.
    chosen, starts = "1d", times.head(1).dt.truncate("1d")
    for every in _PERIODS:
        finer = times.dt.truncate(every).unique()
        if len(finer) > resolution.periods and len(starts) > 1:
            break
        if len(finer) > len(starts):
            chosen, starts = every, finer.sort()
    # An edge belongs to the level below it, and a period's start to the period.
    edges = [tick - 0.5 for tick in starts.to_physical()[1:]]
    bounds = starts.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    texts = starts.dt.to_string(_PERIODS[chosen]).to_list()
    ticks = clock.to_physical().cast(pl.Float64)
    return Ranges(ticks, texts, edges, list(pairwise([*bounds, ""])), ("≤", "<"))


def of_categories(key: pl.Expr, tally: pl.DataFrame, column: Column, resolution: Resolution | None) -> Levels:
    """Each category in its natural order, then one level for the rare ones, if there is a resolution.

    `tally` has each `key`, in order, with its `rows` and its total `error`.
    """
    kept = tally if resolution is None else tally.filter(_is_kept(resolution))
    if tally.height - kept.height == 1:
        kept = tally
    labels = values_of(column, kept["key"])
    texts = [key_text(label) if resolution is None else str(label) for label in labels]
    if len(set(texts)) < len(texts):
        texts = [repr(label) for label in labels]
    if kept.height < tally.height:
        texts.append(str(free_label(OTHER, texts, "*")))
    return Categories(key, texts, kept["key"])


def _is_kept(resolution: Resolution) -> pl.Expr:
    """The categories with the most rows, the most error, and the most error beyond their share."""
    # Rounded, so that the last bits of a sum cannot break a tie.
    rows, error = pl.col("rows"), pl.col("error").round_sig_figs(9)
    usual = error.sum() / rows.sum()
    excess = error - rows * usual
    is_excessive = excess > 5 * usual * rows.sqrt()

    def is_large(size: pl.Expr) -> pl.Expr:
        # A tenth of the largest is enough too, so that many small categories are not all rare.
        return (size > 0) & (size >= pl.min_horizontal(size.sum() / 100, size.max() / 10))

    def place(size: pl.Expr, eligible: pl.Expr) -> pl.Expr:
        if resolution.rare is not None:
            eligible = rows >= resolution.rare
        return pl.when(eligible).then(size).rank("ordinal", descending=True)

    best = pl.min_horizontal(
        place(rows, is_large(rows)), place(error, is_large(error)), place(excess, is_excessive)
    )
    return best.rank("ordinal") <= resolution.categories


def _rounded(edges: list[float]) -> list[float]:
    """Round each edge to the fewest digits that keep it well apart from its neighbours."""
    if len(edges) < 2 or not all(map(math.isfinite, edges)):
        return edges
    gaps = [math.inf, *(high - low for low, high in pairwise(edges)), math.inf]
    return [
        round(edge, -math.floor(math.log10(min(near) / 2))) + 0.0
        for edge, near in zip(edges, pairwise(gaps), strict=True)
    ]
