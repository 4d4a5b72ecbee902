"""What to do about each finding, in a sentence or two with the segment's own numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from errframe._input.cases import Cases
from errframe._wording import percent, quantity, rounded

Facts = Mapping[str, Any]

# These need no numbers, so that a table of healthy segments costs nothing to word.
FIXED = {
    "perfect": "There is no error. If that is a surprise, check that y did not leak into the predictions.",
    "too few rows": "A diagnosis needs at least five scored rows.",
    "ok": "No pattern in these errors is both large and clear.",
}


def advice(facts: Facts, cases: Cases) -> str:
    """The advice for one row of `symptoms`, whose finding is not among the `FIXED`."""
    text = _WORDING[facts["finding"]](facts, cases)
    scale = cases.numbers.score_on
    return text if scale == "raw" else f"On the {scale} scale: {text[0].lower()}{text[1:]}"


def _enough_digits(size: float, facts: Facts) -> int:
    """So that a correction, as written, leaves next to nothing of what it corrects."""
    left = math.sqrt(max(facts["resid_var"] * (1 - (facts["slope_share"] or 0)), 0))
    if not size or left < 1e-7 * abs(size):
        return 10
    return max(3, math.ceil(math.log10(abs(size) / left)) + 2)


def _constant(value: float, facts: Facts, cases: Cases) -> str:
    return f"{rounded(value, _enough_digits(value, facts))} {cases.numbers.unit or ''}".rstrip()


def _wrong_scale(facts: Facts, cases: Cases) -> str:
    if facts["logs"]:
        return (
            f"The predictions average {rounded(facts['mean_pred'])} where y averages "
            f"{rounded(facts['mean_pred'] + facts['bias'])}, and look like its {facts['logs']}. "
            f"Undo that with back_transform(scale={facts['logs']!r}), and its `fold` or `train`."
        )
    factor = facts["times"]
    fix = (
        f"Multiply them by {rounded(factor, 4)}" if factor > 1 else f"Divide them by {rounded(1 / factor, 4)}"
    )
    return f"The predictions look like y in another unit. {fix}."


def _slope(facts: Facts, cases: Cases) -> str:
    slope, centre = facts["slope"], facts["mean_pred"]
    trend = f"The residual {'rises' if slope > 0 else 'falls'} with the prediction"
    if cases.numbers.are_times:
        return (
            f"{trend}. Move each prediction by {_constant(facts['bias'], facts, cases)}, plus "
            f"{rounded(slope, 6)} × its distance from the mean prediction."
        )
    digits = _enough_digits((1 + abs(slope)) * (abs(centre) + facts["rmse"]), facts)
    intercept = facts["bias"] - slope * centre
    removed = facts["bias_share"] + facts["slope_share"] * (1 - facts["bias_share"])
    return (
        f"{trend}. Use {rounded(1 + slope, digits)} × prediction {'+' if intercept >= 0 else '-'} "
        f"{_constant(abs(intercept), facts, cases)}, which removes {percent(removed)} of the squared error."
    )


def _offset(facts: Facts, cases: Cases) -> str:
    return (
        f"The model predicts too {'low' if facts['bias'] > 0 else 'high'}. "
        f"Add {_constant(facts['bias'], facts, cases)} to the predictions, which removes "
        f"{percent(facts['bias_share'])} of the squared error."
    )


def _no_skill(facts: Facts, cases: Cases) -> str:
    rival = (
        "the baseline"
        if cases.layout.baseline not in ("mean", "median")
        else "always predicting the overall median"
    )
    return (
        f"The model misses by {quantity(facts['mae'], cases.numbers.unit)} on average, and {rival} by "
        f"{quantity(facts['base_mae'], cases.numbers.unit)}. Use that here, or find better features."
    )


def _one_row(facts: Facts, cases: Cases) -> str:
    return (
        f"Row {facts['row']} has a residual of {quantity(facts['miss'], cases.numbers.unit)} and holds "
        f"{percent(facts['top_share'])} of the squared error. Check its data before you change the model."
    )


def _mixed_scales(facts: Facts, cases: Cases) -> str:
    fix = "Score on the log scale, with score_on='log'"
    if cases.numbers.score_on != "raw" or cases.numbers.are_times:
        fix = "Score each range of the prediction on its own, with ef.bins"
    return (
        f"The size of the errors changes with the prediction: rmse / mae is {facts['ratio']:.2f}, but "
        f"{facts['rescaled']:.2f} among like predictions. {fix}."
    )


def _heavy_tail(facts: Facts, cases: Cases) -> str:
    return (
        f"A few large misses lift rmse / mae to {facts['ratio']:.2f}, where normal errors stay under "
        f"{facts['normal_high']:.2f}. Read the `worst` rows for a data error, a missing feature "
        "or the wrong loss."
    )


def _uniform(facts: Facts, cases: Cases) -> str:
    return (
        f"The errors are unusually alike in size: rmse / mae is {facts['ratio']:.2f}, where normal errors "
        f"stay over {facts['normal_low']:.2f}. Look for a clipped or rounded target."
    )


_WORDING: dict[str, Callable[[Facts, Cases], str]] = {
    "wrong scale": _wrong_scale,
    "slope": _slope,
    "offset": _offset,
    "no skill": _no_skill,
    "one row": _one_row,
    "mixed scales": _mixed_scales,
    "heavy tail": _heavy_tail,
    "uniform": _uniform,
}
