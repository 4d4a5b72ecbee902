"""`summary(ci=)`, against intervals computed in plain loops."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import errframe as ef
from tests.backends import close_to, columns, only, rows

RNG = np.random.default_rng(4)
N = 120
Y = 5 + RNG.gamma(2, 10, N)
P = Y - RNG.standard_t(5, N) * 3 - 1
W = RNG.uniform(0.2, 3, N)
SHOP = RNG.choice(8, N, p=[0.4, 0.2, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05])
DAY = RNG.permutation(N) // 2
R = Y - P
ONES = np.ones(N)
DATA = {"y": Y, "p": P, "w": W, "shop": SHOP, "day": DAY, "half": np.arange(N) % 2, "zero": 0 * Y}


def mean(x, w):
    return np.average(x, weights=w)


def var(x, w):
    return mean((x - mean(x, w)) ** 2, w)


# Each metric as a function of the weights, which is all that the oracles below need.
FORMULAS = {
    "bias": lambda w: mean(R, w),
    "mae": lambda w: mean(abs(R), w),
    "mse": lambda w: mean(R**2, w),
    "wape": lambda w: mean(abs(R), w) / mean(Y, w),
    "resid_var": lambda w: var(R, w),
    "base_mae": lambda w: mean(abs(Y - mean(Y, w)), w),
    "skill": lambda w: 1 - mean(abs(R), w) / mean(abs(Y - mean(Y, w)), w),
    "r2": lambda w: 1 - mean(R**2, w) / var(Y, w),
    "corr": lambda w: mean((Y - mean(Y, w)) * (P - mean(P, w)), w) / np.sqrt(var(Y, w) * var(P, w)),
}


def influences(formula, w):
    """The delta method by numerical differences: what growing one row's weight does."""
    return np.array([(formula(w * (1 + step)) - formula(w * (1 - step))) / 2e-5 for step in 1e-5 * np.eye(N)])


def t_interval(value, se, df, level=0.95):
    return stats.t.interval(level, df, value, se)


def hall_interval(value, se, df, skew):
    def unskewed(t):
        return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6

    q = stats.t.ppf(0.975, df)
    return tuple(value - se * optimize.brentq(lambda t, z=z: unskewed(t) - z, -99, 99) for z in (q, -q))


def skewness(psi):
    return (psi**3).sum() / (psi**2).sum() ** 1.5


def signed_interval(value, se, df, psi, units=None):
    """The union of the t interval and Hall's."""
    skew = skewness(psi) * min(1 + 10 / (units or len(psi)), 1.5)
    ends = [
        *t_interval(value, se, df),
        *hall_interval(value, se, df, np.sign(skew) * max(abs(skew) - 0.01, 0)),
    ]
    return min(ends), max(ends)


def mean_interval(x):
    return signed_interval(np.mean(x), stats.sem(x), len(x) - 1, x - np.mean(x))


def gamma_end(value, se, push):
    """Fay and Feuer's upper end."""
    k = (value + push) ** 2 / (se**2 + push**2)
    return (value + push) * k / stats.gamma(k).ppf(0.025)


def jackknife(formula, w, unit):
    """The variance, and its degrees of freedom."""
    shifts = np.array([formula(w * (each != unit)) - formula(w) for each in np.unique(unit)])
    shares = np.array([w[each == unit].sum() / w.sum() for each in np.unique(unit)])
    return (len(shifts) - 1) / len(shifts) * (shifts**2).sum(), 1 / (shares**2).sum() - 1


def cosine(formula, w):
    psi = np.bincount(DAY, influences(formula, w))
    periods, rho = len(psi), max(psi[1:] @ psi[:-1] / (psi @ psi), 0)
    terms, powers = int(0.4 * periods ** (2 / 3)), []
    for frequency in np.pi * np.arange(1, terms + 1) / periods:
        spectrum = (1 - rho) ** 2 / abs(1 - rho * np.exp(1j * frequency)) ** 2
        powers.append(2 * (np.cos(frequency * (np.arange(periods) + 0.5)) @ psi) ** 2 / spectrum)
    return np.mean(powers), terms


