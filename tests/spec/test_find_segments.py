"""`find_segments`: it finds what is planted, says it once, and stays silent on noise."""

import gc
import pickle
import re
import weakref
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, only, rows, table_type

N = 3000
CITY, X = pl.col("city"), pl.col("x")
PAIR = (CITY == "c") & (pl.col("kind") == "v")


def made(scale=1.0, shift=0.0, seed=0):
    """Normal errors, with their size and mean as expressions in the features."""
    rng = np.random.default_rng(seed)
    df = pl.DataFrame(
        {
            "id": np.arange(N),
            "p": rng.normal(100, 10, N),
            "city": rng.choice(list("abcd"), N),
            "kind": rng.choice(list("uvw"), N),
            "x": rng.permutation(N) / N,
            "age": np.where(rng.random(N) < 0.1, np.nan, rng.integers(0, 8, N)),
        }
    )
    return df.with_columns(y=pl.col("p") + shift + scale * pl.lit(pl.Series(rng.normal(size=N))))


def times(factor, where):
    return pl.when(where).then(factor).otherwise(1.0)


def segments(df, **options):
    return columns(df.err.find_segments("y", "p", **options).table)["segment"]


PLANTED = made(times(3, PAIR))


def test_a_planted_pair_is_found_once_with_its_numbers_and_rows(frame):
    df = frame(PLANTED)
    found = df.err.find_segments("y", "p", adjust=False)
    assert type(found.table) is type(found.rows(0)) is table_type(df)
    row = only(found.table)
    miss = (PLANTED["y"] - PLANTED["p"]).abs().to_numpy()
    inside = PLANTED.select(PAIR).to_series().to_numpy()
    assert " ".join(row) == "segment n row_share error_share mae rest expected lift p"
    assert row.pop("p") < 1e-6
    assert row.pop("segment") == "city = c and kind = v"
    assert row == pytest.approx(
        {
            "n": inside.sum(),
            "row_share": inside.mean(),
            "error_share": miss[inside].sum() / miss.sum(),
            "mae": miss[inside].mean(),
            "rest": miss[~inside].mean(),
            "expected": miss[~inside].mean(),
            "lift": miss[inside].mean() / miss[~inside].mean(),
        }
    )
    assert columns(found.rows(0)) == columns(PLANTED.filter(PAIR))
    assert found.tried > 1000
    assert found.skipped == {"id": "an identifier"}


def test_backend_row_order_and_unit_change_nothing(frame):
    expected = PLANTED.err.find_segments("y", "p").table
    shuffled = PLANTED.sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("y", "p") * 1024)
    found = frame(shuffled).err.find_segments("y", "p").table
    assert columns(found) == close_to(expected.with_columns(pl.col("mae", "rest", "expected") * 1024))
    assert only(found)["p"] == pytest.approx(expected["p"][0], rel=1e-6, abs=0)


def test_a_query_that_shuffles_its_rows_each_time():
    rng = np.random.default_rng(0)
    query = PLANTED.lazy().map_batches(lambda part: part[rng.permutation(N)], projection_pushdown=False)
    assert query.err.find_segments("y", "p").rows(0).sort("id").equals(PLANTED.filter(PAIR))


@pytest.mark.parametrize(
    ("where", "text"),
    [
        (X.is_between(0.4, 0.55, "right"), "0.4 < x ≤ 0.55"),
        (X > 0.9, "x > 0.9"),
        (X <= 0.2, "x ≤ 0.2"),
        (pl.col("age").is_nan(), "age is missing"),
        (pl.col("age").is_between(2, 3), "2 ≤ age ≤ 3"),
        (CITY == "b", "city = b"),
        ((CITY == "b") & (X > 0.7), "city = b and x > 0.7"),
    ],
)
def test_each_kind_of_condition(where, text):
    assert segments(made(times(4, where))) == [text]


