"""The long layout: make sure that every model has every case, once, with the same actual."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from errframe._frames.frame import Column, free_label
from errframe._frames.rows import LocalRows, Rows, hashed, totals
from errframe._frames.table import Item
from errframe._input.cases import Cases, distinct_models, join_model, keys_of, values_of
from errframe._input.conflicts import refuse_conflicts
from errframe._input.names import as_raw
from errframe._input.quantile_models import Quantiles
from errframe._input.request import Request
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, suggestion

# At most this many rows, or four for each existing row, are added for the cases that a model lacks.
_MOST_ADDED = 1_000_000


def reference_models(request: Request, model: Column, **wanted: Any) -> dict[str, pl.Series]:
    """The key of each of `rival` and `baseline` that names a model rather than a column."""
    if request.key is None and request.missing != "each":
        raise ErrframeValueError(
            "The long layout needs `key`, the column or columns that identify one case, so that all models "
            "are scored on the same rows. Or pass missing='each' to score each on its own rows."
        )
    if all(name is None for name in wanted.values()):
        return {}
    keys = distinct_models(request.frame.rows({"model": model}))
    names, against = values_of(model, keys), wanted["rival"]
    found = {
        role: keys.slice(names.index(name), 1)
        for role, name in wanted.items()
        if name is not None and _is_name(name) and name in names
    }
    if (
        against is not None
        and "rival" not in found
        and not (request.frame.has(against) or isinstance(against, Quantiles))
    ):
        if not _is_name(against):
            raise ErrframeTypeError(f"In long layout, `against` is a value of {model.label!r} or a column.")
        raise ErrframeValueError(
            f"Column {model.label!r} has no model {against!r}. {suggestion(against, names)}"
        )
    if "rival" in found and len(names) == 1:
        raise ErrframeValueError(f"Column {model.label!r} has no other model to set against {against!r}.")
    if (found or against is not None) and request.key is None:
        raise ErrframeValueError(
            "Pairing one model's rows with another's needs `key`, which identifies a case."
        )
    return found


def once_a_case(cases: Cases, *names: str) -> Rows:
    """Columns without the repeats of the long layout, as the wide layout would have them."""
    if not (case := cases.case):
        return cases.rows
    rows = cases.rows.pipe(lambda part: part.select(*case, *names))
    return rows.repartition(case).pipe(lambda part: part.unique())


def without_repeats(cases: Cases, table: pl.DataFrame, name: str) -> tuple[pl.Series, int]:
    """A column of a table of these cases' rows with one value for each case, and how many rows a case has."""
    if not cases.case:
        return table[name], 1
    once = once_a_case(replace(cases, rows=LocalRows.of(table)), name)
    return once.reduce(lambda part: part)[name], table["model"].n_unique()


def with_model_column(
    cases: Cases, table: pl.DataFrame, keys: list[Item]
) -> tuple[list[Item], dict[str, Any]]:
    """The key columns for a new frame in the cases' own layout, and the arguments that state that layout."""
    if not cases.layout.model_keys:
        return keys, {}
    # Models are paired by a key, so a table with one row for each model needs a constant one.
    total = Item(free_label("total", cases.request.frame.names), pl.repeat("total", table.height, eager=True))
    keys = keys or [total]
    model = Item(cases.model.label, cases.model.restore(table["model"]), True)
    return [*keys, model], {"model": model.label, "key": [key.label for key in keys]}


def aligned(cases: Cases, shared: Mapping[str, Hashable]) -> Cases:
    """Cases in which each model has one row for each case, with the reference models beside it.

    Args:
        shared: Further columns that must, like y, be the same for all models of a case, with their labels.
    """
    if not cases.case:
        return cases
    labels, own = cases.numbers.labels, cases.layout.models[0].prediction
    numbers = [name for name in labels if name.startswith(("y", "weight", "baseline", "rival"))]
    shared = {name: labels[name] for name in numbers} | dict(shared)
    references = [model for model in cases.layout.references if model.key is not None]
    regular = _is_regular(cases, list(shared))
    if regular and not references:
        return cases
    # One reading serves the checks and all later passes.
    cases = replace(cases, rows=cases.rows.repartition(cases.case))
    if not regular:
        cases = replace(cases, rows=cases.rows.cached())
        _refuse_conflicts(cases, shared)
        cases = _with_absent_cases(cases)
    rows = cases.rows
    for model in references:
        columns = dict(zip(model.prediction.columns, own.columns, strict=True))
        rows = join_model(rows, cases.case, columns, pl.lit(model.key).first())
    return replace(cases, rows=rows.cached())


