"""The ways in which people write units, and what each must mean."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import errframe as ef

FACTORS = [
    # Scale words
    ("lakh INR", "INR", 1e5),
    ("lakh", "rupees", 1e5),
    ("rupees", "lakh", 1e-5),
    ("lakh", "crore", 0.01),
    ("Lakhs", "lakh INR", 1),
    ("lakh crore INR", "trillion INR", 1),
    ("₹ crore", "Rs", 1e7),
    ("Rs. in lakhs", "₹Cr", 0.01),
    ("USD millions", "dollars", 1e6),
    ("USD (millions)", "$bn", 1e-3),
    ("millions of dollars", "US$", 1e6),
    ("USD MN", "usd", 1e6),
    ("EURmn", "euros", 1e6),
    ("Mn orders", "thousand orders", 1e3),
    ("kUSD", "USD", 1e3),
    ("k$", "$", 1e3),
    ("$k", "USD", 1e3),
    ("K€", "EUR", 1e3),
    ("kPHP", "php", 1e3),
    ("thousand KES", "KES", 1e3),
    ("thousand", "kg", 1e3),
    ("lakh", "INR/month", 1e5),
    # Counts
    ("thousand orders", "orders", 1e3),
    ("orders", "order", 1),
    ("thousand Deliveries", "delivery", 1e3),
    ("thousand boxes", "box", 1e3),
    ("thousand cases", "case", 1e3),
    ("thousand units", "Units", 1e3),
    ("thousand tons", "tons", 1e3),
    ("mt", "mt", 1),
    ("anything (at all", "anything (at all", 1),
    # Pounds follow the other side
    ("thousand pounds", "GBP", 1e3),
    ("£k", "pounds", 1e3),
    ("pounds", "kg", 0.45359237),
    ("pounds/kg", "£/tonne", 1e3),
    ("USD/kg", "USD per pound", 0.45359237),
    # Ratios
    ("percent", "fraction", 0.01),
    ("%", "bps", 100),
    ("per cent", "basis points", 100),
    # Physical units
    ("minutes", "seconds", 60),
    ("Minutes", "HOURS", 1 / 60),
    ("Mins", "s", 60),
    ("ms", "s", 1e-3),
    ("Days", "hrs", 24),
    ("kWh", "MWh", 1e-3),
    ("KWH", "mwh", 1e-3),
    ("MWh", "mWh", 1e9),
    ("MW", "mW", 1e9),
    ("Mbar", "mbar", 1e9),
    ("mN", "N", 1e-3),
    ("MN", "kN", 1e3),
    ("Kgs", "g", 1e3),
    ("thousand tonnes", "kg", 1e6),
    ("metric tons", "quintals", 10),
    ("short ton", "lbs", 2000),
    ("oil barrels", "gallons", 42),
    ("nautical miles", "km", 1.852),
    ("Miles", "KM", 1.609344),
    ("km/h", "m/s", 1 / 3.6),
    ("mph", "kmph", 1.609344),
    ("sq ft", "m²", 0.09290304),
    ("Acres", "sq ft", 43560),
    ("sqft", "sqm", 0.09290304),
    ("Square Feet", "m2", 0.09290304),
    ("cubic metres", "litres", 1e3),
    ("cups", "fluid ounces", 8),
    ("GB", "MB", 1e3),
    ("MMBtu", "Btu", 1e6),
    ("fl oz", "cups", 1 / 8),
    ("USD/fl. oz.", "USD/gallon", 128),
    ("quarters", "months", 3),
    ("USD per quarter", "USD/year", 4),
    ("decades", "years", 10),
    ("ac", "sq ft", 43560),
    ("Kilometres", "megametre", 1e-3),
    ("kilowatt_hour", "MJ", 3.6),
    ("µg/m³", "mg/m3", 1e-3),
    ("hPa", "mbar", 1),
    ("inches", "feet", 1 / 12),
    # Rates
    ("USD/kg", "USD/tonne", 1e3),
    ("lakh INR per sq ft", "INR/sqft", 1e5),
    ("lakh/year", "INR/month", 1e5 / 12),
    ("orders/hour", "orders per day", 24),
    ("USD per thousand orders", "USD/order", 1e-3),
    ("W/(m*K)", "mW/(m*K)", 1e3),
    ("degC/h", "degF/h", 1.8),
    ("delta_degC", "degF", 1.8),
]

TEMPERATURES = [
    ("degC", "degF", 1.8, 32),
    ("°C", "°F", 1.8, 32),
    ("celsius", "Fahrenheit", 1.8, 32),
    ("degrees Celsius", "deg F", 1.8, 32),
    ("℃", "K", 1, 273.15),
    ("K", "°C", 1, -273.15),
    ("°F", "°C", 5 / 9, -160 / 9),
    ("°C", "celsius", 1, 0),
]

REFUSED = [
    ("mt", "kg", "'tonne'"),
    ("MT", "kg", "'tonne'"),
    ("ton", "kg", "'short ton'"),
    ("kg", "thousand Tons", "'short ton'"),
    ("USD/ton", "USD/kg", "'short ton'"),
    ("kt", "kg", "'thousand tonnes'"),
    ("M", "USD", "'million'"),
    ("$M", "USD", "'million USD'"),
    ("USDm", "USD", "'million USD'"),
    ("k", "USD", "'thousand'"),
    ("C", "degF", "'degC'"),
    ("degC", "F", "'degF'"),
    ("pct", "fraction", "'percent'"),
    ("bbl", "litres", "'oil barrel'"),
    ("Mb", "kB", "'megabit'"),
    ("ML", "litres", "'ml'"),
    ("Mm3", "m3", "'million m3'"),
    ("dwt", "tonne", "'pennyweight'"),
    ("M", "thousand", "itself be a scale"),
    # pint would read a tenth of a thou, a million pounds, a milliinch, a millihour and 94 lb.
    ("dth", "m", "in full"),
    ("Mlb", "kg", "in full"),
    ("minch", "m", "in full"),
    ("mhr", "hour", "in full"),
    ("bags", "kg", "in full"),
    ("USD", "EUR", r"ef\.unit\('EUR', times="),
    ("pounds", "EUR", "different things"),
    ("CUP", "litres", "different things"),
    ("php", "watt", "different things"),
    ("kg", "m", "different things"),
    ("ms", "m", "different things"),
    ("USD/kg", "USD", "different things"),
    ("per hour", "km/h", "different things"),
    ("bytes", "percent", "different things"),
    ("rpm", "Hz", "different things"),
    ("orders", "customers", "'orders' has no known size"),
    ("dBm", "mW", "no known size"),
    ("kg**", "g", "no known size"),
    ("GBps", "Gbps", "no known size"),
    ("nan", "g", "no known size"),
    ("(kg", "g", "no known size"),
    ("", "kg", "empty"),
    (None, "kg", "needs `unit`"),
]


def convert(unit, to, values=(0.0, 1.0)):
    return pl.DataFrame({"x": values}).err.convert("x", unit, to)["x"].to_list()


@pytest.mark.parametrize(("unit", "to", "factor"), FACTORS)
def test_factor_is_exact(unit, to, factor):
    assert convert(unit, to) == [0, factor]


@pytest.mark.parametrize(("unit", "to", "factor", "offset"), TEMPERATURES)
def test_temperature_has_an_offset(unit, to, factor, offset):
    assert convert(unit, to) == [offset, factor + offset]


@pytest.mark.parametrize(("unit", "to", "advice"), REFUSED)
def test_refusal_says_what_to_write(unit, to, advice):
    with pytest.raises(ValueError, match=advice) as caught:
        convert(unit, to)
    assert isinstance(caught.value, ef.ErrframeError)


@pytest.mark.parametrize("unit", [None, "USD", "thousand USD"])
@pytest.mark.parametrize("times", [0.5, np.float32(0.5), Decimal("0.5")])
def test_rate_multiplies_the_values_as_they_stand(unit, times):
    assert convert(unit, ef.unit("EUR", times=times)) == [0, 0.5]


@pytest.mark.parametrize("times", [0, -1, float("nan"), float("inf"), None, True, [0.9], pl.Series([0.9])])
def test_bad_rate_is_refused(times):
    with pytest.raises(ef.ErrframeError, match="`times` must be"):
        ef.unit("EUR", times=times)


def test_money_and_counts_do_not_load_pint():
    script = """
import sys, polars as pl, errframe
for unit, to in [("lakh INR", "₹"), ("thousand orders", "order"), ("%", "bps"), ("k$/kg", "USD/kg")]:
    pl.DataFrame({"x": [1.0]}).err.convert("x", unit, to)
assert "pint" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_pint_is_not_a_misspelt_unit():
    script = """
import pickle, sys, polars as pl, errframe
sys.modules["pint"] = None
try:
    pl.DataFrame({"x": [1.0]}).err.convert("x", "kg", "lbs")
except ImportError as error:
    print(pickle.loads(pickle.dumps(error)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("pip install pint\n")
