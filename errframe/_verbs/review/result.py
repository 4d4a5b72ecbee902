"""What a review found. It holds numbers and small tables, and no frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from errframe._verbs.charts.calibration import Calibration
from errframe._verbs.charts.shapes import Cloud, Histogram
from errframe._verbs.diagnose import Diagnosis
from errframe._verbs.explain_change import Change
from errframe._verbs.find_segments import WeakSegments
from errframe._verbs.result import Target
from errframe._verbs.review.accuracy import Accuracy
from errframe._verbs.review.backtest import Backtested
from errframe._verbs.review.basis import Basis
from errframe._verbs.review.features import Breakdowns
from errframe._verbs.review.gaps import Gaps
from errframe._verbs.review.ranges import Ranges
from errframe._verbs.review.ranking import Ranking
from errframe._verbs.review.worst_rows import WorstRows
from errframe.metrics import Metric


@dataclass(frozen=True)
class NothingScored:
    """No row had all that scoring needs."""

    target: Target
    notices: Sequence[str]


@dataclass(frozen=True, eq=False)
class Overview:
    """What can be told of the best model, the subject, even if it predicts only ranges.

    Attributes:
        losses: The stated one or else the default ones, with the leading one first.
        goes_by_squares: No loss is stated and y is mostly zero, so the squared loss leads.
    """

    name: str
    target: Target
    basis: Basis
    losses: Sequence[Metric]
    goes_by_squares: bool
    ranking: Ranking
    ranges: Ranges | None
    change: Change | None
    notices: Sequence[str]


@dataclass(frozen=True, eq=False)
class Review(Overview):
    """All that was found out about a subject with point predictions, on the same rows throughout.

    Attributes:
        leans_in_percent: The bias is told as a share of the actual total.
        regressions: Where the subject is worse than the rival, if there is one to pair it with.
    """

    leans_in_percent: bool
    accuracy: Accuracy
    diagnosis: Diagnosis
    calibration: Calibration
    cloud: Cloud
    histogram: Histogram
    weak: WeakSegments
    regressions: WeakSegments | None
    breakdowns: Breakdowns
    worst: WorstRows
    backtest: Backtested | None

    @property
    def gaps(self) -> Gaps:
        return Gaps.of(self.calibration, is_amount=self.accuracy.relative is not None)
