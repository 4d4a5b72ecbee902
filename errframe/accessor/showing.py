"""Show it: charts, and the page for someone who does not know the model."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Unpack

from errframe._display import plots
from errframe._display.report import Report, report
from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs, Request
from errframe._input.segments import By
from errframe._methods.selection import Rule, Simpler
from errframe._verbs.summary import Metrics
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.options import AVERAGING, DEPENDENCE, unused_dependence, verb

if TYPE_CHECKING:
    from errframe._display.style import Chart

_NOT_FOR_ROWS = ("baseline", "metric", *AVERAGING, *DEPENDENCE)


class Plot:
    """Altair charts, with the verbs' arguments. They need the `report` extra.

    Large frames are aggregated first, and whatever a chart leaves out is said under its title.
    """

    def __init__(self, request: Callable[[str, Ref, Refs, Options, Collection[str]], Request]) -> None:
        self._request = request

    @verb(refuses=_NOT_FOR_ROWS)
    def residuals(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The residual against the prediction, with its mean and the worst rows.

        Each model, and each segment of `by`, gets a panel.

        Examples:
            >>> houses.err.plot.residuals("price", "ols").title.text
            'Errors in price'
        """
        return plots.residuals(self._request("plot.residuals", y, pred, options, ()), by)

    @verb(refuses=_NOT_FOR_ROWS)
    def actual_vs_pred(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The actual against the prediction, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.actual_vs_pred("price", ["ols", "gbm"]).save("fit.svg")
        """
        return plots.actual_vs_pred(self._request("plot.actual_vs_pred", y, pred, options, ()), by)

    @verb(refuses=_NOT_FOR_ROWS)
    def distribution(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """A histogram of the residuals, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.distribution("price", "ols", unit="lakh INR").title.text
            'Distribution of the errors in price'
        """
        return plots.distribution(self._request("plot.distribution", y, pred, options, ()), by)

    @verb(refuses=("baseline", *AVERAGING, *DEPENDENCE))
    def concentration(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        **options: Unpack[Options],
    ) -> Chart:
        """The share of the error against the share of rows, worst first: a line for each model and segment.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.

        Examples:
            >>> houses.err.plot.concentration("price", "ols", metric="mse").title.text
            'How much of the squared error the worst rows hold'
        """
        request = self._request("plot.concentration", y, pred, options, ())
        return plots.concentration(request, by, str(request.metric or "mae"))

    @verb()
    def segments(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metrics: Metrics = None,
        ci: float | None = 0.95,
        **options: Unpack[Options],
    ) -> Chart:
        """`summary` as dots with intervals or, for dates, as lines.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            metrics: Several in its place, one chart under another.
            ci: The level of the intervals, or None for none.

        Examples:
            >>> houses.err.plot.segments("price", ["ols", "gbm"], by="city").title.text
            'mae of price by city'
        """
        ignores = unused_dependence(ci)
        request = self._request("plot.segments", y, pred, options, ignores)
        return plots.segments(request, by, request.losses[0] if metrics is None else metrics, ci)

    @verb()
    def compare(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        against: Ref,
        by: By = None,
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
        return plots.compare(request, against, request.losses[0], level, by=by, horizon=horizon)

    @verb(refuses=DEPENDENCE)
    def tuning(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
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
        request = self._request("plot.tuning", y, pred, options, ())
        return plots.tuning(request, request.metric or "mse", fold=fold, rule=rule, simpler=simpler)


class Showing(Base[FrameT, TableT]):
    @property
    def plot(self) -> Plot:
        """Charts: `residuals`, `actual_vs_pred`, `distribution`, `concentration`, `segments`, `compare`
        and `tuning`.
        """
        return Plot(self._request)

    @verb()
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