def gain(w):
    """What `compare` measures against a prediction of zero. Its interval is the plain t interval."""
    return mean(abs(R) - Y, w)


def gain_interval(df, **options):
    row = only(df.err.compare("y", "p", against="zero", metric="mae", **options))
    return row["low"], row["high"]


def interval(df, metric, ci=0.95, **options):
    row = only(df.err.summary("y", "p", metrics=[metric], ci=ci, tidy=True, **options))
    return row["low"], row["high"]


def test_all_but_extremes_get_an_interval(frame):
    table = frame(DATA).err.summary("y", "p", metrics=["medae", "max_error", "bias"], ci=0.95)
    row = only(table)
    assert " ".join(row) == "n medae medae_low medae_high max_error bias bias_low bias_high dropped"
    assert (row["bias_low"], row["bias_high"]) == pytest.approx(mean_interval(R))


@pytest.mark.parametrize("metric", ["max_error", "p100", "ratio"])
def test_no_interval_is_given_for_an_extreme_or_a_ratio_of_few_rows(metric):
    assert interval(pl.DataFrame(DATA).head(99), metric) == (None, None)


@pytest.mark.parametrize("metric", ["mae", "wape", "base_mae"])
def test_a_size_has_the_delta_method_with_halls_correction(metric):
    psi = influences(FORMULAS[metric], ONES)
    expected = hall_interval(
        FORMULAS[metric](ONES), np.sqrt((psi**2).sum() * N / (N - 1)), N - 1, skewness(psi)
    )
    assert interval(pl.DataFrame(DATA), metric) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("metric", ["mse", "resid_var", "skill", "r2"])
def test_squares_and_scores_scale_from_their_bound_and_allow_for_one_more_extreme(metric):
    psi, value = influences(FORMULAS[metric], ONES), FORMULAS[metric](ONES)
    se = np.sqrt((psi**2).sum() * N / (N - 1))
    excesses = [x**2 - (x**2).mean() for x in (R, Y - Y.mean())]
    pushes = {"r2": [se * x.max() / np.linalg.norm(x) for x in excesses], "skill": [0, 0]}
    up, down = pushes.get(metric, [(1.5 + 7 / np.sqrt(N)) * psi.max(), 0])
    size, se = (
        1 - value if metric in pushes else value,
        se * stats.t.ppf(0.975, N - 1) / stats.norm.ppf(0.975),
    )
    low, high = size**2 / gamma_end(size, se, down), gamma_end(size, se, up)
    expected = (1 - high, 1 - low) if metric in pushes else (low, high)
    assert interval(pl.DataFrame(DATA), metric) == pytest.approx(expected, rel=1e-5)


def test_a_correlation_is_symmetric_after_fishers_transformation():
    ends = np.arctanh(interval(pl.DataFrame(DATA), "corr"))
    r, se = FORMULAS["corr"](ONES), np.linalg.norm(influences(FORMULAS["corr"], ONES))
    assert ends.mean() == pytest.approx(np.arctanh(r))
    assert 2 < (ends[1] - ends.mean()) / (se / (1 - r**2)) < 4


@pytest.mark.parametrize("hits", [0, 7, 19, 20])
def test_a_share_has_the_exact_binomial_interval(frame, hits):
    df = frame({"y": [0] * hits + [9] * (20 - hits), "p": [0] * 20})
    expected = stats.binomtest(hits, 20).proportion_ci(0.9)
    assert interval(df, ef.metrics.within(1), 0.9) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{"cluster": "shop"}, {"average": "shop"}], ids=str)
