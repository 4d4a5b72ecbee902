"""How a penalty changes with the unit of y."""

import math
from numbers import Real
from typing import Literal, TypeVar, cast

import numpy as np

from errframe.exceptions import ErrframeValueError, one_of

Penalty = TypeVar("Penalty")


def rescale_penalty(penalty: Penalty, times: float, kind: Literal["ridge", "lasso"]) -> Penalty:
    """The `alpha` that gives the same scikit-learn model after y is multiplied by `times`.

    Ridge minimises ‖y − Xw‖² + α‖w‖², whose terms both grow by times², so α stays. Lasso minimises
    ‖y − Xw‖² / 2n + α‖w‖₁, whose penalty grows only by times, so α is multiplied.

    Args:
        penalty: One alpha, or a list or array of them.
        times: The factor on y.
        kind: `"ridge"` or `"lasso"`.

    Examples:
        >>> ef.rescale_penalty(0.5, 60, "ridge"), ef.rescale_penalty(0.5, 60, "lasso")
        (0.5, 30.0)
    """
    one_of("kind", kind, ("ridge", "lasso"))
    if not (isinstance(times, Real) and math.isfinite(times) and times != 0):
        raise ErrframeValueError(f"`times` must be a finite number other than zero, not {times!r}.")
    alphas = np.asarray(penalty)
    if alphas.dtype.kind not in "iuf" or not (alphas >= 0).all():
        raise ErrframeValueError(f"`penalty` must be zero or more, not {penalty!r}.")
    rescaled = alphas * float(abs(times) if kind == "lasso" else 1)
    return cast("Penalty", rescaled if isinstance(penalty, np.ndarray) else rescaled.tolist())
