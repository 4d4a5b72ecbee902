"""Run a method on each series' history, whether the histories are in memory or spread over partitions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from errframe._frames.frame import Ref
from errframe._frames.rows import LocalRows, Rows, grouped
from errframe._input.backtest import Backtest
from errframe._input.request import Request
from errframe._input.segments import Bins, Period
from errframe._input.sources import eagerly
from errframe._methods.baselines.actuals import add_actuals
from errframe._methods.baselines.history import History, read_history
from errframe._methods.baselines.learning import Extended, Learning, Outputs, Predict
from errframe._methods.baselines.timeline import Timeline, add_times
from errframe.exceptions import ErrframeTypeError

# Runs a function on each partition of the histories, and stacks the results. Each holds whole series.
OnHistories = Callable[[Callable[[History], pl.DataFrame]], pl.DataFrame]
# A method first finds what all series share, such as their frequency, then learns from each partition.
Method = Callable[[OnHistories], Callable[[History], Predict]]


class Panel:
    """The series of the target and of the training rows. Their times must have been added."""

    def __init__(self, learning: Learning, by: Any, cutoff: Ref, *, argument: str = "by") -> None:
        refs, train = learning.request.without_model(by), learning.train
        if any(isinstance(ref, Bins | Period) for ref in refs):
            raise ErrframeTypeError(
                f"Here `{argument}` names the columns that identify a series, not bins or periods."
            )
        self.learning = learning
        self.keys = [learning.add_key(f"by{i}", ref) for i, ref in enumerate(refs)]
        # A backtest holds one observation once for each model, and once for each cutoff before it.
        apart = learning.add_repeat_keys()
        if cutoff is not None and (not learning.has_train or train.frame.has(cutoff)):
            apart.append(train.add_key("window", cutoff))
        advice = (
            f"A series has one value at each time: name all the columns that identify one in `{argument}`, "
            "or combine the repeats."
        )
        deduplicate = partial(
            train.reader.deduplicated, keys=[*self.keys, "time"], apart=apart, same=["y"], advice=advice
        )
        self._deduplicate = deduplicate if apart else None
        self._read = partial(read_history, keys=self.keys, deduplicate=deduplicate)

    @classmethod
    def of_backtest(cls, request: Request, record: Backtest) -> tuple[Panel, Timeline, pl.DataType]:
        """A backtest's series with their history, its timeline, and the dtype of a prediction."""
        learning = Learning(replace(request, time=record.time), record.train)
        dtype, timeline = add_actuals(learning), add_times(learning, record.cutoff)
        return cls(learning, list(record.series), record.cutoff, argument="series"), timeline, dtype

    @cached_property
    def scored(self) -> pl.DataFrame:
        """The keys of the target's series and, if it has times, the `first` of each."""
        target, keys = self.learning.target, self.keys
        times = ["time"] if "time" in target.reader.columns else []
        first = [pl.col(name).min() for name in times]
        table = target.keys([*keys, *times]).reduce(
            lambda rows: grouped(rows, keys, first), lambda parts: grouped(parts, keys, first)
        )
        return table.rename({"time": "first"}, strict=False)

    def observations(self) -> Rows:
        """The training rows, with one for each series and time."""
        rows = self.learning.train.rows()
        return (
            rows
            if self._deduplicate is None
            else rows.repartition(self.keys).pipe(eagerly(self._deduplicate))
        )

    def extended(self, method: Method, outputs: Outputs) -> Extended:
        learning, keys, read = self.learning, self.keys, self._read
        if learning.target.frame.partitioned and learning.train.frame.partitioned:
            parts = learning.train.rows().repartition(keys)
            learn = self._prepared(
                method, lambda function: parts.reduce(eagerly(lambda rows: function(read(rows))))
            )
            return learning.by_groups(keys, lambda rows, train: learn(read(train))(rows), outputs)

        def fit(rows: pl.DataFrame) -> Predict:
            history = read(rows)
            return self._prepared(method, lambda function: function(history))(history)

        if learning.has_train:
            return learning.row_by_row(fit(learning.train.rows().reduce(lambda rows: rows)), outputs)
        return learning.by_groups(keys, lambda rows, _: fit(rows)(rows), outputs)

    def _prepared(self, method: Method, on_histories: OnHistories) -> Callable[[History], Predict]:
        if self.keys and self.learning.has_train:
            names = on_histories(lambda history: history.names)
            self.learning.check_keys(self.keys, LocalRows.of(self.scored), LocalRows.of(names))
        return method(on_histories)