def test_dates_and_rare_categories(frame):
    day = pl.date(2024, 1, 1) + pl.duration(days=(X * 366).cast(pl.Int32))
    spring = day.is_between(date(2024, 3, 4), date(2024, 4, 14))
    df = made(times(4, spring) * times(4, pl.col("id") < 150)).with_columns(
        day=day, shop=pl.when(pl.col("id") < 150).then(pl.col("id").cast(pl.String)).otherwise(CITY)
    )
    assert segments(frame(df), features=["day", "shop"], depth=1) == [
        "2024-03-04 ≤ day < 2024-04-15",
        "shop is a rare value",
    ]


def test_separate_findings_come_by_excess_error():
    df = made(times(2.5, CITY == "a") * times(4, PAIR))
    assert segments(df) == ["city = a", "city = c and kind = v"]
    assert segments(df, n=1) == ["city = a"]
    assert segments(df, min_rows=400, features="city")[0] == "city = a"
    assert "city = c and kind = v" not in segments(df, min_rows=400)


def test_a_worse_part_of_a_bad_segment_is_a_finding_of_its_own():
    assert segments(made(times(2.5, CITY == "c") * times(3, PAIR))) == ["city = c", "city = c and kind = v"]


def test_a_wider_segment_that_is_all_but_ordinary_is_dropped_however_many_rows_show_it():
    df = pl.concat(made(times(3, PAIR) * times(1.06, CITY == "c"), seed=seed) for seed in range(40))
    assert segments(df, features=["city", "kind"]) == ["city = c and kind = v"]


def test_a_copy_of_a_feature_restates_it():
    assert segments(made(times(3, CITY == "b")).with_columns(town=CITY)) == ["city = b"]


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_nothing(seed):
    found = made(seed=seed).err.find_segments("y", "p")
    assert found.table.is_empty()
    assert "No segment is worse" in str(found)
    with pytest.raises(ef.ErrframeError, match="found 0 segments"):
        found.rows(0)


@pytest.mark.parametrize("option", ["cluster", "time"])
def test_one_bad_group_is_no_pattern_but_many_are(option):
    group = (X * 60).cast(pl.Int32)
    few = made(times(6, group < 1)).with_columns(group=group, early=group < 1)
    assert segments(few, features="early") == ["early = True"]
    assert segments(few, features="early", **{option: "group"}) == []
    many = made(times(4, CITY == "a")).with_columns(group=group)
    assert segments(many, features="city", **{option: "group"}) == ["city = a"]


@pytest.mark.parametrize("metric", ["mse", "rmse", "wape", "mape", ef.metrics.within(1.5)])
def test_other_metrics_agree_with_summary(metric):
    found = only(PLANTED.err.find_segments("y", "p", features=["city", "kind"], metric=metric).table)
    name = getattr(metric, "name", metric)
    rest, own = PLANTED.err.summary("y", "p", by=PAIR, metrics=metric)[name]
    assert found["segment"] == "city = c and kind = v"
    assert (found[name], found["rest"]) == pytest.approx((own, rest))


def test_bias_is_bad_in_either_direction():
    df = made(shift=pl.when(PAIR).then(-3).when(X > 0.95).then(3).otherwise(0))
    found = df.err.find_segments("y", "p", metric="bias").table
    assert found["segment"].to_list() == ["city = c and kind = v", "x > 0.95"]
    assert "lift" not in found.columns
    assert found["diff"].to_list() == pytest.approx([-3, 2.7], abs=0.3)


def test_weights_and_gaps():
    df = made(times(3, CITY.is_in(["a", "b"]))).with_columns(
        w=pl.when(CITY == "b").then(0).otherwise(1 + pl.col("id") % 3), p=pl.when(pl.col("id") >= 9).then("p")
    )
    with pytest.warns(ef.ErrframeWarning, match="9 rows") as caught:
        found = df.err.find_segments("y", "p", weight="w", depth=1)
    row, own = only(found.table), df.filter(CITY == "a", pl.col("id") >= 9)
    assert (len(caught), row["segment"], row["n"]) == (1, "city = a", own.height)
    assert row["mae"] == pytest.approx(np.average((own["y"] - own["p"]).abs(), weights=own["w"]))
    assert found.rows(0).equals(own)


