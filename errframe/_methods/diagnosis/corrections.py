"""Would a constant, a line or a curve correct the predictions? It must lower every loss significantly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from errframe._engine.measure import measure
from errframe._engine.uncertainty import Array
from errframe._methods.diagnosis import significance
from errframe._methods.diagnosis.fitting import Correction, fitted
from errframe._methods.diagnosis.flagged import FlaggedSegments
from errframe._methods.losses.pointwise import RowLoss
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

# Each shape includes the one before. These are the quantiles of the prediction at which it has knots.
SHAPES = {"offset": (0,), "slope": (0, 1), "curve": (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)}
FEWEST_FOR_CURVE = 40
SCHEMA = {
    "correction": pl.String(),
    "knots": pl.List(pl.Float64),
    "shifts": pl.List(pl.Float64),
    "gains": pl.List(pl.Float64),
    "stated": pl.List(pl.Float64),
    "miss_left": pl.Float64(),
    "needs_positive": pl.Boolean(),
}
# A correction matters if it takes this share off a loss, or moves the predictions by this share of y.
_LEAST_GAIN, _LEAST_MOVE = 0.05, 0.1
# A loss without a minimum, such as a signed error, would send the predictions off without end.
_MOST_MISS = 100


def corrections(flagged: FlaggedSegments, losses: Sequence[RowLoss]) -> pl.DataFrame:
    """The most flexible significant correction of each segment, with the share that it takes off each loss.

    With two losses, the fit under the squared one is tried first. On skewed errors it may raise the
    absolute one, and then the fit under that is tried, unless it would lead to a forecast of zero.
    """
    left = flagged.facts["has_events"].to_numpy()
    found = [pl.DataFrame(schema={"index": pl.UInt32, **SCHEMA})]
    for loss in reversed(losses):
        if left.any():
            found.append(_best_shape(flagged.where(left), loss, losses))
            is_corrected = np.isin(flagged.fact("index"), found[-1]["index"])
            left = left & ~is_corrected & ~flagged.facts["mostly_zero"].to_numpy()
    return pl.concat(found)


def lowers(flagged: FlaggedSegments, losses: Sequence[RowLoss], pred: Array) -> np.ndarray:
    """For each segment, whether these predictions have less of every loss."""
    gains = [_Change(flagged, loss, flagged.pred, pred).gain for loss in losses]
    return np.asarray(np.min(gains, axis=0) > 0)


class _Change:
    """What one loss gains when predictions are replaced."""

    def __init__(self, flagged: FlaggedSegments, loss: RowLoss, old: Array, new: Array) -> None:
        before, after = flagged.losses(loss, old), flagged.losses(loss, new)
        counts = np.isfinite(before)
        size = np.abs(flagged.mean(np.where(counts, before, 0)))
        self.rowwise = np.where(counts, before - after, 0) / size[flagged.segment]
        # The share that comes off the mean loss, and off the metric, which may be its root.
        self.gain = flagged.mean(self.rowwise)
        self.amount = self.gain * size
        self.of_metric = 1 - np.sqrt(np.maximum(1 - self.gain, 0)) if loss.metric.root else self.gain
        # With rare events, noise is nearly all of the loss, so correcting even a badly wrong rate gains
        # little. A large move of the predictions therefore counts too.
        move = flagged.mean(np.abs(new - old)) / flagged.fact("mean_y")
        moves_far = flagged.facts["is_amount"].to_numpy() & (move >= _LEAST_MOVE)
        self.matters = (self.of_metric >= _LEAST_GAIN) | moves_far


def _best_shape(flagged: FlaggedSegments, fit_by: RowLoss, losses: Sequence[RowLoss]) -> pl.DataFrame:
    found, simpler = [], None
    for shape, quantiles in SHAPES.items():
        fit = fitted(flagged, fit_by, quantiles)
        changes = [_Change(flagged, loss, flagged.pred, fit.pred) for loss in losses]
        holds = np.all([each.gain > 0 for each in changes], 0) & np.any([each.matters for each in changes], 0)
        tests = [(change, fit.parameters) for change in changes]
        if simpler is not None:
            step = _Change(flagged, fit_by, simpler.pred, fit.pred)
            holds &= _adds_enough(step, changes[losses.index(fit_by)])
            tests.append((step, fit.parameters - simpler.parameters))
        if shape == "curve":
            holds &= flagged.sizes >= FEWEST_FOR_CURVE
            holds &= np.bincount(flagged.segment, flagged.y != 0) >= FEWEST_FOR_CURVE / 2
        miss_left = flagged.mean(np.abs(flagged.y - fit.pred))
        holds &= miss_left < _MOST_MISS * flagged.fact("mae")
        if holds.any():
            holds &= _are_significant(flagged, fit, tests)
        stated = np.full((len(holds), 2), np.nan)
        if holds.any() and (metric := fit_by.stands_for):
            stated = np.column_stack([_stated_values(flagged, metric, p) for p in (flagged.pred, fit.pred)])
            holds &= _improves(metric, stated)
        table = {
            "index": flagged.facts["index"],
            "correction": shape,
            "knots": fit.knots,
            "shifts": fit.shifts,
            "gains": np.column_stack([change.of_metric for change in changes]),
            "needs_positive": fit.needs_positive,
            "miss_left": miss_left,
            "stated": stated,
        }
        found.append(pl.DataFrame(table).cast(pl.Schema(SCHEMA)).select("index", *SCHEMA).filter(holds))
        simpler = fit
    return pl.concat(found).unique("index", keep="last")


def _adds_enough(step: _Change, whole: _Change) -> np.ndarray:
    """Whether the step from the simpler shape is a good part of the whole gain, or matters by itself."""
    share = step.amount / whole.amount
    return np.asarray((share >= 0.25) | ((share >= 0.01) & step.matters))


def _are_significant(
    flagged: FlaggedSegments, fit: Correction, tests: Sequence[tuple[_Change, Array]]
) -> np.ndarray:
    """Whether each gain is more than fitting its number of parameters would give by chance."""
    columns = {f"gain{i}": np.nan_to_num(change.rowwise) for i, (change, _) in enumerate(tests)}
    metrics = {name: _mean_of(name) for name in columns}
    scores = measure(flagged.sample(**columns), metrics, infer=list(metrics))
    rows = 1 / np.bincount(flagged.segment, flagged.shares**2)
    # The spread of amounts grows with their mean, so a sample that is low by chance also understates its
    # variance. The variance is inflated to make up for that.
    shrunk = flagged.mean(flagged.pred**2) / flagged.mean(fit.pred**2)
    if fit.needs_positive:
        # A deviance counts the small predictions as much as the large.
        shrunk = np.fmax(shrunk, flagged.mean(np.minimum(flagged.pred / fit.pred, 4) ** 2))
    inflation = np.where(flagged.facts["is_amount"], np.clip(shrunk, 1, 4), 1)
    p_values = [
        significance.wald_test(
            scores.p(name, "above"), parameters, inflation * rows / np.maximum(rows - fit.parameters, 0)
        )
        for name, (_, parameters) in zip(metrics, tests, strict=True)
    ]
    return np.asarray(np.max(p_values, axis=0) < significance.ALPHA / len(SHAPES))


def _mean_of(column: str) -> Metric:
    return Metric.derived(lambda s: s.mean(pl.col(column)))


def _stated_values(flagged: FlaggedSegments, metric: Metric, pred: Array) -> Array:
    """The metric in each segment under these predictions, or NaN if it refuses them."""
    try:
        return measure(flagged.sample(pred=pred), {"value": metric}).table["value"].to_numpy()
    except ErrframeValueError:
        return np.full(flagged.facts.height, np.nan)


def _improves(metric: Metric, values: Array) -> np.ndarray:
    """Whether the second of each pair of values is better than the first, by more than rounding."""
    before, after = (pl.select(metric.badness(pl.lit(each))).to_series().to_numpy() for each in values.T)
    return np.asarray(before - after > 1e-9 * np.abs(before))
