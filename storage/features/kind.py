"""What a kind of feature set is: how it is read, turned into features, described and saved.

Kinds import their readers when they first read, so that predicting from maps loads none of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from cogvox.imaging.space import VoxelSpace
from cogvox.prediction.model import Arrays, SavedSet
from cogvox.results.record import FeatureRecord
from cogvox.storage.input_log import InputLog
from cogvox.study.inputs import Participants, real_by_column
from cogvox.study.section import FeatureSettings
from cogvox.study.settings import Study

if TYPE_CHECKING:
    from cogvox.preprocessing.predictors import Extractor, FeatureSet

Settings = TypeVar("Settings", bound=FeatureSettings)
Form = Literal["scans", "tables", "word_lists"]
_KINDS: dict[type[FeatureSettings], type["FeatureKind"]] = {}


@dataclass(frozen=True)
class Participation:
    """Whom a feature set is read for."""

    rows: pd.DataFrame
    """The participants, as text, by ID."""
    people: Participants
    roles: Sequence[str] = ()
    """The columns that the study uses otherwise, and that are no features unless listed."""


class FeatureKind(ABC, Generic[Settings]):
    """A subclass of `FeatureKind[ItsSettings]` is the kind of every set with those settings.

    The defaults suit a file for each person, which is read as a row of named numbers.
    """

    form: ClassVar[Form] = "tables"
    """The field of a `Cohort` that holds what `read` returns."""
    given_as: ClassVar[Literal["files", "tables", "word_lists"]] = "files"
    """How new people's data come on a command line, without a study file."""
    learned_with: ClassVar[tuple[str, ...]] = ()
    """The settings in which a saved model overrules a new study: they decide what features mean."""
    has_column_names: ClassVar[bool] = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __init_subclass__(cls) -> None:
        for settings in get_args(vars(cls).get("__orig_bases__", [None])[0]):
            _KINDS[settings] = cls

    @abstractmethod
    def read(self, name: str, of: Participation, log: InputLog) -> Any:
        """For those who have the set: floats by ID, or else a mapping from ID to their data."""

    def extractor(self) -> Callable[[], "Extractor"] | None:
        """What makes the features in each training fold, if they are not used as they are read."""
        return None

    def describe(self, name: str, ran: FeatureRecord, space: VoxelSpace | None) -> Iterable[str]:
        """Sentences for the methods."""
        return ()

    def width(self, stored: int) -> int:
        """Roughly how many features come of rows that are stored with so many columns."""
        return stored

    @property
    def meaning(self) -> Any:
        """All the settings that decide the features, given the rows as they were read."""
        return 0

    def restored_extractor(self, state: Arrays) -> "Extractor | None":
        """From the `state` of the one that was fitted."""
        return None

    def asking_for(self, saved: SavedSet) -> Mapping[str, Any]:
        """The settings that make `read` give just what a saved model takes."""
        return {}

    def feature_set(self, values: Any, real: Mapping[int, Sequence[float]] | None) -> "FeatureSet":
        """The rows as the engine takes them. `real` is from `real_cells`."""
        from cogvox.preprocessing.predictors import FeatureSet

        return FeatureSet(values, self.form != "scans", self.extractor(), real)


def kind_of(settings: FeatureSettings) -> FeatureKind:
    return _KINDS[type(settings)](settings)


def real_cells(
    study: Study, name: str, columns: Sequence[str] | None
) -> dict[int, tuple[float, ...]] | None:
    """By column, the values that are declared real; None if the set's cells have no limits."""
    if name not in study.measure_sets:
        return None
    return real_by_column(study.real(name), columns or ())


def as_floats(table: pd.DataFrame) -> np.ndarray:
    """As the cube holds them."""
    return table.to_numpy(np.float32, na_value=np.nan)
