"""The summaries of all analyses, joined into the results of a study."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import pandas as pd
import xarray as xr

from cogvox import __version__
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.rows import shown_labels
from cogvox.imaging.space import VoxelSpace
from cogvox.inference.comparisons import comparison_table
from cogvox.inference.results import joined, joined_importances
from cogvox.prediction.schema import PURPOSE
from cogvox.results.children import as_child
from cogvox.results.record import FeatureRecord, Record
from cogvox.results.summary import Summary
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study


def results_tree(
    analyses: list[Analysis],
    summaries: Sequence[Summary],
    spaces: Mapping[str, VoxelSpace],
    describe: Callable[[str, FeatureRecord], Iterable[str]],
    *,
    study: Study,
    cohort: Cohort,
    departures: list[str],
    quick: bool = False,
) -> xr.DataTree:
    """`describe` says how the features of a set were made, given its name and its record.

    `departures` are what could not be done as the study asks.
    """
    assessed = [summary.assessed for summary in summaries]
    root = joined(analyses, assessed).merge(
        joined_importances([summary.importances for summary in summaries], spaces)
    )
    notes = [*cohort.notes, *(note for summary in summaries for note in summary.notes)]
    record = Record(
        analyses={a.name: summary.record for a, summary in zip(analyses, summaries, strict=True)},
        features={
            name: own.model_copy(update={"methods": tuple(describe(name, own))})
            for summary in summaries
            for name, own in summary.features.items()
        },
        departures=departures,
    )
    root.attrs = {
        "cogvox": __version__,
        "purpose": PURPOSE,
        "study": study.model_dump_json(),
        "record": record.model_dump_json(),
        "classes": json.dumps(cohort.classes),
        "strata": study.analysis.permute_within or "none",
        "notes": list(filter(None, dict.fromkeys(notes))),
        "quick": quick,
    }
    tables = {
        "comparisons": comparison_table(analyses, assessed),
        "excluded": cohort.excluded,
        "far_cells": cohort.far_cells,
        "participants": _participants(study, cohort),
        **dict(_stacked_tables(analyses, summaries)),
    }
    children = {name: as_child(table) for name, table in tables.items()}
    for analysis, summary in zip(analyses, summaries, strict=True):
        if summary.conversion is not None:
            # A child may not reuse the root's dimensions with other labels.
            renamed = summary.conversion.rename(metric="measure", group="outcome")
            children[f"conversion/{analysis.name}"] = renamed
    return xr.DataTree.from_dict({"/": root, **children})


def _participants(study: Study, cohort: Cohort) -> pd.DataFrame:
    """Columns are named for their roles, since users' names may be anything."""
    columns = {}
    for role, column in study.described_columns.items():
        is_measure = role in ("age", "education") or role not in study.participants.roles
        is_plain = is_measure and column not in cohort.classes
        columns[role] = cohort.table[column] if is_plain else shown_labels(cohort, column)
    return pd.DataFrame(columns, index=cohort.table.index).reset_index()


def _stacked_tables(
    analyses: list[Analysis], summaries: Sequence[Summary]
) -> Iterator[tuple[str, pd.DataFrame]]:
    for name in dict.fromkeys(name for summary in summaries for name in summary.tables):
        parts = [
            summary.tables[name].assign(**analysis.labels)[
                [*analysis.labels, *summary.tables[name].columns]
            ]
            for analysis, summary in zip(analyses, summaries, strict=True)
            if name in summary.tables
        ]
        yield name, pd.concat(parts, ignore_index=True)
