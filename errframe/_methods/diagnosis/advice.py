"""What each finding means, and what to do about it, in a sentence or two with the segment's own numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from errframe._input.cases import Cases
from errframe._input.numbers import Numbers
from errframe._methods.diagnosis.corrections import SHAPES
from errframe._methods.diagnosis.subject import Subject
from errframe._wording import percent, quantity, rounded

Facts = Mapping[str, Any]

# For a reader who will not run anything.
MEANINGS = {
    "perfect": "The predictions equal the actuals.",
    "too few rows": "There are too few rows to tell what kind of error the model makes.",
    "totals row": "One row is the sum of all the others. As a row of totals, it distorts every figure.",
    "wrong scale": "The predictions seem to be on another scale than the actuals.",
    "too narrow": "The predicted ranges are too narrow: actuals fall outside them too often.",
    "too wide": "The predicted ranges are wider than they need to be.",
    "off centre": "The predicted ranges are shifted to one side: actuals escape mostly past one end.",
    "curve": "The model is too low in some ranges of its predictions and too high in others.",
    "slope": "The misses follow the prediction, so a straight line would correct part of them.",
    "offset": "The predictions are shifted to one side, so a constant would correct part of the error.",
    "mostly zero": "Most actuals are zero, so the average miss would favour a forecast of nothing.",
    "no skill": "The model is no better than a simple guess.",
    "one row": "A single row holds most of the error.",
    "mixed scales": "The misses are larger in some ranges of the prediction than in others.",
    "heavy tail": "Most misses are small, but a few are far larger.",
    "uniform": "The misses are oddly alike in size.",
    "ok": "No pattern in the misses is both large and clear enough to act on.",
}
# This advice has no numbers in it, so it is filled in for all segments at once.
_FIXED = {
    "perfect": "There is no error. If that is a surprise, check that y did not leak into the predictions.",
    "too few rows": "A diagnosis needs at least five scored rows.",
    "ok": "No pattern in these errors is both large and clear.",
}


@dataclass(frozen=True)
class Adviser:
    """Words the findings of one model.

    Attributes:
        lowest: Gives the `lowest_values` of the whole call, since advice must run on all its models.
    """

    subject: Subject
    lowest: Callable[[], Mapping[str, float]]

    def advised(self, symptoms: pl.DataFrame) -> pl.DataFrame:
        """A table of `symptoms`, with `advice`."""
        advice = symptoms["finding"].replace_strict(_FIXED, default=None, return_dtype=pl.String)
        worded = [self._advice(facts) for facts in symptoms.filter(advice.is_null()).iter_rows(named=True)]
        return symptoms.with_columns(
            advice=advice.scatter(advice.is_null().arg_true(), pl.Series(worded, dtype=pl.String))
        )

    def remedy(self, facts: Facts) -> str:
        """The advice, less its account of the data, where a report has told that already."""
        if facts["finding"] == "mostly zero":
            return self._better_loss()
        return self._better_scale(facts) if facts["finding"] == "mixed scales" else str(facts["advice"])

    def _advice(self, facts: Facts) -> str:
        word = {
            "totals row": self._totals_row,
            "wrong scale": self._wrong_scale,
            "too narrow": self._too_narrow,
            "too wide": self._too_wide,
            "off centre": self._off_centre,
            "curve": self._curve,
            "slope": self._slope,
            "offset": self._offset,
            "mostly zero": self._mostly_zero,
            "no skill": self._no_skill,
            "one row": self._one_row,
            "mixed scales": self._mixed_scales,
            "heavy tail": self._heavy_tail,
            "uniform": self._uniform,
        }[facts["finding"]]
        if facts["finding"] in SHAPES and facts["zero_share"] == 1:
            word = self._all_zero
        text, scale = word(facts), self._numbers.score_on
        is_about_scale = scale != "raw" and facts["finding"] != "totals row"
        return f"On the {scale} scale: {text[0].lower()}{text[1:]}" if is_about_scale else text

    def _totals_row(self, facts: Facts) -> str:
        return (
            f"{self._row(facts)} has an actual that is the sum of all the other rows. "
            "If it is a row of totals, filter it out."
        )

    def _wrong_scale(self, facts: Facts) -> str:
        if scale := facts["logs"]:
            return (
                f"The predictions average {rounded(facts['mean_pred'])} where y averages "
                f"{rounded(facts['mean_y'])}, and look like its {scale}. Undo that with "
                f"back_transform(scale={scale!r}, method='plain'). To predict the mean rather than the "
                f"median, give back_transform(scale={scale!r}) a `fold` or `train`."
            )
        factor = facts["times"]
        fix = (
            f"Multiply them by {rounded(factor, 4)}"
            if factor > 1
            else f"Divide them by {rounded(1 / factor, 4)}"
        )
        return f"The predictions look like y in another unit. {fix}."

    def _too_narrow(self, facts: Facts) -> str:
        if math.isinf(facts["widen"]):
            amount = quantity(facts["extend"], self._numbers.unit)
            fix = f"It often has no width, so extend each end by {amount}"
        else:
            fix = f"Widen it by a factor of {rounded(facts['widen'])} about {self._centre}"
        return f"{self._coverage(facts)}. {fix}."

    def _too_wide(self, facts: Facts) -> str:
        return (
            f"{self._coverage(facts)}. Multiply its width by {rounded(facts['widen'])}, about {self._centre}."
        )

    def _off_centre(self, facts: Facts) -> str:
        fix = f"Add {quantity(facts['move'], self._numbers.unit)} to both ends"
        if facts["uneven"]:
            way = "up" if facts["shift"] > 0 else "down"
            fix = f"Move each interval {way} by {percent(abs(facts['shift']) / 2)} of its width"
        return (
            f"{self._coverage(facts)}: {percent(facts['above'])} are above it, and {percent(facts['below'])} "
            f"below. {fix}."
        )

    def _coverage(self, facts: Facts) -> str:
        held = percent(1 - facts["above"] - facts["below"])
        return f"The {100 * facts['level']:g}% interval holds {held} of the actuals"

    @property
    def _centre(self) -> str:
        return "the point prediction" if self.subject.has_point else "its middle"

    def _all_zero(self, facts: Facts) -> str:
        return (
            f"Every actual is zero, where the predictions average {rounded(facts['mean_pred'])}. "
            "Check that the actuals were recorded. If they were, predict zero here."
        )

    def _offset(self, facts: Facts) -> str:
        (shift,) = facts["shifts"]
        return (
            f"The model predicts too {'low' if shift > 0 else 'high'}. "
            f"Add {self._amount(shift, facts)} to the predictions, which {self._gain(facts)}."
        )

    def _slope(self, facts: Facts) -> str:
        (low, high), (first, last) = facts["knots"], facts["shifts"]
        slope = (last - first) / (high - low)
        trend = f"The residual {'rises' if slope > 0 else 'falls'} with the prediction"
        if self._numbers.are_times:
            at_mean = first + slope * (facts["mean_pred"] - low)
            return (
                f"{trend}. Move each prediction by {self._amount(at_mean, facts)}, plus "
                f"{rounded(slope, 6)} × its distance from the mean prediction."
            )
        intercept = first - slope * low
        times = rounded(1 + slope, _digits((1 + slope) * max(abs(low), abs(high)), facts))
        return (
            f"{trend}. Use {times} × prediction {'+' if intercept >= 0 else '-'} "
            f"{self._amount(abs(intercept), facts)}, which {self._gain(facts)}."
        )

    def _curve(self, facts: Facts) -> str:
        bend = "The bias changes along the prediction, in a curve"
        cause = "Give the model a non-linear term or another link"
        if self._numbers.are_times:
            return f"{bend}. {cause}, or correct each range of the prediction by its own bias."
        points = dict(reversed(list(zip(facts["knots"], facts["shifts"], strict=True))))
        knots, shifts = (
            ", ".join(rounded(value, _digits(value, facts)).replace(",", "") for value in values)
            for values in zip(*sorted(points.items()), strict=True)
        )
        unit = f", in {self._numbers.unit}," if self._numbers.unit else ""
        return (
            f"{bend}. {cause}. Until then, prediction + np.interp(prediction, [{knots}], [{shifts}])"
            f"{unit} {self._gain(facts)}."
        )

    def _mostly_zero(self, facts: Facts) -> str:
        name, total = self.subject.cases.losses[0].name, ""
        if facts["is_amount"] and facts["mean_pred"] > 0:
            ratio = facts["mean_y"] / facts["mean_pred"]
            total = f" In total, the actuals are {percent(ratio)} of the predictions."
        rows = "of rows by weight" if self.subject.cases.layout.weighted else "of rows"
        return (
            f"The actual is zero in {percent(facts['zero_share'])} {rows}, so {name} rewards a forecast "
            f"of zero.{total} {self._better_loss()}"
        )

    def _better_loss(self) -> str:
        names = "'rmse'"
        if self.subject.cases.losses[0].is_scaled:
            names = "'rmsse'"
        elif self._numbers.score_on == "raw" and self.lowest()["y"] >= 0 and self.lowest()["pred"] > 0:
            names = "'poisson' or 'rmse'"
        return f"Judge by a loss that rewards the right mean: metric={names}."

    def _no_skill(self, facts: Facts) -> str:
        metric, unit = self.subject.losses[0].metric, self._numbers.unit
        if facts["constant"] is None:
            rival = "the baseline"
        elif metric.name == "mae":
            rival = "always predicting the overall median"
        else:
            rival = (
                "the best constant"
                if self._numbers.are_times
                else f"always predicting {quantity(facts['constant'], unit)}"
            )
        own, base = (
            quantity(facts[name], unit if metric.unit_power == 1 else None) for name in ("loss", "base_loss")
        )
        return (
            f"The model's {metric.name} is {own}, and that of {rival} is {base}. "
            "Use that here, or find better features."
        )

    def _one_row(self, facts: Facts) -> str:
        loss = self.subject.losses[-1]
        what = f"{loss.metric.name} loss" if loss.allows_for_size else "squared error"
        miss = quantity(facts["row_y"] - facts["row_pred"], self._numbers.unit)
        return (
            f"{self._row(facts)} has a residual of {miss} and holds {percent(facts['largest_share'])} of the "
            f"{what}. Check its data before you change the model."
        )

    def _mixed_scales(self, facts: Facts) -> str:
        numbers = self._numbers
        least, most = (quantity(facts[name], numbers.unit) for name in ("least_miss", "most_miss"))
        if numbers.are_times:
            sizes = f"from {least} to {most}"
        else:
            near = [rounded(facts[name], 2) for name in ("least_at", "most_at")]
            sizes = f"{least} on predictions near {near[0]}, and {most} near {near[1]}"
        return f"The average miss changes with the prediction: {sizes}. {self._better_scale(facts)}"

    def _better_scale(self, facts: Facts) -> str:
        refuses_logs = any(metric.needs_zero or metric.is_scaled for metric in self.subject.cases.losses)
        if self._numbers.has_zero and not refuses_logs:
            for scale, floor in (("log", 0), ("log1p", -1)):
                if facts[f"{scale}_helps"] and min(self.lowest().values()) > floor:
                    return f"To weigh all sizes alike, score on the log scale, with score_on={scale!r}."
        return "Score each range of the prediction on its own, with ef.bins."

    def _heavy_tail(self, facts: Facts) -> str:
        return (
            f"A few large misses lift rmse / mae to {facts['ratio']:.2f}, where normal errors stay under "
            f"{facts['normal_high']:.2f}. Read the `worst` rows for a data error, a missing feature "
            "or the wrong loss."
        )

    def _uniform(self, facts: Facts) -> str:
        return (
            f"The errors are unusually alike in size: rmse / mae is {facts['ratio']:.2f}, where normal "
            f"errors stay over {facts['normal_low']:.2f}. Look for a clipped or rounded target."
        )

    def _row(self, facts: Facts) -> str:
        return "One row" if facts["row"] is None else f"Row {facts['row']}"

    def _amount(self, value: float, facts: Facts) -> str:
        value = value if abs(value) > _precision(facts) / 100 + 1e-12 * abs(facts["mean_y"]) else 0
        return f"{rounded(value, _digits(value, facts))} {self._numbers.unit or ''}".rstrip()

    def _gain(self, facts: Facts) -> str:
        if metric := self.subject.losses[0].stands_for:
            before, after = facts["stated"]
            after = after if abs(after) > 1e-9 * abs(before) else 0
            return f"takes {metric.name} from {rounded(before)} to {rounded(after)}"
        gains = zip(self.subject.losses, facts["gains"], strict=True)
        # The fit stops a hair short of an exact correction, which would read as 99.9%.
        return "lowers " + " and ".join(
            f"{loss.metric.name} by {percent(round(gain, 6))}" for loss, gain in gains
        )

    @property
    def _numbers(self) -> Numbers:
        return self.subject.cases.numbers


def lowest_values(cases: Cases) -> dict[str, float]:
    """The lowest `y`, and the lowest `pred` of any model or baseline."""
    models = (*cases.layout.models, *cases.layout.references)
    preds = pl.min_horizontal(pl.min(name) for model in models for name in model.prediction.columns)
    return cases.rows.reduce(lambda part: part.select(pl.min("y"), pred=preds)).min().row(0, named=True)


def _precision(facts: Facts) -> float:
    """A correction is written to a hundredth of this: the miss that it leaves, or its distance from zero."""
    lowest = min(knot + shift for knot, shift in zip(facts["knots"], facts["shifts"], strict=True))
    return float(min(facts["miss_left"], lowest) if facts["needs_positive"] else facts["miss_left"])


def _digits(value: float, facts: Facts) -> int:
    precision = _precision(facts)
    if not value or precision < 1e-7 * abs(value):
        return 10
    return max(3, math.ceil(math.log10(abs(value) / precision)) + 2)
