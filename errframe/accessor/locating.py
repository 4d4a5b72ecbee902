"""Where is it wrong, and why?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from errframe._frames.frame import Ref
from errframe._frames.table import Item, Table
from errframe._input.reading import read_cases
from errframe._input.request import Options, Refs
from errframe._input.segments import Bins, By, Period
from errframe._methods.worst.ranking import Rank
from errframe._verbs.summary import Metrics, chosen_metrics
from errframe._verbs.worst import worst_table
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.notices import give
from errframe.accessor.options import AVERAGING, DEPENDENCE, unused_dependence, verb
from errframe.metrics import share, skill

if TYPE_CHECKING:
    from errframe._display.change import Explanation
    from errframe._display.segments import Segments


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
        into the level `(other)`, unless they hold much of the error. Gaps are the level `(missing)`.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            features: Columns, `ef.bins` or `ef.period`. The default is every other column that is not
                constant, nested, an identifier or free text, and does not restate y, a prediction or
                the error.
            metrics: Names or objects from `ef.metrics`. The default is that of `summary`, and share.
            ci: The level of intervals, such as 0.95.

        Examples:
            >>> houses.err.breakdown("price", "ols", features="city", metrics="share").rows()
            [('overall', 'all', 5, 1.0, 0), ('city', 'Delhi', 2, 0.5, 0), ('city', 'Pune', 3, 0.5, 0)]
        """
        from errframe._methods.features import read_candidates, surveyed
        from errframe._verbs.breakdown import breakdown

        request = self._request("breakdown without `ci`", y, pred, options, unused_dependence(ci))
        chosen = chosen_metrics(request, metrics) + ([share] if metrics is None else [])
        candidates = read_candidates(request, features, chosen)
        cases = read_cases(request, metrics=chosen, extra=candidates.columns)
        return self._table(request, breakdown(surveyed(cases, candidates), chosen, ci))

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
                the row's weighted loss under the stated `metric`, else `"abs"` or, in a backtest, MASE.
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

        It judges by `metric`. Without one, it advises a correction only if both MAE and RMSE gain by it.

        `finding` is the first of these that has both a size that matters and evidence: perfect, too few
        rows, totals row, wrong scale, (for intervals) off centre, too narrow, too wide, and then curve,
        slope, offset, mostly zero, no skill, one row, mixed scales, heavy tail, uniform. Otherwise it is
        ok. `normal_low` and `normal_high` hold the middle 98% of `ratio` under normal errors.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.

        Examples:
            >>> low = houses.with_columns(ols=pl.col("price") - 2)
            >>> low.err.diagnose("price", "ols").select("finding", "advice").row(0)
            ('offset', 'The model predicts too low. Add 2 to the predictions, which lowers mae by 100% ...')
        """
        from errframe._verbs.diagnose import diagnose

        request = self._request("diagnose", y, pred, options)
        cases = read_cases(request, by=by, metrics=[*request.losses, skill], position=True)
        return self._table(request, diagnose(cases))

    @verb(refuses=AVERAGING)
    def find_segments(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        features: By = None,
        against: Ref = None,
        adjust: bool = True,
        depth: int = 2,
        min_rows: int = 30,
        n: int = 10,
        level: float = 0.95,
        **options: Unpack[Options],
    ) -> Segments[TableT]:
        """Search conditions on one or two features for where one model is unusually bad.

        A segment is weak if it is clearly worse, by a fifth or more, than other rows with like predictions.
        It searches on some rows and confirms on the others, so it may find nothing. The result has
        `.table`, `.rows(i)` for a segment's rows, `.tried` and `.skipped`.

        Args:
            y: The column of actual values.
            pred: The column of predictions.
            features: Columns, `ef.bins` or `ef.period`. The default is every other column that is not
                constant, nested, an identifier or free text, and does not restate y, a prediction or
                the error.
            against: Another model: find where this one is worse than that.
            adjust: False compares a segment with all other rows, whatever their predictions, and lets
                any clear difference count.
            depth: The most features in one segment: 1 or 2.
            min_rows: The fewest rows in a segment.
            n: The most segments to return.
            level: The confidence that holds for all findings together.

        Examples:
            >>> df = pl.DataFrame({"y": [1, 2, 9] * 50, "p": 0, "shop": ["a", "b", "c"] * 50})
            >>> df.err.find_segments("y", "p").table.select("segment", "n", "mae", "rest").rows()
            [('shop = c', 50, 9.0, 1.5)]
        """
        from errframe._display.segments import Segments, labels
        from errframe._verbs.find_segments import Settings, find_segments
        from errframe._verbs.segment_rows import Source

        request = self._request("find_segments", y, pred, options)
        settings, source = Settings(adjust, depth, min_rows, n, level), Source(request, features, against)
        found = find_segments(source.survey(), settings)
        items = [Item(*item) for item in zip(labels(found), found.table.get_columns(), strict=True)]
        table = self._table(request, Table(request.frame, items, notices=found.notices))
        return Segments(found, table, source.fetcher(found.conditions))

    @verb(refuses=AVERAGING)
    def explain_change(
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
    ) -> Explanation[TableT]:
        """Why one model's error differs between two sets of rows, such as last month's and this month's.

        For each feature, the change is split into `mix` (more of the rows that are hard) and `within` (a
        different error on like rows). The `metric` must be a mean, the root of one, or a ratio of sums.

        Args:
            y: The column of actual values.
            pred: The column of predictions.
            over: A column, `ef.period` or `ef.bins` that tells the two sets apart.
            before: A value of `over`, or a list. Where values have an order, the default is the one before
                `after`. A period is named by any time in it.
            after: Likewise. The default is the last value that has scored rows.
            features: As in `breakdown`. The default adds the tenth of the prediction, and leaves out
                columns that only restate `over`.
            level: The level of the interval, and one minus the chance of naming a cause where there is none.

        Examples:
            >>> change = houses.err.explain_change("price", "ols", over="city", before="Pune", after="Delhi")
            >>> change.overall.select("n_before", "n_after", "after", "verdict").row(0)
            (3, 2, 2.5, 'unclear')
        """
        from errframe._display.change import Explanation
        from errframe._verbs.explain_change import read_and_explain

        request = self._request("explain_change", y, pred, options)
        change = read_and_explain(request, over, before, after, features, level)
        give(change.notices)
        return Explanation(change, request.frame)
