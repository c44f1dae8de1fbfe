"""Matching each feature set's files or rows to the participants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cogvox.storage.feature_tables import read_feature_table
from cogvox.storage.findings import Findings
from cogvox.storage.freesurfer import read_stats_features, read_surface_features
from cogvox.storage.patterns import match_scans
from cogvox.study.cohort import Scan
from cogvox.study.inputs import (
    Features,
    ImageFeatures,
    Participants,
    StatsFeatures,
    SurfaceFeatures,
    T1Features,
    TableFeatures,
)


@dataclass
class FeatureData:
    """Each feature set's data, by ID."""

    ids: pd.Index
    """The rows that have every set."""
    scans: dict[str, dict[str, Scan]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    word_lists: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_feature_sets(
    features: Mapping[str, Features],
    rows: pd.DataFrame,
    people: Participants,
    findings: Findings,
    *,
    roles: Sequence[str] = (),
) -> FeatureData:
    """Match every feature set to the rows. It needs no target, so it also serves new people.

    `roles` are the columns that the study uses otherwise, and that are no features unless listed.
    """
    data = FeatureData(rows.index)
    for name, settings in features.items():
        with findings.collecting():
            if isinstance(settings, ImageFeatures):
                listed = settings.volume_ids
                data.scans[name] = match_scans(settings.images, rows, findings, volume_ids=listed)
            elif isinstance(settings, T1Features):
                data.scans[name] = match_scans(settings.t1, rows, findings)
            elif isinstance(settings, TableFeatures):
                data.tables[name] = read_feature_table(
                    settings, rows, people, findings, roles=roles
                )
            elif isinstance(settings, StatsFeatures):
                data.tables[name] = read_stats_features(settings, rows, findings)
            elif isinstance(settings, SurfaceFeatures):
                data.tables[name] = read_surface_features(settings, rows, findings)
            else:
                from cogvox.storage.list_rows import match_word_lists  # slow to import

                data.word_lists[name] = match_word_lists(name, settings, rows, people, findings)
    indexes = (table.index for table in data.tables.values())
    for found in (*data.scans.values(), *data.word_lists.values(), *indexes):
        data.ids = data.ids[data.ids.isin(list(found))]
    return data
