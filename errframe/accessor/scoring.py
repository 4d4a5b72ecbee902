"""How wrong is it, and is another model better?"""

from __future__ import annotations

from typing import Unpack

from errframe._core.request import Options, Refs
from errframe._core.segments import By
from errframe._frames.frame import Ref
from errframe._verbs.summary import Metrics, summary
from errframe.accessor.base import DEPENDENCE, Base, FrameT, TableT


class Scoring(Base[FrameT, TableT]):
    def summary(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metrics: Metrics = None,
        average: Refs = None,
        ci: float | None = None,
        tidy: bool = False,
        **options: Unpack[Options],
    ) -> TableT:
        """How wrong each model is, overall or in each segment.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            metrics: Names or objects from `ef.metrics`. The default is mae, rmse, ratio, bias,
                base_mae and skill.
            average: Score each value of this column on its own and take the plain mean, rather than
                pool the rows.
            ci: The level of intervals, such as 0.95.
            tidy: Give a row for each metric, with its unit.

        Examples:
            >>> houses.err.summary("price", "ols", by="city", metrics=["mae", "bias"]).rows()
            [('Delhi', 2, 2.0, -2.0, 0), ('Pune', 3, 2.0, 1.3333333333333333, 0)]
        """
        ignores = DEPENDENCE if ci is None else ("time",) if average is not None else ()
        name = "summary without `ci`" if ci is None else "summary with `average`"
        request = self._request(name, y, pred, options, ignores)
        return self._table(summary(request, by=by, metrics=metrics, average=average, ci=ci, tidy=tidy))
