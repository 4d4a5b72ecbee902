"""The report's sections, as words and tables."""

from __future__ import annotations

import polars as pl

from errframe._display import charts
from errframe._display.document import Column, Document, Figure, Grid, Section
from errframe._display.grids import (
    count_column,
    label_column,
    listed,
    number_column,
    ranges,
    value_column,
    with_bars,
)
from errframe._display.lead import ROWS_FOR_A_TAIL, amount, baseline_name, headlines, lead, name, p_value
from errframe._display.tables.findings import MOST_SEGMENTS, Findings
from errframe._display.tables.standings import LEVEL
from errframe._verbs.result import Target
from errframe._wording import NOT_DEFINED, percent, shortened
from errframe.exceptions import counted

_MOST_MODELS = 12
_CHART_SIZE = (380, 270)
_HEALTHY = "The diagnosis is “ok”. No pattern in the misses is both large and clear enough to act on."
_MEANINGS = {
    "wrong scale": "The predictions seem to be on another scale than the actuals.",
    "slope": "The misses follow the prediction, so a straight line would correct part of them.",
    "offset": "The predictions are shifted to one side, so a constant would correct part of the error.",
    "no skill": "The model is no better than a simple guess.",
    "one row": "A single row holds most of the squared error.",
    "mixed scales": "The misses are larger in some ranges of the prediction than in others.",
    "heavy tail": "Most misses are small, but a few are far larger.",
    "uniform": "The misses are oddly alike in size.",
}


def document(found: Findings, title: str | None, most_features: int) -> Document:
    title = title or f"How well {name(found.facts)} predicts {shortened(found.target.name, 60)}"
    sections = [_models(found), _diagnosis(found)]
    if found.facts["mae"] > 0:
        sections += [_weak_segments(found), _breakdowns(found, most_features), _worst_rows(found)]
    return Document(title, lead(found), headlines(found), [*filter(None, sections), _basis(found)])


def _models(found: Findings) -> Section | None:
    models, target = found.standings, found.target
    if models.table.height == 1:
        return None
    index = pl.col("index")
    is_named = (index == models.subject) | (index == models.rival)
    ordered = models.table.sort("mae", index, nulls_last=True)
    table = ordered.filter(is_named | (pl.int_range(pl.len()) < _MOST_MODELS))
    rival = shortened(models.model(models.rival)["name"], 24)
    columns = [
        label_column("Model", table["name"]),
        number_column(target.labelled("Mean miss"), table["mae"], table["mae"]),
        number_column(target.labelled("RMSE"), table["rmse"], table["mae"], minor=True),
        number_column(target.labelled("Bias"), table["bias"], table["mae"], minor=True),
    ]
    if table["n"].n_unique() > 1:
        columns.append(count_column(table["n"]))
    if table["verdict"].is_not_null().any():
        changes = [NOT_DEFINED if c is None else "+" * (c > 0) + percent(c) for c in table["change"]]
        verdicts = table["verdict"].fill_null(NOT_DEFINED).to_list()
        columns += [Column(f"Against {rival}", changes), Column("Verdict", verdicts, numeric=False)]
    (grid,) = with_bars([(columns, table.with_columns(stressed=index == models.subject))])
    cut = f"{table.height} of {ordered.height:,} models are shown, the best first. " * (
        table.height < ordered.height
    )
    return Section(
        "The models",
        grids=[grid],
        legend=f"Lines are {_intervals([grid])}" * table["mae_low"].is_not_null().any(),
        notes=[
            f"{cut}RMSE counts large misses more heavily. {_bias_note(target)} "
            f"The rest of this page is about {name(found.facts)}."
        ],
    )


def _diagnosis(found: Findings) -> Section:
    finding, advice = found.facts["finding"], found.facts["advice"].replace("`", "")

    cloud, histogram = found.cloud, found.histogram
    figures = [
        Figure(
            "Misses by prediction",
            charts.notes(cloud),
            lambda: charts.panel(cloud, *_CHART_SIZE),
        ),
        Figure(
            "How often each miss occurs",
            charts.notes(histogram),
            lambda: charts.panel(histogram, *_CHART_SIZE),
        ),
    ]
    paragraphs = [_HEALTHY if finding == "ok" else advice]
    if finding in _MEANINGS:
        paragraphs = [f"The diagnosis is “{finding}”. {_MEANINGS[finding]}", f"For the modeller: {advice}"]
    return Section("What the misses look like", paragraphs, figures=figures * (finding != "perfect"))


def _weak_segments(found: Findings) -> Section | None:
    table, target, heading = found.segments, found.target, "Where it is weak"
    if not found.tried:
        too_few = ["There are too few rows to search for weak segments."]
        return Section(heading, too_few) if found.breakdowns else None
    tried = f"{counted(found.tried, 'segment')} tried"
    if table.is_empty():
        return Section(heading, [f"Of {tried}, none was confirmed to be worse than the rest."])
    columns = [
        label_column("Segment", table["segment"], 120),
        count_column(table["n"]),
        number_column(target.labelled("Mean miss"), table["mae"], table["mae"]),
        number_column(target.labelled("Elsewhere"), table["rest"], table["mae"]),
        Column("Share of rows", [percent(share) for share in table["row_share"]], minor=True),
        Column("Share of error", [percent(share) for share in table["error_share"]], minor=True),
        Column("p", [p_value(p) for p in table["p"]], minor=True),
    ]
    cut = [f"At most {MOST_SEGMENTS} are listed."] * (table.height == MOST_SEGMENTS)
    these = "this one" if table.height == 1 else "these"
    method = f"Of {tried} on half of the rows, {these} held up on the other half."
    overlap = " They may overlap, and the one with most excess error is first." * (table.height > 1)
    return Section(heading, [method + overlap], grids=[Grid(columns)], notes=cut)


