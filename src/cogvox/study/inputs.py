"""The sections of a study file that say where the data are.

Once a study file is read, every path here is absolute or a URL.
"""

from pydantic import Field

from cogvox.study.section import Section


class Participants(Section):
    table: str
    id: str
    person: str | None = None
    diagnosis: str | None = None
    controls: str | None = None
    age: str | None = None
    sex: str | None = None
    education: str | None = None
    site: str | None = None


class ImageFeatures(Section):
    images: str
    smoothing_fwhm: float = Field(8, ge=0, le=50)
    voxel_size: float | None = Field(None, ge=0.5, le=20)
    mask: str | None = None


class TableFeatures(Section):
    table: str
    id: str | None = None


class FluencyFeatures(Section):
    fluency: str


class Conversion(Section):
    visits: str


Features = ImageFeatures | TableFeatures | FluencyFeatures
