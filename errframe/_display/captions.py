"""What a reader needs to be told about a chart of single rows, under its title or in the report."""

from collections.abc import Sequence

from errframe._display.tables.shapes import Cloud, Histogram
from errframe._display.tables.target import Target
from errframe._wording import quantity
from errframe.exceptions import counted


def cloud_notes(clouds: Sequence[Cloud], target: Target, line: str = "zero") -> list[str]:
    return [
        f"Above {line}, the prediction is too {target.way(1)}.",
        *["Darker dots stand for more rows."] * any(cloud.is_merged for cloud in clouds),
        *["The black line follows the mean."] * any(cloud.trend.height for cloud in clouds),
        *["Diamonds mark the worst rows."] * any(cloud.worst.height for cloud in clouds),
    ]


def histogram_notes(histograms: Sequence[Histogram], target: Target) -> list[str]:
    notes = [f"Right of zero, the prediction is too {target.way(1)}."]
    misses = [abs(resid) for each in histograms for resid in each.worst["resid"]]
    if beyond := sum(each.beyond for each in histograms):
        largest = quantity(max(misses), target.unit)
        notes.append(f"The axis leaves out {counted(beyond)}, with misses of up to {largest}.")
    return notes + [f"Diamonds mark the worst rows{', at its edge if beyond it' * bool(beyond)}."] * bool(
        misses
    )
