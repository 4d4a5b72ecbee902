import math
import random

import polars as pl
import pytest

import errframe as ef
from tests.backends import columns

SCALES = {
    "log": (math.log, math.exp),
    "log1p": (math.log1p, math.expm1),
    "log10": (math.log10, lambda x: 10**x),
}


def back(df, **options):
    return columns(df.err.back_transform("y", "p", **options))["p_back"]


def sample(seed):
    rng = random.Random(seed)
    return {
        "y": [None, *(rng.uniform(0.1, 50) for _ in range(19))],
        "p": [*(rng.uniform(0, 3) for _ in range(19)), None],
        "w": [rng.randrange(4) for _ in range(20)],
        "f": [rng.choice("abc") for _ in range(20)],
    }


def by_loop(data, known, scale, *, weight=None, fold=None):
    """Duan's estimate as he defines it: the mean of the inverse of the prediction plus each residual."""
    log, inverse = SCALES[scale]

    def estimate(i):
        values = [
            inverse(data["p"][i] + log(y) - p)
            for j, (y, p) in enumerate(zip(known["y"], known["p"], strict=True))
            if None not in (y, p) and (fold is None or known[fold][j] != data[fold][i])
            for _ in range(1 if weight is None else known[weight][j])
        ]
        return sum(values) / len(values)

    return pytest.approx([None if p is None else estimate(i) for i, p in enumerate(data["p"])])


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_smearing_agrees_with_a_loop(frame, scale, weight):
    data, train, options = sample(1), sample(2), {"scale": scale, "weight": weight}
    assert back(frame(data), train=frame(train), **options) == by_loop(data, train, **options)
    assert back(frame(data), fold="f", **options) == by_loop(data, data, fold="f", **options)


@pytest.mark.parametrize("scale", SCALES)
def test_plain_only_inverts(frame, scale):
    found = back(frame({"p": [-1.0, 2.0, math.nan]}), scale=scale, method="plain")
    assert found == pytest.approx([SCALES[scale][1](-1), SCALES[scale][1](2), None])


def test_each_model_has_its_own_factor_in_either_layout(frame):
    wide = pl.DataFrame(sample(3)).with_row_index("id").with_columns(q=pl.col("p") ** 2)
    long = wide.unpivot(["p", "q"], index=["id", "y", "f"], variable_name="m", value_name="log")
    long = long.rename({"log": "p"})
    result = columns(frame(wide).err.back_transform("y", ["p", "q"], fold="f"))
    assert back(frame(long), fold="f", model="m", key="id") == pytest.approx(
        result["p_back"] + result["q_back"]
    )
    result = columns(frame(wide).err.back_transform("y", ["p", "q"], train=wide))
    assert back(frame(long), train=long, model="m") == pytest.approx(result["p_back"] + result["q_back"])


def test_names_and_remembered_options(frame):
    df = frame({"y": [2, 4], "p": [0, 0], "f": [0, 1], "p_back": ["a", "b"]})
    e = df.err("y", "p", unit="km", to="m", score_on="log", time="f")
    with pytest.warns(ef.ErrframeWarning, match="keeps its own 'p_back'"):
        result = e.back_transform(fold="f")
    assert type(result) is type(df)
    assert columns(result) == columns(df) | {"p_back_err": [4, 2]}
    assert columns(e.back_transform(fold="f", name="mean"))["mean"] == [4, 2]


def test_without_residuals_there_is_no_factor(frame):
    df = pl.DataFrame({"y": [2.0], "p": [0.0], "f": [0]})
    assert back(frame(df), fold="f") == back(frame(df), train=frame(df.clear())) == [None]
    assert back(frame(df.clear()), fold="f") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `train` or `fold`"),
        ({"fold": "f", "scale": "ln"}, "`scale` must be one of"),
        ({"method": "duan"}, "`method` must be one of"),
        ({"method": "plain", "fold": "f"}, "cannot use `fold`"),
        ({"fold": "f", "unit": "m"}, "cannot use `unit`"),
        ({"fold": "f", "y": "f"}, r"above zero, which fails in 'f' \(1 row\).*log1p"),
        ({"method": "plain", "pred": "price"}, r"'price' has values too far from zero to be logs"),
        ({"method": "plain", "pred": "inf"}, "infinite values in 'inf'"),
        ({"fold": "f", "pred": ["p", "f"], "name": "a"}, "`name` fits one prediction"),
        ({"method": "plain", "pred": ef.interval("p", "f", level=0.8)}, "list their columns"),
        ({"train": pl.DataFrame({"y": [1]})}, "In `train`: There is no column 'p'"),
    ],
)
def test_refusals(frame, options, message):
    df = frame({"y": [1, 2], "p": [0, 1], "f": [0, 1], "price": [900, 800], "inf": [0.0, math.inf]})
    with pytest.raises(ef.ErrframeError, match=message):
        columns(df.err("y", "p").back_transform(**options))


@pytest.mark.parametrize(("y", "p"), [("logged", "logged"), ("y", "log10")])
def test_smearing_does_not_hide_a_wrong_scale(frame, y, p):
    df = pl.DataFrame({"y": range(100, 120)})
    df = frame(df.with_columns(logged=pl.col("y").log(), log10=pl.col("y").log10()))
    with pytest.warns(ef.ErrframeWarning, match="nowhere near y"):
        df.err.back_transform(y, p, train=df)
