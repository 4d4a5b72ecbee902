"""The problem as the user states it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

import polars as pl

from errframe._frames.frame import Frame, Ref
from errframe._input.backtest import Backtest
from errframe._input.models import Role
from errframe._input.quantile_models import Quantiles, columns_of, is_stacked, name_of, refs_of, shared_levels
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of
from errframe.metrics import Metric, mase, rmsse
from errframe.metrics.names import MetricLike, resolve, resolve_directed
from errframe.units import Unit

Refs = Ref | list[Any]
Missing = Literal["drop", "each", "raise"]
ScoreOn = Literal["raw", "log", "log1p"]


class Options(TypedDict, total=False):
    """The keyword arguments that the verbs share.

    Attributes:
        metric: The loss that every verdict goes by, such as `"rmse"` or `"poisson"`. Without one, a
            verdict claims only what MAE and RMSE agree on.
        weight: A column of row weights, zero or more.
        baseline: A model's name in long layout, a column, `"mean"` or `"median"` of y in the segment,
            or a number. The default is the column `baseline` if there is one, and else the mean.
        average: Score each value of this column on its own and take the mean, rather than pool the rows.
        average_weight: A column with each series' weight in that mean.
        cluster: The column or columns whose rows are not independent, for intervals and tests.
        time: The column that orders rows in time.
        unit: The unit of y.
        to: The unit to report in.
        score_on: `"raw"`, or `"log"` or `"log1p"` to score the logs.
        missing: `"drop"` scores all models on the cases that all of them cover, `"each"` scores
            each on its own, and `"raise"` refuses gaps.
        model: Long layout: the column that names the model.
        key: Long layout: the column or columns that identify one case.
    """

    metric: MetricLike | None
    weight: Ref
    baseline: Ref
    average: Refs
    average_weight: Ref
    cluster: Refs
    time: Ref
    unit: str | None
    to: str | Unit | None
    score_on: ScoreOn
    missing: Missing
    model: Ref
    key: Refs


@dataclass(frozen=True, eq=False)
class Request:
    """A frame, its actuals and predictions, and the options that apply.

    Attributes:
        backtest: What `backtest` knows of the frame, if it made it.
        remembered: Arguments of the accessor that this verb passes over or overrides.
    """

    frame: Frame
    y: Ref
    pred: Refs = None
    metric: MetricLike | None = None
    weight: Ref = None
    baseline: Ref = None
    average: Refs = None
    average_weight: Ref = None
    cluster: Refs = None
    time: Ref = None
    unit: str | None = None
    to: str | Unit | None = None
    score_on: ScoreOn = "raw"
    missing: Missing = "drop"
    model: Ref = None
    key: Refs = None
    backtest: Backtest | None = None
    remembered: tuple[Refs, ...] = ()

    def __post_init__(self) -> None:
        one_of("missing", self.missing, ("drop", "each", "raise"))
        one_of("score_on", self.score_on, ("raw", "log", "log1p"))
        stacked = any(map(is_stacked, self.frame.listed(self.pred)))
        if stacked and self.key is None:
            raise ErrframeValueError(
                "With a row for each quantile, `key` is needed: the column or columns that identify one case."
            )
        if self.model is None and self.key is not None and not stacked:
            raise ErrframeValueError(
                "`key` belongs to the long layout. Pass `model` too, or leave `key` out."
            )
        if self.average_weight is not None and self.average is None and self.backtest is None:
            raise ErrframeValueError(
                "`average_weight` weighs the series of `average`. Pass that too or, to weigh rows, `weight`."
            )

    @cached_property
    def losses(self) -> tuple[Metric, ...]:
        """The stated loss. By default, an absolute and a squared loss, which must agree on a verdict."""
        if self.metric is not None:
            return (resolve_directed(self.metric),)
        return self.default_losses

    @property
    def default_losses(self) -> tuple[Metric, ...]:
        return tuple(map(resolve, ("mae", "rmse") if self.backtest is None else ("mase", "rmsse")))

    @property
    def names_several(self) -> bool:
        """Whether results have a column of models: they do unless `pred` is one name."""
        return self.model is not None or self.frame.is_list(self.pred)

    @property
    def has_one_row_a_case(self) -> bool:
        """False if a case has a row for each model, or for each quantile."""
        return self.model is None and self.key is None

    @property
    def states_baseline(self) -> bool:
        """Whether the baseline is the user's choice, and not one that a backtest added."""
        is_added = self.backtest is not None and self.frame.same(self.baseline, self.backtest.baseline)
        return self.baseline is not None and not is_added

    @property
    def states_cluster(self) -> bool:
        """Whether the clusters are the user's choice, and not a backtest's series."""
        clusters = self.frame.listed(self.cluster)
        are_series = self.backtest is not None and self.frame.all_same(clusters, self.backtest.series)
        return bool(clusters) and not are_series

    def only(self, name: Hashable) -> Request:
        """The request without the columns of the models that do not have this name."""
        if self.model is not None:
            return self
        return replace(self, pred=[pred for pred in self.preds if name_of(self.frame, pred) == name])

    def is_model(self, ref: Ref) -> bool:
        """Whether this is the label of the column that names the models."""
        return self.model is not None and self.frame.same(ref, self.frame.label(self.model))

    def without_model(self, refs: Any) -> list[Any]:
        """These columns, less the one that names the models."""
        return [ref for ref in self.frame.listed(refs) if not self.is_model(ref)]

    def in_columns(self, against: Ref) -> list[Any]:
        """The rival, if it has columns of its own. In long layout it is a value of `model` instead."""
        return [] if against is None or self.model is not None else [against]

    @property
    def clusters(self) -> list[Any]:
        """The stated clusters. By default, in repeated cross-validation, each row's repeats are one."""
        frame = self.frame
        if self.cluster is not None or not frame.has("repeat"):
            return frame.listed(self.cluster)
        keys = frame.listed(self.key)
        if frame.has("row") and frame.has("fold"):
            return ["row"]
        others = [key for key in keys if not frame.same(key, "repeat")]
        return others if len(others) < len(keys) else []

    @property
    def rate(self) -> Any:
        """The number or column that `to` multiplies by, if it is an `ef.unit`."""
        return getattr(self.to, "times", None)

    @property
    def refs(self) -> list[Any]:
        """Every argument that may name a column. `baseline` and a unit's rate may be numbers instead."""
        options = [self.y, self.pred, self.model, self.key, self.weight, self.baseline, self.average_weight]
        options += [self.cluster, self.time, self.rate]
        return self._flattened(options)

    @property
    def non_features(self) -> set[Hashable]:
        """The columns that have a part in this call or in the accessor's, or that errframe adds to score."""
        frame, used = self.frame, set[Hashable]()
        scales = [scale.column for metric in (*self.losses, mase(), rmsse()) for scale in metric.scales]
        cutoff = self.backtest and self.backtest.cutoff
        for ref in [*self.refs, *self._flattened(self.remembered), *scales, "baseline", cutoff]:
            if isinstance(ref, pl.Expr):
                used.update(ref.meta.root_names())
            elif frame.has(ref):
                used.add(frame.own(ref))
        return used

    @cached_property
    def preds(self) -> list[Any]:
        """The models, as columns or `Quantiles`: at least one, and none twice."""
        preds = [
            pred if self.backtest is None and self.frame.has(pred) else self.named_model(pred)
            for pred in self.frame.listed(self.pred)
        ]
        labels = [name_of(self.frame, pred) for pred in preds]
        if not preds:
            raise ErrframeTypeError("`pred` is needed: name a column of predictions, or a list of them.")
        if len(set(labels)) < len(labels):
            twice = next(label for label in labels if labels.count(label) > 1)
            raise ErrframeValueError(f"`pred` has {twice!r} twice. List each model once, under its own name.")
        if self.model is not None and len(preds) > 1:
            raise ErrframeValueError("With `model`, the layout is long, so `pred` must be one column.")
        if len(preds) > 1 and any(map(is_stacked, preds)):
            raise ErrframeValueError("With a row for each quantile, name the column of models in `model`.")
        return preds

    @cached_property
    def stacked_levels(self) -> tuple[float, ...]:
        """The quantile levels that all models have, if the frame has a row for each quantile."""
        pred = self.preds[0]
        return shared_levels(self.frame, pred.level, self.model) if is_stacked(pred) else ()

    @property
    def roles(self) -> set[Role]:
        """What all the models predict: a point, and quantiles. A median is both."""
        each = [set(columns_of(pred, self.stacked_levels)) for pred in self.preds]
        for roles in each:
            if 0.5 in roles:
                roles.add("point")
        return set.intersection(*each)

    def named_model(self, name: Any) -> Any:
        """The model with quantiles that has this name, here or in the accessor, or else the name itself."""
        if isinstance(name, pl.Expr | Quantiles) or not isinstance(name, Hashable):
            return name
        known = (ref for refs in (self.pred, *self.remembered) for ref in self.frame.listed(refs))
        return next(
            (ref for ref in known if isinstance(ref, Quantiles) and name_of(self.frame, ref) == name), name
        )

    def _flattened(self, options: Iterable[Any]) -> list[Any]:
        return [ref for option in options for each in self.frame.listed(option) for ref in refs_of(each)]


def require_level(argument: str, level: object) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ErrframeValueError(f"`{argument}` must be between 0 and 1, such as 0.95, not {level!r}.")


def require_count(argument: str, count: object, least: int = 1) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or int(count) < least:
        raise ErrframeValueError(f"`{argument}` must be a whole number, {least} or more, not {count!r}.")
