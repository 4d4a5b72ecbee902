"""The verbs that give an accessor on another frame."""

from __future__ import annotations

from typing import Self, Unpack

from errframe._frames.frame import Ref
from errframe._input.backtest import SeasonLength
from errframe._input.request import Options, Refs
from errframe._input.segments import By
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.notices import give
from errframe.accessor.options import verb


class _Default(str):
    """A column name that the user did not state, and that gives way to a remembered one."""

    __slots__ = ()


_Y, _TIME = _Default("y"), _Default("ds")


class Reframing(Base[FrameT, TableT]):
    @verb()
    def backtest(  # type: ignore[misc]
        self,
        y: Ref = _Y,
        pred: Refs = None,
        *,
        train: object,
        series: Refs = "unique_id",
        time: Ref = _TIME,
        cutoff: Ref = "cutoff",
        season: SeasonLength | None = None,
        skip_leading_zeros: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """An accessor for a frame of forecasts. Its `frame` has `baseline`, the naive scales and `horizon`.

        Its verbs go by MASE and RMSSE, as means over series, and measure skill against the seasonal naive
        forecast. Intervals and tests allow for series, shared shocks and overlapping windows.

        Args:
            y: The actual values, here and in `train`.
            pred: The forecasts. By default, every other numeric column. Columns named `<model>-lo-80`
                and `<model>-hi-80` are that model's interval.
            train: The history: a frame of any library. It may include the scored period.
            series: The column or columns that identify a series. Without any, there is one series.
            time: The time that is forecast: dates, datetimes or whole numbers.
            cutoff: The last time that each forecast could see. Without such a column, it is the series'
                last time in `train` before those that are scored.
            season: A number of steps such as 12, or a duration such as `"7d"` or `"1y"`. Without one, the
                baseline and the scales are those of the naive forecast.
            skip_leading_zeros: Start each scale at the series' first value that is not zero, as M5 does.

        Examples:
            >>> history = pl.DataFrame({"ds": [1, 2, 3, 4], "y": [10, 20, 12, 22]})
            >>> cv = pl.DataFrame({"ds": [5, 6], "y": [14, 24], "ets": [13, 25]})
            >>> bt = cv.err.backtest(train=history, season=2)
            >>> bt.frame.select("baseline", "horizon").rows()
            [(12.0, 1), (22.0, 2)]
            >>> bt.summary(metrics=["mase", "skill"]).rows()
            [('ets', 2, 0.5, 0.5, 0)]
        """
        from errframe._verbs.backtest import backtest

        names = {"y": y, "time": time}
        defaults = {name: str(ref) for name, ref in names.items() if isinstance(ref, _Default)}
        given = {name: ref for name, ref in names.items() if name not in defaults} | dict(options)
        stated = type(self)(self._native, defaults | self._remembered)(pred=pred, **given)  # type: ignore[arg-type]
        made = backtest(
            # `average_weight` is only remembered here: there are no series to weigh yet.
            stated._request("backtest", None, None, {"average_weight": None}),
            train=train,
            series=series,
            cutoff=cutoff,
            season=season,
            skip_leading_zeros=skip_leading_zeros,
        )
        give(made.notices)
        return type(self)(made.native, stated._remembered | made.arguments)

    @verb(refuses=("weight",))
    def total(self, by: By = None, *, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> Self:
        """An accessor on sums, in which errors may cancel and another model may win.

        It sums y, the point predictions and the baseline over the rows that share `by`, on the cases that
        all models cover. The sums are a frame in memory.

        Args:
            by: The columns that a sum's rows share. In a backtest they name the new series: time and cutoff
                are kept, and the baseline and the scales are learned from the history, summed alike.
            y: The actual values.
            pred: One column of predictions, or several.

        Examples:
            >>> houses.err("price", "ols").total("city").frame.rows()
            [('Delhi', 148.0, 153.0), ('Pune', 218.0, 213.0)]
        """
        from errframe._verbs.total import total

        made = total(self._request("total", y, pred, options), by)
        give(made.notices)
        return type(self)(made.native, made.arguments)
