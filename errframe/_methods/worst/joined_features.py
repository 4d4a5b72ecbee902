"""Another frame's columns for a few rows, by a left join."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import polars as pl

from errframe._frames.frame import Column, Frame, without_nan
from errframe._frames.rows import LocalRows, Rows, is_small
from errframe._input.matching import check_keys, comparable
from errframe.exceptions import ErrframeValueError, counted


def features_of(rows: Frame, whole: Frame, features: Frame, on: Sequence[Hashable]) -> Frame:
    """For each of `rows`, which were taken from `whole`, the other columns of its row in `features`."""
    labels = {f"key{i}": label for i, label in enumerate(on)}
    keys = list(labels)
    ours, theirs = _join_keys(rows, labels), _join_keys(features, labels)
    others = [label for label in dict.fromkeys(features.labels) if label not in map(features.own, on)]
    wanted = rows.rows(ours).reduce(lambda part: part)
    matches = features.rows(theirs | features.carried(others), position=True)
    if any(without_nan(key, key.dtype).is_null().all() for key in wanted):
        # Keys that are all missing match nothing, whatever type they were given.
        wanted = pl.DataFrame(schema={name: column.dtype for name, column in theirs.items()}).clear(
            wanted.height
        )
    else:
        own, matches = _alike(LocalRows.of(wanted), ours, matches, theirs)
        wanted = own.reduce(lambda part: part)
        everyone = _join_keys(whole, labels)
        all_keys, their_keys = _alike(whole.rows(everyone), everyone, features.rows(theirs), theirs)
        # In a large frame, a near miss matters only if it would leave one of these rows without features.
        if is_small(all_keys) or any(all_keys.schema[name] != own.schema[name] for name in keys):
            check_keys(all_keys, their_keys, labels, "features")
        else:
            check_keys(own, their_keys, labels, "features", whole=all_keys)
    matched = matches.reduce(lambda part: part.join(wanted.lazy(), on=keys, how="semi"))
    repeated = matched.filter(matched.select(keys).is_duplicated()).select(keys).unique().sort(keys)
    if repeated.height:
        example = (
            key if ours[name].text_for or theirs[name].text_for else repr(key)
            for name, key in repeated.row(0, named=True).items()
        )
        raise ErrframeValueError(
            f"`features` repeats {counted(repeated.height, 'key')} of {', '.join(map(repr, on))}, such as "
            f"{', '.join(example)}, so the join would multiply rows. Keep one row a key."
        )
    return features.take(wanted.join(matched, on=keys, how="left", maintain_order="left"), others)


def _join_keys(frame: Frame, labels: dict[str, Hashable]) -> dict[str, Column]:
    return {name: frame.join_key(label) for name, label in labels.items()}


def _alike(rows: Rows, ours: dict[str, Column], others: Rows, theirs: dict[str, Column]) -> tuple[Rows, Rows]:
    """Both sets of rows, with keys of the same types."""
    first, second = zip(*(comparable(name, ours[name], theirs[name]) for name in ours), strict=True)
    return rows.pipe(lambda part: part.with_columns(first)), others.pipe(
        lambda part: part.with_columns(second)
    )
