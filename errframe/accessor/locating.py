"""Where is it wrong, and why?"""

from __future__ import annotations

from typing import Any, Unpack

from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs
from errframe._input.segments import By
from errframe._methods.ranking import Rank
from errframe._verbs.breakdown import breakdown
from errframe._verbs.diagnose import diagnose
from errframe._verbs.find_segments import Segments, find_segments
from errframe._verbs.summary import Metrics
from errframe._verbs.worst import worst_table
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.options import AVERAGING, DEPENDENCE, unused_dependence, verb


class Locating(Base[FrameT, TableT]):
    @verb()
    def breakdown(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        features: By = None,
        metrics: Metrics = None,
        ci: float | None = None,
        **options: Unpack[Options],
    ) -> TableT:
        """The overall summary, then one for each level of each feature.

        Numbers are binned by quantile, dates by a period that fits them, and rare categories are folded
        into the level `(other)`. Gaps are the level `(missing)`.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            features: Columns, `ef.bins` or `ef.period`. The default is every other column that is not
                constant, nested, an identifier or free text.
            metrics: Names or objects from `ef.metrics`. The default is that of `summary`, and share.
            ci: The level of intervals, such as 0.95.

        Examples:
            >>> houses.err.breakdown("price", "ols", features="city", metrics="share").rows()
            [('overall', 'all', 5, 1.0, 0), ('city', 'Delhi', 2, 0.5, 0), ('city', 'Pune', 3, 0.5, 0)]
        """
        request = self._request("breakdown without `ci`", y, pred, options, unused_dependence(ci))
        return self._table(request, breakdown(request, features=features, metrics=metrics, ci=ci))

    @verb(refuses=("baseline", *AVERAGING, *DEPENDENCE))
    def worst(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        n: int = 10,
        by: By = None,
        rank: Rank | None = None,
        against: Ref = None,
        show: Refs = None,
        features: Any = None,
        on: Refs = None,
        **options: Unpack[Options],
    ) -> TableT:
        """The worst rows of each segment and model, worst first, with their share of the squared error.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            n: How many rows for each segment and model.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            rank: By the size of the miss (`"abs"`), by how far too low (`"under"`) or too high
                (`"over"`) the prediction is, or by the miss over |y| (`"relative"`). The default is
                the row's weighted loss under the stated `metric`, and without one `"abs"`.
            against: Rank by how much more the model missed than this one.
            show: The frame's columns to include. The default is all.
            features: Another frame, left-joined after ranking.
            on: The column or columns to join it on.

        Examples:
            >>> houses.err.worst("price", "ols", n=1, show="city").row(0, named=True)
            {'row': 3, 'resid': -4.0, 'rss_share': 0.533..., 'price': 88, 'ols': 92, 'city': 'Delhi'}
        """
        request = self._request("worst", y, pred, options)
        found = worst_table(
            request, n=n, by=by, rank=rank, against=against, show=show, features=features, on=on
        )
        return self._table(request, found)

    @verb(refuses=AVERAGING)
    def diagnose(
        self, y: Ref = None, pred: Refs = None, *, by: By = None, **options: Unpack[Options]
    ) -> TableT:
        """What kind of error each model makes, overall or in each segment, and what to do about it.

        `finding` is the first of these that has both a size that matters and evidence: perfect, too few
        rows, wrong scale, slope, offset, no skill, one row, mixed scales, heavy tail, uniform. Otherwise
        it is ok. `normal_low` and `normal_high` hold the middle 98% of `ratio` under normal errors.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.

        Examples:
            >>> low = houses.with_columns(ols=pl.col("price") - 2)
            >>> low.err.diagnose("price", "ols").select("finding", "advice").row(0)
            ('offset', 'The model predicts too low. Add 2 to the predictions, which removes 100% of ...')
        """
        request = self._request("diagnose", y, pred, options)
        return self._table(request, diagnose(request, by=by))

    @verb(refuses=AVERAGING)
    def find_segments(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        features: By = None,
        depth: int = 2,
        min_rows: int = 30,
        n: int = 10,
        level: float = 0.95,
        **options: Unpack[Options],
    ) -> Segments[TableT]:
        """Search conditions on one or two features for where one model is unusually bad.

        It searches on one half of the rows and confirms on the other, so it may find nothing. The result
        has `.table`, `.rows(i)` for a segment's rows, `.tried` and `.skipped`.

        Args:
            y: The column of actual values.
            pred: The column of predictions.
            features: Columns, `ef.bins` or `ef.period`. The default is every other column that is not
                constant, nested, an identifier or free text.
            depth: The most features in one segment: 1 or 2.
            min_rows: The fewest rows in a segment.
            n: The most segments to return.
            level: The confidence that holds for all findings together.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 9] * 50, "p": 0, "shop": ["a", "b", "c"] * 50})
            >>> df.err.find_segments("y", "p").table.select("segment", "n", "mae", "rest").rows()
            [('shop = c', 50, 9.0, 1.5)]
        """
        request = self._request("find_segments", y, pred, options)
        return find_segments(
            request,
            features=features,
            metric=request.losses[0],
            depth=depth,
            min_rows=min_rows,
            n=n,
            level=level,
        )
