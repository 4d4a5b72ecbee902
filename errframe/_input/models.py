"""Which columns of the rows hold each model's predictions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from errframe.exceptions import ErrframeValueError, listed

# A prediction is a point, or the quantile at a level.
Role = Literal["point"] | float
# Levels are matched to this many digits, since (1 − 0.8) / 2 is not quite 0.1.
LEVEL_DIGITS = 6


def central_intervals(levels: Sequence[float]) -> list[float]:
    """The levels of the intervals that these quantiles make, narrowest first."""
    lower = [level for level in levels if level < 0.5 and round(1 - level, LEVEL_DIGITS) in levels]
    return sorted(round(1 - 2 * level, LEVEL_DIGITS) for level in lower)


@dataclass(frozen=True)
class Prediction:
    """The column for each role. It is empty for rows that hold no prediction, such as scores."""

    roles: tuple[tuple[Role, str], ...] = ()

    @classmethod
    def named(cls, name: str, roles: tuple[Role, ...] = ("point",)) -> Prediction:
        return cls(tuple((role, name if role == "point" else f"{name} at {role}") for role in roles))

    def renamed(self, name: str) -> Prediction:
        return Prediction.named(name, tuple(dict(self.roles)))

    @property
    def columns(self) -> list[str]:
        return [column for _, column in self.roles]

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(role for role, _ in self.roles if role != "point")

    def column(self, role: Role) -> str | None:
        """The column for a role, if there is one. The median stands in for a missing point."""
        columns = dict(self.roles)
        return columns.get("point", columns.get(0.5)) if role == "point" else columns.get(role)

    @property
    def is_present(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(column).is_not_nan() for column in self.columns)


@dataclass(frozen=True)
class Model:
    """A model among the rows.

    Attributes:
        mask: The column that marks its scored rows. None while no gap is known.
        key: A series of length one, with its value in the `model` column of a table of scores.
    """

    name: Hashable = field(default=None, compare=False)
    prediction: Prediction = field(default_factory=Prediction)
    mask: str | None = None
    key: pl.Series | None = field(default=None, compare=False)

    def column(self, role: Role) -> str | None:
        return self.prediction.column(role)

    @property
    def point(self) -> str:
        """The column that point metrics score."""
        if (column := self.column("point")) is None:
            raise ErrframeValueError(
                f"{self.name!r} has no point prediction and no 0.5 quantile, which this needs. Pass `point` "
                "to ef.quantiles or ef.interval, or use a metric of quantiles such as 'crps'."
            )
        return column

    def quantile(self, level: float) -> str:
        """The column of the quantile at this level."""
        if (column := self.column(round(level, LEVEL_DIGITS))) is None:
            raise ErrframeValueError(f"This needs the {level:g} quantile, but {self.contents_text}.")
        return column

    @property
    def contents_text(self) -> str:
        """What it predicts, for a message."""
        if not (levels := self.prediction.levels):
            return f"{self.name!r} has no quantiles"
        text = f"{self.name!r} has the quantiles {listed((f'{level:g}' for level in levels), 30)}"
        if intervals := central_intervals(levels):
            text += f" (intervals of {listed((f'{100 * each:g}' for each in intervals), 30)}%)"
        return text

    @property
    def is_missing(self) -> pl.Expr:
        """Whether a row has an actual, but lacks this model's prediction."""
        return pl.col("y").is_not_nan() & ~self.prediction.is_present

    @property
    def in_table(self) -> pl.Expr:
        """Whether a row of a table of scores is this model's."""
        return pl.lit(True) if self.key is None else pl.col("model").eq_missing(pl.lit(self.key).first())


@dataclass(frozen=True)
class Layout:
    """Which columns the rows have. Equal layouts share their plans.

    Attributes:
        models: One for each set of prediction columns.
        model_keys: The key that tells apart models which share their columns, if any do.
        baseline: A model, or the statistic of y in the segment that serves as one.
    """

    models: tuple[Model, ...] = (Model(),)
    model_keys: tuple[str, ...] = ()
    weighted: bool = False
    baseline: Model | Literal["mean", "median"] = "mean"
    rival: Model | None = None

    @classmethod
    def of_scores(cls, *, weighted: bool) -> Layout:
        """The layout of a table of scores that is scored in turn. Its column `scored` is the mask."""
        return cls((Model(mask="scored"),), ("model",), weighted)

    @property
    def references(self) -> list[Model]:
        """The baseline and the rival, where they are models."""
        return [each for each in (self.baseline, self.rival) if isinstance(each, Model)]

    @property
    def levels(self) -> tuple[float, ...]:
        """The quantiles that all the models and any rival have."""
        first, *others = (model.prediction.levels for model in self._scored)
        return tuple(level for level in first if all(level in other for other in others))

    def shared_levels(self) -> tuple[float, ...]:
        """`levels`, of which there must be some."""
        if not self.levels:
            raise ErrframeValueError(
                "This needs quantiles that all the models share, but "
                f"{listed(model.contents_text for model in self._scored)}. Name them with ef.quantiles."
            )
        return self.levels

    @property
    def _scored(self) -> tuple[Model, ...]:
        return self.models if self.rival is None else (*self.models, self.rival)

    @property
    def weight(self) -> pl.Expr:
        """Each row's weight, which is one if there are no weights."""
        return pl.col("weight") if self.weighted else pl.lit(1.0)

    def weighed(self, value: pl.Expr) -> pl.Expr:
        """Each row's value times its weight."""
        return value * pl.col("weight") if self.weighted else value

    @property
    def is_masked(self) -> bool:
        return self.models[0].mask is not None

    def counts(self, model: Model) -> pl.Expr | None:
        """The rows that count for a model: scored, with a weight above zero. None if all do."""
        if model.mask is None:
            return None
        return pl.col(model.mask) & (pl.col("weight") > 0) if self.weighted else pl.col(model.mask)

    def key_of(self, position: int) -> pl.Expr:
        """The `model` key of the rows that one of `models` is scored on."""
        return pl.col("model") if self.model_keys else pl.lit(position, pl.UInt32)

    def scores_of(self, position: int, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of a table of scores that come from one of `models`."""
        return table if self.model_keys else table.filter(model=position)

    def keys_of_scores(self, keys: Sequence[pl.Series], height: int) -> list[pl.Series]:
        """From the keys of a table of sums, those of a table with a row for each segment and model."""
        if self.model_keys:
            return list(keys)
        count = len(self.models)
        segment, model = np.divmod(np.arange(height * count, dtype=np.uint32), count)
        return [*(key.gather(segment) if count > 1 else key for key in keys), pl.Series("model", model)]

    def model_numbers(self, table: pl.DataFrame) -> pl.Series:
        """For each row of a table of sums, a small number that tells apart the models which share columns."""
        if not self.model_keys:
            return pl.Series(np.zeros(table.height, np.uint32))
        return table.select(pl.struct(self.model_keys).rank("dense")).to_series()

    def within_model(self, aggregate: pl.Expr) -> pl.Expr:
        """An aggregate over each model's own rows of a table of sums."""
        return aggregate.over(self.model_keys) if self.model_keys else aggregate
