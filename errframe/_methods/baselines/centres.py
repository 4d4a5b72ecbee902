"""The weighted mean or median of each group, from all its rows or from those in the other folds."""

from collections.abc import Sequence

import polars as pl

from errframe._engine.quantiles import ROUNDING, quantile

_VALUE, _WEIGHT = pl.col("value"), pl.col("weight")


def centres(
    known: pl.DataFrame, value: pl.Expr, statistic: str, by: Sequence[str], fold: Sequence[str]
) -> pl.DataFrame:
    """A table of `by`, `fold` (one column or none) and `centre`, which is null where no row counts."""
    counts = value.is_not_nan() & (_WEIGHT.fill_nan(0) > 0)
    # Rows that do not count stay, since their group and fold still need an answer.
    rows = known.with_columns(
        whole=pl.lit(True),
        value=pl.when(counts).then(value),
        weight=pl.when(counts).then(_WEIGHT).otherwise(0),
    ).select("whole", *by, *fold, "value", "weight")
    group = list(by) or ["whole"]
    if statistic == "mean":
        table = _means(rows, group, fold)
    elif fold:
        table = _medians_of_others(rows, group, [*group, *fold])
    else:
        weight = None if rows.select((_WEIGHT == 1).filter(_WEIGHT > 0).all()).item() else _WEIGHT
        table = rows.group_by(group).agg(centre=quantile(_VALUE, 0.5, weight))
    return table.select(*by, *fold, "centre")


def _means(rows: pl.DataFrame, group: list[str], fold: Sequence[str]) -> pl.DataFrame:
    sums = pl.col("total", "weight")
    # Summed as lists, since a grouped sum may add in another order on each run.
    cells = rows.group_by(*group, *fold).agg(_WEIGHT, total=_VALUE.fill_null(0) * _WEIGHT)
    cells = cells.with_columns(sums.list.sum())
    if fold:
        # The folds before plus the folds after: the whole minus a fold would keep that fold's rounding.
        others = sums.cum_sum().shift(fill_value=0) + sums.cum_sum(reverse=True).shift(-1, fill_value=0)
        cells = cells.sort(fold).with_columns(others.over(group))
    return cells.with_columns(centre=pl.when(_WEIGHT > 0).then(pl.col("total") / _WEIGHT))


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