def test_long_layout_of_one_model_gives_the_wide_table(frame):
    long = pl.concat([PLANTED.with_columns(model=pl.lit(name)) for name in ("base", "gbm")])
    e = frame(long).err("y", "p", model="model", key="id")
    found = e.find_segments(baseline="base")
    assert columns(found.table) == close_to(PLANTED.err.find_segments("y", "p").table)
    assert {row["model"] for row in rows(found.rows(0))} == {"gbm"}
    with pytest.raises(ef.ErrframeError, match="one model, but there are 2"):
        e.find_segments()


def test_the_text_says_what_was_skipped_and_escapes_labels():
    df = PLANTED.with_columns(note=pl.format("note {}", pl.col("id") % 2000), tags=pl.concat_list("id"))
    found = df.rename({"city": "<b>"}).err.find_segments("y", "p", unit="kg")
    for words in ("'id' (an identifier)", "'note' (free text)", "'tags' (nested values)", " kg", "<b> = c"):
        assert words in str(found)
    assert "<b>" not in found._repr_html_()


def test_pandas_rows_keep_their_index_and_any_label_works():
    df = PLANTED.to_pandas().rename(columns={"city": 0, "kind": ("a", "b")}).set_index("id").iloc[::-1]
    found = df.err.find_segments("y", "p", features=[0, ("a", "b")])
    assert only(found.table)["segment"] == "0 = c and ('a', 'b') = v"
    pd.testing.assert_frame_equal(found.rows(0), df[(df[0] == "c") & (df["a", "b"] == "v")])


def test_pairs_are_formed_among_the_most_telling_features():
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({f"f{i}": rng.random(N) < 0.5 for i in range(40)})
    found = noise.hstack(PLANTED.select("y", "p", "city", "kind")).err.find_segments("y", "p")
    assert found.table["segment"][0] == "city = c and kind = v"
    assert found.tried == (40 * 2 + 7) + (28 * 27 // 2 * 4 + 28 * 2 * 7 + 12)


@pytest.mark.parametrize("n", [0, 1, 8])
def test_too_few_rows_give_nothing(frame, n):
    found = frame(PLANTED.head(n)).err.find_segments("y", "p", features=["city", "x"])
    assert (rows(found.table), found.tried) == ([], 0)
    assert "Nothing was searched" in str(found)


@pytest.mark.parametrize("shift", [0, 0.1])
def test_equal_errors_give_nothing(shift):
    assert segments(made(0.0, shift).with_columns(size="p")) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "ratio"}, "no direction"),
        ({"metric": "medae"}, "each row's own loss"),
        ({"metric": "r2"}, "each row's own loss"),
        ({"metric": "bias", "against": "x"}, "row by row"),
        ({"features": [ef.bins("x", q=2000), ef.bins("p", q=2000)]}, "at most 1,000,000 pairs"),
        ({"depth": 3}, "1 or 2"),
        ({"min_rows": 0}, "min_rows"),
        ({"level": 95}, "between 0 and 1"),
        ({"pred": ["p", "x"]}, "one model"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ef.ErrframeError, match=words):
        PLANTED.err("y", "p").find_segments(**options)


def test_too_many_features_are_refused():
    df = pl.DataFrame({name: [1.0] for name in ["y", "p", *map(str, range(1001))]})
    with pytest.raises(ef.ErrframeError, match="at most 1,000 features, not 1,001"):
        df.err.find_segments("y", "p")


def test_a_range_is_not_closed_for_the_sake_of_a_few_rows():
    hearths = pl.when(pl.col("id") < 4).then(3).otherwise(pl.col("id") % 3)
    df = made(times(2, hearths.is_between(1, 2))).with_columns(hearths=hearths)
    assert segments(df, features="hearths") == ["hearths ≥ 1"]


def prices(worse=1.0, n=8000):
    """Misses are a tenth of the prediction, but `worse` times that for the cheap kind c."""
    rng = np.random.default_rng(0)
    size, kind = rng.lognormal(0, 1, n), rng.choice(list("abcdefgh"), n)
    p = 1000 * size * np.where(kind == "c", 0.3, 1)
    y = p * (1 + rng.normal(0, 0.1, n) * np.where(kind == "c", worse, 1))
    return pl.DataFrame({"size": size, "kind": kind, "p": p, "y": y})


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape", "poisson", "bias"])
def test_large_is_not_weak(metric):
    assert segments(prices().with_columns(pl.col("y") * 1.05), metric=metric) == []


