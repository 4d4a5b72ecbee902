"""back_transform: predictions of a logarithm, on the scale of y."""

import math
from collections.abc import Hashable
from typing import Any

import polars as pl

from errframe._frames.frame import Ref
from errframe._input.audit import LARGEST
from errframe._input.numbers import read_number
from errframe._input.request import Request
from errframe._methods.baselines.centres import centres
from errframe._methods.baselines.evidence import (
    Evidence,
    Predict,
    Reading,
    column_name,
    looked_up,
    refuse_unused,
)
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of, warn

# Each scale is log(y + shift) to a base.
_SCALES = {"log": (math.e, 0), "log1p": (math.e, 1), "log10": (10.0, 0)}


def back_transform(
    request: Request,
    *,
    scale: str,
    method: str,
    train: object,
    fold: Ref,
    name: Hashable,
    weight_required: bool,
) -> Any:
    one_of("scale", scale, _SCALES)
    one_of("method", method, ("smearing", "plain"))
    if method == "plain":
        refuse_unused(method, train=train, fold=fold, weight=weight_required or None)
    elif train is None and fold is None:
        raise ErrframeValueError(
            "Smearing needs `train` or `fold`, so that no row is corrected by its own error. "
            "Or pass method='plain' to invert only, which estimates the median rather than the mean."
        )
    preds = {f"pred{i}": pred for i, pred in enumerate(request.preds)}
    if name is not None and len(preds) > 1:
        raise ErrframeTypeError("`name` fits one prediction. Leave it out to get `<pred>_back` for each.")
    evidence = Evidence(request, train)
    for reading in dict.fromkeys([evidence.asking, evidence.known]):
        for pred, ref in preds.items():
            _add_logs(reading, pred, ref, scale)
    labels = evidence.asking.numbers.labels
    outputs = {
        f"{labels[pred]}_back" if name is None else column_name(name): f"back_{pred}" for pred in preds
    }
    shift = _SCALES[scale][1]
    if method == "plain":
        inverses = {f"back_{pred}": (_power(pred, scale) - shift).fill_nan(None) for pred in preds}
        return evidence.extended(lambda _: lambda rows: rows.select(**inverses), outputs, streams=True)

    _add_actuals(evidence.known, request.y, scale)
    evidence.add_weight(required=weight_required)
    models = [] if request.model is None else [evidence.add_key("model", request.model)]
    folds = [evidence.add_key("fold", fold)] if train is None else []

    def fit(known: pl.DataFrame) -> Predict:
        factors = {}
        for pred in preds:
            # Duan's factor is the mean of the residuals, each taken back from the log scale.
            rows = known.with_columns(ratio=(pl.col("y") + shift) / _power(pred, scale))
            _warn_if_far(rows, labels[pred], scale)
            factors[pred] = centres(rows, pl.col("ratio"), "mean", models, folds)
        return lambda rows: rows.select(
            (_power(pred, scale) * looked_up(rows, table, models + folds)["centre"] - shift)
            .fill_nan(None)
            .alias(f"back_{pred}")
            for pred, table in factors.items()
        )

    return evidence.extended(fit, outputs, streams=train is not None)


def _warn_if_far(rows: pl.DataFrame, label: Hashable, scale: str) -> None:
    """Smearing would absorb a wrong base or a logged y, and give plausible numbers that are wrong."""
    resid = pl.col("ratio").log().fill_nan(None)
    is_far = (resid.count() >= 10) & (resid.mean().abs() > pl.max_horizontal(1.0, 2 * resid.std()))
    if rows.select(is_far).item():
        warn(
            f"With its {scale} undone, {label!r} is nowhere near y. Check `scale`, and that y is on its "
            "original scale."
        )


def _power(pred: str, scale: str) -> pl.Expr:
    return pl.lit(10.0).pow(pl.col(pred)) if scale == "log10" else pl.col(pred).exp()


def _add_logs(reading: Reading, pred: str, ref: Ref, scale: str) -> None:
    with reading.named():
        column = read_number(reading.frame, ref)
    reading.numbers.add(pred, column)
    message = (
        f"Column {column.label!r} has values too far from zero to be logs ({{rows}}). "
        "If it is on the scale of y already, it needs no back_transform."
    )
    reading.refusals[message] = pl.col(pred).abs().fill_nan(0) > math.log(LARGEST, _SCALES[scale][0])


def _add_actuals(known: Reading, y: Ref, scale: str) -> None:
    with known.named():
        column = read_number(known.frame, y)
    known.numbers.add("y", column)
    lowest, other = ("-1", "") if scale == "log1p" else ("zero", ", or fit on log1p")
    message = (
        f"scale={scale!r} needs actuals above {lowest}, which fails in {column.label!r} ({{rows}}). "
        f"Pass y on its original scale. If it is, leave those rows out{other}."
    )
    known.refusals[message] = pl.col("y") <= -_SCALES[scale][1]
