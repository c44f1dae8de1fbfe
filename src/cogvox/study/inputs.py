"""The sections of a study file that say where the data are.

Once a study file is read, every path here is absolute or a URL.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from cogvox.study.labels import DEATH, DEMENTIA, MCI, NORMAL, column_key
from cogvox.study.section import FeatureSettings, OneOrSeveral, Section, Several, as_list

if TYPE_CHECKING:
    import pandas as pd


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return pattern


def _same_names(on: Any) -> Any:
    return on if isinstance(on, dict) else {str(name): name for name in as_list(on)}


def _in_any_column(codes: Any) -> Any:
    return codes if isinstance(codes, dict) else {"*": codes}


Regex = Annotated[str, AfterValidator(_compiles)]
MissingCodes = Annotated[dict[str, Several[str]], BeforeValidator(_in_any_column)]
RealValues = Annotated[dict[str, Several[FiniteFloat]], BeforeValidator(_in_any_column)]
"""Values that look like a code or a slip and are neither, by column; `*` is every column."""


def merged_real(*declared: RealValues) -> RealValues:
    merged: RealValues = {}
    for real in declared:
        for column, values in real.items():
            merged[column] = (*merged.get(column, ()), *values)
    return merged


def real_by_column(real: RealValues, columns: Iterable[str]) -> dict[int, tuple[float, ...]]:
    """The real values of those columns that have any, by position."""
    if not real:
        return {}
    keyed = merged_real(*({column_key(name): values} for name, values in real.items()))
    each = ((*keyed.get("*", ()), *keyed.get(column_key(name), ())) for name in columns)
    return {number: values for number, values in enumerate(each) if values}


class ClinicalTable(Section):
    where: dict[str, Several[str]] = Field(default_factory=dict)
    """Rows to keep: for each column, its allowed labels or comparisons such as `>= 60`."""
    missing: MissingCodes = Field(default_factory=dict)
    """Codes for a missing value, by column; `*` is every column that is not an ID."""


class LinkedTable(ClinicalTable):
    """A table whose rows are matched to the participants' rows."""

    id: str | None = None
    id_pattern: Regex | None = None
    on: Annotated[dict[str, str], BeforeValidator(_same_names)] = Field(default_factory=dict)
    """Columns that must agree, in place of `id`: the participants' name, then this table's."""
    date: str | None = None
    window: float = Field(90, ge=0)
    real: RealValues = Field(default_factory=dict)


class Join(LinkedTable):
    paths = ("table",)

    table: str


class Participants(ClinicalTable):
    paths = ("table",)

    table: OneOrSeveral
    """Several tables are stacked."""
    id: OneOrSeveral
    person: str | None = None
    person_pattern: Regex | None = None
    family: str | None = None
    diagnosis: str | None = None
    controls: str | None = None
    age: str | None = None
    sex: str | None = None
    education: str | None = None
    site: str | None = None
    date: str | None = None
    real: RealValues = Field(default_factory=dict)
    join: Several[Join] = ()

    @property
    def id_columns(self) -> list[str]:
        return as_list(self.id)

    @property
    def roles(self) -> dict[str, str]:
        """The column of each role that has one."""
        roles = ("person", "family", "diagnosis", "age", "sex", "education", "site")
        return {role: column for role in roles if (column := getattr(self, role))}

    def families(self, table: "pd.DataFrame") -> "pd.Series":
        """A label for each row, shared by those that no fold may part.

        A person without a family is related to nobody.
        """
        persons = table[self.person] if self.person else table.index.to_series()
        alone = "person " + persons.astype(str)
        if self.family not in table:
            return alone
        family = table[self.family].groupby(persons.to_numpy()).transform("first")
        return ("family " + family.astype(str)).where(family.notna(), alone)


class VoxelSettings(FeatureSettings):
    paths = ("mask", "volume_ids")
    of_the_cohort = ("mask", "volume_ids")

    smoothing_fwhm: float = Field(8, ge=0, le=50)
    voxel_size: float | None = Field(None, ge=0.5, le=20)
    mask: str | None = None
    standardise: bool | None = None
    """If not given, it is decided once the maps are read."""


class ImageFeatures(VoxelSettings):
    key = "images"

    images: str
    volume_ids: str | None = None
    """For one 4D file: a text file with the ID of each volume, one a line."""


class T1Features(VoxelSettings):
    key = "t1"
    needs_segmentation = True

    t1: str
    tissue: Literal["grey", "white"] = "grey"
    maps: Literal["modulated", "unmodulated", "affine"] = "modulated"


class TableFeatures(LinkedTable, FeatureSettings):
    key = "table"
    of_the_cohort = ("where", "on", "date", "id_pattern", "drop")
    is_measures = True

    table: OneOrSeveral
    columns: Several[str] = ()
    drop: Several[str] = ()

    @property
    def declared_real(self) -> RealValues:
        return self.real


class StatsFeatures(FeatureSettings):
    """FreeSurfer's `aseg.stats` and `?h.aparc.stats`, one pattern for each."""

    key = "stats"
    is_measures = True

    stats: Several[str] = Field(min_length=1)
    measure: Literal["ThickAvg", "GrayVol", "SurfArea"] = "ThickAvg"


class SurfaceFeatures(FeatureSettings):
    """Thickness at each vertex, one pattern for each hemisphere."""

    key = "surface"
    attached = ("standard_sphere",)

    surface: Several[str] = Field(min_length=1)
    standard_sphere: Several[str] = ()
    """For native surfaces: the spheres to interpolate to, in the order of `surface`."""
    components: int = Field(30, ge=0, le=1000)
    """Independent components, fitted in each training fold; 0 keeps the vertices."""

    def conflicts(self) -> Iterator[str]:
        if len(self.standard_sphere) not in (0, len(self.surface)):
            yield "needs one `standard_sphere` for each `surface`."


class Conversion(ClinicalTable):
    paths = ("visits",)

    visits: str
    person: str | None = None
    months: str | None = None
    days: str | None = None
    years: str | None = None
    date: str | None = None
    diagnosis: str | None = None
    normal: Several[str] = NORMAL
    mci: Several[str] = MCI
    dementia: Several[str] = DEMENTIA
    death: Several[str] = DEATH
    horizon: float = Field(36, gt=0, le=600)

    @property
    def clock(self) -> str | None:
        """The column that dates the visits."""
        return self.months or self.days or self.years or self.date
