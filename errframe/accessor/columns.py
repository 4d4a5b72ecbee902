"""The verbs that add or change columns."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, Unpack, cast

from errframe._frames import wrap
from errframe._frames.frame import Ref
from errframe._input.backtest import SeasonLength
from errframe._input.request import Options, Refs
from errframe._input.segments import By
from errframe._verbs.convert import convert
from errframe._verbs.with_residuals import with_residuals
from errframe.accessor.base import Base, FrameT, TableT
from errframe.accessor.notices import give
from errframe.accessor.options import AVERAGING, DEPENDENCE, verb
from errframe.units import Unit

if TYPE_CHECKING:
    from errframe._methods.baselines.learning import Extended

# A learned column stays in the unit of y, and scores nothing.
_SCORING = ("baseline", "missing", "unit", "to", "score_on", "cluster", "metric", *AVERAGING)


class Columns(Base[FrameT, TableT]):
    @verb(refuses=("metric", "weight", "baseline", "missing", *AVERAGING, *DEPENDENCE))
    def with_residuals(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> FrameT:
        """Add `resid` (y − pred) and `abs_resid`, with each model's name in front if `pred` is a list.

        Examples:
            >>> houses.err.with_residuals("price", "ols")["resid"].to_list()
            [3.0, -1.0, 2.0, -4.0, 0.0]
        """
        request = self._request("with_residuals", y, pred, options)
        return cast("FrameT", with_residuals(request))

    @verb(refuses=_SCORING)
    def with_baseline(
        self,
        y: Ref = None,
        method: Literal["mean", "median", "naive", "seasonal_naive", "drift"] = "mean",
        *,
        by: By = None,
        train: object = None,
        fold: Ref = None,
        season: SeasonLength | None = None,
        cutoff: Ref = None,
        name: Hashable = "baseline",
        **options: Unpack[Options],
    ) -> FrameT:
        """Add a prediction that takes no skill, and that `skill` is then measured against.

        No row's baseline uses its own actual. It is null where none can be made.

        Args:
            y: The actual values. With `train`, the frame itself need not have them.
            method: `"mean"` and `"median"` honour `weight`, and give an unseen group the overall value.
                `"naive"`, `"seasonal_naive"` and `"drift"` need `time`, and use only earlier times.
            by: The groups, or the columns that identify a series.
            train: The frame to learn from, of any library. By default, this one.
            fold: Without `train`, take each row's mean or median from the other folds. Without either,
                it comes from the other rows.
            season: A distance in time: 24 for whole-number times, `"7d"` or `"1y"` for dates.
            cutoff: A column with the last time that each row's forecast may see. The default is the column
                `cutoff`, if there is one.
            name: The new column.

        Examples:
            >>> houses.err.with_baseline("price", "median", by="city")["baseline"].to_list()
            [83.0, 88.0, 73.5, 60.0, 61.5]
            >>> houses.err.with_baseline("price", "naive", time="house_id")["baseline"].to_list()
            [None, 52.0, 60.0, 71.0, 88.0]
        """
        from errframe._verbs.with_baseline import unused_option, with_baseline

        call = f"with_baseline with method={method!r}"
        unused = unused_option(method, time=options.get("time"), season=season, cutoff=cutoff)
        added = with_baseline(
            self._request(call, y, None, options, [unused]),
            method,
            by=by,
            train=train,
            fold=fold,
            season=season,
            cutoff=cutoff,
            name=name,
            weight_required=options.get("weight") is not None,
        )
        return self._extended(added)

    @verb(refuses=(*_SCORING, "weight"))
    def with_naive_scale(
        self,
        y: Ref = None,
        *,
        train: object = None,
        by: Refs = None,
        season: SeasonLength | None = None,
        cutoff: Ref = None,
        skip_leading_zeros: bool = False,
        **options: Unpack[Options],
    ) -> FrameT:
        """Add `naive_mae` and `naive_mse`, the naive forecast's errors in `train`, for `mase` and `rmsse`.

        It needs `train` and `time`. A series with too little history gets null.

        Args:
            y: The actual values in `train`.
            train: The history: a frame of any library.
            by: The columns that identify a series.
            season: Compare values that are exactly this far apart in time, such as 24 or `"7d"`.
                By default, each is compared with the observation before it.
            cutoff: A column with the last time that each row's scale may see. The default is the column
                `cutoff`. Without one, a scale learns from before its series' first time in this frame.
            skip_leading_zeros: Start each series at its first value that is not zero, as M5 does.

        Examples:
            >>> scaled = houses.tail(2).err.with_naive_scale("price", train=houses.head(3), time="house_id")
            >>> scaled.select("naive_mae", "naive_mse").row(0)
            (9.5, 92.5)
        """
        from errframe._verbs.with_naive_scale import with_naive_scale

        request = self._request("with_naive_scale", y, None, options)
        added = with_naive_scale(
            request, train=train, by=by, season=season, cutoff=cutoff, skip_leading_zeros=skip_leading_zeros
        )
        return self._extended(added)

    @verb(refuses=(*_SCORING, "time"))
    def back_transform(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        scale: Literal["log", "log1p", "log10"] = "log",
        method: Literal["smearing", "plain"] = "smearing",
        train: object = None,
        fold: Ref = None,
        name: Hashable = None,
        **options: Unpack[Options],
    ) -> FrameT:
        """Add `<pred>_back`: predictions of a logarithm, on the scale of y.

        Args:
            y: The actual values, on their original scale.
            pred: One column of predictions on the log scale, or several.
            scale: The logarithm that the model was fitted on.
            method: `"smearing"` estimates the mean, by Duan's factor for each model, and honours
                `weight`. `"plain"` only inverts the logarithm, which falls short of the mean.
            train: A frame with y and `pred` to take the factor from.
            fold: Without `train`, take each row's factor from the other folds.
            name: The new column, if `pred` is one.

        Examples:
            >>> df = pl.DataFrame({"y": [50, 200], "p": [2.0, 2.0], "fold": [0, 1]})
            >>> df.err.back_transform("y", "p", scale="log10", fold="fold")["p_back"].to_list()
            [200.0, 50.0]
        """
        from errframe._verbs.back_transform import back_transform

        added = back_transform(
            self._request("back_transform", y, pred, options),
            scale=scale,
            method=method,
            train=train,
            fold=fold,
            name=name,
            weight_required=options.get("weight") is not None,
            give_later=give,
        )
        return self._extended(added)

    def convert(
        self,
        columns: Refs,
        unit: str | None = None,
        to: str | Unit | None = None,
        *,
        difference: bool = False,
    ) -> FrameT:
        """The frame with these columns converted from `unit` to `to`.

        Args:
            columns: One column or several.
            unit: The unit that they are in.
            to: The unit to convert to, or an `ef.unit` with its rate.
            difference: The values are differences, such as residuals, so no offset applies.

        Examples:
            >>> houses.err.convert("price", "lakh INR", "million INR")["price"].to_list()[:2]
            [5.2, 6.0]
        """
        unit = self._remembered.get("unit") if unit is None else unit
        to = self._remembered.get("to") if to is None else to
        return cast("FrameT", convert(wrap(self._native), columns, unit, to, difference=difference))

    def _extended(self, added: Extended) -> FrameT:
        give(added.notices)
        return cast("FrameT", added.native)
