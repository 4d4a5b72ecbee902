"""The verbs that add or change columns."""

from __future__ import annotations

from typing import Unpack, cast

from errframe._core.request import Options, Refs
from errframe._frames import wrap
from errframe._frames.frame import Ref
from errframe._verbs.convert import convert
from errframe._verbs.with_residuals import with_residuals
from errframe.accessor.base import DEPENDENCE, Base, FrameT, TableT
from errframe.units import Unit


class Columns(Base[FrameT, TableT]):
    def with_residuals(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> FrameT:
        """Add `resid` (y − pred) and `abs_resid`, with each model's name in front if `pred` is a list.

        Examples:
            >>> houses.err.with_residuals("price", "ols")["resid"].to_list()
            [3.0, -1.0, 2.0, -4.0, 0.0]
        """
        request = self._request(
            "with_residuals", y, pred, options, ("weight", "baseline", "missing", *DEPENDENCE)
        )
        return cast("FrameT", with_residuals(request))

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
