"""Read a target frame and the frame that it learns from, with keys that match the rows of the two."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from errframe._frames import wrap
from errframe._frames.frame import Column, Frame, Ref
from errframe._frames.rows import Rows
from errframe._input.matching import check_keys, comparable
from errframe._input.names import as_read
from errframe._input.request import Request
from errframe._input.sources import Reader, Source, eagerly
from errframe.exceptions import ErrframeValueError


class Training:
    """The columns that are read from the `target` and from `train`, which may be the target itself."""

    def __init__(self, request: Request, train: object) -> None:
        self.request = request
        self.has_train = train is not None
        self.target = self.train = Source(request.frame, Reader())
        if self.has_train:
            reader = Reader(is_train=True)
            with reader.naming_train():
                self.train = Source(wrap(train), reader)

    def add_key(self, name: str, ref: Ref, read: Callable[[Frame], Column] | None = None) -> str:
        """Read a key that matches the target's rows with the training rows."""
        if read is None and not self.has_train:
            return self.train.add_key(name, ref)
        read = read or (lambda frame: frame.join_key(ref))
        ours = read(self.target.frame)
        with self.train.reader.naming_train():
            theirs = read(self.train.frame)
        our_value, their_value = comparable(as_read(name), ours, theirs)
        self.target.reader.add(name, ours, our_value)
        self.train.reader.add(name, theirs, their_value)
        return name

    def add_weight(self, *, required: bool) -> pl.Expr | None:
        """Read the training rows' weight, if any. One that is only remembered need not be in `train`."""
        weight = self.request.weight
        is_absent = self.target.frame.has(weight) and not self.train.frame.has(weight)
        if weight is None or (is_absent and not required):
            return None
        self.train.reader.numbers.add("weight", self.train.number(weight))
        return pl.col("weight")

    def check_keys(self, keys: Sequence[str], ours: Rows | None = None, theirs: Rows | None = None) -> None:
        """Refuse keys that were meant to match those of `train`. Pass their rows if they are at hand."""
        if keys and self.has_train:
            labels = {name: self.target.reader.columns[name].label for name in keys}
            check_keys(ours or self.target.keys(keys), theirs or self.train.keys(keys), labels, "train")

    def match_models(self) -> list[str]:
        """Read the key that matches each model's rows in the two frames, if models share their columns."""
        return [] if self.request.model is None else [self.add_key("model", self.request.model)]

    def add_repeat_keys(self) -> list[str]:
        """Read the key of the models if the training rows come once for each. Those of `train` need not."""
        model = self.request.model
        if model is None or (self.has_train and not self.train.frame.has(model)):
            return []
        return [self.train.add_key("model", model)]

    def add_cases(self, agreeing: Sequence[str]) -> tuple[list[str], Callable[[Rows], Rows]]:
        """Read the keys of a case if models repeat it. Returns them, and a way to one row for each case."""
        request, train = self.request, self.train
        if not (models := self.add_repeat_keys()):
            return [], lambda rows: rows
        case = [train.add_key(f"case{i}", ref) for i, ref in enumerate(request.frame.listed(request.key))]
        if not case:
            raise ErrframeValueError(
                "The long layout needs `key`, the column or columns that identify one case, so that each "
                "actual counts once."
            )
        deduplicate = partial(
            train.reader.deduplicated,
            keys=case,
            apart=models,
            same=[*train.reader.numbers.labels, *agreeing],
            advice="Each model has one row for a case, with one actual, weight, group and fold: check `key`.",
        )
        return case, lambda rows: rows.repartition(case).pipe(eagerly(deduplicate))
