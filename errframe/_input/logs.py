"""The log scales, and their inverses."""

import math
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Log:
    """log(value + shift) to a base."""

    base: float
    shift: int = 0

    def of(self, value: pl.Expr) -> pl.Expr:
        return value.log1p() if self.shift else value.log(self.base)

    def power(self, log: pl.Expr) -> pl.Expr:
        return log.exp() if self.base == math.e else pl.lit(self.base).pow(log)

    def undone(self, log: pl.Expr) -> pl.Expr:
        return self.power(log) - self.shift


LOGS = {"log": Log(math.e), "log1p": Log(math.e, 1), "log10": Log(10.0)}
