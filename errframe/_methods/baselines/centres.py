"""The weighted mean or median of each group: of all its rows, of its other folds, or of its other rows."""

from collections.abc import Sequence

import polars as pl

from errframe._engine.lookup import locator
from errframe._engine.quantiles import quantile
from errframe._frames.order_statistics import ROUNDING
from errframe._frames.rows import COUNT, SMALL, LocalRows, Rows, grouped, totals
from errframe._input.sources import eagerly
from errframe._methods.baselines.learning import looked_up

_VALUE, _WEIGHT, _TOTAL = pl.col("value"), pl.col("weight"), pl.col("total")
CENTRE = pl.col("centre")
_SUMS = pl.col("total", "weight")


def weighted(value: pl.Expr, weight: pl.Expr | None) -> dict[str, pl.Expr]:
    """The columns `value` and `weight`, which are null and zero where a row does not count."""
    if weight is None:
        return {"value": value.fill_nan(None), "weight": value.is_not_nan().cast(pl.Float64)}
    counts = value.is_not_nan() & (weight.fill_nan(0) > 0)
    return {"value": pl.when(counts).then(value), "weight": pl.when(counts).then(weight).otherwise(0)}


class Centres:
    """The centre of each group and of all rows, from the other folds if there are `folds`."""

    def __init__(self, rows: Rows, statistic: str, by: Sequence[str], folds: Sequence[str]) -> None:
        """The rows have the columns of `weighted`. With `folds`, only these same rows may be looked up."""
        self.keys, self.folds = [*by, *folds], folds
        if statistic == "mean":
            products = rows.pipe(lambda part: part.with_columns(total=_VALUE * _WEIGHT))
            # With a count among them, polars adds the sums of a small frame in the same order on each run.
            cells = totals(products, self.keys, total=_TOTAL.sum(), weight=_WEIGHT.sum(), rows=COUNT)
            cells = cells.sort(*folds, *by) if self.keys else cells
            self.groups, self.overall = _means(cells, by, folds), _means(cells, [], folds)
        else:
            self.groups = _medians_of(rows, by, folds)
            self.overall = _medians_of(rows, [], folds) if by else self.groups
        # With folds the table has every key that is looked up, so a perfect hash can replace the join.
        is_complete = bool(folds) and 0 < self.groups.height < SMALL
        self._locate = locator(self.groups, self.keys, checked=rows.height is None) if is_complete else None

    def of_group(self, rows: pl.DataFrame, result: pl.Expr = CENTRE) -> pl.Series:
        """A result from each row and its `CENTRE`, which is null if no row of its group counts."""
        if (locate := self._locate) is None:
            return rows.with_columns(looked_up(rows, self.groups, self.keys)).select(result).to_series()
        centre = pl.lit(self.groups["centre"]).gather(pl.col("segment"))
        found = LocalRows.of(rows).reduce(
            lambda part: locate(part).with_columns(centre=centre).select(result)
        )
        return found.to_series()

    def of_group_or_all(self, rows: pl.DataFrame) -> pl.Series:
        own = self.of_group(rows)
        return own.fill_null(looked_up(rows, self.overall, self.folds)["centre"]) if own.has_nulls() else own


def leave_one_out(rows: pl.DataFrame, statistic: str, by: Sequence[str]) -> pl.Series:
    """For each row, the centre of the other rows of its group or, if none of them counts, of all others."""
    rows = rows.select(*by, "value", "weight")

    def of_others(group: Sequence[str]) -> pl.Series:
        if statistic == "mean":
            products = rows.with_columns(total=_VALUE.fill_null(0) * _WEIGHT)
            return _with_mean(_of_others(products, group))["centre"]
        if _is_unweighted(rows):
            return _medians_without_each(rows, group)
        return _medians(rows.with_row_index("row"), group, ["row"]).sort("row")["centre"]

    own = of_others(by)
    return own.fill_null(of_others([])) if by and own.has_nulls() else own


def _means(cells: pl.DataFrame, by: Sequence[str], folds: Sequence[str]) -> pl.DataFrame:
    # Summed as lists, since a grouped sum may add in another order on each run.
    cells = cells.group_by(*by, *folds, whole=pl.lit(True), maintain_order=True).agg(_SUMS)
    cells = cells.with_columns(_SUMS.list.sum())
    return _with_mean(_of_others(cells, by) if folds else cells).select(*by, *folds, "centre")


