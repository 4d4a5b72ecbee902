"""Every metric. To add one, declare it here and give it an oracle in the tests."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import polars as pl

from errframe.exceptions import ErrframeValueError, one_of
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import ANY, AT_MOST_ONE, FRACTION, Goal, Metric, Scale, Stats

NAIVE_MAE = Scale("naive_mae", 1)
_ZEROS = (
    "y is zero in {rows}, so percentage errors are null in the segments that hold them. "
    "Use 'wape', or ef.metrics.mape(zeros='skip')."
)


def _relative(s: Stats) -> pl.Expr:
    return pl.when(s.y != 0).then(s.resid / s.y).otherwise(0.0)


def _symmetric(s: Stats) -> pl.Expr:
    size = s.y.abs() + s.pred.abs()
    return pl.when(size > 0).then(2 * s.resid / size).otherwise(0.0)


def _msle(s: Stats) -> Estimate:
    return s.refusing(
        (s.y <= -1) | (s.pred <= -1),
        s.mean_abs(s.y.log1p() - s.pred.log1p(), 2),
        "msle and rmsle need y and the prediction above -1, which fails in {rows}. Clip or remove them.",
    )


def _d2(s: Stats) -> Estimate:
    return 1 - mae(s) / s.mean_abs(s.y - s.on_rows(s.quantile(s.y, 0.5)))


def _corr(s: Stats) -> Estimate:
    return s.cov(s.y, s.pred) / (s.var(s.y).sqrt() * s.var(s.pred).sqrt())


def _ccc(s: Stats) -> Estimate:
    return 2 * s.cov(s.y, s.pred) / (s.var(s.y) + s.var(s.pred) + bias(s) * bias(s))


def _kge(s: Stats) -> Estimate:
    off = [1 - part for part in (corr(s), (s.var(s.pred) / s.var(s.y)).sqrt(), mean_pred(s) / mean_y(s))]
    return 1 - (off[0] * off[0] + off[1] * off[1] + off[2] * off[2]).sqrt()


def _rounding(value: pl.Expr) -> pl.Expr:
    """How far a stored number may be from the decimal that it stands for."""
    # Sixteenths are exact at any width. Another number that fits a Float32 was stored as one.
    was_float32 = (value.cast(pl.Float32) == value) & ((16 * value).floor() != 16 * value)
    return value.abs() * pl.when(was_float32).then(2.0**-24).otherwise(sys.float_info.epsilon)


def number(value: object, valid: Callable[[Any], bool], rule: str) -> float:
    """A plain float: NumPy's would take over any arithmetic with an expression."""
    if not (isinstance(value, Real) and math.isfinite(value) and valid(value)):
        raise ErrframeValueError(f"{rule}, not {value!r}.")
    return float(value)


def percentile(percent: float) -> Metric:
    """A percentile of the absolute error. The names `"p90"`, `"p99.9"` and so on stand for it."""
    percent = number(percent, lambda p: 0 <= p <= 100, "A percentile must be from 0 to 100")
    doc = f"percentile {percent:g} of |r|"
    return Metric(f"p{percent:g}", lambda s: s.quantile(s.resid.abs(), percent / 100), doc, 1)


def mape(zeros: Literal["null", "skip"] = "null") -> Metric:
    """Mean |r / y|. A zero actual makes its segment null, unless `zeros="skip"` leaves the row out."""
    one_of("zeros", zeros, ("null", "skip"))

    def formula(s: Stats) -> Estimate:
        mean = s.mean_abs(_relative(s))
        return mean / s.mean(s.y != 0) if zeros == "skip" else s.unless(s.y == 0, mean, _ZEROS)

    return Metric(
        "mape", formula, "mean |r / y|", 0, is_mean=zeros == "null", needs_zero=True, argument=zeros
    )


