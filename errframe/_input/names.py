"""The internal names of columns. The user's labels come back only when a result is labelled.

| name | holds |
|---|---|
| `y`, `weight`, `baseline`, `rival` | Float64 on the scale of scoring, with NaN for a gap |
| `pred0`, `pred1`, … | the same for each model. `Cases.only` copies one model's to `pred` |
| `pred0 at 0.9` | a model's quantile |
| `by0`, `case0`, `cluster0`, `series0`, …, `model`, `time` | keys |
"""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

# The name of the prediction where the rows hold one model.
PRED = "pred"


def as_read(name: str) -> str:
    """The column as it came from the user's frame, in its own dtype."""
    return f"{name}_in"


def as_raw(name: str) -> str:
    """The column as Float64, before any change of unit or scale."""
    return f"{name}_raw"


def named_predictions(models: Iterable[T]) -> dict[str, T]:
    """Each model under the name of its prediction."""
    return {f"pred{i}": model for i, model in enumerate(models)}
