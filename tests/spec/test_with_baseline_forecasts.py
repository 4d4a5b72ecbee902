"""with_baseline: naive, seasonal naive and drift."""

import datetime as dt
import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import columns

METHODS = {"naive": {}, "seasonal_naive": {"season": 3}, "drift": {}}


def forecast(df, method, **options):
    return columns(df.err.with_baseline("y", method, **{"time": "t"} | options))["baseline"]


def panel(seed, series):
    """Shuffled rows with gaps, missing values and missing times."""
    rng = random.Random(seed)
    rows = [
        {
            "id": name,
            "t": t,
            "y": rng.choice([None, math.nan]) if rng.random() < 0.15 else rng.uniform(-9, 9),
            "cutoff": rng.choice([None, *range(-6, 16)]),
        }
        for name in series
        for t in [None, *rng.sample(range(-5, 15), 14)]
    ]
    rng.shuffle(rows)
    return pl.DataFrame(rows)


def by_loop(row, history, method, cutoff):
    if row["t"] is None or (cutoff and row["cutoff"] is None):
        return None
    past = sorted(
        (t, y)
        for name, t, y, _ in history.rows()
        if name == row["id"] and None not in (t, y) and y == y
        if t < row["t"] and (not cutoff or t <= row["cutoff"])
        if method != "seasonal_naive" or (row["t"] - t) % 3 == 0
    )
    if len(past) < (2 if method == "drift" else 1):
        return None
    (start, first), (end, last) = past[0], past[-1]
    return last + (last - first) / (end - start) * (row["t"] - end) if method == "drift" else last


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cutoff", [None, "cutoff"])
def test_agrees_with_a_loop(frame, method, cutoff):
    df, train = panel(1, ["a", None, "new"]), panel(2, ["old", "a", None])
    for history in (None, train, train.sort("id", "t")):
        given = None if history is None else frame(history.drop("cutoff"))
        target = frame(df if cutoff else df.drop("cutoff"))
        found = forecast(target, method, by="id", train=given, **METHODS[method])
        known = df if history is None else history
        assert found == pytest.approx([by_loop(row, known, method, cutoff) for row in df.rows(named=True)])


def test_a_series_may_have_several_keys_and_come_in_pieces(frame):
    df = frame({"a": [1, 1, 1, 2], "b": ["x", "z", "x", "x"], "t": [1, 2, 3, 4], "y": [1, 2, 3, 4]})
    assert forecast(df, "naive", by=["a", "b"]) == [None, None, 1, None]


