"""The one place that warns. Below the accessor, a notice is a value that travels with its result."""

import inspect
import warnings
from collections.abc import Iterable

from errframe.exceptions import ErrframeWarning


def give(notices: Iterable[str]) -> None:
    """Warn of each notice once, at the first line of the call stack that is outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "errframe":
        level, frame = level + 1, frame.f_back
    for notice in dict.fromkeys(notices):
        warnings.warn(notice, ErrframeWarning, stacklevel=level)
