"""Where is it wrong, and why?"""

from __future__ import annotations

from typing import Any, Unpack

from errframe._core.request import Options, Refs
from errframe._core.segments import By
from errframe._frames.frame import Ref
from errframe._verbs.worst import Rank, worst
from errframe.accessor.base import DEPENDENCE, Base, FrameT, TableT


class Locating(Base[FrameT, TableT]):
    def worst(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        n: int = 10,
        by: By = None,
        rank: Rank = "abs",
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
                (`"over"`) the prediction is, or by the miss over |y| (`"relative"`).
            against: Rank by how much more the model missed than this one.
            show: The frame's columns to include. The default is all.
            features: Another frame, left-joined after ranking.
            on: The column or columns to join it on.

        Examples:
            >>> houses.err.worst("price", "ols", n=1, show="city").row(0, named=True)
            {'row': 3, 'resid': -4.0, 'rss_share': 0.533..., 'price': 88, 'ols': 92, 'city': 'Delhi'}
        """
        request = self._request("worst", y, pred, options, ("baseline", *DEPENDENCE))
        found = worst(request, n=n, by=by, rank=rank, against=against, show=show, features=features, on=on)
        return self._table(found)
