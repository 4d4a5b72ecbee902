"""The size of a physical unit, from pint.

pint joins any prefix to any name, so it finds a unit in most short words: `dth` is a tenth of a thou.
It is therefore shown only names written in full, and symbols in common use.
"""

import re
from fractions import Fraction
from functools import cache
from typing import Any, TypeVar

from errframe.exceptions import ErrframeImportError, ErrframeValueError

T = TypeVar("T")

# Tables map a regular expression for a whole spelling to its meaning.
_ALIASES = {
    r"(°|º|deg(rees?)?) ?c|℃|(deg(rees?)? )?(celsius|centigrade)": "degC",
    r"(°|º|deg(rees?)?) ?f|℉|(deg(rees?)? )?fahrenheit": "degF",
    "kgs?|kilos?": "kg", "gms?": "g", "lbs?": "lb", "quintals?": "decitonne", "kms?": "km", "ft": "ft",
    "ltrs?": "liter", "gals?": "gallon", "cft": "ft**3", "cbm": "m**3", "km[p/]?h": "kph", "mph": "mph",
    "secs?": "s", "mins?": "min", "hrs?": "hour", "wks?": "week", "mos?|mths?": "month", "yrs?": "year",
    "day": "day", "kw": "kW", "kwh": "kWh", "(?-i:M[wW][hH]|mwh)": "MWh", "gwh": "GWh", "mmbtu": "megaBtu",
    "(?-i:KB)": "kB", "ac|acres?": "international_acre", r"fl\.? ?(oz|ounces?)\.?": "fluid_ounce",
    "quarters?|qtrs?": "calendar_quarter", "decades?": "decayear", "metric tonnes?": "tonne",
    "mm ?hg": "mmHg",
}  # fmt: skip
_UNCLEAR = {
    r"(?i:mts?|(k|m|kilo|mega)?tons?)|T": "'tonne', 'million tonnes', 'short ton' or 'long ton'",
    "kts?": "'thousand tonnes' or 'knot'",
    "M|MM|mils?": "'million', 'metre' or 'mm'",
    "k": "'thousand' or 'kelvin'",
    "C": "'degC' or 'coulomb'",
    "F": "'degF' or 'farad'",
    "(?i:pct|pcs?|pp|pts?|points?)": "'percent', 'basis points' or the full name of the unit",
    "(?i:[km]*(bbl|barrel)s?)": "'oil barrel' or 'beer barrel'",
    "(?i:cwts?|hundredweights?)": "'US_hundredweight' or 'UK_hundredweight'",
    "[kKmMgGtT]b": "bytes or bits in full, as in 'megabyte' or 'megabit'",
    "M[lL]": "'ml' or 'megalitre'",
    "N[mM]": "'N*m' or 'nautical mile'",
    "M(Btu|BTU)": "'thousand Btu' or 'MMBtu'",
    "(?i:dwt)": "'tonne' or 'pennyweight'",
    "MM?m": "'thousand' or 'million' before the unit, as in 'million m3', or 'megametre'",
    "gr": "'gram' or 'grain'",
    "Cal(orie)?s?": "'kcal' or 'cal'",
}
# Each symbol, with the prefixes that it takes in practice.
_SYMBOLS = (
    "[nµμumcdhk]?m|in|yds?|mi|nmi|[kM]?ha|[nµμumcdhk]?[lL]|cc|qt|tsp|tbsp|bu|"
    "[pnµμumkMGT]?g|mcg|G?t|ktonnes?|ozs?|ozt|[pnµμumk]?mol|[nµμum]M|"
    "[pnµμum]?s|h|d|a|[kMGT]?Hz|rp[ms]|kn|[fm]ps|deg|m?rad|arc(min|sec)|m?K|deg[KR]|°[KR]|"
    "[µμumkMGTP]?(W|Wh|J)|EJ|k?cal|k?(Btu|BTU)|[kMG]?(toe|eV|VA)|hp|[mkM]?N|lbf|kgf|"
    "[mhkMG]?Pa|[mdkM]?bar|[pk]si|atm|(mm|cm|in)(Hg|H2O)|[nµμumkM]?(V|A|Ah|Ω|ohm)|[µμum]S|[pnµμum]F|"
    "[µμum]?(Sv|Gy)|[kMG]?Bq|lm|lx|([kMGTP]|[KMGTP]i)?B|[kMGT](bits?|bytes?|bps)"
)
# Words that pint has a size for, but that in a table of data count things: its bag is 94 lb of cement.
_EVERYDAY = (
    "are|bag|barn|chain|count|fifth|gamma|grade|hand|jute|kip|lambda|league|link|nit|particle|pi|pixel|"
    "rod|section|shake|shot|slug|strain|turn"
)
_OTHER_NAMES = {
    "metre": "meter", "litre": "liter", "tonne": "metric_ton", "feet": "foot", "inches": "inch",
    "centuries": "century", "revolution": "turn", "atmosphere": "standard_atmosphere",
    "watthour": "watt_hour",
}  # fmt: skip


