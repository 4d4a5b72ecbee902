"""Fit a correction of the predictions under any loss, for many segments at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from errframe._engine.uncertainty import Array
from errframe._methods.diagnosis.flagged import FlaggedSegments
from errframe._methods.losses.pointwise import RowLoss

_MOST_STEPS = 16
_SETTLED = 1e-4


@dataclass(frozen=True, eq=False)
class Correction:
    """What to add to a prediction: straight lines between knots, as `numpy.interp` draws them.

    Attributes:
        knots: For each segment, some predictions in rising order. One that repeats counts the first time.
        shifts: What to add at each knot.
        pred: Each row's corrected prediction.
        needs_positive: The loss is not defined below zero, as a deviance is not.
    """

    knots: Array
    shifts: Array
    pred: Array
    needs_positive: bool = False

    @property
    def parameters(self) -> Array:
        return np.asarray(1 + (np.diff(self.knots) > 0).sum(axis=1))


def fitted(flagged: FlaggedSegments, loss: RowLoss, quantiles: Sequence[float]) -> Correction:
    """The correction with the least loss that has knots at these quantiles of the prediction.

    It is iteratively reweighted least squares, with each row weighted by its loss's slope over its
    residual. For a deviance, that is Fisher scoring.
    """
    knots = _knots(flagged, quantiles)
    basis, segment = _Basis.of(flagged, knots), flagged.segment
    if loss.is_squared_error:
        shifts = basis.solved(flagged.shares, flagged.shares * (flagged.y - flagged.pred))
        return Correction(knots, shifts, flagged.pred + basis.at_rows(shifts))
    rowwise = flagged.losses(loss, flagged.pred)
    counts = np.isfinite(rowwise)
    needs_positive = bool(np.isnan(flagged.losses(loss, -2 - np.abs(flagged.y))).all())
    lowest = -0.99 * np.abs(knots) if needs_positive else -np.inf

    shifts, pred, step_size = np.zeros_like(knots), flagged.pred, np.ones(len(knots))
    least = flagged.mean(np.where(counts, rowwise, 0))
    for _ in range(_MOST_STEPS):
        resid = flagged.y - pred
        epsilon = 1e-4 * resid
        pull = np.nan_to_num((rowwise - flagged.losses(loss, pred + epsilon)) / epsilon, posinf=0, neginf=0)
        distance = np.maximum(np.abs(resid), 1e-3 * flagged.mean(np.abs(resid))[segment])
        step = basis.solved(flagged.shares * np.nan_to_num(np.abs(pull) / distance), flagged.shares * pull)
        tried = np.maximum(shifts + step_size[:, None] * step, lowest)
        moved = flagged.pred + basis.at_rows(tried)
        losses = flagged.losses(loss, moved)
        gain = least - flagged.mean(np.where(counts, losses, 0))
        better = gain > 0
        shifts, least = np.where(better[:, None], tried, shifts), np.where(better, least - gain, least)
        pred, rowwise = np.where(better[segment], moved, pred), np.where(better[segment], losses, rowwise)
        if (np.abs(gain) <= _SETTLED * np.abs(least)).all():
            break
        # Near the kink of an absolute loss the steps are too short, so they are stretched while that helps.
        step_size = np.where(better, 1.5 * step_size, step_size / 3)
    return Correction(knots, shifts, pred, needs_positive)


def _knots(flagged: FlaggedSegments, quantiles: Sequence[float]) -> Array:
    """The ends are those of all the segment's rows, so that the correction covers those not drawn."""
    sizes = flagged.sizes[:, None]
    positions = np.cumsum(sizes, axis=0) - sizes + np.rint(np.multiply(quantiles, sizes - 1)).astype(np.intp)
    knots = flagged.pred[positions]
    knots[:, -1], knots[:, 0] = flagged.fact("highest_pred"), flagged.fact("lowest_pred")
    return np.asarray(knots)


@dataclass(frozen=True, eq=False)
class _Basis:
    """Each row lies a `fraction` of the way from its `left` knot to its `right`, among all the knots."""

    shape: tuple[int, int]
    left: np.ndarray
    right: np.ndarray
    fraction: Array

    @classmethod
    def of(cls, flagged: FlaggedSegments, knots: Array) -> _Basis:
        segments, each = knots.shape
        own, pred = knots[flagged.segment], flagged.pred[:, None]
        right = np.minimum((own < pred).sum(axis=1), each - 1) + each * flagged.segment
        first_of_equals = (knots[:, None, :] < knots[:, :, None]).sum(axis=2) + each * np.arange(segments)[
            :, None
        ]
        left = first_of_equals.ravel()[np.maximum(right - 1, each * flagged.segment)]
        low, high = knots.ravel()[left], knots.ravel()[right]
        return cls(
            (segments, each), left, right, np.where(high > low, (flagged.pred - low) / (high - low), 0)
        )

    def at_rows(self, shifts: Array) -> Array:
        flat = shifts.ravel()
        return np.asarray(flat[self.left] + self.fraction * (flat[self.right] - flat[self.left]))

    def solved(self, weight: Array, pull: Array) -> Array:
        """The weighted least-squares shifts, where `pull` is each row's weight times its residual."""
        segments, each = self.shape
        parts = [(self.left, 1 - self.fraction), (self.right, self.fraction)][:each]
        target = sum(np.bincount(knot, share * pull, segments * each) for knot, share in parts)
        matrix = sum(
            np.bincount(knot * each + other % each, weight * share * also, segments * each**2)
            for knot, share in parts
            for other, also in parts
        )
        matrix = np.reshape(matrix, (segments, each, each))
        # A knot without rows stays where it is.
        diagonal = np.einsum("sii->si", matrix)
        diagonal += np.where(diagonal > 0, 1e-12 * diagonal, 1)
        return np.asarray(np.linalg.solve(matrix, np.reshape(target, (segments, each, 1)))[..., 0])