def test_the_growth_of_the_miss_is_told_once_in_per_cent():
    df = prices()
    assert segments(df, adjust=False)[0].startswith("size > ")
    ends = df.sort("p").select(miss=(pl.col("y") - pl.col("p")).abs(), y="y")
    text = str(df.err.find_segments("y", "p", unit="EUR"))
    pattern = r"grows with the prediction: it averages (\S+) EUR .* and (\S+) EUR .* is (\S+)% and (\S+)% of"
    (told,) = re.findall(pattern, text)
    low, high = ends.head(800).mean().row(0), ends.tail(800).mean().row(0)
    expected = [low[0], high[0], 100 * low[0] / low[1], 100 * high[0] / high[1]]
    assert [float(each) for each in told] == pytest.approx(expected, rel=0.03)
    assert "with the prediction" not in str(PLANTED.err.find_segments("y", "p"))


def test_small_can_be_weak():
    df = prices(2.5)
    row = only(df.err.find_segments("y", "p").table)
    usual = 0.1 * np.sqrt(2 / np.pi) * df.filter(kind="c")["p"].mean()
    assert (row["segment"], row["expected"]) == ("kind = c", pytest.approx(usual, rel=0.2))
    assert row["mae"] < row["rest"]
    assert row["lift"] == pytest.approx(row["mae"] / row["expected"])


def test_a_clear_but_small_difference_is_weak_only_without_adjusting():
    df = pl.concat(made(times(1.12, CITY == "c"), seed=seed) for seed in range(10))
    assert segments(df, features="city") == []
    assert segments(df, features="city", adjust=False) == ["city = c"]


def test_one_cause_is_one_finding():
    rng = np.random.default_rng(1)
    twins = {f"x{i}": X + pl.lit(pl.Series(rng.normal(0, 0.02, 4 * N))) for i in range(3)}
    df = pl.concat(made(times(3, X > 0.8), seed=seed) for seed in range(4)).with_columns(**twins)
    assert len(segments(df)) == 1


def test_against_finds_where_the_model_got_worse_not_where_both_are_bad():
    old = made(times(4, CITY == "a")).with_columns(old="p")
    noise = pl.lit(pl.Series(np.random.default_rng(5).normal(size=N)))
    df = old.with_columns(p=pl.col("p") + noise * pl.when(X > 0.8).then(3).otherwise(0.1))
    found = df.err.find_segments("y", "p", against="old")
    row = rows(found.table)[0]
    own, theirs = df.filter(X > 0.8).select((pl.col("p", "old") - pl.col("y")).abs().mean()).row(0)
    assert row["segment"] == "x > 0.8"
    assert (row["mae"], row["expected"], row["lift"]) == pytest.approx((own, theirs, own / theirs))
    assert all("x > " in each for each in found.table["segment"])
    assert segments(df.rename({"p": "old", "old": "p"}), against="old") == []
    long = df.unpivot(["p", "old"], index=["id", "y", "x", "city", "kind", "age"], variable_name="model")
    same = long.err.find_segments("y", "value", model="model", key="id", against="old")
    assert columns(same.table) == close_to(found.table)


def test_a_scaled_loss_is_judged_as_stated():
    df = made(times(3, CITY.is_in(["a", "b"]))).with_columns(naive_mae=times(3, CITY == "a"))
    assert segments(df, metric="mase") == ["city = b"]


def test_beyond_the_sample_the_numbers_are_those_of_all_rows():
    rng, n = np.random.default_rng(0), 450_000
    df = pl.DataFrame({"shop": rng.integers(0, 20, n), "x": rng.random(n), "p": rng.uniform(1, 9, n)})
    weak = (pl.col("shop") == 7) & (X > 0.9)
    df = df.with_columns(y=pl.col("p") * (1 + times(2, weak) * pl.lit(pl.Series(rng.normal(0, 0.1, n)))))
    row = only(df.lazy().err.find_segments("y", "p").table)
    own = df.filter(weak)
    assert (row["segment"], row["n"]) == ("shop = 7 and x > 0.9", own.height)
    assert row["mae"] == pytest.approx((own["y"] - own["p"]).abs().mean())
    assert row["lift"] == pytest.approx(2, rel=0.06)


