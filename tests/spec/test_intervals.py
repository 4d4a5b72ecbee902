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
DATA = {"y": Y, "p": P, "w": W, "shop": SHOP, "day": DAY, "half": np.arange(N) % 2}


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
NOT_NEGATIVE = {"mae", "mse", "wape", "resid_var", "base_mae"}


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


def jackknife_interval(formula, w):
    shops = np.unique(SHOP)
    shifts = np.array([formula(w * (shop != SHOP)) - formula(w) for shop in shops])
    shares = np.array([w[shop == SHOP].sum() / w.sum() for shop in shops])
    se = np.sqrt((len(shops) - 1) / len(shops) * (shifts**2).sum())
    return t_interval(formula(w), se, 1 / (shares**2).sum() - 1)


def cosine_interval(formula, w):
    psi = np.bincount(DAY, influences(formula, w))
    periods = len(psi)
    terms = int(0.4 * periods ** (2 / 3))
    waves = [np.cos(np.pi * j * (np.arange(periods) + 0.5) / periods) for j in range(1, terms + 1)]
    return t_interval(formula(w), np.sqrt(np.mean([2 * (wave @ psi) ** 2 for wave in waves])), terms)


def interval(df, metric, ci=0.95, **options):
    row = only(df.err.summary("y", "p", metrics=[metric], ci=ci, tidy=True, **options))
    return row["low"], row["high"]


def test_only_smooth_metrics_get_an_interval(any_frame):
    table = any_frame(DATA).err.summary("y", "p", metrics=["mae", "medae", "max_error", "bias"], ci=0.9)
    row = only(table)
    assert " ".join(row) == "n mae mae_low mae_high medae max_error bias bias_low bias_high dropped"
    assert (row["bias_low"], row["bias_high"]) == pytest.approx(
        t_interval(R.mean(), stats.sem(R), N - 1, 0.9)
    )


def test_a_tidy_quantile_has_null_ends(frame):
    assert interval(frame(DATA), "p90") == (None, None)


@pytest.mark.parametrize("metric", FORMULAS)
def test_independent_rows_follow_the_delta_method(metric):
    psi = influences(FORMULAS[metric], ONES)
    skew = (psi**3).sum() / (psi**2).sum() ** 1.5 if metric in NOT_NEGATIVE else 0
    expected = hall_interval(FORMULAS[metric](ONES), np.sqrt((psi**2).sum() * N / (N - 1)), N - 1, skew)
    assert interval(pl.DataFrame(DATA), metric) == pytest.approx(expected, rel=1e-5)


def test_rmse_has_the_roots_of_the_ends_of_mse():
    df = pl.DataFrame(DATA)
    assert interval(df, "rmse") == pytest.approx(np.sqrt(interval(df, "mse")))


def test_weights_give_the_sandwich_variance(any_frame):
    sm = pytest.importorskip("statsmodels.api")
    fit = sm.WLS(R, ONES, weights=W).fit(cov_type="HC0")
    kish = W.sum() ** 2 / (W**2).sum()
    df = (W**2).sum() ** 2 / (W**4).sum() - 1
    expected = t_interval(fit.params[0], fit.bse[0] * np.sqrt(kish / (kish - 1)), df)
    assert interval(any_frame(DATA), "bias", weight="w") == pytest.approx(expected)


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


def test_clusters_are_left_out_one_at_a_time(any_frame):
    found = interval(any_frame(DATA), "r2", cluster="shop", weight="w")
    assert found == pytest.approx(jackknife_interval(FORMULAS["r2"], W))


@pytest.mark.parametrize("metric", ["bias", "mae", "wape"])
def test_clusters_without_weights(metric):
    found = interval(pl.DataFrame(DATA), metric, cluster="shop")
    assert found == pytest.approx(jackknife_interval(FORMULAS[metric], ONES))


