"""How the miss differs between small and large predictions.

The search adjusts for this, so the result reports it in a sentence of its own.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from errframe._methods.search.profile import Profile

_END = 0.1
_LEAST_RATIO, _STANDARD_ERRORS, _FEWEST_ROWS = 1.2, 3, 10


class Miss(NamedTuple):
    """The mean absolute error of some rows, and their mean absolute actual."""

    size: float
    actual: float


@dataclass(frozen=True)
class Growth:
    """The smallest tenth of the predictions against the largest. What does not clearly differ is None.

    Attributes:
        loss_ratio: How many times worse the metric is in the largest.
    """

    misses: tuple[Miss, Miss] | None = None
    loss_ratio: float | None = None


def growth(profile: Profile, powers: Sequence[float]) -> Growth:
    """Compare the two ends of a profile. It has the loss's terms and, for a point, `miss` and `actual`."""
    if (ends := profile.ends(_END)) is None or min(end["rows"] for end in ends) < _FEWEST_ROWS:
        return Growth()
    low, high = ends
    misses = ratio = None
    if "miss" in low and differ(ends, "miss"):
        misses = Miss(low["miss"], low["actual"]), Miss(high["miss"], high["actual"])
    terms = {f"term{i}": power for i, power in enumerate(powers)}
    if terms and differ(ends, "term0") and all(low[name] and high[name] for name in terms):
        ratio = math.prod((high[name] / low[name]) ** power for name, power in terms.items())
    return Growth(misses, ratio if ratio and max(ratio, 1 / ratio) > _LEAST_RATIO else None)


def differ(ends: Sequence[Mapping[str, float]], name: str) -> bool:
    """Whether a value clearly differs between the two ends of a profile."""
    low, high = sorted(end[name] for end in ends)
    error = math.hypot(*(end[f"{name} error"] for end in ends))
    return high > _LEAST_RATIO * low and high - low > _STANDARD_ERRORS * error
