"""Turn two spellings of a unit into one factor and offset, in exact fractions."""

import math
import re
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.units import physical
from errframe.units.physical import find, fold_case

# Tables map a regular expression for a whole spelling to its meaning.
_SCALES = {
    "hundreds?|100": 10**2, "thousands?|1,?000|'?000s?": 10**3, "lakhs?|lacs?": 10**5,
    "millions?|(?-i:[mM]ns?)": 10**6, "crores?|crs?": 10**7, "billions?|bns?": 10**9, "trillions?": 10**12,
}  # fmt: skip
_MONEY_SCALES = {"k": 10**3, "mn": 10**6}  # away from a currency, these are kelvins and newtons
_RATIOS = {"fractions?|ratios?": 1, "%|percent(age)?": 100, "bps?|basis points?": 10**4, "ppm": 10**6}
_CODES = (
    "AED|AFN|ALL|AMD|AOA|ARS|AUD|AWG|AZN|BAM|BBD|BDT|BGN|BHD|BIF|BMD|BND|BOB|BRL|BSD|BTN|BWP|BYN|BZD|CAD|CDF|"
    "CHF|CLP|CNY|COP|CRC|CVE|CZK|DJF|DKK|DOP|DZD|EGP|ERN|ETB|EUR|FJD|FKP|GBP|GEL|GHS|GIP|GMD|GNF|GTQ|GYD|HKD|"
    "HNL|HTG|HUF|IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KHR|KMF|KPW|KRW|KWD|KYD|KZT|LAK|LBP|LKR|LRD|LSL|LYD|"
    "MAD|MDL|MGA|MKD|MMK|MNT|MOP|MRU|MUR|MVR|MWK|MXN|MYR|MZN|NAD|NGN|NIO|NOK|NPR|NZD|OMR|PAB|PEN|PGK|PHP|PKR|"
    "PLN|PYG|QAR|RON|RSD|RUB|RWF|SAR|SBD|SCR|SDG|SEK|SGD|SHP|SLE|SOS|SRD|SSP|STN|SYP|SZL|THB|TJS|TMT|TND|TOP|"
    "TRY|TTD|TWD|TZS|UAH|UGX|USD|UYU|UZS|VES|VND|VUV|WST|XAF|XCD|XOF|XPF|YER|ZAR|ZMW|(?-i:CUP|KGS)"
)
_MONEY = {
    r"₹|rs\.?|(indian )?rupees?": "INR", r"(us ?)?(\$|dollars?)": "USD",
    "€|euros?": "EUR", "£|(pounds? )?sterling": "GBP",
}  # fmt: skip
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Unit:
    """A unit with its own rate. Make one with `errframe.unit`."""

    name: str
    times: Any


@dataclass(frozen=True)
class Conversion:
    """reported = value * factor + offset, times the column `rate` if there is one."""

    factor: float = 1.0
    offset: float = 0.0
    rate: Any = None
    label: str | None = None


def unit(name: str, *, times: Any) -> Unit:
    """A unit to report in that needs a rate, such as another currency. Pass it as `to`.

    y is multiplied by `times` as it stands, so `unit` is not needed and plays no part: for y in
    thousands of dollars, the rate is euros per thousand dollars.

    Args:
        name: The label of the reported unit.
        times: A positive number, or a column (a name or a polars expression) with each row's rate.

    Examples:
        >>> import errframe as ef
        >>> ef.unit("EUR", times=0.92)
        Unit(name='EUR', times=0.92)
    """
    if not isinstance(name, str):
        raise ErrframeTypeError(f"A unit's name must be text, such as 'EUR', not {name!r}.")
    if isinstance(times, bool | Sized | None) and not isinstance(times, str | tuple):
        raise ErrframeTypeError(
            f"`times` must be a number or a column, not {type(times).__name__}. "
            "For a rate that varies by row, add it to the frame and give the column's name."
        )
    if isinstance(times, Real | Decimal) and not 0 < float(times) < math.inf:
        raise ErrframeValueError(f"`times` must be a positive, finite number, not {times}.")
    return Unit(name, times)


def conversion(unit: str | None, to: str | Unit | None) -> Conversion:
    """How to take values in `unit` to `to`."""
    if not isinstance(unit, str | None):
        raise ErrframeTypeError(f"`unit` must be text, such as 'USD', not {unit!r}. A rate goes in `to`.")
    if to is None:
        return Conversion(label=unit)
    if isinstance(to, Unit):
        if isinstance(to.times, Real | Decimal):
            return Conversion(float(to.times), label=to.name)
        return Conversion(rate=to.times, label=to.name)
    if not isinstance(to, str):
        raise ErrframeTypeError(f"`to` must be text or ef.unit(name, times=rate), not {to!r}.")
    if unit is None:
        raise ErrframeValueError(
            f"to={to!r} needs `unit`, the unit that the values are in now. "
            f"To label them without converting, pass unit={to!r} alone."
        )
    try:
        factor, offset = (1, 0) if unit == to else _factor_and_offset(unit, to)
    except ErrframeValueError as cause:
        raise ErrframeValueError(
            f"Cannot convert {unit!r} to {to!r}: {cause}, or give the rate: to=ef.unit({to!r}, times=rate)."
        ) from None
    return Conversion(float(factor), float(offset), label=to)


