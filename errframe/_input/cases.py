"""The rows of one call, under the internal names that `names.py` lists."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows, distinct, totals
from errframe._frames.table import labels_at
from errframe._input.models import Model, Prediction, Role
from errframe._input.names import PRED, as_raw, as_read
from errframe._input.numbers import Numbers
from errframe._input.request import Missing, Request
from errframe._input.sample import Sample
from errframe.exceptions import ErrframeValueError, counted, listed
from errframe.metrics import Metric


@dataclass(frozen=True, eq=False, kw_only=True)
class Cases(Sample):
    """A sample that was read from a user's frame, with the labels that its results need.

    Attributes:
        losses: The losses that verdicts go by. If there are two, a verdict needs both to agree.
        columns: The user's column behind each key and each extra column, by internal name.
        model: Turns the `model` column of a table of scores into the user's names.
        case: The keys that identify one case in long layout.
        series: The keys of the series of `average` or of a backtest.
        missing: The rule for gaps that holds here.
        gaps: For each model that has any, the rows that have an actual but lack its prediction.
        complete: Each model has a row for each case. False if there were too many absent rows to add.
        audited: The rows have been checked, and the models' masks are final.
    """

    request: Request
    losses: tuple[Metric, ...]
    numbers: Numbers
    model: Column
    columns: Mapping[str, Column] = field(default_factory=dict)
    case: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    missing: Missing = "drop"
    gaps: Mapping[Hashable, int] = field(default_factory=dict)
    complete: bool = True
    audited: bool = False

    @property
    def segment_columns(self) -> dict[str, Column]:
        return {name: self.columns[name] for name in self.by}

    @cached_property
    def models(self) -> list[Model]:
        """Every model, in the order of a table of scores. The long layout takes a pass to find them."""
        if not self.layout.model_keys:
            return [replace(model, key=_position(i)) for i, model in enumerate(self.layout.models)]
        keys = distinct_models(self.rows)
        return [
            replace(self.layout.models[0], name=name, key=keys.slice(i, 1))
            for i, name in enumerate(self.model_names(keys))
        ]

    @property
    def models_share_rows(self) -> bool:
        """Whether any sample of the rows is a sample of every model's rows."""
        return not self.layout.model_keys

    @property
    def is_paired(self) -> bool:
        """Whether one model's rows can be matched with another's."""
        return bool(self.case) or self.models_share_rows

    @property
    def model_label(self) -> Hashable:
        """The label of the user's column of models. None if the models are named by `pred`."""
        return None if self.request.model is None else self.model.label

    @property
    def pred(self) -> str:
        """The column with the point prediction, for cases of one model."""
        (model,) = self.layout.models
        return model.point

    @property
    def not_rival(self) -> pl.Expr:
        """In a table of scores, the rows of the models other than the rival."""
        rival = self.layout.rival
        return pl.repeat(True, pl.len()) if rival is None or rival.key is None else ~rival.in_table

    def model_names(self, models: pl.Series) -> list[Any]:
        return values_of(self.model, models)

    def is_row_of(self, model: Model) -> pl.Expr:
        """Whether a row holds a prediction of one of `models`."""
        return model.in_table if self.layout.model_keys else pl.lit(True)

    def only(self, model: Model) -> Cases:
        """One of `models`, on the rows that it was scored on, with its columns named `pred`.

        Given one of `layout.models` instead, it keeps every model that shares those columns.
        """
        own = model.prediction.renamed(PRED)
        copies = {
            form(new): pl.col(form(old))
            for new, old in zip(own.columns, model.prediction.columns, strict=True)
            for form in (str, as_raw, as_read)
        }
        cases = replace(self, layout=replace(self.layout, models=(replace(model, prediction=own, key=None),)))
        if self.layout.model_keys and model.key is None:
            return cases.with_columns(**copies)
        rival = self.layout.rival and replace(self.layout.rival, key=None)
        return replace(
            (cases.filter(model.in_table) if self.layout.model_keys else cases).with_columns(**copies),
            layout=replace(cases.layout, model_keys=(), rival=rival),
            model=named_models([model.name], self.model.label),
            case=(),
        )

    def scored(self) -> Cases:
        """Audited cases of one model, without the rows that do not count."""
        (model,) = self.layout.models
        if (counts := self.layout.counts(model)) is None:
            return self
        return replace(self.filter(counts), layout=replace(self.layout, models=(replace(model, mask=None),)))

    def against(self, model: Model) -> Cases:
        """Audited cases, with one of `models` as the rival. `not_rival` then picks the others."""
        if self.layout.model_keys:
            return self.against_each(pl.lit(model.key).first(), model)
        return self._paired(model)

    def against_each(self, key: pl.Expr, named: Model | None = None) -> Cases:
        """Audited cases, where each row's rival is the model with this key."""
        models = self.layout.models
        wanted: tuple[Role, ...] = ("point", *self.layout.levels)
        roles = tuple(role for role in wanted if all(model.column(role) for model in models))
        rival = replace(named or Model(), prediction=Prediction.named("rival", roles))
        if self.layout.model_keys:
            theirs = {name: models[0].column(role) for role, name in rival.prediction.roles}
            rows = join_model(self.rows.repartition(self.case), self.case, theirs, key).cached()
            return replace(self, rows=rows)._paired(rival)
        picked = {
            name: pl.coalesce(pl.when(key == i).then(model.column(role)) for i, model in enumerate(models))
            for role, name in rival.prediction.roles
        }
        return self.with_columns(**picked)._paired(rival)

    def unpaired(self) -> Cases:
        """Audited cases without their rival, each model on all of its own rows."""
        alone = replace(self, layout=replace(self.layout, rival=None))
        return alone.masked("each") if self.layout.is_masked else alone

    def masked(self, missing: Missing) -> Cases:
        """The cases with masks that mark the rows without gaps: one mask for all models, or one each."""
        models, usable = self.layout.models, self._usable
        if missing == "each":
            masks = {f"scored{i}": usable & model.prediction.is_present for i, model in enumerate(models)}
            names = list(masks)
        else:
            masks = {"scored": pl.all_horizontal(usable, *(model.prediction.is_present for model in models))}
            names = ["scored"] * len(models)
        masked = tuple(replace(model, mask=name) for model, name in zip(models, names, strict=True))
        cases = replace(self, layout=replace(self.layout, models=masked))
        if missing == "each" or not (self.case and self.gaps):
            return cases.with_columns(**masks)
        # The other models' predictions for a case are in other rows.
        by_case = replace(cases, rows=self.rows.repartition(self.case))
        rows = by_case.with_columns(scored=masks["scored"].all().over(self.case)).rows
        return replace(cases, rows=rows.cached())

    def require_shared_cases(self) -> None:
        """Refuse to name a winner if missing predictions drop more than half of the audited cases."""
        if not self.layout.is_masked or self.missing == "each" or len(self.models) == 1:
            return
        counts = totals(
            self.rows, [], cases=self._has_actual.sum(), usable=self._usable.sum(), scored=pl.sum("scored")
        )
        copies = len(self.models) if self.layout.model_keys else 1
        cases, usable, scored = (count // copies for count in counts.row(0))
        if 2 * scored >= cases:
            return
        if cases - usable > usable - scored:
            having, fix = "a baseline and a prediction", "Fill the baseline's gaps, pass baseline='mean'"
        else:
            worst_first = dict(sorted(self.gaps.items(), key=lambda gap: -gap[1]))
            having = "a prediction"
            fix = f"Predictions are missing from {with_counts(worst_first)}. Leave those models out"
        raise ErrframeValueError(
            f"Only {scored:,} of {counted(cases, 'case')} have {having} from every model, too few to name a "
            f"winner. {fix}, or filter the frame to the cases that matter."
        )

    @property
    def _has_actual(self) -> pl.Expr:
        present = pl.col("y").is_not_nan()
        return present & pl.col("weight").is_not_nan() if self.layout.weighted else present

    @property
    def _usable(self) -> pl.Expr:
        """The rows that have all that scoring needs, but for the model's own prediction."""
        references = (each.prediction.is_present for each in self.layout.references)
        return pl.all_horizontal(self._has_actual, *references)

    def _paired(self, rival: Model) -> Cases:
        cases = replace(self, layout=replace(self.layout, rival=rival))
        if not self.layout.is_masked:
            return cases
        masks = {
            str(model.mask): pl.col(str(model.mask)) & rival.prediction.is_present
            for model in self.layout.models
        }
        return cases.with_columns(**masks)


def named_models(names: Sequence[Hashable], label: Hashable = "model") -> Column:
    """The key whose values are positions among these names."""
    return Column(label, pl.UInt32(), None, labels_at(names))


def distinct_models(rows: Rows) -> pl.Series:
    return distinct(rows, "model")["model"].sort(nulls_last=True)


def join_model(rows: Rows, case: Sequence[str], columns: Mapping[str, str | None], model: pl.Expr) -> Rows:
    """Join one model's columns to every row of the same case. The rows must be partitioned by case."""

    def join(part: pl.LazyFrame) -> pl.LazyFrame:
        theirs = part.filter(pl.col("model").eq_missing(model)).select(*case, **columns)
        return part.drop(columns, strict=False).join(theirs, on=case, how="left", nulls_equal=True)

    return rows.pipe(lambda part: join(part).with_columns(pl.col(*columns).fill_null(float("nan"))))


def values_of(column: Column, keys: pl.Series) -> list[Any]:
    """Keys as the user's own Python values, with None for a gap."""
    values = column.restore(keys).to_list()
    return [None if missing else value for value, missing in zip(values, keys.is_null(), strict=True)]


def keys_of(columns: Mapping[str, Column], table: pl.DataFrame) -> dict[Hashable, Any]:
    """The first row's keys, with the user's labels and values."""
    return {column.label: values_of(column, table[name].head(1))[0] for name, column in columns.items()}


def with_counts(counts: Mapping[Hashable, int]) -> str:
    return listed(f"{label!r} ({counted(count)})" for label, count in counts.items())


def _position(i: int) -> pl.Series:
    return pl.Series([i], dtype=pl.UInt32)
