"""Fit a correction of the predictions under any loss, for many segments at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from errframe._engine.uncertainty import Array
from errframe._methods.diagnosis.losses import RowLoss
from errframe._methods.diagnosis.suspects import Suspects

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


def fitted(suspects: Suspects, loss: RowLoss, quantiles: Sequence[float]) -> Correction:
    """The correction with the least loss that has knots at these quantiles of the prediction.

    It is iteratively reweighted least squares, with each row weighted by its loss's slope over its
    residual. For a deviance, that is Fisher scoring.
    """
    knots = _knots(suspects, quantiles)
    basis, segment = _Basis.of(suspects, knots), suspects.segment
    if loss.is_squared_error:
        shifts = basis.solved(suspects.shares, suspects.shares * (suspects.y - suspects.pred))
        return Correction(knots, shifts, suspects.pred + basis.at_rows(shifts))
    rowwise = suspects.losses(loss, suspects.pred)
    counts = np.isfinite(rowwise)
    needs_positive = bool(np.isnan(suspects.losses(loss, -2 - np.abs(suspects.y))).all())
    lowest = -0.99 * np.abs(knots) if needs_positive else -np.inf

    shifts, pred, stride = np.zeros_like(knots), suspects.pred, np.ones(len(knots))
    least = suspects.mean(np.where(counts, rowwise, 0))
    for _ in range(_MOST_STEPS):
        resid = suspects.y - pred
        nudge = 1e-4 * resid
        pull = np.nan_to_num((rowwise - suspects.losses(loss, pred + nudge)) / nudge, posinf=0, neginf=0)
        distance = np.maximum(np.abs(resid), 1e-3 * suspects.mean(np.abs(resid))[segment])
        step = basis.solved(suspects.shares * np.nan_to_num(np.abs(pull) / distance), suspects.shares * pull)
        tried = np.maximum(shifts + stride[:, None] * step, lowest)
        moved = suspects.pred + basis.at_rows(tried)
        losses = suspects.losses(loss, moved)
        gain = least - suspects.mean(np.where(counts, losses, 0))
        better = gain > 0
        shifts, least = np.where(better[:, None], tried, shifts), np.where(better, least - gain, least)
        pred, rowwise = np.where(better[segment], moved, pred), np.where(better[segment], losses, rowwise)
        if (np.abs(gain) <= _SETTLED * np.abs(least)).all():
            break
        # Near the kink of an absolute loss the steps are too short, so they are stretched while that helps.
        stride = np.where(better, 1.5 * stride, stride / 3)
    return Correction(knots, shifts, pred, needs_positive)


def _knots(suspects: Suspects, quantiles: Sequence[float]) -> Array:
    """The ends are those of all the segment's rows, so that the correction covers those not drawn."""
    sizes = suspects.sizes[:, None]
    positions = np.cumsum(sizes, axis=0) - sizes + np.rint(np.multiply(quantiles, sizes - 1)).astype(np.intp)
    knots = suspects.pred[positions]
    knots[:, -1], knots[:, 0] = suspects.fact("highest_pred"), suspects.fact("lowest_pred")
    return np.asarray(knots)


@dataclass(frozen=True, eq=False)
class _Basis:
    """Each row lies a `fraction` of the way from its `left` knot to its `right`, among all the knots."""

    shape: tuple[int, int]
    left: np.ndarray
    right: np.ndarray
    fraction: Array

    @classmethod
    def of(cls, suspects: Suspects, knots: Array) -> _Basis:
        segments, each = knots.shape
        own, pred = knots[suspects.segment], suspects.pred[:, None]
        right = np.minimum((own < pred).sum(axis=1), each - 1) + each * suspects.segment
        first_of_equals = (knots[:, None, :] < knots[:, :, None]).sum(axis=2) + each * np.arange(segments)[
            :, None
        ]
        left = first_of_equals.ravel()[np.maximum(right - 1, each * suspects.segment)]
        low, high = knots.ravel()[left], knots.ravel()[right]
        return cls(
            (segments, each), left, right, np.where(high > low, (suspects.pred - low) / (high - low), 0)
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
