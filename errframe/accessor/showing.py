"""Show it: charts, and the page for someone who does not know the model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs
from errframe._input.segments import Bins, By, Period
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.notices import give
from errframe.accessor.options import verb
from errframe.exceptions import ErrframeTypeError

if TYPE_CHECKING:
    from errframe._display.report import Report
    from errframe.accessor.plotting import Plot


class Showing(Base[FrameT, TableT]):
    @property
    def plot(self) -> Plot:
        """Charts: `residuals`, `actual_vs_pred`, `distribution`, `concentration`, `calibration`,
        `segments`, `compare`, `tuning`, `series` and `change`.
        """
        from errframe.accessor.plotting import Plot

        return Plot(self._request)

    @verb()
    def report(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        features: By = None,
        against: Ref = None,
        over: Ref | Bins | Period = None,
        before: Any = None,
        after: Any = None,
        show: Refs = None,
        title: str | None = None,
        **options: Unpack[Options],
    ) -> Report:
        """One page for someone who does not know the model: how wrong it is, where, and on what basis.

        Print it, show it in a notebook, or `.save` it as `.html` or `.md`. Of several models, it
        describes the best by `metric` or, with none stated, the one with the least RMSE.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            features: The columns to look for weak spots in. The default is every usable one.
            against: The model to beat: a column or, in long layout, a model's name. The page is then
                about the best of the others, and shows where that is worse than this one.
            over: A column, `ef.period` or `ef.bins`. The page then tells why the error changed along it.
            before: The value of `over` to start from, or a list of them, as in `explain_change`.
            after: The value to compare with it, or a list.
            show: Columns to show beside the worst rows. Identifiers and free text stay off the page
                unless they are named here, or are a `key`, `cluster` or `time`.
            title: The page's heading.

        Examples:
            >>> print(houses.err.report("price", "ols", unit="lakh INR"))
            How well ols predicts price
            ===========================
            <BLANKLINE>
            ols typically misses price by 2 lakh INR. Half of its predictions are within 2 lakh INR.
            ...
        """
        from errframe._display.report import Report
        from errframe._display.report.page import document
        from errframe._verbs.review import review

        if not isinstance(title, str | None):
            raise ErrframeTypeError(f"`title` must be text, not {title!r:.60}.")
        found = review(
            self._request("report", y, pred, options),
            features=features,
            against=against,
            show=show,
            over=over,
            before=before,
            after=after,
        )
        give(found.notices)
        return Report(document(found, title))
