import datetime as dt
import math
import random
from itertools import pairwise

import polars as pl
import pytest

import errframe as ef
from tests.backends import columns, only


def scales(df, **options):
    result = columns(df.err.with_naive_scale("y", **{"time": "t"} | options))
    return list(zip(result["naive_mae"], result["naive_mse"], strict=True))


def history(shape):
    rng = random.Random(0)
    step = 2 if shape == "every other" else 1
    lengths = {"a": 20, None: 15, "short": 2}
    rows = [(name, t * step - 3, rng.uniform(0, 9)) for name, n in lengths.items() for t in range(n)]
    if shape == "gaps":
        rows = [row for row in rows if rng.random() < 0.7]
    if shape == "missing":
        rows = [(name, t, rng.choice([y, y, y, y, None, math.nan])) for name, t, y in rows]
    if shape == "shuffled":
        rng.shuffle(rows)
    return rows


def by_loop(rows, series, season, cutoff):
    if cutoff is None:
        return None, None
    seen = {t: y for name, t, y in rows if name == series and t <= cutoff and y is not None and y == y}
    pairs = (
        pairwise(sorted(seen)) if season is None else [(t - season, t) for t in seen if t - season in seen]
    )
    errors = [seen[later] - seen[earlier] for earlier, later in pairs]
    if not errors:
        return None, None
    return pytest.approx((sum(map(abs, errors)) / len(errors), sum(e * e for e in errors) / len(errors)))


@pytest.mark.parametrize("shape", ["regular", "every other", "gaps", "missing", "shuffled"])
@pytest.mark.parametrize("season", [None, 4])
def test_agrees_with_a_loop(frame, shape, season):
    rows = history(shape)
    train = frame(pl.DataFrame(rows, schema=["id", "t", "y"], orient="row"))
    asked = [(name, cutoff) for cutoff in (9, None, -3, 99, 2) for name in ("short", "new", None, "a")]
    df = pl.DataFrame(asked, schema=["id", "cutoff"], orient="row")
    options = {"train": train, "by": "id", "season": season}
    whole = [by_loop(rows, name, season, math.inf) for name, _ in asked]
    assert scales(frame(df.drop("cutoff")), **options) == whole
    assert scales(frame(df), **options) == [by_loop(rows, name, season, c) for name, c in asked]


def test_calendar_seasons(frame):
    df = frame({"y": [0]})
    month_ends = pl.date_range(dt.date(2023, 1, 1), dt.date(2024, 12, 1), "1mo", eager=True).dt.month_end()
    train = frame({"t": month_ends, "y": range(24)})
    assert scales(df, train=train, season="1mo") == [(1, 1)]
    assert scales(df, train=train, season="1y") == [(12, 144)]
    hours = pl.datetime_range(
        dt.datetime(2024, 10, 25), dt.datetime(2024, 10, 29), "1h", time_zone="Europe/Paris", eager=True
    )
    train = frame({"t": hours, "y": hours.dt.hour()})
    assert scales(df, train=train, season="1d") == [(0, 0)]
    assert scales(df, train=train, season="24h")[0][0] > 0


def test_without_history_rows_stay(frame):
    train = pl.DataFrame({"t": [1], "y": [1.0]})
    for rows in (train, train.clear()):
        for options in ({}, {"season": 2}, {"cutoff": "c"}):
            assert scales(frame({"c": [5, 6]}), train=frame(rows), **options) == [(None, None)] * 2


def test_one_cutoff_for_all_rows_may_be_a_literal():
    df = pl.DataFrame({"t": [1, 2, 3], "y": [1, 2, 9]})
    assert scales(df, train=df, cutoff=pl.lit(2)) == [(1, 1)] * 3


def test_durations_are_scaled_in_seconds(frame):
    train = frame({"t": [1, 2], "y": [dt.timedelta(minutes=1), dt.timedelta(minutes=2)]})
    df = frame({"y": [dt.timedelta(minutes=5)], "p": [dt.timedelta(minutes=3)]})
    assert scales(df, train=train) == [(60, 3600)]
    scaled = df.err.with_naive_scale("y", train=train, time="t")
    assert only(scaled.err.summary("y", "p", metrics="mase"))["mase"] == pytest.approx(2)