def _of_others(cells: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """For each cell, the sums of the other cells of its group.

    They are the sums before plus the sums after, since the whole minus a cell would keep its rounding.
    """
    others = _SUMS.cum_sum().shift(fill_value=0) + _SUMS.cum_sum(reverse=True).shift(-1, fill_value=0)
    return cells.with_columns(others.over(by) if by else others)


def _with_mean(sums: pl.DataFrame) -> pl.DataFrame:
    return sums.with_columns(centre=pl.when(_WEIGHT > 0).then(_TOTAL / _WEIGHT))


def _medians_of(rows: Rows, by: Sequence[str], folds: Sequence[str]) -> pl.DataFrame:
    groups = rows.pipe(lambda part: part.select(*by, *folds, "value", "weight")).repartition(by)
    return groups.reduce(eagerly(lambda part: _medians(part, by, folds)))


def _medians(rows: pl.DataFrame, by: Sequence[str], folds: Sequence[str]) -> pl.DataFrame:
    rows, group = rows.with_columns(whole=pl.lit(True)), list(by) or ["whole"]
    if folds:
        table = _medians_of_others(rows, group, [*group, *folds])
    else:
        weight = None if _is_unweighted(rows) else _WEIGHT
        table = rows.group_by(group).agg(centre=quantile(_VALUE, 0.5, weight))
    return table.select(*by, *folds, "centre")


def _is_unweighted(rows: pl.DataFrame) -> bool:
    return bool(rows.select((_WEIGHT == 1).filter(_WEIGHT > 0).all()).item())


def _medians_without_each(rows: pl.DataFrame, by: Sequence[str]) -> pl.Series:
    """Without one row, a median is still among its group's three middle values, or between two of them."""
    count = _VALUE.count().cast(pl.Int64)
    first = (count // 2 - 1).clip(lower_bound=0)
    middles = grouped(
        rows.lazy(), by, [_VALUE.sort(nulls_last=True).slice(first, 3).implode(), count.alias("n")]
    )
    names = ["low", "middle", "high"]
    each = {name: _VALUE.list.get(i, null_on_oob=True) for i, name in enumerate(names)}
    table = middles.select(*by, "n", **each).collect()
    low, middle, high = map(pl.col, names)
    # The values above the one that is left out each move down a place.
    lower = pl.when(low < _VALUE).then(low).otherwise(middle)
    upper = pl.when(middle < _VALUE).then(middle).otherwise(high)
    is_even, is_left_out = pl.col("n") % 2 == 0, _VALUE.is_not_null()
    median = (
        pl.when(pl.col("n") <= 1)
        .then(pl.when(~is_left_out).then(low))
        .when(is_left_out)
        .then(pl.when(is_even).then(lower).otherwise((lower + upper) / 2))
        .otherwise(pl.when(is_even).then((low + middle) / 2).otherwise(middle))
    )
    return looked_up(rows, table, by).with_columns(rows["value"]).select(median).to_series()


def _medians_of_others(rows: pl.DataFrame, group: list[str], cell: list[str]) -> pl.DataFrame:
    """One sort serves every fold, so that leaving out one row at a time costs no more than five folds.

    The others' median lies where the group's running weight reaches half of theirs, plus the weight
    of the fold's own rows that come before that point.
    """
    ranked = (
        rows.with_columns(group=pl.struct(group).rank("dense"))
        .sort("value", nulls_last=True, maintain_order=True)
        .with_columns(reached=_WEIGHT.cum_sum().over("group"), own=_WEIGHT.cum_sum().over(cell))
        .with_columns(all=pl.col("reached").last().over("group"))
        .with_columns(others=pl.col("all") - pl.col("own").last().over(cell))
    )
    slack = ROUNDING * pl.col("all")
    halves = {"low": pl.col("others") / 2 - slack, "high": pl.col("others") / 2 + slack}
    passed = pl.col("reached") - pl.col("own")
    cells = ranked.group_by("group", *cell).agg(
        (pl.col("others") > 2 * slack).first(),
        **{side: half.first() + _WEIGHT.filter(passed < half).sum() for side, half in halves.items()},
    )
    for side in halves:
        values = ranked.filter(_WEIGHT > 0).select("group", pl.col("reached").alias(side), _VALUE)
        cells = (
            cells.sort(side)
            .join_asof(values, on=side, by="group", strategy="forward", check_sortedness=False)
            .rename({"value": f"{side}_value"})
        )
    return cells.with_columns(centre=pl.when("others").then((pl.col("low_value") + pl.col("high_value")) / 2))
