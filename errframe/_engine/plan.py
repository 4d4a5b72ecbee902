"""The distinct statistics that a set of formulas needs, and the pass in which each can be computed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, fields
from functools import reduce
from operator import mul
from typing import Literal, NamedTuple

import polars as pl

from errframe._engine.quantiles import Quantile


class Factor(NamedTuple):
    """|atom| to a power, times the atom's sign if `signed`. So |r|·|r| and r·r are found to be one sum."""

    atom: str
    power: int
    signed: bool

    def expression(self) -> pl.Expr:
        value = pl.col(self.atom)
        if self.power == 1:
            return value if self.signed else value.abs()
        lower = reduce(mul, [value] * (self.power - 1))
        return lower * (value if self.signed == self.power % 2 else value.abs())


Product = tuple[Factor, ...]


def product(*products: Product) -> Product:
    merged: dict[str, Factor] = {}
    for factor in (factor for each in products for factor in each):
        known = merged.get(factor.atom, Factor(factor.atom, 0, False))
        merged[factor.atom] = Factor(factor.atom, known.power + factor.power, known.signed != factor.signed)
    return tuple(sorted(merged.values()))


@dataclass(frozen=True, eq=False)
class Statistic:
    """An aggregate of atoms that merges across partitions."""

    name: str
    kind: Literal["sum", "max"]
    aggregate: pl.Expr
    atoms: frozenset[str]


class Notice(NamedTuple):
    """Something to say, or to refuse, if a count of rows is above zero."""

    statistic: str
    message: str
    refuses: bool


@dataclass
class Plan:
    """Atoms are values on rows, statistics aggregate them, and fixed values are computed from statistics.

    An atom may read a fixed value, such as its segment's mean, and then belongs to a later pass.

    Attributes:
        suspects: Each is true for a segment whose sums have lost too many digits to cancellation.
    """

    atoms: dict[str, pl.Expr] = field(default_factory=dict)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    quantiles: dict[str, Quantile] = field(default_factory=dict)
    fixed: dict[str, pl.Expr] = field(default_factory=dict)
    passes: dict[str, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    suspects: list[pl.Expr] = field(default_factory=list)
    _names: dict[Hashable, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = self.add("sum", pl.len().cast(pl.Int64))

    def copy(self) -> Plan:
        return Plan(*(getattr(self, each.name).copy() for each in fields(self)))

    def atom(self, value: pl.Expr) -> str:
        name = self._name("atom", value)
        if name not in self.atoms:
            self.atoms[name] = value
            self.passes[name] = self._last_pass(value.meta.root_names(), -1) + 1
        return name

    def add(self, kind: Literal["sum", "max"], aggregate: pl.Expr) -> str:
        name = self._name(kind, aggregate)
        if name not in self.statistics:
            atoms = frozenset(aggregate.meta.root_names()) & self.atoms.keys()
            self.statistics[name] = Statistic(name, kind, aggregate.alias(name), frozenset(atoms))
            self.passes[name] = self._last_pass(atoms, 0)
        return name

    def sum(self, factors: Product) -> str:
        if factors not in self._names:
            self._names[factors] = self.add(
                "sum", reduce(mul, (factor.expression() for factor in factors)).sum()
            )
        return self._names[factors]

    def quantile(self, atom: str, q: float | pl.Expr, weight: str | None = None) -> str:
        """`q` may be a value of the segment. Where that is null, so is the quantile."""
        wanted = Quantile(atom, self.fix(q).meta.output_name() if isinstance(q, pl.Expr) else q, weight)
        name = self._names.setdefault(("quantile", wanted), f"quantile {len(self._names)}")
        self.quantiles[name] = wanted
        self.passes[name] = self._last_pass([each for each in wanted if isinstance(each, str)], 0)
        return name

    def count(self, flag: pl.Expr) -> str:
        return self.add("sum", pl.col(self.atom(flag)).sum().cast(pl.Int64))

    def fix(self, value: pl.Expr) -> pl.Expr:
        """A value of the whole segment, which rows can read and which leaving out a cluster does not move."""
        name = self._name("fixed", value)
        if name not in self.fixed:
            self.fixed[name] = value
            self.passes[name] = self._last_pass(value.meta.root_names(), 0)
        return pl.col(name)

    def names(self, kind: str, in_pass: int | None = None) -> list[str]:
        return [
            name
            for name, statistic in self.statistics.items()
            if statistic.kind == kind and in_pass in (None, self.passes[name])
        ]

    def _name(self, prefix: str, value: pl.Expr) -> str:
        return self._names.setdefault((prefix, value.meta), f"{prefix} {len(self._names)}")

    def _last_pass(self, names: Iterable[str], default: int) -> int:
        return max((self.passes.get(name, default) for name in names), default=default)
