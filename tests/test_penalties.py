"""`rescale_penalty`, checked by refitting."""

import numpy as np
import pytest

import errframe as ef


@pytest.mark.parametrize("times", [60, 1e-3, -2])
@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_the_refitted_model_predicts_the_rescaled_y(kind, times):
    model = getattr(pytest.importorskip("sklearn.linear_model"), kind.title())
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 4))
    y = X @ [3, -2, 0.2, 0] + rng.normal(size=60)
    old = model(0.5, tol=1e-12).fit(X, y)
    new = model(ef.rescale_penalty(0.5, times, kind), tol=1e-12).fit(X, times * y)
    assert new.predict(X) == pytest.approx(times * old.predict(X))


def test_a_grid_keeps_its_kind():
    assert ef.rescale_penalty([0, 1, 2], 60, "lasso") == [0, 60, 120]
    assert ef.rescale_penalty(np.array([0.5, 2]), 60, "ridge").tolist() == [0.5, 2]
    assert type(ef.rescale_penalty(1, 60, "lasso")) is float


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 2, "elastic"), "`kind`"),
        ((1, 0, "lasso"), "`times`"),
        ((1, float("inf"), "ridge"), "`times`"),
        ((-1, 2, "ridge"), "`penalty`"),
        ((float("nan"), 2, "ridge"), "`penalty`"),
        (("1", 2, "ridge"), "`penalty`"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ef.ErrframeError, match=message):
        ef.rescale_penalty(*arguments)
