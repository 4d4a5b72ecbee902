"""What is predicted, in the words that axes and sentences need."""

from __future__ import annotations

from dataclasses import dataclass

from errframe._input.numbers import read_numbers
from errframe._input.request import Request, ScoreOn
from errframe.metrics import Metric
from errframe.units import unit_label


@dataclass(frozen=True)
class Target:
    """The actuals' name, and the unit and scale of a residual.

    Attributes:
        weight: The name of the weights, if there are any.
    """

    name: str
    unit: str | None
    score_on: ScoreOn
    are_times: bool
    has_zone: bool
    weight: str | None

    @classmethod
    def of(cls, request: Request) -> Target:
        numbers = read_numbers(request, {"y": request.y})
        weight = None if request.weight is None else str(request.frame.label(request.weight))
        has_zone = getattr(numbers.columns["y_in"].dtype, "time_zone", None) is not None
        return cls(
            str(numbers.labels["y"]), numbers.unit, request.score_on, numbers.are_times, has_zone, weight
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
