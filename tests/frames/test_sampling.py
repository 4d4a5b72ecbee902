"""The bounded sample that the search, the charts and the quantiles start from."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from errframe._frames import wrap
from errframe._frames.sampling import sampled

N, SIZE = 40_000, 4_000


def data(shape):
    rng = np.random.default_rng(0)
    y, p, g = rng.normal(size=N), rng.normal(size=N), rng.choice(["a", "b", "c"], N)
    if shape == "zero-heavy":
        y, p = np.where(rng.random(N) < 0.6, 0.0, [y, p])
    if shape == "counts":
        y, p = rng.poisson(0.5, N), rng.integers(0, 3, N)
    return pl.DataFrame({"y": y, "p": p, "g": g})


def draw(native, size=SIZE):
    frame = wrap(native)
    columns = {"y": frame.value("y"), "p": frame.value("p"), "g": frame.value("g")}
    return sampled(frame.rows(columns), size, list(columns))


@pytest.mark.parametrize("shape", ["continuous", "zero-heavy", "counts"])
def test_the_sample_is_fair_repeatable_and_without_replacement(frame, shape):
    df = data(shape)
    drawn = draw(frame(df))
    assert drawn.total == N
    assert drawn.table.height == pytest.approx(SIZE, rel=0.05)
    assert (drawn.table["y"] == 0).mean() == pytest.approx((df["y"] == 0).mean(), abs=0.02)
    assert drawn.table.equals(draw(df.reverse()).table)
    assert Counter(drawn.table.rows()) <= Counter(df.rows())


def test_few_rows_are_all_taken(frame):
    df = data("counts").head(50)
    drawn = draw(frame(df))
    assert drawn.is_whole
    assert drawn.table.sort(pl.all()).equals(df.sort(pl.all()))
    assert drawn.table.equals(draw(df.reverse()).table)


def test_codes_draw_the_same_rows_as_their_labels(frame):
    def drawn(native):
        source = wrap(native)
        columns = {"y": source.value("y"), "p": source.value("p"), "g": source.key("g")}
        table = sampled(source.rows(columns), SIZE, list(columns), columns).table
        return sorted(zip(table["y"], table["p"], columns["g"].restore(table["g"]), strict=True))

    df = data("counts")
    assert drawn(frame(df.cast({"g": pl.Enum(["c", "a", "b"])}))) == drawn(df)
