"""Whether a user's own scorer gives a score or an error, found by trying it on perfect predictions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class _Fixed(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, predictions: Any) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> Any:
        return self.predictions


def best_at(scorer: Any, X: Any, y: Any, key: str | None = None) -> Literal["min", "max"] | None:
    """Where the scorer's output is for a perfect model, or None if trying it does not tell.

    `key` picks one of its outputs, if it has several.
    """

    def score(predictions: Any) -> float:
        found = scorer(_Fixed(predictions), X, y)
        return float(found[key] if isinstance(found, Mapping) else found)

    try:
        perfect = np.asarray(y, dtype=float)
        # In proportion to y, to stay in the domain of a log; and both ways, since a bias has a sign.
        miss = perfect * np.random.default_rng(0).uniform(0.1, 0.9, perfect.shape)
        with np.errstate(all="ignore"):
            changes = np.array([score(perfect + miss), score(perfect - miss)]) - score(perfect)
    except Exception:  # it needs more of a model than its predictions, and may fail in any way
        return None
    if not changes.any():
        return None
    return "max" if (changes <= 0).all() else "min" if (changes >= 0).all() else None
