"""The rows of the models and segments that a chart of single rows has room for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.row_loss import linearised
from errframe._frames.rows import Rows, stacked
from errframe._input.cases import Cases, values_of
from errframe._input.models import Model
from errframe._input.names import as_raw
from errframe._verbs.result import Target
from errframe._wording import keys_text
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

MOST_PANELS = 12
MOST_COLOURS = 6
Shape = TypeVar("Shape")

_WEIGHT = Metric.derived(lambda s: s.weight())


@dataclass(frozen=True, eq=False)
class Panels(Generic[Shape]):
    """A shape for each model in each segment.

    Attributes:
        counts: The number of scored rows behind each.
        total: How many there would be, if all had room.
        by_series: Rows are weighted so that each series counts as it does in `average`.
    """

    shapes: Sequence[Shape]
    labels: Sequence[str]
    counts: Sequence[int]
    total: int
    target: Target
    by_series: bool
    notices: Sequence[str]


@dataclass(frozen=True, eq=False)
class PanelChoice:
    """Audited cases, and the rows of their table of scores that get a panel."""

    cases: Cases
    table: pl.DataFrame
    total: int
    notices: Sequence[str]

    def rows(self, loss: Metric | None = None) -> Rows:
        """`panel`, `weight`, and the row's `loss` or else its `actual`, `predicted` and `resid`.

        A row comes once for each model, so that one pass serves all panels.
        """
        cases, rows = self.cases, self.cases.rows
        layout, average = cases.layout, cases.average
        weight = layout.weight
        if average and average.weighted:
            weight *= pl.col("average_weight")
        if average or loss:
            segments = cases.segmented([*cases.by, *(average.series if average else ())])
            rows, forms = linearised(segments, {"weight": _WEIGHT, "loss": loss or _WEIGHT})
            if "loss" not in forms[0]:
                raise no_row_loss(loss or _WEIGHT)

        def columns(i: int, model: Model) -> dict[str, pl.Expr]:
            own = {"weight": weight / forms[i]["weight"].pseudo_value if average else weight}
            if loss:
                return own | {"loss": forms[i]["loss"].loss}
            return own | {
                "predicted": on_axis(cases, model.point),
                "resid": pl.col("y") - pl.col(model.point),
            }

        places = [self._place(i) for i in range(len(layout.models))]
        each = [
            columns(i, model) | {"panel": place}
            for i, (model, place) in enumerate(zip(layout.models, places, strict=True))
            if place is not None
        ]
        shared = {} if loss else {"actual": on_axis(cases, "y")}
        if "row" in rows.schema:
            shared["row"] = pl.col("row")
        rows = rows.pipe(stacked(shared, each))
        return rows.pipe(lambda part: part.filter(pl.col("panel").is_not_null(), pl.col("weight") > 0))

    @property
    def labels(self) -> list[str]:
        cases, table = self.cases, self.table
        parts = [values_of(column, table[key]) for key, column in cases.segment_columns.items()]
        if cases.request.names_several or not parts:
            parts.append(cases.model_names(table["model"]))
        return [keys_text(names) for names in zip(*parts, strict=True)]

    def models(self) -> list[Cases]:
        """The scored rows of each model that has a panel."""
        cases = self.cases
        return [cases.only(each).scored() for each in cases.models if self.table.filter(each.in_table).height]

    def with_shapes(self, shapes: Sequence[Shape]) -> Panels[Shape]:
        counts, by_series = self.table["n"].to_list(), self.cases.average is not None
        return Panels(shapes, self.labels, counts, self.total, Target.of(self.cases), by_series, self.notices)

    def _place(self, position: int) -> pl.Expr | None:
        """The panel of each row, for one of the layout's models. None if that has no panel."""
        layout, table = self.cases.layout, self.table.with_row_index("panel")
        own = layout.scores_of(position, table)
        if own.is_empty():
            return None
        counts = layout.counts(layout.models[position])
        return pl.coalesce(
            pl.when(
                pl.lit(True) if counts is None else counts,
                *(pl.col(key).eq_missing(pl.lit(row[key]).first()) for key in self.cases.keys),
            ).then(pl.lit(row["panel"][0], pl.UInt8))
            for row in own.iter_slices(1)
        )


def choose_panels(
    cases: Cases, most: int = MOST_PANELS, loss: Metric | None = None, among: pl.Expr | bool = True
) -> PanelChoice:
    """Pick at most `most` panels: those with the most rows, and then the least loss.

    Args:
        loss: A metric that must be defined in a panel. The chart shares its refusals and notices.
        among: The rows of a table of scores that may have a panel.
    """
    if cases.average and cases.average.scaled_only and not (loss and loss.is_scaled):
        cases = cases.pooled()
    scores = measure(cases, {"weight": _WEIGHT} | ({"loss": loss} if loss else {}))
    table = scores.table.with_row_index().filter(pl.col("weight") > 0, among)
    if loss:
        table = table.drop_nulls("loss")
    total = table.height
    if total > most:
        own = cases.losses[0] if all(model.column("point") for model in cases.layout.models) else _WEIGHT
        losses = measure(scores.cases, {"loss": own}).table["loss"].gather(table["index"])
        order = [-pl.col("n"), own.badness(pl.lit(losses)), pl.col("index")]
        table = table.sort(order, nulls_last=True).head(most).sort("index")
    return PanelChoice(scores.cases, table, total, scores.notices)


def on_axis(cases: Cases, name: str) -> pl.Expr:
    """An actual or a prediction as an axis takes it: a time is in milliseconds since 1970."""
    return (pl.col(as_raw(name)) + pl.col("origin")) * 1000 if cases.numbers.are_times else pl.col(name)


def no_row_loss(metric: Metric) -> ErrframeValueError:
    return ErrframeValueError(
        f"{metric.name} is not made of a loss on each row, so it cannot be shared out among the rows. "
        "Pass a `metric` such as 'mae', 'mse' or 'poisson'."
    )