def _freedom(p: float) -> Callable[[Stats], Estimate]:
    p = number(p, lambda p: p >= 0, "`p` counts the fitted features, so it must be zero or more")
    return lambda s: (s.count() - (p + 1)).where(s.count().value > p + 1)


def rse(p: int) -> Metric:
    """The residual standard error of a fit with `p` features and an intercept."""
    freedom = _freedom(p)
    return Metric(
        "rse", lambda s: (rss(s) / freedom(s)).sqrt(), "√(rss / (n − p − 1))", 1, root=True, argument=f"{p:g}"
    )


def adjusted_r2(p: int) -> Metric:
    """R², adjusted for `p` fitted features."""
    freedom = _freedom(p)
    doc = "1 − (1 − r2)(n − 1) / (n − p − 1)"
    return Metric(
        "adjusted_r2",
        lambda s: 1 - (1 - r2(s)) * (s.count() - 1) / freedom(s),
        doc,
        0,
        "max",
        AT_MOST_ONE,
        argument=f"{p:g}",
    )


def within(t: float, relative: bool = False) -> Metric:
    """The share of rows that miss by at most `t` in the reported unit or, if `relative`, by t·|y|.

    A miss of exactly `t` counts, though in floating point 1.1 − 1 is a little more than 0.1.
    """
    t = number(t, lambda t: t >= 0, "`t` must be a number, zero or more")

    def formula(s: Stats) -> Estimate:
        limit = t * s.y.abs() if relative else pl.lit(t)
        return s.mean(s.resid.abs() <= limit * (1 + 1e-9) + _rounding(s.y) + _rounding(s.pred))

    doc, argument = "share of rows with |r| ≤ t", f"{100 * t:g}%" if relative else f"{t:g}"
    return Metric(
        "within", formula, doc, 0, "max", FRACTION, is_mean=True, needs_zero=relative, argument=argument
    )


def pinball(q: float) -> Metric:
    """The loss that a forecast of quantile `q` minimises: of a model's own quantile, or else of its point."""
    q = number(q, lambda q: 0 <= q <= 1, "`q` must be from 0 to 1")
    doc = "mean max(q·r, (q − 1)·r)"

    def formula(s: Stats) -> Estimate:
        resid = s.y - s.at_level(q, or_point=True)
        return s.mean_abs(pl.max_horizontal(q * resid, (q - 1) * resid))

    return Metric(
        "pinball",
        formula,
        doc,
        1,
        is_mean=True,
        argument=f"{q:g}",
    )


def huber(delta: float) -> Metric:
    """Half the squared error up to `delta`, in the reported unit, and linear beyond it."""
    delta = number(delta, lambda delta: delta > 0, "`delta` must be a number above zero")

    def formula(s: Stats) -> Estimate:
        near = s.resid.abs().clip(upper_bound=delta)
        return s.mean_abs(near * (s.resid.abs() - near / 2))

    doc = "mean of r²/2 up to δ, and δ(|r| − δ/2) beyond"
    return Metric("huber", formula, doc, 2, is_mean=True, argument=f"{delta:g}")


def tweedie(power: float) -> Metric:
    """Mean Tweedie deviance: `power` 0 is normal, 1 is Poisson and 2 is gamma."""
    power = number(power, lambda power: not 0 < power < 1, "`power` must be at most 0 or at least 1")
    return _deviance("tweedie", power)


