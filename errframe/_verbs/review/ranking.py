"""Which model a review is about, and how it stands against the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import polars as pl

from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._verbs.compare import compare
from errframe._verbs.review.scores import LEVEL, Contest, Pair, column_of
from errframe._verbs.standings import standings
from errframe._wording import key_text
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric


@dataclass(frozen=True, eq=False)
class Ranking:
    """The models, best first.

    Attributes:
        table: Each one's `name`, `n`, and scores under `column_of`, with `is_subject` and `is_rival`. Its
            `change`, `verdict` and any `win_rate` are against the rival or, without one, the best.
        losses: The leading one first.
        contest: The subject against the rival or, without one, the model that comes nearest.
        others: How many models there are besides the subject, a rival and a baseline.
        close: Those of them that are not shown to be worse than the subject.
    """

    table: pl.DataFrame
    losses: Sequence[Metric]
    contest: Contest | None
    has_rival: bool
    others: int
    close: Sequence[str]


def name_of(model: Model, cases: Cases) -> str:
    """A bare number would read as a quantity in a sentence, so it goes with its column."""
    is_setting = cases.model_label is not None and isinstance(model.name, Real)
    return f"{cases.model.label} = {key_text(model.name)}" if is_setting else key_text(model.name)


def best_of(scores: pl.DataFrame, loss: Metric, cases: Cases, rival: Model | None) -> Model:
    """The model with the least loss: never the rival, and a baseline only for want of another."""
    table = scores.with_row_index().filter(~_is(rival), pl.col("n") > 0)
    if table.is_empty():
        raise ErrframeValueError("Only the model in `against` has scored rows. Report on it as `pred`.")
    order = [_is(cases.layout.baseline), loss.badness(pl.col(column_of(loss))).round_sig_figs(12), "index"]
    return cases.models[int(table.sort(order, nulls_last=True)["index"][0])]


def ranking(scores: pl.DataFrame, cases: Cases, subject: Model, rival: Model | None) -> Ranking:
    """From a summary of each model. The verdicts are those of `compare`."""
    if best_of(scores, cases.losses[0], cases, rival).name != subject.name:
        # The losses disagree on the winner, so the one that chose the subject must rank the models.
        cases = replace(cases, losses=cases.losses[::-1])
    loss = cases.losses[0]
    names = pl.Series([name_of(model, cases) for model in cases.models], dtype=pl.String)
    table = (
        scores.with_columns(name=names, is_subject=_is(subject), is_rival=_is(rival))
        .join(_verdicts(scores, cases, rival), "model", "left", nulls_equal=True, maintain_order="left")
        .sort(
            loss.badness(pl.col(column_of(loss))), ~pl.col("is_subject"), nulls_last=True, maintain_order=True
        )
    )
    own = table.row(by_predicate=pl.col("is_subject"), named=True)
    others = table.filter(~pl.any_horizontal("is_subject", "is_rival", _is(cases.layout.baseline)))
    others = others.drop_nulls(column_of(loss))
    contest = None
    if rival is not None:
        contest = _contest(own, table.row(by_predicate=pl.col("is_rival"), named=True), own, cases)
    elif others.height:
        # A model that wins on the other loss is the one that the reader must hear of.
        second = cases.losses[-1]
        ahead = (
            others.filter(pl.col(column_of(second)) < own[column_of(second)])
            if second is not loss
            else others.clear()
        )
        nearest = (ahead.sort(column_of(second)) if ahead.height else others).row(0, named=True)
        contest = _contest(own, nearest, nearest if own["verdict"] == "best" else {}, cases)
    is_close = (pl.col("verdict") == "unclear") | (pl.col("verdict") == "best")
    close = others.filter(is_close)["name"].to_list() if rival is None else []
    return Ranking(table, cases.losses, contest, rival is not None, others.height, close)


def _is(model: object) -> pl.Expr:
    """Whether a row of a table of scores is this model's. A baseline need not be among them."""
    return (
        model.in_table if isinstance(model, Model) and model.key is not None else pl.repeat(False, pl.len())
    )


def _verdicts(scores: pl.DataFrame, cases: Cases, rival: Model | None) -> pl.DataFrame:
    """None of them for a loss that has no interval, and so no test."""
    if scores.height > 1 and cases.is_paired and scores[f"{column_of(cases.losses[0])}_low"].count():
        found = standings(cases, LEVEL) if rival is None else compare(cases.against(rival), LEVEL)
        return found.values.select("model", "change", "p", "verdict", pl.col("^win_rate$"))
    untested = {"change": pl.Float64, "p": pl.Float64, "verdict": pl.String}
    return pl.DataFrame(schema={"model": scores["model"].dtype, **untested})


def _contest(
    own: Mapping[str, Any], other: Mapping[str, Any], test: Mapping[str, Any], cases: Cases
) -> Contest:
    pairs = [
        Pair(loss, own[column_of(loss)], other[column_of(loss)])
        for loss in cases.losses
        if own[column_of(loss)] is not None and other[column_of(loss)] is not None
    ]
    p = test.get("p")
    return Contest(other["name"], pairs, None if p is None else test["verdict"] != "unclear", p)