def _is_name(value: object) -> bool:
    return isinstance(value, Hashable) and not isinstance(value, pl.Expr | Quantiles)


def _is_regular(cases: Cases, shared: list[str]) -> bool:
    """Whether the rows are exactly the first case's models, crossed with the first model's cases.

    This avoids a group-by on the cases. In a full cross, the sum of hash(model) · hash(case and actuals)
    over the rows equals the product of the two sums of hashes. Other rows pass about once in 10¹⁸ times.
    """
    rows, case = cases.rows, list(cases.case)
    first = rows.reduce(lambda part: part.select("model", *case).head(1))
    if first.is_empty():
        return True
    hashes = {"model": hashed(["model"]), "case": hashed(case + shared, 1)}

    def side(fixed: list[str], varying: list[str], name: str) -> int | None:
        """The sum of hashes of the rows that share `fixed` with the first. None if `varying` repeats."""
        same = [pl.col(key).eq_missing(pl.lit(first[key]).first()) for key in fixed]
        chosen = rows.pipe(lambda part: part.filter(same).select(key=hashed(varying), hash=hashes[name]))
        key = pl.col("key")
        found = totals(
            chosen.repartition(["key"]), [], repeats=pl.len() - key.n_unique(), sum=pl.col("hash").sum()
        )
        return None if found["repeats"][0] else int(found["sum"][0])

    models, of_one_model = side(case, ["model"], "model"), side(["model"], case, "case")
    if models is None or of_one_model is None:
        return False
    whole = totals(rows, [], sum=(hashes["model"] * hashes["case"]).sum()).item()
    return bool((whole - models * of_one_model) % 2**64 == 0)


def _refuse_conflicts(cases: Cases, shared: Mapping[str, Hashable]) -> None:
    columns = {name: cases.columns[name] for name in cases.case}
    refuse_conflicts(
        cases.rows,
        cases.case,
        apart=["model"],
        same=shared,
        describe=partial(keys_of, columns),
        repeated=f"A model in {cases.model.label!r} is repeated for {{keys}}. Remove the duplicates, or add "
        "to `key` the column that tells them apart.",
        disagrees="Column {column} disagrees between models for {keys}. It must be the same for every "
        "model of one case: check `key`.",
    )


def _with_absent_cases(cases: Cases) -> Cases:
    """Add a row without a prediction wherever a model lacks a case, unless few of the pairs exist."""
    case, models = cases.case, distinct_models(cases.rows).to_frame()
    pairs, distinct = totals(cases.rows, [], pairs=pl.len(), cases=pl.struct(case).n_unique()).row(0)
    if distinct * models.height - pairs > max(_MOST_ADDED, 4 * pairs):
        if cases.missing != "each":
            raise few_pairs(cases)
        return replace(cases, complete=False)
    columns = cases.layout.models[0].prediction.columns
    gaps = dict.fromkeys([*columns, *map(as_raw, columns)], math.nan)

    def complete(part: pl.LazyFrame) -> pl.LazyFrame:
        each = part.unique(case, keep="first", maintain_order=True).drop("model")
        grid = each.join(models.lazy(), how="cross")
        absent = grid.join(part, on=[*case, "model"], how="anti", nulls_equal=True)
        return pl.concat([part, absent.with_columns(**gaps)], how="diagonal")

    return replace(cases, rows=cases.rows.pipe(complete))


def few_pairs(cases: Cases) -> ErrframeValueError:
    return ErrframeValueError(
        f"The {counted(len(cases.models), 'model')} in {cases.model.label!r} each cover few of the cases. "
        "Pass missing='each', without `against`, to score each on its own rows. If they are parts of one "
        "model, name the column in `by` rather than `model`."
    )
