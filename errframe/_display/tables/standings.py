"""How each model did, which one a report is about, and the rows that it is judged on."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._frames.frame import Ref
from errframe._frames.table import Table
from errframe._input.cases import Cases
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._verbs import compare as comparing
from errframe._wording import key_text
from errframe.exceptions import ErrframeValueError, ErrframeWarning, warn
from errframe.metrics.names import resolve

LEVEL = 0.95
_METRICS = {name: resolve(name) for name in ("mae", "rmse", "bias", "base_mae")}
COMPARED = ("n", "dropped", "score", "change", "p_raw", "p", "value", "low", "high", "verdict")


@contextmanager
def already_warned() -> Iterator[None]:
    """For a second look at rows that the user has been warned about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ErrframeWarning)
        yield


def compare(request: Request, against: Any, level: float, by: By = None, horizon: int | None = None) -> Table:
    cases = read_cases(request, by=by, metrics=request.losses, against=against)
    result = comparing.compare(cases, level, horizon)
    for notice in result.notices:
        warn(notice)
    return result.labelled(request.frame)


def by_position(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A result's keys, and its last columns under these names, whatever clash may have renamed them."""
    columns = table.plain().get_columns()
    own = zip(names, columns[-len(names) :], strict=True)
    return pl.DataFrame(columns[: -len(names)]), pl.DataFrame(dict(own))


@dataclass(frozen=True, eq=False)
class Standings:
    """The models, and the one among them that is the subject.

    Attributes:
        cases: Those of all the models, the rival included.
        table: Each model's `index`, `name`, `n`, `dropped`, `mae`, `rmse`, `bias` and `base_mae`, with
            `_low` and `_high` for mae and bias. `change`, `p` and `verdict` set it against the rival.
        subject: The position of the model with the least error, other than a rival or a baseline.
        rival: The position of `against` or, without one, of the subject.
        baseline: The position of the model that serves as the baseline, if one does.
    """

    cases: Cases
    table: pl.DataFrame
    subject: int
    rival: int
    baseline: int | None

    @property
    def subject_name(self) -> Any:
        """As the user has it, which need not be text."""
        return self.cases.model_names(self.table["model"])[self.subject]

    @property
    def share_rows(self) -> bool:
        """Whether all models are known to be scored on the same rows."""
        is_paired = not self.cases.layout.model_keys or bool(self.cases.case)
        return self.cases.request.missing != "each" or (is_paired and not self.table["dropped"].sum())

    def model(self, position: int) -> dict[str, Any]:
        return self.table.row(position, named=True)

    def alone(self) -> Request:
        """The subject as the only model, on exactly the rows that it was scored on."""
        request, layout = self.cases.request, self.cases.layout
        own = 0 if layout.model_keys else self.subject
        conditions = [pl.col(mask)] if (mask := layout.models[own].mask) else []
        if layout.model_keys:
            conditions.append(pl.col("model").eq_missing(pl.lit(self.table["model"]).get(self.subject)))
        rows = self.cases.rows.reduce(lambda part: part.filter(*conditions, True).select("row"))
        kept = pl.repeat(False, len(request.frame.native), eager=True).scatter(rows["row"], True)
        baseline = request.baseline if self.baseline is None else None
        narrowed = replace(request, kept=kept, remembered=(*request.remembered, *request.refs))
        return replace(narrowed, pred=request.preds[own], model=None, key=None, baseline=baseline)


def standings(request: Request, against: Ref) -> Standings | None:
    """None if no row could be scored."""
    frame, long = request.frame, request.model is not None
    if against is not None and not long:
        labels = [frame.label(pred) for pred in request.preds]
        request = replace(request, pred=[*request.preds, *[against] * (frame.label(against) not in labels)])
    if against is not None:
        read_cases(request, against=against)  # refuses a rival that is unknown, or the only model
    scores = measure(
        read_cases(request, metrics=list(_METRICS.values()), position=True), _METRICS, infer=["mae", "bias"]
    )
    for notice in scores.notices:
        warn(notice)
    scores.cases.require_shared_cases()
    if scores.table["mae"].null_count() == scores.table.height:
        return None
    names = scores.cases.model_names(scores.table["model"])
    # A bare number would read as a quantity in a sentence.
    parameter = f"{scores.cases.model.label} = " * long
    texts = [parameter * isinstance(name, Real) + key_text(name) for name in names]
    table = scores.table.with_row_index().with_columns(name=pl.Series(texts, dtype=pl.String))
    for metric in ("mae", "bias"):
        low, high = scores.interval(metric, LEVEL)
        table = table.with_columns(low.alias(f"{metric}_low"), high.alias(f"{metric}_high"))

    is_name = long and not isinstance(request.baseline, pl.Expr) and request.baseline is not None
    baseline = names.index(request.baseline) if is_name and request.baseline in names else None
    if long and against is not None and against not in names:
        raise ErrframeValueError(f"In long layout, pass the column {against!r} to a report as `baseline`.")
    rival = None if against is None else names.index(against if long else frame.label(against))
    subject = _subject(table, rival, baseline)
    rival = subject if rival is None else rival
    compared = _compared(request, table, rival, names[rival] if long else request.preds[rival])
    return Standings(scores.cases, compared, subject, rival, baseline)


def _subject(table: pl.DataFrame, rival: int | None, baseline: int | None) -> int:
    index = pl.col("index")
    others = table.filter(index.ne_missing(rival), pl.col("mae").is_not_null())
    if others.is_empty():
        raise ErrframeValueError("Only the model in `against` has scored rows. Report on it as `pred`.")
    return int(others.sort(index.eq_missing(baseline), "mae", index)["index"][0])


def _compared(request: Request, table: pl.DataFrame, rival: int, against: Any) -> pl.DataFrame:
    if table.height == 1 or (request.model is not None and request.key is None):
        return table.with_columns(change=None, p=None, verdict=None)
    with already_warned():
        _, found = by_position(compare(request, against=against, level=LEVEL), COMPARED)
    others = table.filter(pl.col("index") != rival).select("index")
    verdicts = others.hstack(found.select("change", "p", "verdict"))
    return table.join(verdicts, on="index", how="left", maintain_order="left")
