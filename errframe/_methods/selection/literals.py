"""Python values of mixed types in one polars column, as a grid such as `["sqrt", 0.5, 3]` needs."""

import ast
from collections.abc import Sequence
from typing import Any

import polars as pl

# Text, in a type of its own so that a user's text "0.5" is never taken for a number.
LITERALS = pl.Categorical(pl.Categories("literals", namespace="errframe"))


def as_literals(values: Sequence[Any]) -> pl.Series:
    def written(value: Any) -> str:
        return value if isinstance(value, str) and from_literal(value) == value else repr(value)

    return pl.Series([None if value is None else written(value) for value in values], dtype=LITERALS)


def from_literal(text: Any) -> Any:
    """The value that the text spells, or else the text: an estimator, for one, has no literal."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        return text
