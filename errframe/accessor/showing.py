"""Show it: charts, and the page for someone who does not know the model."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Literal, Unpack

from errframe._display import plots
from errframe._display.report import Report, report
from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs, Request
from errframe._input.segments import By
from errframe._methods.selection import Rule, Simpler
from errframe._verbs.summary import Metrics
from errframe.accessor.base import DEPENDENCE, Base, FrameT, TableT, unused_dependence
from errframe.metrics.names import MetricLike

if TYPE_CHECKING:
    from errframe._display.style import Chart

_NOT_FOR_ROWS = ("baseline", *DEPENDENCE)


class Plot:
    """Altair charts, with the verbs' arguments. They need the `report` extra.

    Large frames are aggregated first, and whatever a chart leaves out is said under its title.
    """

    def __init__(self, request: Callable[[str, Ref, Refs, Options, Collection[str]], Request]) -> None:
        self._request = request

    def residuals(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The residual against the prediction, with its mean and the worst rows.

        Each model, and each segment of `by`, gets a panel.

        Examples:
            >>> houses.err.plot.residuals("price", "ols").title.text
            'Errors in price'
        """
        return plots.residuals(self._request("plot.residuals", y, pred, options, _NOT_FOR_ROWS), by)

    def actual_vs_pred(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The actual against the prediction, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.actual_vs_pred("price", ["ols", "gbm"]).save("fit.svg")
        """
        return plots.actual_vs_pred(self._request("plot.actual_vs_pred", y, pred, options, _NOT_FOR_ROWS), by)

    def distribution(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """A histogram of the residuals, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.distribution("price", "ols", unit="lakh INR").title.text
            'Distribution of the errors in price'
        """
        return plots.distribution(self._request("plot.distribution", y, pred, options, _NOT_FOR_ROWS), by)

    def concentration(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metric: Literal["mae", "mse"] = "mae",
        **options: Unpack[Options],
    ) -> Chart:
        """The share of the error against the share of rows, worst first: a line for each model and segment.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            metric: Share out the absolute error (`"mae"`) or the squared error (`"mse"`).

        Examples:
            >>> houses.err.plot.concentration("price", "ols", metric="mse").title.text
            'How much of the squared error the worst rows hold'
        """
        request = self._request("plot.concentration", y, pred, options, _NOT_FOR_ROWS)
        return plots.concentration(request, by, metric)

    def segments(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metric: MetricLike = "mae",
        metrics: Metrics = None,
        average: Refs = None,
        ci: float | None = 0.95,
        **options: Unpack[Options],
    ) -> Chart:
        """`summary` as dots with intervals or, for dates, as lines.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            metric: What to draw.
            metrics: Several in its place, one chart under another.
            average: Score each value of this column on its own and take the plain mean.
            ci: The level of the intervals, or None for none.

        Examples:
            >>> houses.err.plot.segments("price", ["ols", "gbm"], by="city").title.text
            'mae of price by city'
        """
        ignores = unused_dependence(ci, average)
        request = self._request("plot.segments", y, pred, options, ignores)
        return plots.segments(request, by, metric if metrics is None else metrics, average, ci)

    def compare(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        against: Ref,
        by: By = None,
        metric: MetricLike = "mae",
        level: float = 0.95,
        horizon: int | None = None,
        **options: Unpack[Options],
    ) -> Chart:
        """`compare`'s differences from the rival, with their intervals. Clear ones are filled.

        Examples:
            >>> houses.err.plot.compare("price", "gbm", against="ols", by="city").title.text
            'mae against ols, by city'
        """
        request = self._request("plot.compare", y, pred, options, ())
        return plots.compare(request, against, metric, level, by=by, horizon=horizon)

    def tuning(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        metric: MetricLike = "mse",
        fold: Refs = None,
        rule: Rule = "min",
        simpler: Simpler = None,
        **options: Unpack[Options],
    ) -> Chart:
        """`select`'s score for each candidate, with its standard error and the choice.

        Examples:
            >>> houses.err.plot.tuning("price", ["ols", "gbm"]).title.subtitle
            ['The diamond marks the choice, gbm.']
        """
        request = self._request("plot.tuning", y, pred, options, DEPENDENCE)
        return plots.tuning(request, metric, fold=fold, rule=rule, simpler=simpler)


class Showing(Base[FrameT, TableT]):
    @property
    def plot(self) -> Plot:
        """Charts: `residuals`, `actual_vs_pred`, `distribution`, `concentration`, `segments`, `compare`
        and `tuning`.
        """
        return Plot(self._request)

    def report(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        features: By = None,
        against: Ref = None,
        title: str | None = None,
        **options: Unpack[Options],
    ) -> Report:
        """One page for someone who does not know the model: how wrong it is, where, and on what basis.

        Print it, show it in a notebook, or `.save` it as `.html` or `.md`. Of several models, it
        describes the one with the least MAE, other than `against`.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            features: The columns to look for weak spots in. The default is every usable one.
            against: The model to beat: a column or, in long layout, a model's name.
            title: The page's heading.

        Examples:
            >>> print(houses.err.report("price", "ols", unit="lakh INR"))
            How well ols predicts price
            ===========================
            <BLANKLINE>
            ols typically misses price by 2 lakh INR. Half of its predictions are within 2 lakh INR.
            ...
        """
        return report(self._request("report", y, pred, options), features, against, title)
