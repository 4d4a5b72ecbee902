"""Numbers and keys as a person would write them."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable
from decimal import Decimal

NOT_DEFINED = "–"
MISSING, OTHER = "(missing)", "(other)"


def rounded(value: float | None, digits: int = 3) -> str:
    """About three significant digits: 0.0123, 4.5, 1,230."""
    if value is None or not math.isfinite(value):
        return NOT_DEFINED
    if value == 0:
        return "0"
    short = f"{value:.{digits}g}"
    if not 1e-4 <= abs(value) < 1e15:
        return short
    return f"{Decimal(short):,f}"


def quantity(value: float | None, unit: str | None) -> str:
    return f"{rounded(value)} {unit}" if unit and value is not None else rounded(value)


def percent(fraction: float | None) -> str:
    """0.4%, 4.5%, 45%, 99.7%: never rounded to none or all."""
    if fraction is None or not math.isfinite(fraction):
        return NOT_DEFINED
    if 0.995 <= abs(fraction) < 1 - 1e-12:
        return f"{math.trunc(fraction * 1000) / 10}%"
    return f"{rounded(100 * fraction, 2 if abs(fraction) < 1 else 3)}%"


def signed(value: float, digits: int = 3) -> str:
    """+4.5, -12."""
    return f"+{rounded(value, digits)}" if value > 0 else rounded(value, digits)


def change_text(fraction: float | None) -> str:
    """+4.5%, -12%."""
    return f"+{percent(fraction)}" if fraction is not None and fraction > 0 else percent(fraction)


def key_text(value: object) -> str:
    """A segment's key or a model's name. Unlike a measured number, it keeps the digits that identify it."""
    if value is None:
        return MISSING
    if isinstance(value, dt.datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def keys_text(values: Iterable[object]) -> str:
    """Several keys as one label."""
    return " · ".join(map(key_text, values))


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long labels often differ only at one end."""
    return text if len(text) <= most else f"{text[: most * 3 // 5]}…{text[-(most * 2 // 5 - 1) :]}"
