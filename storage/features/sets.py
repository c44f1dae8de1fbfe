"""Matching each feature set's files or rows to the participants: the one way in for features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cogvox.storage.features import kind_of
from cogvox.storage.features.kind import Participation
from cogvox.storage.input_log import InputLog
from cogvox.study.cohort import Scan
from cogvox.study.section import FeatureSettings


@dataclass
class FeatureData:
    """Each feature set's data, by ID."""

    ids: pd.Index
    """The rows that have every set."""
    scans: dict[str, dict[str, Scan]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    word_lists: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_feature_sets(
    features: Mapping[str, FeatureSettings], of: Participation, log: InputLog
) -> FeatureData:
    """Match every feature set to the rows. It needs no target, so it also serves new people."""
    data = FeatureData(of.rows.index)
    for name, settings in features.items():
        with log.collecting():
            kind = kind_of(settings)
            getattr(data, kind.form)[name] = kind.read(name, of, log)
    indexes = (table.index for table in data.tables.values())
    for found in (*data.scans.values(), *data.word_lists.values(), *indexes):
        data.ids = data.ids[data.ids.isin(list(found))]
    return data
