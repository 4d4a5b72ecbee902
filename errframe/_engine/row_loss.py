"""A metric as a value on each row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import polars as pl

from errframe._engine import passes
from errframe._engine.lookup import attach
from errframe._engine.plan import Plan, Product
from errframe._engine.view import QuantileTerm, View
from errframe._frames.rows import Rows, extended
from errframe._input.sample import Sample
from errframe.metrics import Metric


@dataclass(frozen=True, eq=False)
class Linear:
    """One model's metric, linearised about each segment.

    Attributes:
        loss: The row's own loss: the terms that depend on a prediction. For a mean loss, that is all.
        pseudo_value: The segment's value plus the row's influence on it. Its weighted mean is that value.
    """

    loss: pl.Expr
    pseudo_value: pl.Expr


def linearised(
    sample: Sample, metrics: Mapping[str, Metric], *, with_quantiles: bool = False
) -> tuple[Rows, list[dict[str, Linear]]]:
    """The rows of an audited sample with their `segment`, and expressions on them for each model.

    The linear form is exact for a mean, and right to first order otherwise. It takes a pass over the rows.
    A metric that rests on an extreme has none, and is left out. One that rests on a quantile is left out
    unless `with_quantiles`: its pseudo-values are sound, but its loss says only which side a row is on.
    """
    plan, layout = Plan(), sample.layout
    of_segments: dict[str, pl.Expr] = {}

    def on_rows(value: pl.Expr) -> pl.Expr:
        of_segments[name := f"linear {len(of_segments)}"] = value.cast(pl.Float64)
        return pl.col(name)

    def linear(view: View, value: pl.Expr, gradient: Mapping[Product, pl.Expr]) -> Linear:
        predictions = {name for m in (view.model, *layout.references) for name in m.prediction.columns}
        losses, others, centre = list[pl.Expr](), list[pl.Expr](), value
        for factors, slope in gradient.items():
            term = reduce(mul, (factor.expression() for factor in factors), on_rows(slope))
            reads = {name for factor in factors for name in plan.atoms[factor.atom].meta.root_names()}
            (losses if reads & predictions else others).append(term)
            centre = centre - slope * pl.col(view.total(factors)) / pl.col(view.total())
        loss = reduce(add, losses) if losses else pl.lit(0.0)
        return Linear(loss, reduce(add, others, loss + on_rows(centre)))

    forms = []
    for model in layout.models:
        view = View(plan, layout, model, for_inference=True)
        estimates = {name: metric(view) for name, metric in metrics.items()}
        forms.append(
            {
                name: linear(view, each.value, view.slopes(each))
                for name, each in estimates.items()
                if each.gradient is not None
                and (with_quantiles or not any(isinstance(key, QuantileTerm) for key in each.gradient))
            }
        )
    table = extended(passes.completed(plan, sample, passes.first_pass(plan, sample)), of_segments)
    atoms = dict(plan.atoms)
    rows = attach(sample.rows, table, sample.keys, [*plan.fixed, *of_segments])
    return rows.pipe(lambda part: part.with_columns(**atoms)), forms
