"""One definition of a quantile, with and without weights: NumPy's `averaged_inverted_cdf`."""

import polars as pl

# Where q·n is whole but for rounding, it counts as whole.
ROUNDING = 1e-12


def quantile(value: pl.Expr, q: float, weight: pl.Expr | None = None) -> pl.Expr:
    """An aggregate: the mean of the inverted distribution just below q and just above. Nulls are skipped."""
    sides = max(q - ROUNDING, 0.0), min(q + ROUNDING, 1.0)
    if weight is None:
        if q == 0.5:
            return value.median()
        # The two sides differ only where q·n is whole, so other segments are spared the second search.
        below, above = ((side * value.count()).ceil() for side in sides)
        low = value.quantile(sides[0], "equiprobable")
        high = value.head(pl.len() * (below != above)).quantile(sides[1], "equiprobable")
    else:
        counts = value.is_not_null()
        reached = weight.filter(counts).sort_by(value.filter(counts)).cum_sum()
        ordered = value.filter(counts).sort()
        low, high = (ordered.filter(reached >= side * reached.last()).first() for side in sides)
    return pl.mean_horizontal(low, high)
