"""`score_on`: errors on the log scale."""

from datetime import date

import numpy as np
import pytest

import errframe as ef
from tests.backends import columns, only

Y, P, OLD = np.array([1.0, 10, 100, 1_000]), np.array([3.0, 8, 120, 900]), np.array([2.0, 20, 50, 500])
DATA = {"y": Y, "p": P, "old": OLD}


@pytest.mark.parametrize(("score_on", "log"), [("log", np.log), ("log1p", np.log1p)])
def test_logs_are_scored_against_the_mean_log(frame, score_on, log):
    row = only(frame(DATA).err.summary("y", "p", score_on=score_on))
    resid = log(Y) - log(P)
    assert (row["mae"], row["bias"]) == pytest.approx((abs(resid).mean(), resid.mean()))
    assert row["base_mae"] == pytest.approx(abs(log(Y) - log(Y).mean()).mean())


@pytest.mark.parametrize(("baseline", "values"), [("old", OLD), (50, 50)], ids=["column", "number"])
def test_a_given_baseline_is_logged_too(frame, baseline, values):
    row = only(frame(DATA).err.summary("y", "p", baseline=baseline, score_on="log"))
    assert row["base_mae"] == pytest.approx(abs(np.log(Y / values)).mean())


def test_units_are_converted_first(frame):
    df = frame({"y": [-5.0], "p": [5.0]})
    row = only(df.err.summary("y", "p", unit="°C", to="°F", score_on="log"))
    assert row["mae"] == pytest.approx(np.log(41 / 23))


def test_a_log_error_is_not_labelled_with_the_plain_unit(frame):
    table = frame(DATA).err.summary("y", "p", unit="USD", score_on="log", metrics=["mae"], tidy=True)
    assert only(table)["unit"] != "USD"


def test_worst_and_with_residuals_use_the_scale(frame):
    e = frame(DATA).err("y", "p", score_on="log")
    worst = only(e.worst(n=1))
    assert (worst["row"], worst["resid"], worst["y"]) == pytest.approx((0, np.log(1 / 3), 1))
    assert columns(e.with_residuals())["resid"] == pytest.approx(np.log(Y / P).tolist())


def test_log1p_takes_zeros_and_gaps_are_still_only_dropped(frame):
    row = only(frame({"y": [0, None], "p": [np.e - 1, 1]}).err.summary("y", "p", score_on="log1p"))
    assert (row["mae"], row["dropped"]) == pytest.approx((1, 1))


@pytest.mark.parametrize(("score_on", "edge"), [("log", 0), ("log1p", -1)])
def test_values_outside_the_domain_raise_with_each_columns_count(frame, score_on, edge):
    df = frame({"sales": [edge] * 3 + [9] * 5, "guess": [edge - 1] * 7 + [9]})
    with pytest.raises(ef.ErrframeError) as caught:
        df.err.summary("sales", "guess", score_on=score_on)
    for fact in ["sales", r"\b3\b", "guess", r"\b7\b"]:
        assert caught.match(fact)


@pytest.mark.parametrize("baseline", ["zero", 0])
def test_a_baseline_outside_the_domain_raises(frame, baseline):
    with pytest.raises(ef.ErrframeError, match=r"zero|baseline"):
        frame({**DATA, "zero": [0] * 4}).err.summary("y", "p", baseline=baseline, score_on="log")


@pytest.mark.parametrize("verb", ["worst", "with_residuals"])
def test_other_verbs_check_the_domain(frame, verb):
    e = frame({"sales": [0, 1], "p": [1, 1]}).err("sales", "p", score_on="log")
    with pytest.raises(ef.ErrframeError, match="sales"):
        columns(getattr(e, verb)())


def test_dates_have_no_logarithm(frame):
    with pytest.raises(ef.ErrframeError, match=r"log|score_on"):
        frame({"y": [date(2024, 1, 1)], "p": [date(2024, 1, 2)]}).err.summary("y", "p", score_on="log")