def test_order_is_kept_in_a_large_lazy_frame():
    row = np.random.default_rng(0).permutation(120_000)
    df = pl.LazyFrame({"id": row % 100, "t": row // 100, "y": row})
    found = df.err.with_baseline("y", "naive", by="id", time="t").collect()["baseline"]
    np.testing.assert_array_equal(found, np.where(row < 100, np.nan, row - 100))


def looks_back_to(frame, history, times, season):
    """The time that each of `times` takes its value from."""
    history = pl.Series(history)
    train = frame({"t": history, "y": range(len(history))})
    found = forecast(frame({"t": pl.Series(times)}), "seasonal_naive", train=train, season=season)
    return [None if i is None else str(history[int(i)]) for i in found]


def dates(*texts):
    return [dt.date.fromisoformat(text) for text in texts]


@pytest.mark.parametrize("season", ["7d", "1w", "168h", dt.timedelta(days=7), pd.Timedelta("7D")], ids=str)
def test_a_week_is_a_distance(frame, season):
    history, times = (
        dates("2024-01-01", "2024-01-02", "2024-01-08"),
        dates("2024-01-15", "2024-01-16", "2024-01-17"),
    )
    assert looks_back_to(frame, history, times, season) == ["2024-01-08", "2024-01-02", None]


@pytest.mark.parametrize(
    ("last", "season", "expected"),
    [
        ("2023-12-31", "1y", {"2024-02-29": "2023-02-28", "2028-02-29": "2023-02-28"}),
        ("2024-12-31", "1y", {"2025-02-28": "2024-02-28", "2028-02-29": "2024-02-29"}),
        ("2024-01-31", "1mo", {"2024-03-31": "2024-01-31", "2024-03-30": "2024-01-30"}),
        ("2024-03-30", "1mo", {"2024-04-30": "2024-03-30", "2024-05-31": "2024-02-29"}),
        ("2024-03-31", "1q", {"2024-04-30": "2024-01-30", "2024-08-31": "2024-02-29"}),
    ],
)
def test_daily_data_keeps_its_day_of_the_month(frame, last, season, expected):
    history = pl.date_range(dt.date(2023, 1, 1), *dates(last), eager=True)
    assert looks_back_to(frame, history, dates(*expected), season) == list(expected.values())


@pytest.mark.parametrize(
    ("freq", "lag"),
    [("BME", 12), ("BMS", 12), ("WOM-3FRI", 12), ("BQE", 4), ("W", 52), ("2W", 26), ("4W", 13)],
)
def test_a_year_is_counted_in_the_periods_of_the_data(frame, freq, lag):
    df = pl.DataFrame({"t": pd.date_range("2015", periods=130, freq=freq), "y": range(130)})
    for kept in (df, df.filter(pl.col("y") != 5)):
        found = forecast(frame(df.tail(3)), "seasonal_naive", train=frame(kept.head(-3)), season="1y")
        assert found == [127 - lag, 128 - lag, 129 - lag]


def test_another_stamp_of_the_same_month_is_not_a_season_earlier():
    starts = pl.DataFrame({"t": pd.date_range("2020", periods=30, freq="MS"), "y": range(30)})
    ends = starts.tail(2).with_columns(pl.col("t").dt.month_end())
    for train in (starts, starts.filter(pl.col("y") != 3)):
        assert forecast(ends, "seasonal_naive", train=train, season="1y") == [16, 17]


@pytest.mark.parametrize(
    ("times", "season"),
    [
        ([year * 100 + month for year in (2022, 2023) for month in range(1, 13)], 12),
        ([year * 100 + week for year in (2022, 2023) for week in range(1, 53)], 52),
        (pd.date_range("2020", periods=150, freq="W"), "1mo"),
        (pd.date_range("2020", periods=20, freq="QS"), "1mo"),
    ],
)
def test_a_season_without_pairs_is_refused(frame, times, season):
    with pytest.raises(ef.ErrframeError, match="does not fit the times of 't'"):
        forecast(frame({"t": times, "y": range(len(times))}), "seasonal_naive", season=season)


@pytest.mark.parametrize(
    ("times", "season", "form"),
    [
        ([*range(20230101, 20230132), *range(20230201, 20230229)], 7, "days"),
        ([*range(202201, 202253), *range(202301, 202353)], 4, "weeks"),
    ],
)
def test_days_and_weeks_written_as_numbers_are_refused(times, season, form):
    with pytest.raises(ef.ErrframeError, match=f"{form} written like"):
        forecast(pl.DataFrame({"t": times, "y": range(len(times))}), "seasonal_naive", season=season)


def test_one_year_of_months_written_as_numbers_is_refused():
    train, df = pl.DataFrame({"t": range(202301, 202313), "y": range(12)}), pl.DataFrame({"t": [202401]})
    with pytest.raises(ef.ErrframeError, match="months written like 202301"):
        forecast(df, "seasonal_naive", train=train, season=12)
    assert forecast(df, "seasonal_naive", train=train, season=100) == [0]


def test_nanoseconds_of_many_long_series_do_not_overflow():
    times = pl.Series([0, 7, 4 * 10**18]).cast(pl.Datetime("ns"))
    df = pl.concat(pl.DataFrame({"id": i, "t": times, "y": [i, 10 + i, 20]}) for i in range(4))
    assert forecast(df, "naive", by="id", train=df) == [v for i in range(4) for v in (None, i, 10 + i)]


@pytest.mark.parametrize("day", [1, 29, 30, 31])
@pytest.mark.parametrize(("season", "months"), [("1mo", 1), ("1q", 3), ("1y", 12)])
def test_monthly_data_steps_back_whole_months(day, season, months):
    times = [pd.Timestamp(2022, 1, day) + pd.DateOffset(months=i) for i in range(40)]
    found = forecast(pl.DataFrame({"t": times, "y": range(40)}), "seasonal_naive", season=season)
    assert found == [None] * months + list(range(40 - months))


def test_days_follow_the_clock_and_hours_do_not(frame):
    hours = pl.datetime_range(
        dt.datetime(2024, 3, 29), dt.datetime(2024, 10, 29), "1h", time_zone="Europe/Paris", eager=True
    )

    def back(season, *texts):
        times = hours.filter(hours.dt.strftime("%m-%d %H%z").is_in(texts))
        return [text[5:] for text in looks_back_to(frame, hours, times, season)]

    assert back("24h", "03-31 12+0200") == ["03-30 11:00:00+01:00"]
    # 2 o'clock does not occur on 31 March, and occurs twice on 27 October.
    assert back(
        "1d", "03-31 12+0200", "04-01 02+0200", "10-27 02+0200", "10-27 02+0100", "10-28 02+0100"
    ) == [
        "03-30 12:00:00+01:00",
        "03-30 02:00:00+01:00",
        "10-26 02:00:00+02:00",
        "10-26 02:00:00+02:00",
        "10-27 02:00:00+01:00",
    ]


def test_times_of_different_types_and_zones_are_matched(frame):
    train = pl.DataFrame({"t": dates("2024-01-01", "2024-01-03"), "y": [0, 4]})
    df = pl.DataFrame({"t": [dt.datetime(2024, 1, 3, 12)]}).cast(pl.Datetime("ns"))
    assert forecast(frame(df), "drift", train=frame(train)) == pytest.approx([5])
    utc = pl.col("t").cast(pl.Datetime("ms")).dt.replace_time_zone("UTC")
    tokyo = df.with_columns(utc.dt.convert_time_zone("Asia/Tokyo"))
    assert forecast(frame(tokyo), "drift", train=frame(train.with_columns(utc))) == pytest.approx([5])


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2023-01", periods=5, freq="M"),
        pd.date_range("2023-01-01", periods=5, freq="MS", tz=dt.timezone(dt.timedelta(hours=5, minutes=30))),
        pd.date_range("2023-01-01 22:00", periods=5, freq="ME", tz=dt.timezone(dt.timedelta(hours=-5))),
    ],
)
def test_pandas_periods_and_fixed_offsets_in_the_index(index):
    df = pd.DataFrame({"y": range(5)}, index=index.rename("t"))
    assert forecast(df, "seasonal_naive", season="2mo") == [None, None, 0, 1, 2]