def _breakdowns(found: Findings, most: int) -> Section | None:
    mae, parts = found.facts["mae"], []
    for table in found.breakdowns[:most]:
        columns = [
            label_column(shortened(table["feature"][0], 40), ranges(table["level"].to_list()), 28),
            number_column("Miss", table["mae"], pl.Series([mae])),
            number_column("Bias", table["bias"], pl.Series([mae])),
            count_column(table["n"]),
        ]
        parts.append((columns, table.rename({"is_high": "stressed"})))
    if not parts:
        return None
    target, rest = found.target, [table["feature"][0] for table in found.breakdowns[most:]]
    unit = (
        f" ({target.unit})"
        if target.unit
        else f" on the {target.score_on} scale" * (target.score_on != "raw")
    )
    has_ranges = any(table["level"].str.starts_with("(-inf, ").any() for table in found.breakdowns[:most])
    grids = with_bars(parts, mae)
    return Section(
        "How the miss varies",
        [f"The mean miss{unit} along each feature, the most telling first."],
        grids=grids,
        legend="The upright line is the overall miss, and dark bars are clearly above it. "
        f"Thin lines are {_intervals(grids)}",
        notes=[
            _bias_note(target) + " A range holds its upper end, but not its lower." * has_ranges,
            *[f"Not shown, since the miss varies less along them: {listed(rest)}."] * bool(rest),
        ],
    )


def _worst_rows(found: Findings) -> Section:
    target, table = found.target, found.worst
    unit = found.standings.cases.numbers.change.label

    def on_scale(header: str, values: pl.Series) -> Column:
        if target.are_times:
            return value_column(header, values)
        return number_column(
            f"{header} ({unit})" if unit else header, values, table["actual"] - table["predicted"], whole=True
        )

    columns = [
        label_column("Row", map(str, table["row"])),
        on_scale("Actual", table["actual"]),
        on_scale("Predicted", table["predicted"]),
        number_column(target.labelled("Miss"), table["resid"], table["resid"], whole=True),
        *(value_column(values.name, values) for values in found.beside.get_columns()),
    ]
    largest = "largest miss" if table.height == 1 else f"{table.height} largest misses"
    note = f"The {largest}, as actual − predicted. Rows count from 0."
    note += f" Left out: {counted(found.more_columns, 'more column')}." * bool(found.more_columns)
    return Section("The worst rows", *_tail(found), grids=[Grid(columns)], notes=[note])


def _tail(found: Findings) -> tuple[list[str], list[str]]:
    """A paragraph on the worst tenth of the rows, and a point for each way in which they differ."""
    facts, target = found.facts, found.target
    if facts["n"] < ROWS_FOR_A_TAIL or not facts["tail"]:
        return [], []
    rows, under = f"rows, by {target.weight}," if target.weight else "rows", facts["tail_under"]
    points = [
        f"{shortened(level['feature'], 40)} is {shortened(ranges([level['level']])[0], 60)} in "
        f"{percent(level['in_tail'])} of them, against {percent(level['in_rest'])} of the rest."
        for level in found.contrasts.iter_rows(named=True)
    ]
    apart = " They differ from the rest:" if points else " No one feature clearly sets them apart."
    text = (
        f"The worst {percent(facts['tail'])} of {rows} miss by more than {amount(facts['p90'], target)} "
        f"and hold {percent(facts['tail_error'])} of the error. Of these, {percent(max(under, 1 - under))} "
        f"were predicted too {target.way(under - 0.5)}.{apart * bool(found.breakdowns)}"
    )
    return [text], points


def _basis(found: Findings) -> Section:
    request, facts, target = found.request, found.facts, found.target
    dropped = f"{facts['dropped']:,} dropped for a missing value" if facts["dropped"] else "none dropped"
    rows = f"Rows: {facts['n']:,} scored, and {dropped}."
    if found.standings.table.height > 1:
        same = found.standings.share_rows
        rows += (
            " Every model is scored on the same rows." if same else " Each model is scored on its own rows."
        )
    scale = (
        "the original one" if target.score_on == "raw" else f"{target.score_on}, so that a miss is a factor"
    )
    unit = found.standings.cases.numbers.change.label or "not stated"
    converted = f", converted from {request.unit}" if request.unit and request.to is not None else ""
    named = baseline_name(found)
    baseline = "the given one" if named == "the baseline" else named.removeprefix("the baseline, ")
    points = [rows, f"Scale: {scale}.", f"Unit: {unit}{converted}.", f"Baseline: {baseline}."]
    if target.weight:
        points.append(f"Weights: every mean and share is weighted by {target.weight}.")
    points.append(f"Dependence: {_dependence(found)}")
    if found.skipped:
        points.append(
            f"Not used as features: {listed(f'{label} ({why})' for label, why in found.skipped.items())}."
        )
    return Section("The basis", points=points)


def _intervals(grids: list[Grid]) -> str:
    is_cut = any(bar.high == 100 for grid in grids for bar in grid.bars)
    return f"{percent(LEVEL)} intervals{', cut off at the right edge' * is_cut}."


def _bias_note(target: Target) -> str:
    return f"A bias above zero means that predictions are too {target.way(1)}."


def _dependence(found: Findings) -> str:
    frame, request = found.request.frame, found.request
    allowed = []
    if clusters := [str(frame.label(ref)) for ref in frame.listed(request.cluster)]:
        allowed.append(f"rows with the same {' and '.join(clusters)} being alike")
    if request.time is not None:
        allowed.append(f"correlation over {frame.label(request.time)}")
    if allowed:
        return f"intervals and tests allow for {', and for '.join(allowed)}."
    return "rows are taken to be independent. If they are not, the intervals and tests are too sure."
