"""The rules for choosing a candidate: the best score, or the simplest within one standard error of it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import polars as pl

from errframe._frames.frame import Frame
from errframe._frames.table import Item, Table
from errframe._methods.selection.literals import LITERALS
from errframe.exceptions import ErrframeValueError, one_of
from errframe.metrics import Metric

Rule = Literal["min", "1se"]
Simpler = Literal["larger", "smaller"] | None

_ROUNDING = 1e-12
_NO_FOLDS = pl.DataFrame(schema={"candidate": pl.UInt32, "value": pl.Float64, "size": pl.Float64})


@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidates in ascending order.

    Attributes:
        items: The columns that name them in a table.
        names: Each one as the user would pass it on.
        label: The parameter that `names` are values of, if there is one.
    """

    items: Sequence[Item]
    names: Sequence[Any]
    label: Hashable

    @property
    def are_numbered(self) -> bool:
        """Whether the names are only places in a grid, as in the `candidate` column of `out_of_fold`."""
        return self.label in ("candidate", None) and all(isinstance(name, Integral) for name in self.names)

    @property
    def are_amounts(self) -> bool:
        """Whether they are numbers on one scale. Where a column keeps 1 apart from 1.0, they are not."""
        dtype = self.items[0].values.dtype
        keeps_types = dtype == LITERALS if isinstance(dtype, pl.DataType) else dtype.kind == "O"
        if keeps_types and len({type(name) for name in self.names if name is not None}) > 1:
            return False
        return all(isinstance(name, Real | np.bool_ | None) for name in self.names)

    def describe(self, position: int) -> str:
        name = self.names[position]
        text = f"{name:.6g}" if isinstance(name, float) else repr(name)
        return text if self.label is None else f"{self.label} = {text}"


@dataclass(frozen=True, eq=False)
class Validation:
    """The candidates' scores by one metric.

    Attributes:
        pooled: `n` and the `value` of each.
        by_fold: The `value` and `size` of each fold of each `candidate`, which is a position.
        repeats: How often the folds hold out a row, on average.
    """

    metric: Metric
    pooled: pl.DataFrame
    by_fold: pl.DataFrame | None = None
    repeats: float = 1.0


@dataclass(frozen=True)
class Basis:
    """How the scores were made.

    Attributes:
        scale: The scale that y was scored on. None for scores that come from a scikit-learn search.
        over: What the score is a mean over.
        weight: The name of the weights, if there are any.
        rows: How many rows every candidate was scored on. None if they may not be the same.
    """

    scale: str | None
    over: Literal["rows", "series", "folds"]
    weight: str | None
    rows: int | None
    dropped: int = 0
    folds: int = 0
    repeats: float = 1.0
    unit: str | None = None


@dataclass(frozen=True, eq=False)
class Choice:
    """What `select` found. It holds none of the frame's rows.

    Attributes:
        scores: `n`, `value`, `se`, `fold_mean`, `within_1se` and `chosen` for each candidate.
        best: The position of the best score.
        chosen: The position that the rule picks.
        by_other_losses: The position that it would pick by each of these.
    """

    candidates: Candidates
    scores: pl.DataFrame
    metric: Metric
    basis: Basis
    rule: Rule
    simpler: Simpler
    best: int
    chosen: int
    by_other_losses: Mapping[str, int] = field(default_factory=dict)
    notices: Sequence[str] = ()

    def labelled(self, frame: Frame) -> Table:
        own = [Item(self.metric.name if each.name == "value" else each.name, each) for each in self.scores]
        return Table(frame, [*self.candidates.items, *own])

    @property
    def untried_losses(self) -> tuple[str, ...]:
        """The usual losses that it could not be checked by, since a search keeps no predictions."""
        return ("mae", "mse") if self.basis.scale is None else ()


def check_rule(rule: Rule, simpler: Simpler) -> None:
    one_of("rule", rule, ("min", "1se"))
    one_of("simpler", simpler, ("larger", "smaller", None))
    if rule == "1se" and simpler is None:
        raise ErrframeValueError(
            "rule='1se' needs simpler='larger' or 'smaller', to know which way is simpler."
        )


