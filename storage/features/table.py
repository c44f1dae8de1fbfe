"""Tables of measures as features: any spreadsheet, or FreeSurfer's regional statistics."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cogvox.prediction.model import SavedSet
from cogvox.storage.features.kind import FeatureKind, Participation
from cogvox.storage.input_log import InputLog
from cogvox.study.inputs import StatsFeatures, TableFeatures


class Table(FeatureKind[TableFeatures]):
    given_as = "tables"
    learned_with = ("columns", "drop")

    def read(self, name: str, of: Participation, log: InputLog) -> pd.DataFrame:
        from cogvox.storage.features.measures import read_feature_table

        return read_feature_table(self.settings, of.rows, of.people, log, roles=of.roles)

    def asking_for(self, saved: SavedSet) -> Mapping[str, Any]:
        return {"columns": tuple(saved.card.columns)}


class RegionalStats(FeatureKind[StatsFeatures]):
    learned_with = ("measure",)

    def read(self, name: str, of: Participation, log: InputLog) -> pd.DataFrame:
        from cogvox.storage.features.freesurfer import read_stats_features

        return read_stats_features(self.settings, of.rows, log)
