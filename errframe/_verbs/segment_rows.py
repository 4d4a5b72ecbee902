"""Read a frame for the search of one model, and again for the rows of a segment that it found."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from errframe._frames import wrap
from errframe._frames.frame import Column, Ref
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._methods.features import Survey, read_candidates, surveyed
from errframe._verbs.one_model import one_model


@dataclass(frozen=True, eq=False)
class Source:
    """The frame of a search, and the arguments that say how to read it."""

    request: Request
    features: By
    against: Ref

    def survey(self) -> Survey:
        candidates = read_candidates(self.request, self.features)
        return surveyed(self._cases(candidates.columns), candidates)

    def fetcher(self, conditions: Sequence[pl.Expr]) -> Callable[[int], Any]:
        """From the number of a condition to the scored rows that meet it, in the user's library.

        Of a frame in memory it keeps those rows alone. A query runs again, and its rows are found by what
        they hold, since their order may have changed.
        """
        if not conditions:
            return partial(_among, None, pl.DataFrame())
        if self.request.frame.in_memory:
            return partial(_among, *self._rows(conditions))
        return partial(self._queried, conditions)

    def _queried(self, conditions: Sequence[pl.Expr], i: int) -> Any:
        return self._rows([conditions[i]])[0]

    def _rows(self, conditions: Sequence[pl.Expr]) -> tuple[Any, pl.DataFrame]:
        """The scored rows that meet any condition, and which of them each meets."""
        frame = self.request.frame
        carried = frame.carried(frame.labels)
        used = {name for condition in conditions for name in condition.meta.root_names()}
        columns = read_candidates(self.request, self.features).columns
        cases = self._cases({name: columns[name] for name in used} | carried, position=True)
        flags = {f"inside{i}": condition for i, condition in enumerate(conditions)}
        wanted, names = pl.any_horizontal(*flags), ["row", *carried, *flags]
        if mask := cases.layout.models[0].mask:
            wanted &= pl.col(mask)
        found = cases.with_columns(**flags).filter(wanted).rows.reduce(lambda part: part.select(names))
        found = found.sort("row")
        return frame.take(found, frame.labels).native, found.select(*flags)

    def _cases(self, extra: Mapping[str, Column], *, position: bool = False) -> Cases:
        """Those of the one model, audited."""
        request = self.request
        cases = audited(
            read_cases(
                request, metrics=request.losses[:1], against=self.against, extra=extra, position=position
            )
        )
        # A long frame without rows has no model.
        nobody = Model(None, cases.layout.models[0].prediction, key=pl.Series([None]))
        return cases.only(one_model("find_segments", cases) or nobody)


def _among(rows: Any, flags: pl.DataFrame, i: int) -> Any:
    frame = wrap(rows)
    return frame.take(flags.to_series(i).arg_true().to_frame("row"), frame.labels).native
