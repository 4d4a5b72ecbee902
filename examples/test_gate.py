"""A release gate for a model of flight times. Run it with `pytest examples/test_gate.py`.

`gbm` is the candidate, and `ridge` is the model in production. A failed check is an AssertionError
whose message lists the segments at fault.
"""

from pathlib import Path

import polars as pl
import pytest

import errframe as ef


@pytest.fixture(scope="module")
def e():
    flights = pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet")
    # Flights of one day share its weather, so they are not independent evidence.
    return ef.err(flights)("air_time", "gbm", unit="min", cluster="date")


@pytest.mark.parametrize("by", ["origin", ef.bins("distance", q=5), ef.period("date", "1mo")])
def test_no_segment_gets_worse(e, by):
    e.check(against="ridge", by=by, tolerance=0.02)


def test_the_typical_miss_is_under_seven_minutes(e):
    e.check(limit=7, by="origin")


def test_it_leans_by_less_than_a_minute(e):
    e.check(metric="bias", limit=1, by="origin")


def test_the_gate_stops_a_worse_model(e):
    with pytest.raises(ef.CheckFailed, match="worse: 'linear' overall"):
        e.check(pred="linear", against="ridge")