def choose(
    candidates: Candidates,
    validation: Validation,
    basis: Basis,
    rule: Rule,
    simpler: Simpler,
    others: Sequence[Validation] = (),
    notices: Sequence[str] = (),
) -> Choice:
    """Apply the rule, and see what it would pick by the `others`."""
    metric, best = validation.metric, _picked(validation, "min", simpler)
    if best is None:
        raise ErrframeValueError(
            f"No candidate has a value of {metric.name}, so none can be chosen. Read their summary."
        )
    chosen = _picked(validation, rule, simpler)
    if chosen is None:
        raise ErrframeValueError(
            f"rule='1se' needs at least two folds of different rows, each with a value of {metric.name}."
        )
    scores = _with_fold_statistics(validation, best).select(
        "n", "value", "se", "fold_mean", "within_1se", chosen=pl.int_range(pl.len()) == chosen
    )
    picks = {other.metric.name: _picked(other, rule, simpler) for other in others}
    by_other_losses = {name: position for name, position in picks.items() if position is not None}
    if _is_at_edge(candidates, best):
        edge = f"The best candidate, {candidates.describe(best)}, is at the edge of the grid. Widen it."
        notices = [*notices, edge]
    return Choice(candidates, scores, metric, basis, rule, simpler, best, chosen, by_other_losses, notices)


def _picked(validation: Validation, rule: Rule, simpler: Simpler) -> int | None:
    """The position that the rule picks, if it can. Ties, up to rounding, go to the simpler or the earlier."""
    badness = validation.metric.badness(pl.col("value"))
    tied = validation.pooled.select(badness <= badness.min() + _ROUNDING * badness.min().abs())
    best = _simplest(tied.to_series(), simpler)
    if rule == "min" or best is None:
        return best
    return _simplest(_with_fold_statistics(validation, best)["within_1se"], simpler)


def _simplest(eligible: pl.Series, simpler: Simpler) -> int | None:
    positions = eligible.arg_true()
    return None if positions.is_empty() else int(positions[-1 if simpler == "larger" else 0])


def _with_fold_statistics(validation: Validation, best: int) -> pl.DataFrame:
    # Repeats bring no new rows, so only the folds of one repeat count as observations.
    df = pl.len() / validation.repeats - 1

    def standard_error(score: pl.Expr) -> pl.Expr:
        """As glmnet computes it. Scores are divided by the largest first, so that squares cannot overflow."""
        size, largest = pl.col("size") / pl.col("size").sum(), score.abs().max().clip(lower_bound=1e-300)
        deviation = score / largest - (size * score / largest).sum()
        return pl.when(df > _ROUNDING, ~score.has_nulls()).then(
            largest * ((size * deviation**2).sum() / df).sqrt()
        )

    value = pl.col("value")
    # The rule runs on the square of a root, so that rmse and mse agree.
    judged = value**2 if validation.metric.root else value
    by_fold = _NO_FOLDS if validation.by_fold is None else validation.by_fold
    statistics = by_fold.group_by("candidate").agg(
        se=standard_error(value),
        margin=standard_error(judged),
        fold_mean=pl.when(~value.has_nulls()).then(value.mean()),
    )
    table = validation.pooled.with_row_index("candidate").join(
        statistics, on="candidate", how="left", maintain_order="left"
    )
    badness = validation.metric.badness(judged)
    reach = badness.get(best) + pl.col("margin").get(best)
    return table.with_columns(within_1se=badness <= reach + _ROUNDING * reach.abs())


def _is_at_edge(candidates: Candidates, best: int) -> bool:
    names = list(candidates.names)
    numbers = [name for name in names if isinstance(name, Real) and not isinstance(name, bool)]
    if len(names) < 3 or len(numbers) + names.count(None) < len(names) or candidates.are_numbered:
        return False
    # None, as in max_depth=None, stands for no limit, so there is nothing beyond it.
    return names[best] in ([min(numbers)] if None in names else [min(numbers), max(numbers)])
