"""Show it: charts, and the page for someone who does not know the model."""

from __future__ import annotations

from typing import Unpack

from errframe._display.report import Report, report
from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs
from errframe._input.segments import By
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.options import verb
from errframe.accessor.plotting import Plot


class Showing(Base[FrameT, TableT]):
    @property
    def plot(self) -> Plot:
        """Charts: `residuals`, `actual_vs_pred`, `distribution`, `concentration`, `calibration`,
        `segments`, `compare`, `tuning`, `series` and `change`.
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