def test_the_result_pickles_and_keeps_only_its_own_rows():
    df = PLANTED.to_pandas()
    found, size, frame = df.err.find_segments("y", "p"), len(pickle.dumps(df)), weakref.ref(df)
    expected = df[(df.city == "c") & (df.kind == "v")].copy()
    del df
    gc.collect()
    assert frame() is None
    sent = pickle.dumps(found)
    assert len(sent) < size / 4
    pd.testing.assert_frame_equal(pickle.loads(sent).rows(0), expected)
    of_query = pickle.loads(pickle.dumps(PLANTED.lazy().err.find_segments("y", "p")))
    assert of_query.rows(0).equals(PLANTED.filter(PAIR))


def test_coverage_finds_too_few_covered_at_any_size_but_not_too_many():
    df = made(times(2.5, pl.col("p") > 110) * times(0.2, CITY == "a")).with_columns(
        low=pl.col("p") - 1.28, high=pl.col("p") + 1.28, size=pl.col("p") / 2
    )
    ranges = ef.interval("low", "high", level=0.8)
    found = df.err.find_segments("y", ranges, metric="coverage80", features=["size", "kind"])
    row, own = only(found.table), found.rows(0)
    assert row["segment"].startswith("size > 55")
    assert row["coverage80"] == pytest.approx(own.select(pl.col("y").is_between("low", "high").mean()).item())
    assert row["expected"] == 0.8
    # The other cities cover less than city a, but as much as they promise.
    assert df.filter(pl.col("p") < 110).err.find_segments("y", ranges, metric="coverage80").table.is_empty()
    crps = PLANTED.with_columns(low=pl.col("p") - 1.28, high=pl.col("p") + 1.28)
    assert crps.err.find_segments("y", ranges, metric="crps").table["segment"][0] == "city = c and kind = v"


@pytest.mark.parametrize(("series", "steps"), [(100, 12), (1, 400)])
def test_a_backtest_is_searched_by_mase_however_few_its_series_or_periods(series, steps):
    rng = np.random.default_rng(0)
    unique_id, ds = np.divmod(np.arange(series * (40 + steps)), 40 + steps)
    history = pl.DataFrame({"unique_id": unique_id, "ds": ds, "y": rng.normal(50, 1, len(ds))})
    weak = pl.col("ds") >= 40 + steps // 2
    cv = history.filter(pl.col("ds") >= 40).with_columns(cutoff=39, ets=pl.when(weak).then(46).otherwise(50))
    row = only(cv.err.backtest(train=history).find_segments(features="horizon").table)
    assert (row["segment"][:7], row["n"], "mase" in row) == ("horizon", series * steps // 2, True)


@pytest.mark.parametrize("metric", ["poisson", "rmse"])
def test_short_exposure_is_not_weak_but_a_wrong_rate_is(metric):
    rng, n = np.random.default_rng(0), 20_000
    is_new, kind, rate = rng.random(n) < 0.2, rng.choice(list("abcde"), n), rng.lognormal(-1.5, 0.5, n)
    years = np.where(is_new, rng.uniform(0.05, 0.4, n), rng.uniform(0.5, 1, n))
    claims = rng.poisson(rate * years * np.where(kind == "c", 2.5, 1))
    df = pl.DataFrame({"y": claims / years, "p": rate, "years": years, "is_new": is_new, "kind": kind})
    found = df.err.find_segments("y", "p", weight="years", metric=metric)
    assert found.table["segment"].to_list() == ["kind = c"]
    assert "like predictions and weights" in str(found)


def test_a_mildly_weak_segment_is_found_though_it_holds_most_rows():
    assert segments(made(times(1.35, X > 0.3)), features=["x", "city"])[0].startswith("x > 0.")
