"""The rules for choosing a candidate, and the statement of a choice."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Generic, Literal, TypeVar

import polars as pl

from errframe._frames.frame import Frame
from errframe._frames.table import Item, Table
from errframe._wording import Readable, rounded
from errframe.exceptions import ErrframeValueError, counted, one_of, warn
from errframe.metrics import Metric

Rule = Literal["min", "1se"]
Simpler = Literal["larger", "smaller"] | None
TableT = TypeVar("TableT")

_MOST_SHOWN = 15


@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidates in ascending order, with their scores.

    Attributes:
        items: The columns that name them in a table.
        label: The parameter that `names` are values of, if there is one.
        scores: `n` and the pooled `value` of each.
        by_fold: The `value` and `size` of each fold of each `candidate`, which is a position.
    """

    frame: Frame
    items: Sequence[Item]
    names: Sequence[Any]
    label: Hashable
    scores: pl.DataFrame
    by_fold: pl.DataFrame | None

    def describe(self, position: int) -> str:
        name = self.names[position]
        text = f"{name:.6g}" if isinstance(name, float) else repr(name)
        return text if self.label is None else f"{self.label} = {text}"


class Selection(Readable, Generic[TableT]):
    """A choice among candidates. Print it for the statement of how it was made.

    Attributes:
        chosen: The chosen candidate.
        table: The candidates, with `n`, the score, `se`, `fold_mean`, `within_1se` and `chosen`.
    """

    _digits = 5

    def __init__(self, chosen: Any, position: int, table: Table, sentences: Sequence[str]) -> None:
        self.chosen = chosen
        self.table: TableT = table.native()
        self._plain = table.plain()
        self._first_shown = max(0, min(position - _MOST_SHOWN // 2, self._plain.height - _MOST_SHOWN))
        cut = f"The {_MOST_SHOWN} candidates around the choice are shown, and .table has all."
        self._statement = [*sentences, *[cut] * (self._plain.height > _MOST_SHOWN)]

    def _sentences(self) -> list[str]:
        return self._statement

    def _shown(self) -> pl.DataFrame:
        shown = self._plain.slice(self._first_shown, _MOST_SHOWN)
        return pl.DataFrame([column for column in shown.get_columns() if column.null_count() < shown.height])


def check_rule(rule: Rule, simpler: Simpler) -> None:
    one_of("rule", rule, ("min", "1se"))
    one_of("simpler", simpler, ("larger", "smaller", None))
    if rule == "1se" and simpler is None:
        raise ErrframeValueError(
            "rule='1se' needs simpler='larger' or 'smaller', to know which way is simpler."
        )


def stated(metric: Metric) -> str:
    """'The loss is mae (mean |r|, where r = y − pred)'."""
    residual = ", where r = y − pred" if re.search(r"\br(?![a-z0-9])", metric.doc) else ""
    return f"The {'score' if metric.goal == 'max' else 'loss'} is {metric.name} ({metric.doc}{residual})"


def chosen_by(candidates: Candidates, metric: Metric, rule: Rule, simpler: Simpler) -> int | None:
    """The position that the rule picks, if it can. Ties, up to rounding, go to the simpler or the earlier."""
    badness = metric.badness(pl.col("value"))
    tied = candidates.scores.select(badness <= badness.min() + 1e-12 * badness.min().abs())
    best = _simplest(tied.to_series(), simpler)
    if rule == "min" or best is None:
        return best
    return _simplest(_with_fold_statistics(candidates, metric, best)["within_1se"], simpler)


def choose(
    candidates: Candidates,
    metric: Metric,
    rule: Rule,
    simpler: Simpler,
    unit: str | None,
    basis: Sequence[str],
    remarks: Sequence[str] = (),
) -> Selection[Any]:
    """Apply the rule. `basis` says how the scores were made, and `remarks` follow the choice."""
    best = chosen_by(candidates, metric, "min", simpler)
    if best is None:
        raise ErrframeValueError(
            f"No candidate has a value of {metric.name}, so none can be chosen. Read their summary."
        )
    table = _with_fold_statistics(candidates, metric, best)
    chosen = chosen_by(candidates, metric, rule, simpler)
    if chosen is None:
        raise ErrframeValueError(f"rule='1se' needs at least two folds, each with a value of {metric.name}.")
    _warn_at_edge(candidates, best)

    def scored(position: int) -> str:
        score = " ".join(filter(None, [rounded(table["value"][position], 5), unit]))
        return f"{candidates.describe(position)}, with {metric.name} {score}"

    among = counted(table.height, "candidate")
    reason = (
        f"best of {among}" if rule == "min" else f"simplest of {among} within one standard error of the best"
    )
    sentences = [
        f"Chose {scored(chosen)}: the {reason}.",
        *[f"The best is {scored(best)}."] * (chosen != best),
        *[_simpler_note(candidates, simpler, chosen)] * (rule == "1se"),
        *basis,
        *remarks,
        "The loss for choosing need not be the loss that the models were fitted with.",
        "The winner's score is optimistic, since the same rows chose it. Report a score from new rows.",
    ]
    table = table.with_columns(chosen=pl.int_range(pl.len()) == chosen)
    names = ["n", "value", "se", "fold_mean", "within_1se", "chosen"]
    own = [Item(metric.name if name == "value" else name, table[name]) for name in names]
    return Selection(
        candidates.names[chosen], chosen, Table(candidates.frame, [*candidates.items, *own]), sentences
    )


def _simpler_note(candidates: Candidates, simpler: Simpler, chosen: int) -> str:
    larger = simpler == "larger"
    which = (
        f"{'later' if larger else 'earlier'} in `pred`"
        if candidates.label is None
        else f"a {simpler} {candidates.label}"
    )
    at_edge = chosen == (len(candidates.names) - 1 if larger else 0)
    return f"Simpler means {which}." + " None simpler was tried, and one might do as well." * at_edge


def _simplest(eligible: pl.Series, simpler: Simpler) -> int | None:
    positions = eligible.arg_true()
    return None if positions.is_empty() else int(positions[-1 if simpler == "larger" else 0])


def _with_fold_statistics(candidates: Candidates, metric: Metric, best: int) -> pl.DataFrame:
    def standard_error(score: pl.Expr) -> pl.Expr:
        """glmnet's. The scores are brought near one first, since their squares may not fit a float."""
        size, unit = pl.col("size") / pl.col("size").sum(), score.abs().max().clip(lower_bound=1e-300)
        deviation = score / unit - (size * score / unit).sum()
        return pl.when(pl.len() > 1, ~score.has_nulls()).then(
            unit * ((size * deviation**2).sum() / (pl.len() - 1)).sqrt()
        )

    value = pl.col("value")
    ruled = value**2 if metric.root else value
    empty = pl.DataFrame(schema={"candidate": pl.UInt32, "value": pl.Float64, "size": pl.Float64})
    by_fold = empty if candidates.by_fold is None else candidates.by_fold
    statistics = by_fold.group_by("candidate").agg(
        se=standard_error(value),
        margin=standard_error(ruled),
        fold_mean=pl.when(~value.has_nulls()).then(value.mean()),
    )
    table = candidates.scores.with_row_index("candidate").join(
        statistics, on="candidate", how="left", maintain_order="left"
    )
    badness = metric.badness(ruled)
    reach = badness.get(best) + pl.col("margin").get(best)
    return table.with_columns(within_1se=badness <= reach + 1e-12 * reach.abs())


def _warn_at_edge(candidates: Candidates, best: int) -> None:
    names = list(candidates.names)
    numbers = [name for name in names if isinstance(name, Real) and not isinstance(name, bool)]
    merely_numbered = candidates.label in ("candidate", None) and names == list(range(len(names)))
    if len(names) < 3 or len(numbers) + names.count(None) < len(names) or merely_numbered:
        return
    # None, as in max_depth=None, stands for no limit, so there is nothing beyond it.
    if names[best] in ([min(numbers)] if None in names else [min(numbers), max(numbers)]):
        warn(f"The best candidate, {candidates.describe(best)}, is at the edge of the grid. Widen it.")
