"""Every metric computed without errframe: by scikit-learn, NumPy or SciPy, or else by a plain loop."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy import special
from sklearn import metrics as sk

import errframe as ef

FEATURES, TOLERANCE, QUANTILE, DELTA, POWER = 2, 2.0, 0.8, 1.5, 1.5
LEVELS = (0.1, QUANTILE, 0.9)


@dataclass(frozen=True)
class Sample:
    """Actuals, predictions, each row's naive error, and weights or None."""

    y: np.ndarray
    p: np.ndarray
    scale: np.ndarray
    w: np.ndarray | None = None

    @property
    def r(self):
        return self.y - self.p

    @property
    def weights(self):
        return np.ones(len(self.y)) if self.w is None else self.w

    def quantile(self, level):
        return self.p + 8 * (level - QUANTILE) * self.scale

    def mean(self, values):
        return np.average(values, weights=self.w)

    def take(self, index):
        return Sample(
            self.y[index], self.p[index], self.scale[index], None if self.w is None else self.w[index]
        )

    def times(self, k):
        return replace(self, y=self.y * k, p=self.p * k, scale=self.scale * k)

    def columns(self):
        return {
            "y": self.y,
            "p": self.p,
            **{f"q{level}": self.quantile(level) for level in LEVELS},
            "w": self.weights,
            "naive_mae": self.scale,
            "naive_mse": self.scale**2,
        }

    def options(self):
        model = ef.quantiles({level: f"q{level}" for level in LEVELS}, point="p")
        return {"y": "y", "pred": model, "weight": None if self.w is None else "w"}


def request(name, k=1):
    """How to ask errframe for a catalogue entry, with any parameter in y's unit multiplied by k."""
    arguments = {
        "rse": [FEATURES],
        "adjusted_r2": [FEATURES],
        "within": [TOLERANCE * k],
        "pinball": [QUANTILE],
        "below": [QUANTILE],
        "huber": [DELTA * k],
        "tweedie": [POWER],
        "mase": [],
        "rmsse": [],
    }
    return getattr(ef.metrics, name)(*arguments[name]) if name in arguments else name


def sklearn(function, **parameters):
    return lambda s: function(s.y, s.p, sample_weight=s.w, **parameters)


mae = sklearn(sk.mean_absolute_error)
mse = sklearn(sk.mean_squared_error)
rmse = sklearn(sk.root_mean_squared_error)
r2 = sklearn(sk.r2_score)


def rss(s):
    return np.sum(s.weights * s.r**2)


def percentile(s, percent):
    if s.w is None:
        return np.percentile(abs(s.r), percent, method="averaged_inverted_cdf")
    ranked = sorted((abs(r), Fraction(float(w))) for r, w in zip(s.r, s.w, strict=True) if w > 0)
    left = sum(w for _, w in ranked) * Fraction(percent, 100)
    for position, (error, w) in enumerate(ranked):
        left -= w
        if left <= 0:
            return error if left < 0 else (error + ranked[position + 1][0]) / 2
    raise AssertionError("the percentile must be under 100")


def covariance(s, *values):
    return np.cov(values, aweights=s.w, ddof=0)


def corr(s):
    (var_y, cov), (_, var_p) = covariance(s, s.y, s.p)
    return cov / np.sqrt(var_y * var_p)


def ccc(s):
    (var_y, cov), (_, var_p) = covariance(s, s.y, s.p)
    return 2 * cov / (var_y + var_p + s.mean(s.r) ** 2)


def kge(s):
    var_y, var_p = np.diag(covariance(s, s.y, s.p))
    return 1 - np.linalg.norm(np.array([corr(s), np.sqrt(var_p / var_y), s.mean(s.p) / s.mean(s.y)]) - 1)


def adjusted_r2(s):
    n = np.count_nonzero(s.weights)
    return 1 - (1 - r2(s)) * (n - 1) / (n - FEATURES - 1)


def mean_as_prediction(s):
    return replace(s, p=np.full(len(s.y), s.mean(s.y)))


