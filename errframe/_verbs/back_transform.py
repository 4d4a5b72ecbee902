"""back_transform: predictions of a logarithm, on the scale of y."""

import math
from collections.abc import Callable, Hashable, Sequence

import polars as pl

from errframe._frames.frame import Ref
from errframe._frames.rows import COUNT, Rows, totals
from errframe._input.audit import LARGEST
from errframe._input.logs import LOGS, Log
from errframe._input.names import named_predictions
from errframe._input.quantile_models import Quantiles
from errframe._input.request import Request
from errframe._input.sources import Source
from errframe._methods.baselines.centres import CENTRE, Centres, weighted
from errframe._methods.baselines.learning import (
    Extended,
    Learning,
    Outputs,
    Predict,
    column_name,
    refuse_unused,
)
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of


def back_transform(
    request: Request,
    *,
    scale: str,
    method: str,
    train: object,
    fold: Ref,
    name: Hashable,
    weight_required: bool,
    give_later: Callable[[Sequence[str]], None],
) -> Extended:
    """`give_later` takes the notices of a lazy frame, which arise only when the user collects it."""
    one_of("scale", scale, LOGS)
    one_of("method", method, ("smearing", "plain"))
    if method == "plain":
        refuse_unused(method, train=train, fold=fold, weight=weight_required or None)
    elif train is None and fold is None:
        raise ErrframeValueError(
            "Smearing needs `train` or `fold`, so that no row is corrected by its own error. "
            "Or pass method='plain' to invert only, which estimates the median rather than the mean."
        )
    if any(isinstance(model, Quantiles) for model in request.preds):
        raise ErrframeTypeError(
            "back_transform takes columns. For quantiles, list their columns in `pred` with method='plain', "
            "which is exact for them."
        )
    preds = named_predictions(request.preds)
    if name is not None and len(preds) > 1:
        raise ErrframeTypeError("`name` fits one prediction. Leave it out to get `<pred>_back` for each.")
    learning = Learning(request, train)
    for source in dict.fromkeys([learning.target, learning.train]):
        for pred, ref in preds.items():
            _add_logs(source, pred, ref, scale)
    log, labels = LOGS[scale], learning.target.reader.numbers.labels
    outputs = Outputs(
        {f"{pred}_back": f"{labels[pred]}_back" if name is None else column_name(name) for pred in preds}
    )
    if method == "plain":
        return learning.row_by_row(lambda rows: rows.select(_inverse(pred, log) for pred in preds), outputs)

    _add_actuals(learning.train, request.y, scale)
    weight = learning.add_weight(required=weight_required)
    models = learning.match_models()
    folds = [learning.add_key("fold", fold)] if train is None else []
    learning.check_keys(models)
    notify = give_later if learning.is_deferred else learning.notices.extend

    def factors(rows: Rows, pred: str) -> Centres:
        """Duan's factor is the mean of the residuals, each taken back from the log scale."""
        ratio = (pl.col("y") + log.shift) / pl.col(f"{pred}_power")
        if _is_far_from_y(rows, ratio):
            notice = (
                f"With its {scale} undone, {labels[pred]!r} is nowhere near y. Check `scale`, and that y is "
                "on its original scale."
            )
            notify([notice])
        values = weighted(pl.col("ratio"), weight)
        rows = rows.pipe(lambda part: part.with_columns(ratio=ratio).with_columns(**values))
        return Centres(rows, "mean", models, folds)

    def fit(rows: Rows) -> Predict:
        learned = {pred: factors(rows, pred) for pred in preds}
        return lambda rows: rows.select(
            factor.of_group(rows, _inverse(pred, log, CENTRE)) for pred, factor in learned.items()
        )

    return learning.by_statistics(fit, outputs)


def _inverse(pred: str, log: Log, factor: pl.Expr | None = None) -> pl.Expr:
    value = pl.col(f"{pred}_power") if factor is None else pl.col(f"{pred}_power") * factor
    return (value - log.shift if log.shift else value).fill_nan(None).alias(f"{pred}_back")


def _is_far_from_y(rows: Rows, ratio: pl.Expr) -> bool:
    """Whether the log residuals are far from zero, as with a wrong base or a y that is logged too.

    Smearing would absorb such a mistake, and give plausible numbers that are wrong.
    """
    # Some thousands of rows are enough to show it.
    resid, stride = pl.col("resid"), (rows.height or 0) // 20_000 + 1
    rows = rows.pipe(
        lambda part: part.gather_every(stride).select(resid=ratio.log()).filter(resid.is_finite())
    )
    count, total, squares = totals(rows, [], n=COUNT, total=resid.sum(), squares=(resid * resid).sum()).row(0)
    if count < 10:
        return False
    mean = total / count
    return bool(mean**2 > max(1.0, 4 * (squares - count * mean**2) / (count - 1)))


def _add_logs(source: Source, pred: str, ref: Ref, scale: str) -> None:
    column = source.number(ref)
    source.reader.numbers.add(pred, column)
    source.reader.values[f"{pred}_power"] = LOGS[scale].power(pl.col(pred))
    message = (
        f"Column {column.label!r} has values too far from zero to be logs ({{rows}}). "
        "If it is on the scale of y already, it needs no back_transform."
    )
    size = pl.col(pred).abs()
    source.reader.refusals[message] = (size > math.log(LARGEST, LOGS[scale].base)) & size.is_not_nan()


def _add_actuals(train: Source, y: Ref, scale: str) -> None:
    column = train.number(y)
    train.reader.numbers.add("y", column)
    lowest, other = ("-1", "") if scale == "log1p" else ("zero", ", or fit on log1p")
    message = (
        f"scale={scale!r} needs actuals above {lowest}, which fails in {column.label!r} ({{rows}}). "
        f"Pass y on its original scale. If it is, leave those rows out{other}."
    )
    train.reader.refusals[message] = pl.col("y") <= -LOGS[scale].shift
