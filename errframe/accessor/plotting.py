"""The charts. Each reads the frame, hands it to a verb, and has the result drawn."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, Unpack

from errframe._display.charts import OnUse
from errframe._frames.frame import Ref
from errframe._input.cases import Cases
from errframe._input.reading import read_cases
from errframe._input.request import Options, Refs, Request, require_level
from errframe._input.segments import Bins, By, Period
from errframe._verbs.charts import estimates, shapes
from errframe._verbs.charts.calibration import calibration, calibration_along, quantile_calibration
from errframe._verbs.charts.concentration import concentration
from errframe._verbs.charts.series import forecasts
from errframe._verbs.compare import compare
from errframe._verbs.explain_change import read_and_explain
from errframe._verbs.select import Rule, Simpler, select
from errframe._verbs.standings import standings
from errframe._verbs.summary import Metrics, chosen_metrics
from errframe._wording import key_text
from errframe.accessor.notices import give
from errframe.accessor.options import AVERAGING, DEPENDENCE, unused_dependence, verb
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics.words import loss_name

if TYPE_CHECKING:
    from errframe._display.charts import change, clouds, diagonals, dots, histograms, lines
    from errframe._display.charts.style import Chart
else:
    change, clouds, diagonals = OnUse("change"), OnUse("clouds"), OnUse("diagonals")
    dots, histograms, lines = OnUse("dots"), OnUse("histograms"), OnUse("lines")

_NOT_FOR_ROWS = ("baseline", *DEPENDENCE)


class _WithNotices(Protocol):
    @property
    def notices(self) -> Sequence[str]: ...


Found = TypeVar("Found", bound=_WithNotices)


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
        request = self._request("plot.residuals", y, pred, options, ())
        return clouds.residuals(_told(shapes.clouds(_read_rows(request, by), "resid")))

    @verb(refuses=_NOT_FOR_ROWS)
    def actual_vs_pred(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The actual against the prediction, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.actual_vs_pred("price", ["ols", "gbm"]).save("fit.svg")
        """
        request = self._request("plot.actual_vs_pred", y, pred, options, ())
        return clouds.actual_vs_pred(_told(shapes.clouds(_read_rows(request, by), "actual")))

    @verb(refuses=_NOT_FOR_ROWS)
    def distribution(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """A histogram of the residuals, in a panel for each model and segment.

        Examples:
            >>> houses.err.plot.distribution("price", "ols", unit="lakh INR").title.text
            'Distribution of the errors in price'
        """
        request = self._request("plot.distribution", y, pred, options, ())
        return histograms.distribution(_told(shapes.histograms(_read_rows(request, by))))

    @verb(refuses=_NOT_FOR_ROWS)
    def concentration(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> Chart:
        """The share of the error against the share of rows, worst first: a line for each model and segment.

        The error is each row's own part of `metric`, and the absolute error if none is stated.

        Examples:
            >>> houses.err.plot.concentration("price", "ols", metric="mse").title.text
            'How much of the squared error the worst rows hold'
        """
        request = self._request("plot.concentration", y, pred, options, ())
        cases = read_cases(request, by=by, metrics=request.losses[:1])
        return histograms.concentration(_told(concentration(cases)), loss_name(request.losses[0]))

    @verb(refuses=("baseline",))
    def calibration(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        level: float = 0.95,
        quantiles: bool = True,
        **options: Unpack[Options],
    ) -> Chart:
        """The mean actual, with its interval, against the mean prediction in each tenth of the predictions.

        For models with quantiles, it is the share of actuals at or below each quantile against its level.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to draw both means along, in place of the tenths.
                Quantiles get a line for each segment.
            level: The level of the intervals.
            quantiles: Pass False to draw the means of models that have quantiles.

        Examples:
            >>> houses.err.plot.calibration("price", "ols", by="city").title.text
            'Actual and predicted price by city'
        """
        request = self._request("plot.calibration", y, pred, options, ())
        require_level("level", level)
        cases = read_cases(request, by=by, metrics=request.losses[:1])
        if quantiles and any(model.prediction.levels for model in cases.layout.models):
            return diagonals.chart(_told(quantile_calibration(cases, level)))
        if cases.by:
            return dots.chart(_told(calibration_along(cases, level)))
        return diagonals.chart(_told(calibration(cases, level)))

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
            metrics: What to draw, one chart under another. The default is the stated `metric`, or mae.
            ci: The level of the intervals, or None for none.

        Examples:
            >>> houses.err.plot.segments("price", ["ols", "gbm"], by="city").title.text
            'mae of price by city'
        """
        request = self._request("plot.segments without `ci`", y, pred, options, unused_dependence(ci))
        if metrics is not None and options.get("metric") is not None:
            raise ErrframeTypeError(
                "plot.segments draws `metric` or `metrics`, not both. List all in `metrics`."
            )
        chosen = request.losses[:1] if metrics is None else chosen_metrics(request, metrics)
        if not chosen:
            raise ErrframeValueError("plot.segments needs a metric to draw, such as 'mae'.")
        each = estimates.of_segments(read_cases(request, by=by, metrics=chosen), chosen, ci)
        give(each[0].notices)
        return dots.segments(each)

    @verb()
    def compare(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        against: Ref = None,
        by: By = None,
        level: float = 0.95,
        horizon: int | None = None,
        **options: Unpack[Options],
    ) -> Chart:
        """`compare`'s differences from the rival, with their intervals. Clear ones are filled.

        Without `against` it shows the ranking: each model's difference from the best.

        Examples:
            >>> houses.err.plot.compare("price", "gbm", against="ols", by="city").title.text
            'mae against ols, by city'
        """
        request = self._request("plot.compare", y, pred, options, ())
        pairwise = against is not None
        cases = read_cases(request, by=by, metrics=request.losses, against=against, pairwise=pairwise)
        result = _told((compare if pairwise else standings)(cases, level, horizon))
        rival = cases.layout.rival
        return dots.chart(estimates.of_comparison(result, level), key_text(rival and rival.name))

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
        choice = _told(select(request, fold=fold, rule=rule, simpler=simpler))
        return dots.chart(estimates.of_tuning(choice, choice.target))

    @verb(refuses=AVERAGING)
    def change(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        over: Ref | Bins | Period,
        before: Any = None,
        after: Any = None,
        features: By = None,
        level: float = 0.95,
        **options: Unpack[Options],
    ) -> Chart:
        """`explain_change` as a waterfall from before to after, through the feature of the largest cause.

        To see it through another, name that alone in `features`.

        Examples:
            >>> houses.err.plot.change("price", "ols", over="city", before="Pune", after="Delhi").title.text
            'mae from Pune to Delhi'
        """
        request = self._request("plot.change", y, pred, options, ())
        return change.chart(_told(read_and_explain(request, over, before, after, features, level)))

    @verb(refuses=("baseline", "cluster"))
    def series(
        self, y: Ref = None, pred: Refs = None, *, n: int = 6, series: Any = None, **options: Unpack[Options]
    ) -> Chart:
        """A backtest's worst series: recent history, actuals, and each window's forecasts with any bands.

        Args:
            y: The column of actual values.
            pred: The models to draw.
            n: How many series to draw. The worst have the largest loss, as a mean over the models.
            series: A series to draw instead, or a list of them. One with several keys is a tuple.

        Examples:
            >>> history = pl.DataFrame({"ds": [1, 2, 3], "y": [4, 6, 5]})
            >>> cv = pl.DataFrame({"ds": [4, 5], "y": [7, 6], "ets": [6, 6]})
            >>> cv.err.backtest(train=history).plot.series().title.text
            'Forecasts of y'
        """
        found = forecasts(self._request("plot.series", y, pred, options, ()), n, series)
        return lines.chart(found and _told(found))


def _read_rows(request: Request, by: By) -> Cases:
    """Only a frame in memory has positions that a reader can look up."""
    return read_cases(request, by=by, metrics=request.losses[:1], position=request.frame.in_memory)


def _told(found: Found) -> Found:
    give(found.notices)
    return found