def test_a_null_cluster_is_a_cluster_and_columns_are_crossed(frame):
    df = pl.DataFrame(DATA).with_columns(a=pl.col("shop") // 2, b=pl.when(pl.col("shop") % 2 == 0).then(1))
    assert interval(frame(df), "mae", cluster=["a", "b"]) == pytest.approx(
        interval(df, "mae", cluster="shop")
    )


def test_time_uses_the_cosine_estimate_on_shuffled_rows(any_frame):
    found = interval(any_frame(DATA), "skill", time="day", weight="w")
    assert found == pytest.approx(cosine_interval(FORMULAS["skill"], W), rel=1e-5)


def test_cluster_and_time_give_the_wider(any_frame):
    ends = np.array([jackknife_interval(FORMULAS["mae"], ONES), cosine_interval(FORMULAS["mae"], ONES)])
    found = interval(any_frame(DATA), "mae", cluster="shop", time="day")
    assert found == pytest.approx((ends.min(), ends.max()))


def test_a_null_time_raises(frame):
    with pytest.raises(ValueError, match=r"'t' is missing in 1 row"):
        interval(frame({"y": [1, 2, 3], "p": [2, 2, 5], "t": [1, None, 3]}), "mae", time="t")


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}, {"time": "day"}], ids=str)
def test_a_segment_equals_its_rows_alone_in_either_layout(options):
    df = pl.DataFrame(DATA).with_columns(q=pl.col("p") * 1.1).with_row_index()
    asked = {"metrics": ["rmse", "skill"], "ci": 0.95, "weight": "w", **options}
    table = df.err.summary("y", ["p", "q"], by="half", **asked)
    alone = df.filter(half=1).err.summary("y", ["p", "q"], **asked)
    assert columns(table.filter(half=1).drop("half")) == close_to(alone)
    long = df.unpivot(["p", "q"], index=["index", "y", "w", "shop", "day", "half"], variable_name="model")
    assert columns(
        long.err.summary("y", "value", model="model", key="index", by="half", **asked)
    ) == close_to(table)


def test_a_loss_of_your_own_may_be_negative(any_frame):
    cubed = ef.metrics.loss("cubed", lambda y, pred: (y - pred) ** 3)
    expected = t_interval((R**3).mean(), stats.sem(R**3), N - 1)
    assert interval(any_frame(DATA), cubed) == pytest.approx(expected)


def test_with_average_the_series_are_the_observations(any_frame):
    each = [R[shop == SHOP].mean() for shop in np.unique(SHOP)]
    expected = t_interval(np.mean(each), stats.sem(each), len(each) - 1)
    assert interval(any_frame(DATA), "bias", average="shop") == pytest.approx(expected)


def test_averaged_series_may_lie_in_clusters():
    df = pl.DataFrame(DATA).with_columns(region=pl.col("shop") // 3)
    each = df.group_by("region", "shop").agg(pl.col("y", "p").mean())
    found = interval(df, "bias", average="shop", cluster="region")
    assert found == pytest.approx(interval(each, "bias", cluster="region"))
    with pytest.raises(ValueError, match="within one `cluster`"):
        interval(df, "bias", average="shop", cluster="half")


@pytest.mark.parametrize("options", [{}, {"cluster": "k"}, {"time": "k"}], ids=str)
def test_one_row_has_no_interval_and_constant_errors_a_point(options):
    df = pl.DataFrame({"y": [1.1, 2.1, 3.1, 7], "p": [1, 2, 3, 5], "g": list("aaab"), "k": range(4)})
    constant, single = rows(df.err.summary("y", "p", by="g", metrics="rmse", ci=0.95, **options))
    assert (constant["rmse_low"], constant["rmse_high"]) == pytest.approx((0.1, 0.1))
    assert (single["rmse"], single["rmse_low"], single["rmse_high"]) == (2, None, None)


@pytest.mark.parametrize("kind", ["cluster", "time"])
def test_one_cluster_or_period_has_no_interval(kind):
    assert interval(pl.DataFrame(DATA).with_columns(k=1), "mae", **{kind: "k"}) == (None, None)


def test_no_rows(any_frame):
    assert interval(any_frame(pl.DataFrame(DATA).clear()), "mae", cluster="shop", time="day") == (None, None)


def test_ends_stay_within_the_metrics_range():
    df = pl.DataFrame({"y": [1, 2, 3], "p": [1.0, 2.0, 3.5]})
    assert interval(df, "mae")[0] == 0
    assert interval(df, "r2")[1] == 1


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
