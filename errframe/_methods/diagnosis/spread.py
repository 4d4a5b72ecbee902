"""Why a few misses are far larger than the rest: a wild row, the size of the prediction, or a heavy tail."""

from __future__ import annotations

import math

import polars as pl

from errframe._methods.diagnosis import significance
from errframe._methods.diagnosis.flagged import FlaggedSegments

SCHEMA = {
    "mixed": pl.Boolean(),
    **dict.fromkeys(("least_miss", "least_at", "most_miss", "most_at"), pl.Float64()),
    **dict.fromkeys(("log_helps", "log1p_helps"), pl.Boolean()),
}
_CLEAR_GROWTH = 10
_LEAST_GAP = 0.3
_FAR = 4


def is_outlier(flagged: FlaggedSegments, contribution: pl.Expr) -> pl.DataFrame:
    """Whether the worst row, or the worst two, stand further from the rest than its tail would suggest.

    In a long tail the largest value often holds most of the total. The gaps between the logs of the largest
    values, each times its rank, are then alike (Rényi, 1953).
    """
    largest = flagged.facts.select("index", "largest", "is_amount", segment=pl.int_range(pl.len()))
    rows = flagged.rows.select(pl.col("segment").cast(pl.Int64), "y", "pred", value=contribution).join(
        largest, "segment"
    )
    # The sample may lack the worst row.
    value, worst = pl.col("value"), pl.col("largest").first()
    others = value.filter(value > 0, value < worst * (1 - 1e-9)).sort(descending=True)

    def is_wide(gap: pl.Expr, rest: pl.Expr, alpha: pl.Expr) -> pl.Expr:
        count = (pl.len() // 4).clip(2, 20)
        tail = rest.head(count + 1)
        # The gaps have a floor, or tied counts would make any gap look wide.
        gaps = pl.max_horizontal((tail / tail.last()).log().sum(), _LEAST_GAP * count)
        return (1 + gap / gaps) ** -count.cast(pl.Float64) < alpha

    # An amount may simply be skewed if its relative misses are large, or the worst is like the others.
    relative = (pl.col("y") / pl.col("pred") - 1).abs().fill_nan(0)
    usual = relative.median()
    may_be_skewed = pl.col("is_amount").first() & ((usual > 0.2) | (relative.max() < 2 * _FAR * usual))
    # Its misses are bounded on one side, which makes their tail look shorter than it is.
    alpha = pl.when(may_be_skewed).then(0.005).otherwise(0.02)
    second, third = others.first(), others.slice(1).first()
    apart = is_wide((worst / second).log(), others, alpha) | is_wide(
        2 * (second / third).log(), others.slice(1), alpha / 10
    )
    # That test has little power on few rows, so a row far beyond the second counts too.
    is_far = (worst > _FAR**2 * second) & ~may_be_skewed
    return rows.group_by("index").agg(apart=apart | is_far | second.is_null())


def mixed_scales(flagged: FlaggedSegments) -> pl.DataFrame:
    """Whether most of the excess of rmse / mae comes from misses whose size changes with the prediction.

    The tenths of the prediction must be shown to differ, by Kruskal and Wallis's test, since dividing small
    groups by their own MAE tames any tail.
    """
    y, pred, share, miss = pl.col("y"), pl.col("pred"), pl.col("share"), pl.col("miss")

    def mean(value: pl.Expr) -> pl.Expr:
        return (share * value).sum() / share.sum()

    def growth(size: str) -> pl.Expr:
        """The factor that the tenths' differences alone put on rmse / mae, as a log."""
        return (mean(pl.col(size) ** 2).sqrt() / mean(pl.col(size))).log()

    misses = {
        "miss": (y - pred).abs() / flagged.fact("mae")[flagged.segment],
        "log": (y.log() - pred.log()).abs(),
        "log1p": (y.log1p() - pred.log1p()).abs(),
    }
    tenth = (pred.rank("min").cast(pl.Int64) - 1) * 10 // pl.len()
    rows = flagged.rows.select("segment", "pred", share=flagged.shares, **misses).with_columns(
        tenth=tenth.over("segment"), rank=miss.rank().over("segment")
    )
    averages = {
        f"tenth_{name}": mean(pl.col(name)).over("segment", "tenth") for name in [*misses, "rank", "pred"]
    }
    size, at, rank = pl.col("tenth_miss"), pl.col("tenth_pred"), pl.col("rank")
    table = (
        rows.with_columns(**averages)
        .group_by("segment", maintain_order=True)
        .agg(
            between=growth("tenth_miss"),
            overall=growth("miss"),
            log_helps=growth("tenth_log") < growth("tenth_miss") / 2,
            log1p_helps=growth("tenth_log1p") < growth("tenth_miss") / 2,
            least_miss=size.min(),
            least_at=at.get(size.arg_min()),
            most_miss=size.max(),
            most_at=at.get(size.arg_max()),
            explained=mean((pl.col("tenth_rank") - mean(rank)) ** 2) / mean((rank - mean(rank)) ** 2),
            tenths=pl.col("tenth").n_unique().cast(pl.Int64),
            effective=1 / (share**2).sum(),
        )
    )
    differ = significance.f_test(
        table["explained"], table["tenths"] - 1, table["effective"] - table["tenths"]
    )
    is_most = pl.col("between") >= (pl.col("overall") - math.log(significance.NORMAL_RATIO)) / 2
    is_vast = pl.col("most_miss") >= _CLEAR_GROWTH * pl.col("least_miss")
    return table.with_columns(
        pl.col("least_miss", "most_miss") * flagged.facts["mae"],
        index=flagged.facts["index"],
        mixed=(differ < significance.ALPHA) & (is_most | is_vast),
    ).select("index", *SCHEMA)