def test_durations_as_times_and_times_as_actuals(frame):
    y = [dt.datetime(2024, 1, day, 1, 2, 3, 456_789) for day in (1, 2, 3)]
    df = frame({"t": [dt.timedelta(hours=hour) for hour in (1, 2, 3)], "y": y})
    assert forecast(df, "seasonal_naive", season="2h") == [None, None, y[0]]


@pytest.mark.parametrize("method", METHODS)
def test_models_share_one_past(frame, method):
    wide = panel(3, "ab")
    long = pl.concat([wide.with_columns(m=pl.lit(model)) for model in "xz"])
    expected = forecast(frame(wide), method, by="id", **METHODS[method]) * 2
    options = {"by": "id", "model": "m", "key": ["id", "t"], **METHODS[method]}
    for train in (None, frame(wide), frame(long)):
        assert forecast(frame(long), method, train=train, **options) == expected


def test_overlapping_windows_share_one_past(frame):
    data = {"c": [0, 0, 1, 1, 2], "t": [1, 2, 2, 3, 3], "y": [1, 2, 2, 3, 3]}
    assert forecast(frame(data), "naive", cutoff="c") == [None, None, 1, 1, 2]
    with pytest.raises(ef.ErrframeError, match="'y' disagrees for 1 key, such as t=2"):
        forecast(frame(data | {"y": [1, 2, 9, 3, 3]}), "naive", cutoff="c")


@pytest.mark.parametrize("method", METHODS)
def test_empty_frames_and_missing_times(frame, method):
    full = pl.DataFrame({"id": ["a"], "t": [1], "y": [1.0]})
    for options in (METHODS[method], METHODS[method] | {"by": "id"}):
        assert forecast(frame(full.clear()), method, **options) == []
        assert forecast(frame(full), method, train=frame(full.clear()), **options) == [None]
        assert forecast(frame(full.with_columns(t=None)), method, **options) == [None]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("naive", {"time": None}, "`time` is needed"),
        ("naive", {"time": "text"}, "'text' holds text.*Parse it"),
        ("naive", {"time": "odd"}, r"'odd' has fractional, infinite or huge values \(1 row\)"),
        ("naive", {"time": "half"}, r"'half' has fractional, infinite or huge values \(1 row\)"),
        ("naive", {"time": "same"}, "repeated for 1 key, such as same=4.*`by`"),
        ("naive", {"train": pl.DataFrame({"t": [1, 1], "y": [1, None]})}, "In `train`: Rows are repeated"),
        ("naive", {"train": pl.DataFrame({"day": [1], "y": [1]}), "time": "day"}, "'day' holds times"),
        ("naive", {"cutoff": "day"}, "`cutoff` column 'day'"),
        ("naive", {"season": 2}, "cannot use `season`"),
        ("naive", {"by": ef.bins("t")}, "not bins"),
        ("drift", {"fold": "t"}, "cannot use `fold`"),
        ("drift", {"weight": "t"}, "cannot use `weight`"),
        ("seasonal_naive", {}, "needs `season`"),
        ("seasonal_naive", {"season": 0}, "above zero"),
        ("seasonal_naive", {"season": "7d"}, "must be a whole number"),
        ("seasonal_naive", {"season": 7, "time": "day"}, "never a count of rows"),
        ("seasonal_naive", {"season": "weekly", "time": "day"}, "must be a duration"),
        ("seasonal_naive", {"season": "1mo1d", "time": "day"}, "one unit"),
    ],
)
def test_refusals(frame, method, options, message):
    data = {
        "y": [1, 2],
        "t": [1, 2],
        "text": ["1", "2"],
        "odd": [1.0, math.inf],
        "half": [0.5, 1.0],
        "same": [4, 4],
    }
    with pytest.raises(ef.ErrframeError, match=message):
        forecast(frame(data | {"day": dates("2024-01-01", "2024-01-02")}), method, **options)