def _deviance(name: str, power: float) -> Metric:
    def half_deviance(y: pl.Expr, pred: pl.Expr) -> pl.Expr:
        if power == 1:
            return pl.when(y > 0).then(y * (y / pred).log()).otherwise(0.0) - y + pred
        if power == 2:
            return (pred / y).log() + y / pred - 1
        a, b = 1.0 - power, 2.0 - power
        return y.clip(lower_bound=0.0) ** b / (a * b) - y * pred**a / a + pred**b / b

    def formula(s: Stats) -> Estimate:
        if power == 0:
            return mse(s)
        bad_y = s.y <= 0 if power >= 2 else (s.y < 0) & (power > 0)
        rule = " and y above zero" if power >= 2 else " and y of zero or more" if power > 0 else ""
        called = f"tweedie({power:g})" if name == "tweedie" else name
        message = (
            f"{called} needs predictions above zero{rule}, which fails in {{rows}}. "
            "Clip or remove them, or use 'rmse'."
        )
        return s.refusing(bad_y | (s.pred <= 0), s.mean_abs(2 * half_deviance(s.y, s.pred)), message)

    doc = f"mean {name.title()} deviance"
    return Metric(name, formula, doc, 2 - power, is_mean=True, needs_zero=power != 0, argument=f"{power:g}")


def scaled_error(s: Stats, error: pl.Expr, scale: Scale) -> Estimate:
    size = pl.col(scale.name)
    usable = size.is_finite() & (size > 0)
    error = pl.when(usable).then(error / (size if scale.power == 1 else size.sqrt())).otherwise(0.0)
    warning = (
        "The scale is zero or missing in {rows}, so the scaled error is null wherever they count. "
        "Their series have a flat history or too little: filter them out, or score by series."
    )
    return s.unless(~usable, s.mean_abs(error, scale.power), warning)


def mase(scale: Any = NAIVE_MAE.column) -> Metric:
    """Mean absolute scaled error. `with_naive_scale` adds the `scale` column."""
    column = Scale(scale, 1)
    return Metric(
        "mase",
        lambda s: scaled_error(s, s.resid, column),
        "mean(|r| / scale)",
        0,
        is_mean=True,
        scales=(column,),
        argument=str(scale),
    )


def rmsse(scale: Any = "naive_mse") -> Metric:
    """Root mean squared scaled error. `with_naive_scale` adds the `scale` column."""
    column = Scale(scale, 2)
    doc = "√mean(r² / scale)"
    return Metric(
        "rmsse",
        lambda s: scaled_error(s, s.resid, column).sqrt(),
        doc,
        0,
        is_mean=True,
        root=True,
        scales=(column,),
        argument=str(scale),
    )


def _score(name: str, formula: Callable[[Stats], Estimate], doc: str, lowest: float = -math.inf) -> Metric:
    return Metric(name, formula, doc, 0, "max", (lowest, 1.0))


def _share(name: str, formula: Callable[[Stats], Estimate], doc: str, goal: Goal | None = None) -> Metric:
    return Metric(name, formula, doc, 0, goal, FRACTION)


