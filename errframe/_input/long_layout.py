"""The long layout: make sure that every model has every case, once, with the same actual."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows, hashed, totals
from errframe._input.cases import Cases, values_of
from errframe._input.request import Request
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, suggestion


def named_models(request: Request, model: Column, against: Any) -> dict[str, pl.Series]:
    """The models that serve as `rival` and `baseline`, each as its one key."""
    wanted = {"rival": against, "baseline": request.baseline}
    if request.key is None and request.missing != "each":
        raise ErrframeValueError(
            "The long layout needs `key`, the column or columns that identify one case, so that all models "
            "are scored on the same rows. Or pass missing='each' to score each on its own rows."
        )
    if all(name is None for name in wanted.values()):
        return {}
    keys = _distinct(request.frame.rows({"model": model}))
    names = values_of(model, keys)
    found = {
        role: keys.slice(names.index(name), 1)
        for role, name in wanted.items()
        if name is not None and isinstance(name, Hashable) and not isinstance(name, pl.Expr) and name in names
    }
    if against is not None and "rival" not in found and not request.frame.has(against):
        if not isinstance(against, Hashable) or isinstance(against, pl.Expr):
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


def once_a_case(cases: Cases, name: str) -> Rows:
    """A column without the repeats of the long layout, as the wide layout would have it."""
    if not cases.case:
        return cases.rows
    case = list(cases.case)
    return (
        cases.rows.pipe(lambda part: part.select(*case, name))
        .repartition(case)
        .pipe(lambda part: part.unique())
    )


def aligned(cases: Cases, paired: Mapping[str, pl.Series], shared: Mapping[str, Hashable]) -> Cases:
    """Cases in which each model has one row for each case, with the paired models' predictions beside it."""
    if not cases.case:
        return cases
    labels = cases.numbers.labels
    of_the_case = ("y", "weight", "baseline", "rival")
    shared = {name: labels[name] for name in of_the_case if name in labels} | dict(shared)
    regular = _is_regular(cases, list(shared))
    if regular and not paired:
        return cases
    rows = cases.rows.repartition(list(cases.case))
    if not regular:
        _refuse_conflicts(cases, rows, shared)
        rows = _with_absent_cases(cases, rows)
    for role, model in paired.items():
        rows = _with_model(rows, list(cases.case), role, model)
    not_rival = ~is_model(paired["rival"]) if "rival" in paired else cases.not_rival
    return replace(cases, rows=rows.cached(), not_rival=not_rival)


def is_model(key: pl.Series) -> pl.Expr:
    return _is_first("model", key)


def _is_first(name: str, keys: pl.Series) -> pl.Expr:
    return pl.col(name).eq_missing(pl.lit(keys).first())


def _distinct(rows: Rows) -> pl.Series:
    def unique(part: pl.LazyFrame) -> pl.LazyFrame:
        return part.select("model").unique()

    return rows.reduce(unique, unique)["model"].sort(nulls_last=True)


def _is_regular(cases: Cases, shared: list[str]) -> bool:
    """Whether the rows are exactly the first case's models, crossed with the first model's cases.

    If so, the sum of hash(model) · hash(case and actuals) over the rows is the product of two sums. If not,
    the chance that it still is, is about one in 10¹⁸.
    """
    rows, case = cases.rows, list(cases.case)
    first = rows.reduce(lambda part: part.select("model", *case).head(1))
    if first.is_empty():
        return True
    hashes = {"model": hashed(["model"]), "case": hashed(case + shared, 1)}

    def side(fixed: list[str], varying: list[str], name: str) -> int | None:
        """The sum of hashes of the rows that share `fixed` with the first. None if `varying` repeats."""
        same = [_is_first(key, first[key]) for key in fixed]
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


def _refuse_conflicts(cases: Cases, rows: Rows, shared: Mapping[str, Hashable]) -> None:
    case = list(cases.case)
    conflicts = {"model": pl.col("model").n_unique() < pl.len()} | {
        name: pl.col(name).n_unique() > 1 for name in shared
    }
    bad = rows.reduce(lambda part: part.group_by(case).agg(**conflicts).filter(pl.any_horizontal(*conflicts)))
    for name in conflicts:
        found = bad.filter(name).sort(case)
        if found.is_empty():
            continue
        example = ", ".join(
            f"{key.label}={values_of(key, found[k].head(1))[0]!r}" for k, key in cases.case.items()
        )
        where = f"{counted(found.height, 'key')}, such as {example}"
        if name == "model":
            raise ErrframeValueError(
                f"A model in {cases.model.label!r} is repeated for {where}. Remove the duplicates, or add "
                "to `key` the column that tells them apart."
            )
        raise ErrframeValueError(
            f"Column {shared[name]!r} disagrees between models for {where}. It must be the same for every "
            "model of one case: check `key`."
        )


def _with_absent_cases(cases: Cases, rows: Rows) -> Rows:
    """Add a row without a prediction wherever a model lacks a case."""
    case, models = list(cases.case), _distinct(cases.rows).to_frame().lazy()

    def complete(part: pl.LazyFrame) -> pl.LazyFrame:
        grid = part.unique(case, keep="first", maintain_order=True).drop("model").join(models, how="cross")
        absent = grid.join(part, on=[*case, "model"], how="anti", nulls_equal=True)
        return pl.concat([part, absent.with_columns(pred0=math.nan, pred0_raw=math.nan)], how="diagonal")

    return rows.pipe(complete)


def _with_model(rows: Rows, case: list[str], role: str, model: pl.Series) -> Rows:
    def beside(part: pl.LazyFrame) -> pl.LazyFrame:
        theirs = part.filter(is_model(model)).select(*case, pl.col("pred0").alias(role))
        return part.join(theirs, on=case, how="left", nulls_equal=True)

    return rows.pipe(beside)
