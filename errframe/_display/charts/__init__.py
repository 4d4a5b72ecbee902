"""Charts. Each draws a verb's result, and Altair is loaded only when one is drawn."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from errframe._display import require_extra
from errframe._display.charts.captions import Drawable, notes
from errframe._verbs.charts.calibration import Calibration
from errframe._verbs.charts.estimates import Estimates
from errframe._verbs.charts.series import Forecasts
from errframe._verbs.charts.shapes import Cloud, Histogram
from errframe._verbs.explain_change import Change

if TYPE_CHECKING:
    from errframe._display.charts.style import Chart

__all__ = ["OnUse", "notes", "panel", "svg"]

_MODULES = {
    Cloud: "clouds",
    Histogram: "histograms",
    Calibration: "diagonals",
    Estimates: "dots",
    Forecasts: "lines",
    Change: "change",
}


class OnUse:
    """Stands for one of this package's modules, and imports it at its first use."""

    def __init__(self, module: str) -> None:
        self._module = f"{__name__}.{module}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        require_extra("plot", "altair")
        return getattr(import_module(self._module), name)


def panel(data: Drawable, width: int, height: int) -> Chart:
    """A chart without its heading, for a page that gives the `notes` itself."""
    drawn: Chart = OnUse(_MODULES[type(data)]).panel(data, width, height)
    return drawn


def svg(chart: Chart) -> str:
    """A picture for a page. The user's Altair theme is for their own charts, and might point outside it."""
    import vl_convert

    # Altair applies its theme only to a chart at the top level.
    datasets: dict[str, Any] = {}
    spec = chart.to_dict(validate=False, context={"top_level": False, "datasets": datasets})
    spec |= {"datasets": datasets, "padding": 2}
    if "layer" in spec:
        spec["autosize"] = "fit"
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