def in_base_units(name: str) -> tuple[Fraction, Fraction, dict[str, Any]]:
    """A unit's size and zero point in base units, and the powers of those."""
    registry, spelling = _registry(), find(_ALIASES, name) or _for_pint(name)
    try:
        zero, one = (registry.Quantity(Fraction(x), spelling).to_root_units() for x in (0, 1))
        return Fraction(one.magnitude - zero.magnitude), Fraction(zero.magnitude), dict(one.unit_items())
    except Exception:  # pint's parser raises anything from TokenError to AssertionError
        raise _unknown(name) from None


def is_degrees(name: str) -> bool:
    """Whether it is, or may be, Celsius or Fahrenheit."""
    spelling = find(_ALIASES, name) or name
    return spelling in ("degC", "degF", "C", "F", "degree_Celsius", "degree_Fahrenheit")


def find(table: dict[str, T], text: str, flags: re.RegexFlag = re.IGNORECASE) -> T | None:
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, text, flags)), None)


def fold_case(name: str) -> str:
    """Lower the case of a word, but not of a symbol such as mW, Mbar or GBps."""
    is_word = len(name) > 3 and (name.istitle() or name.isupper() or name[1:].islower())
    return name.lower() if is_word and not re.match("(?i)m[^aeiouy]", name) else name


def _for_pint(name: str) -> str:
    """Respell a unit as pint has it, and refuse what pint might misread."""
    if re.fullmatch(r"(?i)(metric|short|long|nautical|fluid|imperial|oil|beer|troy) \w+", name):
        return name.lower().replace(" ", "_")

    def respell(match: re.Match[str]) -> str:
        word = match[0]
        if clear := find(_UNCLEAR, word, re.NOFLAG):
            raise ErrframeValueError(f"{word!r} has several meanings. Write {clear}")
        if alias := find(_ALIASES, word):
            return alias
        for spelling in (word, fold_case(word)):
            if re.fullmatch(_SYMBOLS, spelling) or _is_written_in_full(spelling):
                return spelling
        raise _unknown(name)

    powers = re.sub(r"(?i)^sq(?:uare|\.)? ?(\w+)\.?$", r"\g<1>2", name)
    powers = re.sub(r"(?i)^cu(?:bic|\.)? (\w+)\.?$", r"\g<1>3", powers)
    powers = re.sub(r"(?<=[A-Za-z])([23])\b", r"**\1", powers)
    return re.sub(r"[A-Za-z_µμΩ°][A-Za-z_µμΩ0-9]*", respell, powers)


def _is_written_in_full(word: str) -> bool:
    """Whether it is a unit's name, with its prefix in full too: 'kilometres', but not 'Mmetres'."""
    if re.fullmatch(f"({_EVERYDAY})s?", word):
        return False
    usual = re.sub("|".join(_OTHER_NAMES), lambda match: _OTHER_NAMES[match[0]], word)
    return any(
        usual in (prefix + name, f"{prefix}{name}s") or ("_" in word and word.startswith(prefix))
        for prefix, name, _ in _registry().parse_unit_name(word)
    )


def _unknown(name: str) -> ErrframeValueError:
    return ErrframeValueError(f"{name!r} has no known size. Check the spelling, write the name in full")


@cache
def _registry() -> Any:
    try:
        import pint  # slow to load, and money and counts never need it
    except ImportError as error:
        raise ErrframeImportError("Converting physical units", "units") from error

    registry: Any = pint.UnitRegistry(non_int_type=Fraction)
    registry.define("international_acre = 43560 * foot ** 2")  # pint's own is the US survey acre
    registry.define("calendar_quarter = year / 4")  # pint's own is a weight
    return registry
