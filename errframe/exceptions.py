"""What errframe raises and warns."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any, ClassVar


class ErrframeError(Exception):
    """The base of every error that errframe raises."""


class ErrframeValueError(ErrframeError, ValueError):
    """An argument or a column holds a value that cannot be used."""


class ErrframeTypeError(ErrframeError, TypeError):
    """An argument or a column is of a type that cannot be used."""


class ErrframeImportError(ErrframeError, ImportError):
    """A feature needs a package that is not installed."""

    # The packages themselves, since errframe is on no registry from which pip could get an extra.
    _PACKAGES: ClassVar = {
        "dask": '"dask[dataframe,distributed]"',
        "report": "altair jinja2 vl-convert-python",
        "sklearn": "joblib scikit-learn tqdm",
        "units": "pint",
    }

    def __init__(self, feature: str, group: str) -> None:
        super().__init__(feature, group)
        self.msg = (
            f"{feature} needs a package that cannot be imported. Run: pip install {self._PACKAGES[group]}"
        )


class CheckFailed(ErrframeError, AssertionError):
    """A model did not pass `check`. `table` holds every row of the verdict."""

    def __init__(self, message: str, table: Any = None) -> None:
        super().__init__(message)
        self.table = table


class ErrframeWarning(UserWarning):
    """The result is right, but something about it deserves a look."""


def counted(count: int, noun: str = "row") -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}" + ("" if count == 1 or noun.endswith("s") else "s")


def listed(texts: Iterable[str], most: int = 20, *, of: int | None = None, between: str = ", ") -> str:
    """'a, b and 3 more'. `of` is how many there are in all, if `texts` holds only the first few."""
    texts = list(texts)
    left = (len(texts) if of is None else of) - len(texts[:most])
    shown = between.join(texts[:most])
    return f"{shown}{between.lstrip(',')}and {left:,} more" if left > 0 else shown


def one_of(argument: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a value that is not among the allowed ones."""
    if not isinstance(value, str | None) or value not in allowed:
        raise ErrframeValueError(
            f"`{argument}` must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )


def suggestion(name: object, known: Collection[object]) -> str:
    """A sentence with the nearest known names, or else the first few."""
    plain = {candidate: str(candidate).strip().casefold() for candidate in known}
    wanted = str(name).strip().casefold()
    nearest = difflib.get_close_matches(wanted, set(plain.values()), cutoff=0.6)
    # Very short names share letters by chance, as "by" and "y" do.
    nearest = [text for text in nearest if min(len(text), len(wanted)) > 2 or text == wanted]
    matches = [candidate for text in nearest for candidate in plain if plain[candidate] == text]
    if matches:
        return f"Did you mean {' or '.join(map(repr, matches))}?"
    return f"There are: {listed(map(repr, plain)) or 'none'}."
