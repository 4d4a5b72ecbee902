"""What to call each metric in front of a reader who does not know it."""

import re
from typing import NamedTuple

from errframe.metrics.metric import Metric


class Words(NamedTuple):
    """A metric in plain words.

    Attributes:
        noun: Its name within a sentence.
        meaning: What it is, to follow "<noun> is".
        in_percent: Its values are fractions, and read best in per cent.
        rewards: What a model must do to score well, for the losses that may disagree by default.
        short: What a modeller calls it, if that is not the noun.
        brief: A heading for a narrow column, if the noun is too long for one.
        is_miss: A value reads as "it misses by" that much.
        has_unit: Its unit means something to a reader, as that of a deviance does not.
    """

    noun: str
    meaning: str
    in_percent: bool = False
    rewards: str = ""
    short: str = ""
    brief: str = ""
    is_miss: bool = False
    has_unit: bool = True

    @property
    def column(self) -> str:
        return self.brief or self.heading

    @property
    def full(self) -> str:
        return f"{self.noun} ({self.short})" if self.short else self.noun

    @property
    def with_article(self) -> str:
        return f"{'an' if self.noun.startswith((*'aeiouR', 'MS', 'rs')) else 'a'} {self.noun}"

    @property
    def heading(self) -> str:
        return self.noun[:1].upper() + self.noun[1:]


_MEDIAN = "being close in the typical row, even if the total is off"
_MEAN = "getting the average right and avoiding large misses"
_SCALED = "over that of the (seasonal) naive forecast in each series' history"
_WORDS = {
    "mae": Words(
        "mean miss", "the mean absolute error", rewards=_MEDIAN, short="MAE", brief="Miss", is_miss=True
    ),
    "rmse": Words("RMSE", "a mean of the misses that counts large ones more heavily", rewards=_MEAN),
    "mse": Words("mean squared miss", "the square of the RMSE, and counts large misses more heavily"),
    "medae": Words("median miss", "the miss that half of the predictions stay within"),
    "max_error": Words("largest miss", "the largest absolute error"),
    "bias": Words("bias", "the mean of actual − predicted"),
    "pbias": Words("bias", "the total of actual − predicted, as a share of the actual total", True),
    "actual_to_expected": Words(
        "actual ÷ predicted", "the actual total over the predicted total", brief="A/E"
    ),
    "mean_pred": Words("mean prediction", "the mean of the predictions", brief="Predicted"),
    "wape": Words(
        "relative miss", "the total miss as a share of the actual total", True, short="WAPE", brief="In %"
    ),
    "mape": Words("MAPE", "the mean of each miss as a share of its actual", True),
    "mdape": Words("median percentage miss", "the median of each miss as a share of its actual", True),
    "smape": Words("sMAPE", "the mean of each miss over the average of actual and prediction", True),
    "mpe": Words("mean percentage bias", "the mean of actual − predicted as a share of the actual", True),
    "nrmse": Words("relative RMSE", "the RMSE as a share of the average actual", True),
    "msle": Words("MSLE", "the mean squared miss of the logs"),
    "rmsle": Words("RMSLE", "the RMSE of the logs, which weighs a miss by its ratio to the actual"),
    "mase": Words("MASE", f"the mean miss, {_SCALED}", rewards=_MEDIAN),
    "rmsse": Words("RMSSE", f"the root mean squared miss, {_SCALED}", rewards=_MEAN),
    "poisson": Words(
        "Poisson deviance",
        "a loss for counts, which is least when the predicted rate is right",
        has_unit=False,
    ),
    "gamma": Words(
        "gamma deviance", "a loss for amounts, which weighs a miss by its ratio to the prediction"
    ),
    "tweedie": Words(
        "Tweedie deviance", "a loss for skewed amounts, which is least at the right mean", has_unit=False
    ),
    "pinball": Words("pinball loss", "a loss that is least at the right quantile"),
    "huber": Words("Huber loss", "a loss that squares small misses, but not large ones"),
    "within": Words("hit rate", "the share of predictions within the tolerance", True),
    "r2": Words("R²", "the share of the variance that is explained, at best 1"),
    "corr": Words("correlation", "Pearson's, of actuals and predictions, at best 1"),
    "kge": Words("Kling–Gupta efficiency", "a score of correlation, spread and bias together, at best 1"),
    "skill": Words("skill", "the share of the baseline's error that is avoided", True),
    "wql": Words("relative CRPS", "a loss for a whole range of predictions, as a share of the actuals", True),
    "msql": Words("scaled CRPS", "a loss for a whole range of predictions, over a naive forecast's miss"),
    "crps": Words("CRPS", "a loss for a whole range of predictions, which rewards narrow ranges that hold"),
}
_LOSS_NAMES = {
    **dict.fromkeys(["mae", "wape"], "absolute error"),
    **dict.fromkeys(["mse", "rmse", "rss", "nrmse", "r2"], "squared error"),
    "mase": "scaled error",
    "rmsse": "squared scaled error",
    "poisson": "Poisson deviance",
    "gamma": "gamma deviance",
}


def words(metric: Metric) -> Words:
    """A metric that has no plain name, such as a user's own, goes by its name and formula."""
    if metric.name.startswith("coverage"):
        return Words("coverage", f"the {metric.doc}", True)
    return _WORDS.get(metric.name, Words(metric.name, f"defined as {metric.doc}"))


def spelling(metric: Metric) -> str:
    """The metric's own name, spelt as in prose: MAE, sMAPE, bias."""
    plain = words(metric)
    return next((each for each in (plain.short, plain.noun) if each.lower() == metric.name), metric.name)


def definition(metric: Metric) -> str:
    """Its formula, with the meaning of r if that appears in it."""
    return f"{metric.doc}, where r = y − pred" if re.search(r"\br(?![a-z0-9])", metric.doc) else metric.doc


def loss_name(metric: Metric) -> str:
    """What one row's part of a metric is called."""
    return _LOSS_NAMES.get(metric.name, f"{metric.name} loss")
