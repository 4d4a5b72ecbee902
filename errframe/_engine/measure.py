"""Score each model in each segment. Every verb's numbers come from here."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from errframe._engine.averaging import averaged, is_averaged
from errframe._engine.inference import Wanted
from errframe._engine.pooling import pooled
from errframe._engine.scores import Scores
from errframe._input.sample import SampleT
from errframe.metrics import Metric


def measure(
    cases: SampleT,
    metrics: Mapping[str, Metric],
    *,
    infer: Collection[str] = (),
    horizon: int | None = None,
    paired: bool = False,
) -> Scores[SampleT]:
    """Compute metrics under the given internal names: pooled, or as means over series if the sample says so.

    Args:
        infer: The names that need a standard error. Those that cannot have one are passed over.
        horizon: Use the Diebold–Mariano variance for `time`.
        paired: They are tests of each model against a rival, segment by segment. Small segments are then
            guarded against chance, and one that is a single cluster is tested on its rows.
    """
    wanted = Wanted(frozenset(infer), horizon, paired)
    by_series = {name: metric for name, metric in metrics.items() if is_averaged(metric, cases.average)}
    if not by_series:
        return pooled(cases, metrics, wanted)
    means = averaged(cases, by_series, wanted.among(by_series))
    if not (others := {name: metric for name, metric in metrics.items() if name not in by_series}):
        return means
    rest = pooled(means.cases, others, wanted.among(others))
    return replace(
        means,
        table=means.table.hstack(rest.table.select(*others)),
        metrics={name: means.metrics.get(name, metric) for name, metric in metrics.items()},
        uncertainties={**means.uncertainties, **rest.uncertainties},
        notices=tuple(dict.fromkeys(means.notices + rest.notices)),
    )