mae = Metric("mae", lambda s: s.mean_abs(s.resid), "mean |r|", 1, is_mean=True)
mse = Metric("mse", lambda s: s.mean_abs(s.resid, 2), "mean r²", 2, is_mean=True)
rmse = Metric("rmse", lambda s: mse(s).sqrt(), "√mse", 1, is_mean=True, root=True)
rss = Metric("rss", lambda s: mse(s) * s.weight(), "Σ r²", 2)
bias = Metric("bias", lambda s: s.mean(s.resid), "mean r", 1, "zero", ANY, is_mean=True)
medae = Metric("medae", lambda s: s.quantile(s.resid.abs(), 0.5), "median |r|", 1)
max_error = Metric("max_error", lambda s: s.max(s.resid.abs()), "max |r|", 1)
ratio = Metric("ratio", lambda s: rmse(s) / mae(s), "rmse / mae", 0, None, (1.0, math.inf), interval_from=100)
resid_var = Metric("resid_var", lambda s: s.var(s.resid), "var r, which is mse − bias²", 2)
abs_var = Metric("abs_var", lambda s: s.var(s.resid.abs()), "var |r|, which is mse − mae²", 2, None)
bias_share = _share("bias_share", lambda s: bias(s) * bias(s) / mse(s), "bias² / mse")
top_share = _share("top_share", lambda s: s.max(s.resid**2, weighted=True) / rss(s), "max r² / rss")
share = Metric(
    "share",
    lambda s: mae(s) * s.weight() / s.overall(mae(s) * s.weight()),
    "Σ|r| / Σ|r| of all segments",
    0,
    None,
    FRACTION,
    pools=True,
)
r2 = _score("r2", lambda s: 1 - mse(s) / s.var(s.y), "1 − mse / var y")
explained_variance = _score(
    "explained_variance", lambda s: 1 - resid_var(s) / s.var(s.y), "1 − var r / var y"
)
d2 = _score("d2", _d2, "1 − mae / mean |y − median y|")
corr = _score("corr", _corr, "Pearson correlation of y and pred", -1.0)
ccc = _score("ccc", _ccc, "2 cov(y, pred) / (var y + var pred + bias²)", -1.0)
skill = replace(
    _score("skill", lambda s: 1 - mae(s) / s.of_baseline(mae), "1 − mae / base_mae"), combines=True
)
mpe = Metric(
    "mpe",
    lambda s: s.unless(s.y == 0, s.mean(_relative(s)), _ZEROS),
    "mean r / y",
    0,
    "zero",
    ANY,
    is_mean=True,
    needs_zero=True,
)
smape = Metric(
    "smape",
    lambda s: s.mean_abs(_symmetric(s)),
    "mean 2|r| / (|y| + |pred|)",
    0,
    bounds=(0, 2),
    is_mean=True,
    needs_zero=True,
)
wape = Metric("wape", lambda s: mae(s) / s.mean_abs(s.y), "Σ|r| / Σ|y|", 0, needs_zero=True)
nrmse = Metric("nrmse", lambda s: rmse(s) / s.mean_abs(s.y), "rmse / mean |y|", 0, root=True, needs_zero=True)
msle = Metric("msle", _msle, "mean (log1p y − log1p pred)²", is_mean=True, needs_zero=True)
rmsle = Metric("rmsle", lambda s: _msle(s).sqrt(), "√msle", is_mean=True, root=True, needs_zero=True)
mdape = Metric(
    "mdape",
    lambda s: s.unless(s.y == 0, s.quantile(_relative(s).abs(), 0.5), _ZEROS),
    "median |r / y|",
    0,
    needs_zero=True,
)
poisson = _deviance("poisson", 1)
gamma = _deviance("gamma", 2)
kge = Metric("kge", _kge, "Kling–Gupta efficiency (2009)", 0, "max", AT_MOST_ONE, needs_zero=True)
mean_y = Metric("mean_y", lambda s: s.mean(s.y), "mean y", 1, None, ANY, needs_zero=True)
mean_pred = Metric("mean_pred", lambda s: s.mean(s.pred), "mean pred", 1, None, ANY, needs_zero=True)
actual_to_expected = Metric(
    "actual_to_expected",
    lambda s: mean_y(s) / mean_pred(s),
    "Σy / Σpred",
    0,
    "zero",
    ANY,
    needs_zero=True,
    target=1.0,
)
pbias = Metric("pbias", lambda s: bias(s) / s.mean_abs(s.y), "Σr / Σ|y|", 0, "zero", ANY, needs_zero=True)
total_weight = Metric(
    "total_weight", lambda s: s.weight(), "Σ weight, or n without weights", 0, None, pools=True
)

NAMED = (
    *(mae, mse, rmse, rss, bias, medae, max_error, percentile(90)),
    *(ratio, resid_var, abs_var, bias_share, top_share, share),
    *(skill, r2, explained_variance, d2, corr, ccc, kge),
    *(mape(), mdape, mpe, smape, wape, nrmse, msle, rmsle, mase(), rmsse()),
    *(poisson, gamma, mean_y, mean_pred, actual_to_expected, pbias, total_weight),
)
# These need an argument. Each stands here with any valid one, to be listed.
WITH_ARGUMENT = (rse(1), adjusted_r2(1), within(1), pinball(0.5), huber(1), tweedie(1))