def test_a_share_counts_clusters_or_rows_as_they_differ(options):
    df = pl.DataFrame({"p": 0, "shop": np.arange(2000) // 100})
    whole_shops, all_alike, never = (
        interval(df.with_columns(y=9 * missed), ef.metrics.within(1), **options)
        for missed in (pl.col("shop") < 4, pl.int_range(2000) % 5 == 0, pl.lit(0))
    )
    assert whole_shops == pytest.approx(stats.binomtest(16, 20).proportion_ci(), abs=0.03)
    assert all_alike == pytest.approx(stats.binomtest(1600, 2000).proportion_ci(), abs=0.003)
    assert never == pytest.approx(stats.binomtest(20, 20).proportion_ci(), abs=0.03)


@pytest.mark.parametrize(("metric", "q", "level"), [("medae", 0.5, 0.95), ("p90", 0.9, 0.8)])
def test_a_quantile_lies_between_two_order_statistics(frame, metric, q, level):
    below, above = stats.binom(N, q).interval(level)
    expected = np.sort(abs(R))[[int(below) - 1, int(above)]]
    assert interval(frame(DATA), metric, level) == pytest.approx(expected)


def test_too_few_rows_leave_a_percentile_without_an_upper_end():
    assert interval(pl.DataFrame(DATA).head(20), "p90") == (pytest.approx(np.sort(abs(R[:20]))[14]), np.inf)


@pytest.mark.parametrize("kind", ["cluster", "time"])
def test_copies_of_a_row_do_not_narrow_a_median(kind):
    once = pl.DataFrame(DATA).with_row_index()
    low, high = interval(pl.concat([once] * 10), "medae", **{kind: "index"})
    widest, narrowest = (np.diff(interval(once, "medae", level)) for level in (0.999, 0.8))
    assert narrowest < high - low < widest


def test_intervals_of_normal_errors_stay_narrow():
    r = np.random.default_rng(0).normal(size=1000)
    df = pl.DataFrame({"y": r, "p": 0})
    assert interval(df, "bias") == pytest.approx(t_interval(r.mean(), stats.sem(r), 999))
    for metric, x, most in [("mae", abs(r), 1.01), ("mse", r**2, 1.3)]:
        assert np.diff(interval(df, metric)) < most * np.diff(t_interval(x.mean(), stats.sem(x), 999))


def test_rmse_has_the_roots_of_the_ends_of_mse():
    df = pl.DataFrame(DATA)
    assert interval(df, "rmse") == pytest.approx(np.sqrt(interval(df, "mse")))


def test_weights_give_the_sandwich_variance(frame):
    sm = pytest.importorskip("statsmodels.api")
    fit = sm.WLS(abs(R) - Y, ONES, weights=W).fit(cov_type="HC0")
    kish = W.sum() ** 2 / (W**2).sum()
    df = (W**2).sum() ** 2 / (W**4).sum() - 1
    expected = t_interval(fit.params[0], fit.bse[0] * np.sqrt(kish / (kish - 1)), df)
    assert gain_interval(frame(DATA), weight="w") == pytest.approx(expected)


def test_a_row_is_one_observation_whatever_its_weight():
    df = pl.DataFrame(DATA).with_columns(w=1000)
    assert interval(df, "mae", weight="w") == pytest.approx(interval(df, "mae"))


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
def test_rows_without_weight_or_actual_add_nothing(options):
    df = pl.DataFrame(DATA)
    idle = df.head(9).with_columns(pl.col("shop", "day") + 1000)
    padded = pl.concat([df, idle.with_columns(w=0.0), idle.with_columns(y=None)], how="vertical_relaxed")
    assert interval(padded, "mae", weight="w", **options) == pytest.approx(
        interval(df, "mae", weight="w", **options)
    )


def test_clusters_are_left_out_one_at_a_time(frame):
    variance, df = jackknife(gain, W, SHOP)
    found = gain_interval(frame(DATA), cluster="shop", weight="w")
    assert found == pytest.approx(t_interval(gain(W), np.sqrt(variance), df))


def test_skewed_clusters_have_halls_correction():
    each = np.bincount(DAY, R**3) / 2
    found = interval(pl.DataFrame(DATA).with_columns(y=R**3, p=0), "bias", cluster="day")
    assert found == pytest.approx(mean_interval(each))


def test_a_null_cluster_is_a_cluster_and_columns_are_crossed(frame):
    df = pl.DataFrame(DATA).with_columns(a=pl.col("shop") // 2, b=pl.when(pl.col("shop") % 2 == 0).then(1))
    assert interval(frame(df), "mae", cluster=["a", "b"]) == pytest.approx(
        interval(df, "mae", cluster="shop")
    )


def test_time_uses_the_cosine_estimate_on_shuffled_rows(frame):
    variance, df = cosine(gain, W)
    found = gain_interval(frame(DATA), time="day", weight="w")
    assert found == pytest.approx(t_interval(gain(W), np.sqrt(variance), df), rel=1e-5)


def test_cluster_and_time_add_up_less_their_overlap(frame):
    shop = np.argsort(np.argsort(Y)) % 50 // 10
    (first, first_df), (second, second_df) = jackknife(gain, ONES, shop), cosine(gain, ONES)
    variance = first + second - jackknife(gain, ONES, 1000 * shop + DAY)[0]
    df = max(variance**2 / (first**2 / first_df + second**2 / second_df), min(first_df, second_df))
    assert variance > max(first, second)
    found = gain_interval(frame(DATA | {"shop": shop}), cluster="shop", time="day")
    assert found == pytest.approx(t_interval(gain(ONES), np.sqrt(variance), df), rel=1e-5)


@pytest.mark.parametrize("alone", [{"cluster": "shop"}, {"time": "day"}], ids=str)
def test_with_a_single_cluster_or_period_the_other_counts_alone(alone):
    df = pl.DataFrame(DATA)
    both = {"cluster": "zero", "time": "zero"} | alone
    assert interval(df, "rmse", **both) == pytest.approx(interval(df, "rmse", **alone))


def test_a_null_time_raises(frame):
    with pytest.raises(ValueError, match=r"'t' is missing in 1 row"):
        interval(frame({"y": [1, 2, 3], "p": [2, 2, 5], "t": [1, None, 3]}), "mae", time="t")


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
def test_a_segment_equals_its_rows_alone_in_either_layout(options):
    df = pl.DataFrame(DATA).with_columns(q=pl.col("p") * 1.1).with_row_index()
    asked = {"metrics": ["rmse", "skill", "medae"], "ci": 0.95, "weight": "w", **options}
    table = df.err.summary("y", ["p", "q"], by="half", **asked)
    alone = df.filter(half=1).err.summary("y", ["p", "q"], **asked)
    assert columns(table.filter(half=1).drop("half")) == close_to(alone)
    long = df.unpivot(["p", "q"], index=["index", "y", "w", "shop", "day", "half"], variable_name="model")
    assert columns(
        long.err.summary("y", "value", model="model", key="index", by="half", **asked)
    ) == close_to(table)


def test_a_loss_of_your_own_may_be_negative(frame):
    cubed = ef.metrics.loss("cubed", lambda y, pred: (y - pred) ** 3)
    expected = mean_interval(R**3)
    assert interval(frame(DATA), cubed) == pytest.approx(expected)


def test_with_average_the_series_are_the_observations(frame):
    each = [R[shop == SHOP].mean() for shop in np.unique(SHOP)]
    expected = mean_interval(np.array(each))
    assert interval(frame(DATA), "bias", average="shop") == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["bias", "medae"])
def test_averaged_series_keep_their_shared_periods(metric):
    shock = np.random.default_rng(0).normal(size=28)
    day, series = np.divmod(np.arange(28 * 30), 30)
    df = pl.DataFrame({"y": shock[day] + 0.01 * series, "p": 0, "day": day, "series": series})
    apart, together = (np.diff(interval(df, metric, average="series", **t)) for t in ({}, {"time": "day"}))
    assert together > 5 * apart


@pytest.mark.parametrize("missing", ["drop", "each"])
@pytest.mark.filterwarnings("ignore::errframe.ErrframeWarning")
def test_many_models_are_scored_as_each_alone(missing):
    preds = {f"m{i}": np.where(np.arange(N) == i, np.nan, P + 0.1 * i) for i in range(23)}
    df = pl.DataFrame(DATA | preds)
    asked = {"by": "half", "metrics": ["rmse", "medae"], "ci": 0.95, "cluster": "day"}
    table = df.err.summary("y", list(preds), missing=missing, **asked).drop("dropped")
    for name in ("m0", "m19", "m22"):
        alone = (df if missing == "each" else df.drop_nans()).err.summary("y", name, **asked)
        assert columns(table.filter(model=name).drop("model")) == close_to(alone.drop("dropped"))


def test_averaged_series_may_lie_in_clusters():
    df = pl.DataFrame(DATA).with_columns(region=pl.col("shop") // 3)
    each = df.group_by("region", "shop").agg(pl.col("y", "p").mean())
    found = interval(df, "bias", average="shop", cluster="region")
    assert found == pytest.approx(interval(each, "bias", cluster="region"))


def test_clusters_may_cut_across_averaged_series():
    rng = np.random.default_rng(0)
    shop, day = np.divmod(np.arange(200), 20)
    df = pl.DataFrame(
        {"shop": shop, "day": day, "y": rng.normal(size=20)[day] + rng.normal(size=200), "p": 0}
    )
    each_day = df.group_by("day").agg(pl.col("y", "p").mean())
    found = interval(df, "bias", average="shop", cluster="day")
    assert found == pytest.approx(interval(each_day, "bias", cluster="day"))


@pytest.mark.parametrize("options", [{}, {"cluster": "k"}, {"time": "k"}], ids=str)
def test_one_row_has_no_interval_and_constant_errors_a_point(options):
    df = pl.DataFrame({"y": [1.1, 2.1, 3.1, 7], "p": [1, 2, 3, 5], "g": list("aaab"), "k": range(4)})
    constant, single = rows(df.err.summary("y", "p", by="g", metrics="rmse", ci=0.95, **options))
    assert (constant["rmse_low"], constant["rmse_high"]) == pytest.approx((0.1, 0.1))
    assert (single["rmse"], single["rmse_low"], single["rmse_high"]) == (2, None, None)


@pytest.mark.parametrize("kind", ["cluster", "time"])
def test_one_cluster_or_period_has_no_interval(kind):
    assert interval(pl.DataFrame(DATA).with_columns(k=1), "mae", **{kind: "k"}) == (None, None)


def test_no_rows(frame):
    assert interval(frame(pl.DataFrame(DATA).clear()), "mae", cluster="shop", time="day") == (None, None)


def test_ends_stay_within_the_metrics_range():
    df = pl.DataFrame({"y": [1, 2, 3], "p": [1.0, 2.0, 3.5]})
    assert interval(df, "mae")[0] == 0
    assert interval(df, "medae") == (0, np.inf)


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
@pytest.mark.parametrize(("times", "plus"), [(1e150, 0), (1e-150, 0), (1, 1e9)])
def test_intervals_follow_the_scale_of_y(times, plus, options):
    df = pl.DataFrame(DATA)
    powers = {"rmse": 1, "mse": 2, "r2": 0, "skill": 0}
    asked = {"metrics": list(powers), "ci": 0.95, "tidy": True, **options}
    moved = df.with_columns(pl.col("y", "p") * times + plus).err.summary("y", "p", **asked)
    factors = np.array([[float(times) ** power] for power in powers.values()])
    expected = df.err.summary("y", "p", **asked).select("low", "high").to_numpy()
    assert moved.select("low", "high").to_numpy() / factors == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("ci", [95, 0, True, "0.95"])
def test_a_level_is_a_fraction(ci):
    with pytest.raises(ValueError, match="between 0 and 1"):
        interval(pl.DataFrame(DATA), "mae", ci)


def test_a_mean_has_no_interval_where_a_few_events_decide_it(frame):
    events, row = np.repeat([0, 4, 7, 8], 30), np.arange(120) % 30
    df = pl.DataFrame({"y": (row < events) * (1.0 + row), "p": 0.5 + row / 100, "events": events})
    table = columns(frame(df).err.summary("y", "p", by="events", metrics=["bias", "mae", "rmse"], ci=0.95))
    lacking = {name: table[f"{name}_high"].count(None) for name in ("bias", "mae", "rmse")}
    assert lacking == {"bias": 1, "mae": 2, "rmse": 3}
    assert table["rmse_high"][-1] > table["rmse"][-1]
