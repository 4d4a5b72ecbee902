"""How wrong is a regression or forecast, where, and is another model better?

Importing errframe adds `.err` to pandas DataFrames, and to polars DataFrames and LazyFrames.
"""

from errframe import metrics
from errframe._display.change import Explanation
from errframe._display.report import Report
from errframe._display.segments import Segments
from errframe._display.selection import Selection
from errframe._input.quantile_models import Quantiles, interval, quantiles
from errframe._input.request import Options
from errframe._input.segments import bins, period
from errframe.accessor import Err, err
from errframe.accessor.plotting import Plot
from errframe.exceptions import CheckFailed, ErrframeError, ErrframeWarning
from errframe.penalties import rescale_penalty
from errframe.units import unit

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
