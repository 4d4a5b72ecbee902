"""The finding for each segment of one model, with the numbers behind it.

Sums over all rows screen every segment. The dearer questions are put to a sample of those that raise them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errframe._engine.scores import Scores
from errframe._input.cases import Cases
from errframe._methods.diagnosis import chance, corrections, culprits, spread, wrong_scale
from errframe._methods.diagnosis.losses import RowLoss, row_loss
from errframe._methods.diagnosis.no_skill import without_skill
from errframe._methods.diagnosis.screening import may_be_biased, screened
from errframe._methods.diagnosis.suspects import Suspects, gathered

FEWEST_ROWS = 5
# Which segments to ask, what to ask of them, and the columns of the answer.
Question = tuple[pl.Expr, Callable[[Suspects], pl.DataFrame], Mapping[str, pl.DataType]]

_MOSTLY_ZERO = pl.col("mostly_zero")


def symptoms(cases: Cases) -> Scores[Cases]:
    """The keys, `finding` and its numbers, for audited cases that have one prediction, `pred`."""
    losses = [row_loss(metric) for metric in cases.losses]
    scores, scored = screened(cases, losses), cases.scored()
    table = scores.table
    n = table["effective"]
    is_lopsided = (pl.col("blame_share") > 0.5) & (
        n * chance.of_share(table["blame_share"], 1, n - 1) < chance.ALPHA
    )
    events = pl.col("count") * (1 - pl.col("zero_share"))
    # The shape of the errors says nothing if zeros decide it, or if the loss already allows for size.
    has_shape = ~_MOSTLY_ZERO & (not losses[-1].allows_for_size)
    table = table.with_columns(
        biased=may_be_biased(scored, table, losses[-1]),
        lopsided=is_lopsided & (~_MOSTLY_ZERO | (events >= corrections.FEWEST_EVENTS)),
        wide=pl.col("wide") & has_shape,
        narrow=pl.col("narrow") & has_shape,
    )
    with np.errstate(all="ignore"):
        table = _answered(scored, table, _questions(cases, losses))
        misleads = _MOSTLY_ZERO & (pl.col("rewards_zero") if len(losses) == 1 else True)
        settled = {
            "perfect": (pl.col("mae") == 0) | (pl.col("relative") < 1e-15),
            "too few rows": pl.col("count").fill_null(0) < FEWEST_ROWS,
            "totals row": culprits.has_totals_row(),
            "wrong scale": pl.col("logs").is_not_null() | pl.col("times").is_not_null(),
            **{shape: pl.col("correction") == shape for shape in corrections.SHAPES},
            "mostly zero": misleads,
        }
        table = _beside(table, without_skill(scored, table, _first(settled).is_null(), losses))
    others = {
        "no skill": pl.col("loss").is_not_null(),
        "one row": pl.col("apart"),
        "mixed scales": pl.col("mixed"),
        "heavy tail": pl.col("wide"),
        "uniform": pl.col("narrow"),
        "ok": pl.lit(True),
    }
    table = table.with_columns(finding=_first(settled | others))
    return replace(scores, table=_with_culprits(scored, table, losses))


def _questions(cases: Cases, losses: Sequence[RowLoss]) -> list[Question]:
    has_zero = cases.numbers.score_on == "raw" and not cases.numbers.are_times
    blame = culprits.blame(cases, losses)
    # A correction under a loss that rewards zero would lead to a forecast of zero.
    misleads = pl.col("rewards_zero").fill_null(False)
    return [
        (wrong_scale.MAY_BE_LOGS & has_zero, wrong_scale.log_scale, {"logs": pl.String()}),
        (
            wrong_scale.MAY_BE_UNIT & has_zero,
            lambda some: wrong_scale.unit_factor(some, losses),
            {"times": pl.Float64()},
        ),
        (
            _MOSTLY_ZERO & pl.col("biased") & (len(losses) == 1),
            lambda some: _rewards_zero(some, losses[0]),
            {"rewards_zero": pl.Boolean()},
        ),
        (
            pl.col("biased") & ~misleads,
            lambda some: corrections.corrections(some, losses),
            corrections.SCHEMA,
        ),
        (pl.col("lopsided"), lambda some: spread.stands_apart(some, blame), {"apart": pl.Boolean()}),
        (pl.col("wide") & pl.col("correction").is_null(), spread.mixed_scales, spread.SCHEMA),
    ]


def _answered(cases: Cases, table: pl.DataFrame, questions: Sequence[Question]) -> pl.DataFrame:
    """The table with every answer, or null where a question was not asked. One may read an earlier answer."""
    schema = {name: dtype for _, _, answer in questions for name, dtype in answer.items()}
    blank = table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items())
    is_suspect = pl.any_horizontal(asked for asked, _, _ in questions) & (pl.col("count") >= FEWEST_ROWS)
    parts = [blank.filter(~is_suspect.fill_null(False))]
    for suspects in gathered(cases, blank.filter(is_suspect)):
        for asked, ask, _ in questions:
            chosen = suspects.facts.select(asked.fill_null(False)).to_series().to_numpy()
            if chosen.any():
                suspects = replace(
                    suspects, facts=suspects.facts.update(ask(suspects.where(chosen)), on="index")
                )
        parts.append(suspects.facts.select(blank.columns))
    return pl.concat(parts).sort("index")


def _rewards_zero(suspects: Suspects, loss: RowLoss) -> pl.DataFrame:
    """Whether a forecast of zero has less of this loss than any near it."""
    step = 1e-3 * suspects.mean(np.abs(suspects.y) + np.abs(suspects.pred))[suspects.segment]
    below, zero, above = (suspects.losses(loss, side * step) for side in (-1, 0, 1))
    rises = [suspects.mean(np.nan_to_num(other - zero)) > 0 for other in (below, above)]
    return suspects.facts.select("index", rewards_zero=rises[0] & rises[1] & (not loss.is_squared_error))


def _with_culprits(cases: Cases, table: pl.DataFrame, losses: Sequence[RowLoss]) -> pl.DataFrame:
    sizes = {"totals row": pl.col("y_raw").abs(), "one row": culprits.blame(cases, losses)}
    found = [
        culprits.culprits(cases, blamed, size)
        for finding, size in sizes.items()
        if (blamed := table.filter(finding=finding)).height
    ]
    return _beside(table, pl.concat(found)) if found else table


def _first(conditions: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(finding)) for finding, holds in conditions.items())


def _beside(table: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return table.join(more, "index", "left", maintain_order="left")