def winkler(s):
    scores = []
    for y, low, high in zip(s.y, s.quantile(0.1), s.quantile(0.9), strict=True):
        outside = low - y if y < low else y - high if y > high else 0
        scores.append(high - low + 2 / 0.2 * outside)
    return np.array(scores)


def crps(s, scale=1):
    pinballs = [
        sk.mean_pinball_loss(s.y / scale, s.quantile(q) / scale, alpha=q, sample_weight=s.w) for q in LEVELS
    ]
    return 2 * np.mean(pinballs)


ORACLES = {
    "coverage80": lambda s: s.mean((s.quantile(0.1) <= s.y) & (s.y <= s.quantile(0.9))),
    "width80": lambda s: s.mean(s.quantile(0.9) - s.quantile(0.1)),
    "winkler80": lambda s: s.mean(winkler(s)),
    "msis80": lambda s: s.mean(winkler(s) / s.scale),
    "crps": crps,
    "wql": lambda s: crps(s) / s.mean(abs(s.y)),
    "msql": lambda s: crps(s, s.scale),
    "below": lambda s: s.mean(s.y <= s.p),
    "mae": mae,
    "mse": mse,
    "rmse": rmse,
    "rss": rss,
    "bias": lambda s: s.mean(s.r),
    "medae": lambda s: percentile(s, 50),
    "p90": lambda s: percentile(s, 90),
    "max_error": lambda s: sk.max_error(s.y[s.weights > 0], s.p[s.weights > 0]),
    "ratio": lambda s: rmse(s) / mae(s),
    "resid_var": lambda s: covariance(s, s.r).item(),
    "abs_var": lambda s: covariance(s, abs(s.r)).item(),
    "bias_share": lambda s: s.mean(s.r) ** 2 / mse(s),
    "top_share": lambda s: np.max(s.weights * s.r**2) / rss(s),
    "share": lambda s: 1.0,
    "r2": r2,
    "explained_variance": sklearn(sk.explained_variance_score),
    "d2": sklearn(sk.d2_absolute_error_score),
    "corr": corr,
    "ccc": ccc,
    "mape": sklearn(sk.mean_absolute_percentage_error),
    "mpe": lambda s: s.mean(s.r / s.y),
    "smape": lambda s: s.mean(2 * abs(s.r) / (abs(s.y) + abs(s.p))),
    "wape": lambda s: np.sum(s.weights * abs(s.r)) / np.sum(s.weights * abs(s.y)),
    "nrmse": lambda s: rmse(s) / s.mean(abs(s.y)),
    "msle": sklearn(sk.mean_squared_log_error),
    "rmsle": sklearn(sk.root_mean_squared_log_error),
    "skill": lambda s: 1 - mae(s) / mae(mean_as_prediction(s)),
    "rse": lambda s: np.sqrt(rss(s) / (np.count_nonzero(s.weights) - FEATURES - 1)),
    "adjusted_r2": adjusted_r2,
    "within": lambda s: s.mean(abs(s.r) <= TOLERANCE),
    "pinball": sklearn(sk.mean_pinball_loss, alpha=QUANTILE),
    "huber": lambda s: s.mean(special.huber(DELTA, s.r)),
    "tweedie": sklearn(sk.mean_tweedie_deviance, power=POWER),
    "poisson": sklearn(sk.mean_poisson_deviance),
    "gamma": sklearn(sk.mean_gamma_deviance),
    "kge": kge,
    "mdape": lambda s: percentile(replace(s, y=s.y / s.y, p=s.p / s.y), 50),
    "mean_y": lambda s: s.mean(s.y),
    "mean_pred": lambda s: s.mean(s.p),
    "actual_to_expected": lambda s: np.dot(s.weights, s.y) / np.dot(s.weights, s.p),
    "pbias": lambda s: np.dot(s.weights, s.r) / np.dot(s.weights, abs(s.y)),
    "total_weight": lambda s: s.weights.sum(),
    "mase": lambda s: s.mean(abs(s.r) / s.scale),
    "rmsse": lambda s: np.sqrt(s.mean((s.r / s.scale) ** 2)),
}
