"""Each plot's way from a request, through its tables, to a chart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from errframe._display import OnUse
from errframe._display.tables import estimates, shapes
from errframe._frames.frame import Ref
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._verbs.summary import Metrics
from errframe._wording import key_text
from errframe.exceptions import ErrframeValueError, one_of
from errframe.metrics.names import MetricLike, resolve_all

if TYPE_CHECKING:
    from errframe._display import estimate_charts, shape_charts
    from errframe._display.style import Chart
else:
    estimate_charts, shape_charts = OnUse("estimate_charts"), OnUse("shape_charts")


def residuals(request: Request, by: By) -> Chart:
    panels = shapes.read_panels(request, by)
    return shape_charts.residuals(panels, shapes.clouds(panels.shown, "resid"))


def actual_vs_pred(request: Request, by: By) -> Chart:
    panels = shapes.read_panels(request, by)
    return shape_charts.actual_vs_pred(panels, shapes.clouds(panels.shown, "actual"))


def distribution(request: Request, by: By) -> Chart:
    panels = shapes.read_panels(request, by)
    return shape_charts.distribution(panels, shapes.histograms(panels.shown))


def concentration(request: Request, by: By, metric: str) -> Chart:
    one_of("metric", metric, ("mae", "mse"))
    power = 1 if metric == "mae" else 2
    panels = shapes.read_panels(request, by, estimates.MOST_MODELS)
    return shape_charts.concentration(
        panels, [shapes.concentration(panel, power) for panel in panels.shown], power
    )


def segments(request: Request, by: By, metrics: Metrics, ci: float | None) -> Chart:
    chosen = resolve_all(metrics or [])
    if not chosen:
        raise ErrframeValueError("plot.segments needs a metric to draw, such as 'mae'.")
    return estimate_charts.segments(estimates.of_segments(request, by, chosen, ci), ci)


def compare(request: Request, against: Ref, metric: MetricLike, level: float, **arguments: Any) -> Chart:
    found = estimates.of_comparison(request, metric, against=against, level=level, **arguments)
    rival = against if request.model is not None else request.frame.label(against)
    return estimate_charts.comparison(found, key_text(rival), level)


def tuning(request: Request, metric: MetricLike, **arguments: Any) -> Chart:
    return estimate_charts.tuning(estimates.of_tuning(request, metric, **arguments))
