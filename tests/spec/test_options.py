"""The shared options: how they are found, and which baseline they lead to."""

import datetime as dt
import inspect
import pickle

import polars as pl
import pytest

import errframe as ef
from tests.backends import columns, only

DATA = {"g": list("aaab"), "y": [1, 2, 9, 4], "p": [2, 2, 7, 5], "baseline": [None, 1.0, 2, 9]}
E = pl.DataFrame(DATA).err("y", "p")
METHODS = {
    f"{type(owner).__name__}.{name}": method
    for owner in (E, E.plot)
    for name, method in inspect.getmembers(owner, inspect.ismethod)
    if "Keyword Args" in (method.__doc__ or "")
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_signature_shows_the_options_that_a_verb_accepts_and_no_others(method):
    parameters = inspect.signature(method).parameters
    assert "options" not in parameters
    required = {name: "g" for name, each in parameters.items() if each.default is each.empty}
    for option in ef.Options.__annotations__:
        assert (f" {option}: " in method.__doc__) == (option in parameters)
        if option not in parameters:
            with pytest.raises(TypeError, match=f"cannot use `{option}`"):
                method(**required, **{option: "g"})


def test_every_verb_that_scores_is_among_them():
    assert {"Err.summary", "Err.report", "Err.with_baseline", "Plot.residuals"} <= METHODS.keys()


def test_a_suggestion_is_offered_only_if_it_is_near():
    with pytest.raises(TypeError, match=r"no argument 'by'\. There are: 'y', 'pred'"):
        E.report(by="g")


def test_metrics_pickle():
    own = ef.metrics.loss("own", lambda y, pred: (y - pred) ** 2)
    metrics = [own, ef.metrics.pinball(0.9), ef.metrics.rel("rmse"), ef.metrics.skill]
    assert E.summary(metrics=pickle.loads(pickle.dumps(metrics))).equals(E.summary(metrics=metrics))


class TestTheBaseline:
    def base(self, df, pred="p", **options):
        return columns(df.err.summary("y", pred, metrics="base_mae", **options))["base_mae"]

    def test_is_the_column_of_that_name(self, frame):
        assert self.base(frame(DATA)) == pytest.approx([13 / 3])

    def test_costs_no_rows_where_it_plays_no_part(self, frame):
        assert only(frame(DATA).err.summary("y", "p", metrics="mae"))["n"] == 4

    def test_is_found_by_a_metric_of_your_own(self, frame):
        gain = ef.metrics.Metric("gain", lambda s: s.of_baseline(ef.metrics.mae) - ef.metrics.mae(s))
        assert only(frame(DATA).err.summary("y", "p", metrics=gain))["gain"] == pytest.approx(13 / 3 - 1)

    def test_is_not_a_column_that_is_scored_or_holds_text(self, frame):
        assert self.base(frame(DATA | {"baseline": [0] * 4}), ["p", "baseline"]) == [2.5, 2.5]
        assert self.base(frame(DATA | {"baseline": list("wxyz")})) == [2.5]

    def test_may_be_the_mean_or_the_median_of_the_segment(self, frame):
        df = frame(DATA)
        assert self.base(df, by="g", baseline="mean") == pytest.approx([10 / 3, 0])
        assert self.base(df, by="g", baseline="median") == pytest.approx([8 / 3, 0])

    def test_is_rather_a_column_called_mean(self, frame):
        assert self.base(frame(DATA | {"mean": [0] * 4}), baseline="mean") == [4]


@pytest.mark.parametrize("metric", ["wape", "mape", "smape", "pbias", "rel_wape", "poisson"])
def test_logs_have_no_percentages(metric):
    with pytest.raises(ef.ErrframeError, match="true zero, which its logs lack"):
        E.summary(metrics=metric, score_on="log")


def test_categories_are_a_time_only_if_they_have_an_order(frame):
    days = [f"{day}/1/2024" for day in range(1, 31)]
    data = pl.DataFrame({"y": [day % 7 for day in range(30)], "p": 0, "t": days, "day": range(30)})
    with pytest.raises(TypeError, match="Parse it as dates"):
        frame(data.cast({"t": pl.Categorical})).err.summary("y", "p", ci=0.95, time="t")
    e = frame(data.cast({"t": pl.Enum(days)})).err("y", "p")
    assert only(e.summary(ci=0.95, time="t")) == pytest.approx(only(e.summary(ci=0.95, time="day")))


def test_the_value_that_is_no_number_is_the_one_shown(frame):
    with pytest.raises(TypeError, match="N/A"):
        frame({"y": ["1"] * 12_000 + ["N/A"], "p": [1] * 12_001}).err.summary("y", "p")


@pytest.mark.parametrize("scale", [pl.Expr.mean, pl.Expr.shift, pl.Expr.max, pl.Expr.cum_sum])
def test_a_loss_may_not_look_at_other_rows(scale):
    with pytest.raises(ValueError, match="looks at other rows"):
        ef.metrics.loss("scaled", lambda y, pred: (y - pred).abs() / scale(y))


def test_a_loss_may_read_a_column_of_any_type(frame):
    def cost(y, pred, g, day):
        return (y - pred).abs() * pl.when((g == "b") | (day.dt.day() == 1)).then(10).otherwise(1)

    df = frame(DATA | {"day": [dt.date(2024, 1, day) for day in (1, 2, 3, 4)]})
    metric = ef.metrics.loss("cost", cost, columns=["g", "day"])
    assert only(df.err.summary("y", "p", metrics=metric))["cost"] == pytest.approx(22 / 4)
