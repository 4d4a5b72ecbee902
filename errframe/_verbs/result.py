"""What a verb gives: values under stable names, with the user's keys beside them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from errframe._frames.frame import Frame
from errframe._frames.table import Item, Table
from errframe._input.cases import Cases
from errframe._input.request import ScoreOn
from errframe.metrics import Metric
from errframe.units import unit_label


@dataclass(frozen=True)
class Target:
    """What is predicted, in the words that axes and sentences need.

    Attributes:
        unit: The unit of a residual.
        weight: The name of the weights, if there are any.
    """

    name: str
    unit: str | None
    score_on: ScoreOn
    are_times: bool
    has_zone: bool
    weight: str | None

    @classmethod
    def of(cls, cases: Cases) -> Target:
        numbers = cases.numbers
        weight = str(numbers.labels["weight"]) if cases.layout.weighted else None
        has_zone = getattr(numbers.y_dtype, "time_zone", None) is not None
        return cls(
            str(numbers.labels["y"]), numbers.unit, numbers.score_on, numbers.are_times, has_zone, weight
        )

    def labelled(self, text: str, power: float | None = 1) -> str:
        """A title with its unit, for a value in y's unit to this power."""
        unit = unit_label(self.unit, power) if self.score_on == "raw" else f"{self.score_on} scale"
        return f"{text} ({unit})" if unit else text

    def way(self, resid: float) -> str:
        """Which way a prediction with this residual is off."""
        low, high = ("early", "late") if self.are_times else ("low", "high")
        return low if resid > 0 else high

    def title_of(self, metric: Metric) -> str:
        return self.labelled(metric.name, metric.unit_power)


@dataclass(frozen=True, eq=False)
class Result:
    """One row for each segment and model. It holds none of the frame's rows.

    Attributes:
        values: The verb's numbers under stable names, with the internal keys.
        shown: The label of each of those that the user's table has, in order.
        keys: The segment keys, as the user has them.
        model: Each row's model, likewise. The user's table has it if `shows_model`.
        metrics: The metric behind each value that is one.
        notices: What the accessor is to tell the user.
    """

    values: pl.DataFrame
    shown: Mapping[str, str]
    keys: Sequence[Item]
    model: Item
    shows_model: bool
    target: Target
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    notices: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        cases: Cases,
        values: pl.DataFrame,
        shown: Mapping[str, str] | Sequence[str],
        *,
        shows_model: bool = False,
        **more: Any,
    ) -> Result:
        """From a table with the cases' keys. The model is shown anyway, unless `pred` is one name."""
        *keys, model = key_items(cases, values, model=True)
        labels = shown if isinstance(shown, Mapping) else {name: name for name in shown}
        return cls(
            values, labels, keys, model, shows_model or cases.request.names_several, Target.of(cases), **more
        )

    def labelled(self, frame: Frame) -> Table:
        keys = [*self.keys, self.model] if self.shows_model else self.keys
        own = [Item(label, self.values[name]) for name, label in self.shown.items()]
        return Table(frame, [*keys, *own], notices=self.notices)


def key_items(cases: Cases, table: pl.DataFrame, *, model: bool = False) -> list[Item]:
    """The segment keys of a table of scores and then, if asked for or `pred` is not one name, the model."""
    items: list[Item] = []
    for name, column in cases.segment_columns.items():
        repeated = any(column.label == item.label for item in items)
        items.append(Item(column.label, column.restore(table[name]), not repeated))
    if model or cases.request.names_several:
        is_users = cases.model_label is not None
        items.append(Item(cases.model.label, cases.model.restore(table["model"]), is_users))
    return items
