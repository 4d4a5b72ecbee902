"""Cross-validation splits, as positions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import _num_samples


class Split(NamedTuple):
    train: Any
    test: Any


def splits_of(splitter: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    """scikit-learn takes anything that indexes rows as a split: positions, masks or slices."""
    rows = np.arange(_num_samples(X))
    return [Split(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