def unit_label(label: str | None, power: float | None) -> str | None:
    """The unit of a metric that scales as y to this power."""
    if not label or not power:
        return None
    if power == 1:
        return label
    base = label if label.isalpha() or len(label) == 1 else f"({label})"
    return base + (f"{power:g}".translate(_SUPERSCRIPTS) if power == int(power) else f"^{power:g}")


def has_true_zero(label: str | None) -> bool:
    """False for Celsius and Fahrenheit, of which a percentage means nothing. Unknown units have one."""
    return not physical.is_degrees((label or "").strip())


def _factor_and_offset(unit: str, to: str) -> tuple[Fraction, Fraction]:
    """The factor and offset. Names on both sides cancel, so only what differs has to be understood."""
    (scale, source), (to_scale, target) = _parse(unit), _parse(to)
    source, target = _in_context(source, target), _in_context(target, source)
    terms = [(name, -1 if i else 1) for i, name in enumerate(source) if name]
    terms += [(name, 1 if i else -1) for i, name in enumerate(target) if name]
    net: Counter[str] = Counter()
    for name, power in terms:
        net[_singular(name)] += power
    factor, zeros, dimensions = scale / to_scale, [], Counter[str]()
    for name, power in terms:
        if net[_singular(name)]:
            size, zero, bases = _in_base_units(name)
            factor *= size**power
            zeros.append(zero / size)
            dimensions.update({base: exponent * power for base, exponent in bases.items()})
    if any(dimensions.values()):
        raise ErrframeValueError("they measure different things. Correct the units")
    # A temperature in a rate, or given as a difference, has no zero point.
    if len(terms) == len(zeros) == 2 and len(source) == len(target) == 1 and "delta" not in unit + to:
        return factor, zeros[0] * factor / scale - zeros[1] / to_scale
    return factor, Fraction(0)


def _parse(text: str) -> tuple[Fraction, list[str]]:
    """'lakh Rs per acre' is (100000, ['INR', 'acre']): the scale, then the numerator and denominators."""
    if not text.strip():
        raise ErrframeValueError("a unit is empty. Name it")
    text = re.sub(r"(?i)\bper cent\b", "percent", text)
    # Brackets and "in" are padding: "USD (millions)", "Rs in lakhs".
    text = re.sub(rf"(?i)\((?:in )?([^()/]*)\)(?![\^*²³])|\bin ({'|'.join(_SCALES)})\b", r" \1\2 ", text)
    # Part a currency from an attached scale: "kUSD", "$bn".
    text = re.sub(rf"(?i)\b(k|m|mn|bn|cr)?({_CODES})(k|m|mn|bn|cr)?\b|([₹$€£])", r" \1 \2\4 \3 ", text)
    scale, names = Fraction(1), list[str]()
    for part in re.split(r"(?i)/|\bper\b", text):
        scales = _SCALES | _MONEY_SCALES if _has_money(part) else _SCALES
        words: list[str] = []
        for word in part.split():
            if size := find(scales, word):
                scale *= Fraction(size) ** (-1 if names else 1)
            elif words or word.lower() != "of":
                words.append(word)
        name = " ".join(words)
        names.append((find(_MONEY, name) or name) if part.strip() else "1")
    return scale, names


def _in_context(names: list[str], other: list[str]) -> list[str]:
    """Read a bare scale word, and 'pounds', in the light of the other side."""
    if not names[0] and re.fullmatch("[kKmMB]|MM", other[0]):
        raise ErrframeValueError(
            f"{other[0]!r} may itself be a scale. Write it in full, as in 'million' or 'metre'"
        )
    if names == [""]:
        return other
    settled = [names[0] or other[0], *names[1:]]
    for i, (name, facing) in enumerate(zip(settled, other, strict=False)):
        if _singular(name) == "pound" and _has_money(facing):
            settled[i] = "GBP"
    return settled


def _in_base_units(name: str) -> tuple[Fraction, Fraction, dict[str, Any]]:
    """A unit's size and zero point in base units, and the powers of those."""
    if re.fullmatch(_CODES, name, re.IGNORECASE):
        return Fraction(1), Fraction(0), {name.upper(): 1}
    if parts := find(_RATIOS, name):
        return Fraction(1, parts), Fraction(0), {"fraction": 1}
    if _has_money(name):
        raise ErrframeValueError(
            f"{name!r} is unclear. Write a currency and a scale word, as in 'million USD'"
        )
    return physical.in_base_units(name)


def _singular(name: str) -> str:
    """A key that a noun shares with its plural: order and Orders, box and boxes."""
    name = re.sub(r"(?<=..[^s])s$", "", fold_case(name))  # ms is not the plural of m
    return re.sub(r"(?<=..[^aeiou])ie$", "y", re.sub(r"(s|x|ch|sh)e$", r"\1", name))


def _has_money(text: str) -> bool:
    return any(re.fullmatch("|".join([_CODES, *_MONEY]), word, re.IGNORECASE) for word in text.split())
