"""The whole search: score the rows, suggest segments on a sample, and confirm them on other rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from errframe._engine.measure import measure
from errframe._frames.rows import LocalRows
from errframe._input.request import require_count, require_level
from errframe._methods.features import Feature, Survey
from errframe._methods.losses.terms import LossTerms
from errframe._methods.search.conditions import Search, Segment, holds
from errframe._methods.search.confirmation import Holdout
from errframe._methods.search.expected_loss import ExpectedLoss, expected_loss, goes_by_size
from errframe._methods.search.sample_split import SampleSplit
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 20, 100
# The standard errors by which a condition must stand out, for the usual loss to be fitted around it.
_BEYOND_DOUBT = 5.0


@dataclass(frozen=True)
class Settings:
    """The arguments of `find_segments` that steer the search."""

    adjust: bool = True
    depth: int = 2
    min_rows: int = 30
    n: int = 10
    level: float = 0.95

    def __post_init__(self) -> None:
        for name in ("min_rows", "n", "depth"):
            require_count(name, getattr(self, name))
        require_level("level", self.level)
        if self.depth > 2:
            raise ErrframeValueError(
                f"`depth` must be 1 or 2, the most features in one segment, not {self.depth}."
            )


@dataclass(frozen=True, eq=False)
class Outcome:
    """How far a search got, and the p of each segment that it confirmed."""

    expectation: ExpectedLoss | None = None
    tried: int = 0
    holdout: Holdout | None = None
    found: Mapping[Segment, float] = field(default_factory=dict)


def searched(
    survey: Survey,
    features: Sequence[Feature],
    metric: Metric,
    loss: LossTerms,
    rows: int,
    settings: Settings,
) -> Outcome:
    """Search the survey of one model, which has this many scored rows. It takes two passes over them."""
    cases = survey.cases.scored()
    split = SampleSplit.of(cases)
    if any("time" in table and table["time"].has_nulls() for table in split.units):
        measure(cases, {"value": metric}, infer=["value"])  # it refuses rows without a time
    codes = {feature: f"code{i}" for i, feature in enumerate(features)}
    coded = {name: feature.levels.code for feature, name in codes.items()}
    sample = split.marked(survey.sample.scored().rows).reduce(lambda part: part.with_columns(**coded))
    rows = sample.height if survey.is_whole else rows
    numbers = [
        "y",
        *cases.layout.models[0].prediction.columns,
        *(["weight"] if cases.layout.weighted else []),
    ]
    seen = LocalRows.of(half := split.searched(sample, rows, [*numbers, *coded]))
    can_search = bool(features) and 0 < half.height < rows
    # A segment of just enough rows may have had fewer than its share fall among those searched.
    fewest = max(2, 2 / 3 * settings.min_rows * half.height / rows)

    def search_by(expectation: ExpectedLoss) -> tuple[pl.DataFrame, Search]:
        scored = expectation.scored(seen).reduce(lambda part: part)
        return scored, Search(scored, codes, fewest, expectation.threshold)

    # A weak segment with predictions of its own raises the loss that seems usual there, and so hides part
    # of itself. A first look finds the weakest, whose effect is then taken out of the usual loss.
    effect, is_ratio = None, loss.signed is None and loss.rival is None
    looks_first = can_search and is_ratio and settings.adjust and goes_by_size(metric, loss)
    if looks_first and (first := expected_loss(replace(cases, rows=seen), half, metric, loss, adjust=True)):
        scored, search = search_by(first)
        if weakest := search.best(1, 1, _BEYOND_DOUBT):
            effect = first.effect(scored, holds(weakest[0]))
    expectation = expected_loss(cases, sample, metric, loss, adjust=settings.adjust, effect=effect)
    if expectation is None or not can_search:
        return Outcome(expectation)

    scored, search = search_by(expectation)
    shortlist = search.best(settings.depth, min(max(_FEWEST_CANDIDATES, 2 * settings.n), _MOST_CANDIDATES))
    if not shortlist:
        return Outcome(expectation, search.tried)
    candidates = {segment: search.wider(segment) for segment in shortlist}
    segments = list(dict.fromkeys([*candidates, *(each for wider in candidates.values() for each in wider)]))
    everything = split.marked(expectation.scored(cases.rows))
    holdout = Holdout.of(everything, scored, split.names, segments, expectation.threshold, expectation.summed)
    return Outcome(
        expectation,
        search.tried,
        holdout,
        holdout.confirmed(candidates, settings.min_rows, 1 - settings.level),
    )
