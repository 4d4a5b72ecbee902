"""What errframe raises and warns."""

import difflib
import inspect
import warnings
from collections.abc import Collection
from typing import Any


class ErrframeError(Exception):
    """The base of every error that errframe raises."""


class ErrframeValueError(ErrframeError, ValueError):
    """An argument or a column holds a value that cannot be used."""


class ErrframeTypeError(ErrframeError, TypeError):
    """An argument or a column is of a type that cannot be used."""


class ErrframeImportError(ErrframeError, ImportError):
    """A feature needs an extra that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f"{feature} needs the `{extra}` extra. Install it: pip install 'errframe[{extra}]'")


class CheckFailed(ErrframeError, AssertionError):
    """A model did not pass `check`. `table` holds every row of the verdict."""

    def __init__(self, message: str, table: Any = None) -> None:
        super().__init__(message)
        self.table = table


class ErrframeWarning(UserWarning):
    """The result is right, but something about it deserves a look."""


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "errframe":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ErrframeWarning, stacklevel=level)


def counted(count: int, noun: str = "row") -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}" + ("" if count == 1 or noun.endswith("s") else "s")


def one_of(argument: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a value that is not among the allowed ones."""
    if not isinstance(value, str | None) or value not in allowed:
        raise ErrframeValueError(
            f"`{argument}` must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )


def suggestion(name: object, known: Collection[object]) -> str:
    """A sentence with the nearest known names, or else the first few."""
    plain = {candidate: str(candidate).strip().casefold() for candidate in known}
    nearest = difflib.get_close_matches(str(name).strip().casefold(), set(plain.values()))
    matches = [candidate for text in nearest for candidate in plain if plain[candidate] == text]
    if matches:
        return f"Did you mean {' or '.join(map(repr, matches))}?"
    more = f" and {len(plain) - 20:,} more" if len(plain) > 20 else ""
    return f"There are: {', '.join(map(repr, list(plain)[:20])) or 'none'}{more}."
