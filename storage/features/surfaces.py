"""Cortical thickness at each vertex as features, or its independent components."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from cogvox.imaging.space import VoxelSpace
from cogvox.prediction.model import Arrays
from cogvox.report.wording import counted
from cogvox.results.record import FeatureRecord
from cogvox.storage.features.kind import FeatureKind, Participation
from cogvox.storage.input_log import InputLog
from cogvox.study.inputs import SurfaceFeatures

if TYPE_CHECKING:
    from cogvox.preprocessing.predictors import Extractor


class Surfaces(FeatureKind[SurfaceFeatures]):
    has_column_names = False

    def read(self, name: str, of: Participation, log: InputLog) -> pd.DataFrame:
        from cogvox.storage.features.freesurfer import read_surface_features

        return read_surface_features(self.settings, of.rows, log)

    def extractor(self) -> Callable[[], "Extractor"] | None:
        from cogvox.imaging.surface import SurfaceComponents

        count = self.settings.components
        return partial(SurfaceComponents, count) if count else None

    def restored_extractor(self, state: Arrays) -> "Extractor":
        from cogvox.imaging.surface import SurfaceComponents

        return SurfaceComponents.from_state(state)

    def describe(self, name: str, ran: FeatureRecord, space: VoxelSpace | None) -> Iterable[str]:
        if ran.components:
            components = counted(ran.components, "independent component")
            yield f"Thicknesses ({name}) were reduced to {components} in each training fold."

    def width(self, stored: int) -> int:
        return self.settings.components or stored

    @property
    def meaning(self) -> int:
        return self.settings.components
