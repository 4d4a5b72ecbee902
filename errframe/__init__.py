"""How wrong is a regression or forecast, where, and is another model better?

Importing errframe adds `.err` to pandas DataFrames, and to polars DataFrames and LazyFrames.
"""

import importlib as _importlib
from typing import TYPE_CHECKING

from errframe import metrics
from errframe._display.selection import Selection
from errframe._input.quantile_models import Quantiles, interval, quantiles
from errframe._input.request import Options
from errframe._input.segments import bins, period
from errframe.accessor import Err, err
from errframe.exceptions import CheckFailed, ErrframeError, ErrframeWarning
from errframe.penalties import rescale_penalty
from errframe.units import unit

if TYPE_CHECKING:
    from errframe._display.change import Explanation
    from errframe._display.report import Report
    from errframe._display.segments import Segments
    from errframe.accessor.plotting import Plot

__version__ = "0.2.0"
__all__ = [
    "CheckFailed",
    "Err",
    "ErrframeError",
    "ErrframeWarning",
    "Explanation",
    "Options",
    "Plot",
    "Quantiles",
    "Report",
    "Segments",
    "Selection",
    "bins",
    "err",
    "interval",
    "metrics",
    "period",
    "quantiles",
    "rescale_penalty",
    "unit",
]

# These come with the larger verbs, which are loaded on first use.
_ON_USE = {
    "Explanation": "_display.change",
    "Plot": "accessor.plotting",
    "Report": "_display.report",
    "Segments": "_display.segments",
}


def __getattr__(name: str) -> type:
    if name not in _ON_USE:
        raise AttributeError(f"module 'errframe' has no attribute {name!r}")
    found: type = getattr(_importlib.import_module(f"errframe.{_ON_USE[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
