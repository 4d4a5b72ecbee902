"""How wrong is it, and is another model better?"""

from __future__ import annotations

from typing import Unpack

from errframe._display.selection import Selection
from errframe._frames.frame import Ref
from errframe._input.reading import read_cases
from errframe._input.request import Options, Refs
from errframe._input.segments import By
from errframe._verbs.check import check
from errframe._verbs.compare import compare
from errframe._verbs.select import Rule, Simpler, select
from errframe._verbs.standings import standings
from errframe._verbs.summary import Metrics, summarised
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.notices import give
from errframe.accessor.options import DEPENDENCE, unused_dependence, verb
from errframe.exceptions import CheckFailed


class Scoring(Base[FrameT, TableT]):
    @verb()
    def summary(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metrics: Metrics = None,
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
                base_mae, skill and r2. A stated `metric` is added, and `skill` is then on that.
            ci: The level of intervals, such as 0.95.
            tidy: Give a row for each metric, with its unit.

        Examples:
            >>> houses.err.summary("price", "ols", by="city", metrics=["rss", "max_error"]).rows()
            [('Delhi', 2, 17.0, 4.0, 0), ('Pune', 3, 13.0, 3.0, 0)]
        """
        request = self._request("summary without `ci`", y, pred, options, unused_dependence(ci))
        return self._table(request, summarised(request, by, metrics, ci, tidy=tidy))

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
    ) -> TableT:
        """Whether each model is really better than a rival, by a paired test on the same rows.

        `diff` is the model's metric minus the rival's, and `low`, `high` and `p_raw` hold for that row
        alone. `p` is adjusted for the table's other rows (Holm), and `verdict` follows it. With no
        `metric` stated, it is `"split"` where RMSE points against MAE.

        Without `against`, the models are ranked. `change` is then from the best, and `verdict` is `"best"`,
        `"unclear"` (not shown to be worse than the best), `"worse"` or `"split"`.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            against: The rival: a model's name in long layout, else a column. Without one, rank.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            level: The level of the intervals, and one minus that of the tests.
            horizon: With `time`, use the Diebold–Mariano test for forecasts this many periods ahead.

        Examples:
            >>> houses.err.compare("price", "gbm", against="ols").select("mae", "diff", "verdict").row(0)
            (1.0, -1.0, 'unclear')
        """
        request = self._request("compare", y, pred, options)
        cases = read_cases(
            request, by=by, metrics=request.losses, against=against, pairwise=against is not None
        )
        return self._table(request, (standings if against is None else compare)(cases, level, horizon))

    @verb()
    def check(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        against: Ref = None,
        limit: float | None = None,
        by: By = None,
        tolerance: float = 0.05,
        level: float = 0.95,
        **options: Unpack[Options],
    ) -> TableT:
        """A gate for CI: the table of statuses if the model passes, and else `ef.CheckFailed`.

        The whole frame fails if it is past the tolerance as observed, and a segment if that is shown.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            against: A rival that the model must not be worse than.
            limit: A value of the metric that it must not be on the wrong side of.
            by: Segments to judge as well.
            tolerance: How much worse than the rival is allowed, as a fraction of the rival's value.
            level: One minus the chance of failing any segment that is within the tolerance.

        Examples:
            >>> houses.err.check("price", "gbm", against="ols", limit=1.5)["status"].to_list()
            ['ok']
        """
        request = self._request("check", y, pred, options)
        cases = read_cases(request, by=by, metrics=request.losses, against=against, pairwise=True)
        gate = check(cases, limit, tolerance, level)
        table = self._table(request, gate.result)
        if gate.failure is not None:
            raise CheckFailed(gate.failure, table)
        return table

    @verb(refuses=DEPENDENCE)
    def select(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        fold: Refs = None,
        rule: Rule = "min",
        simpler: Simpler = None,
        **options: Unpack[Options],
    ) -> Selection[TableT]:
        """Choose among candidates from their out-of-fold predictions, and state how.

        With no `metric` stated, it chooses by mse or, in a backtest, by rmsse.

        Args:
            y: The column of actual values.
            pred: A list of prediction columns or, with `model`, one.
            fold: The column of folds, for the standard error and the fold mean.
            rule: `"min"` for the best score, or `"1se"` for the simplest candidate within one
                standard error of it.
            simpler: Whether `"larger"` or `"smaller"` candidates are simpler: by value or, in wide
                layout, by position in `pred`.

        Examples:
            >>> houses.err.select("price", ["ols", "gbm"]).chosen
            'gbm'
        """
        request = self._request("select", y, pred, options)
        choice = select(request, fold=fold, rule=rule, simpler=simpler)
        give(choice.notices)
        return Selection(choice, request.frame)