def test_remembered_options_and_taken_names(frame):
    df = frame({"y": [5], "w": [2], "naive_mae": ["mine"]})
    e = df.err("y", time="t", weight="w", unit="km", to="m")
    with pytest.warns(ef.ErrframeWarning, match="keeps its own 'naive_mae'"):
        result = e.with_naive_scale(train=frame({"t": [1, 2], "y": [1, 4]}))
    assert type(result) is type(df)
    assert columns(result) == columns(df) | {"naive_mae_err": [3], "naive_mse": [9]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": None}, "needs `train`"),
        ({"time": None}, "`time` is needed"),
        ({"by": None}, "In `train`: Rows are repeated for 1 key, such as t=1"),
        ({"time": "id"}, "In `train`: `time` column 'id' holds text"),
        ({"weight": "y"}, "cannot use `weight`"),
        ({"to": "m"}, "cannot use `to`"),
    ],
)
def test_refusals(frame, options, message):
    df = frame({"id": ["a", "b"], "t": [1, 1], "y": [1, 2]})
    with pytest.raises(ef.ErrframeError, match=message):
        scales(df, **{"train": df, "by": "id"} | options)


def test_days_are_counted_on_the_frames_clock_whatever_zone_train_is_in(frame):
    t = pl.datetime_range(
        dt.date(2024, 3, 28), dt.date(2024, 4, 3), "1h", time_zone="Europe/London", eager=True
    )
    local = pl.DataFrame({"t": t, "y": t.dt.hour()})
    train = local.head(-1).with_columns(pl.col("t").dt.convert_time_zone("UTC"))
    assert scales(frame(local.tail(1)), train=frame(train), season="1d") == [(0, 0)]


def test_minutes_do_not_pass_for_months(frame):
    df = frame({"t": [dt.datetime(2024, month, 1) for month in (1, 2, 3)], "y": [1, 2, 3]})
    with pytest.raises(ef.ErrframeError, match="months are 'mo'"):
        scales(df, train=df, season="12m")
    with pytest.raises(ef.ErrframeError, match="months are 'mo'"):
        df.err.with_baseline("y", "seasonal_naive", train=df, time="t", season="12m")


def test_without_a_cutoff_each_series_stops_before_its_own_scored_period(frame):
    train = frame({"id": list("aaaabbbbcc"), "t": [1, 2, 3, 4] * 2 + [3, 4], "y": [1, 2, 4, 24] * 2 + [1, 9]})
    df = frame({"id": list("aabcc"), "t": [4, 3, 4, 3, 4]})
    assert scales(df, train=train, by="id") == [(1, 1), (1, 1), (1.5, 2.5), (None, None), (None, None)]


def test_fitted_values_are_scaled_by_the_whole_history(frame):
    df = frame({"t": [1, 2, 3], "y": [1, 2, 5]})
    assert scales(df, train=df) == [(2, 5)] * 3


@pytest.mark.parametrize(("season", "expected"), [(None, (2, 14 / 3)), (2, (2, 5))])
def test_leading_zeros_can_be_skipped(frame, season, expected):
    y = [0, 0, 3, 0, 2, 3]
    train = frame(
        {"id": list("aaaaaabbbccc"), "t": [*range(6), 0, 1, 2, 0, 1, 2], "y": [*y, 0, 0, 0, 1, 1, 1]}
    )
    found = scales(frame({"id": list("abc")}), train=train, by="id", season=season, skip_leading_zeros=True)
    assert found == [pytest.approx(expected), (None, None), (0, 0)]


def test_a_season_longer_than_every_series_is_refused(frame):
    with pytest.raises(ef.ErrframeError, match="No series has more than one season"):
        scales(frame({"t": [20]}), train=frame({"t": range(20), "y": range(20)}), season=52)
