"""What a saved model holds: a card of plain settings, named arrays, and perhaps an estimator."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT = 1
PURPOSE = "Research use only. Not a medical device."

ARRAYS = {
    "demographic_fill": "training means, for a missing age, sex or education",
    "demographic_coef": "weights of the demographics",
    "confound_fill": "training means, for a missing confound",
    # One of each for a feature set, under sets/<its number>/
    "coef": "weights of the prepared features",
    "mask": "the voxels that are features",
    "fill": "training means, for a missing feature",
    "correction": "the fields of `FittedCorrection`",
    "extractor": "the state of the fluency scorer or of the surface components",
    "typical": "the fields of `Typical`",
    "seen": "hashes of the training rows' contents, sorted",
    "signatures": "for each training map, its mean in each of a few slabs, sorted",
    "files": "the bytes of the schemes, spelling lists and spheres that the settings name",
}


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SetCard(_Record):
    """One feature set."""

    name: str
    kind: str
    """A key of `FEATURE_KINDS`."""
    settings: dict[str, Any]
    """Its section of the study file, without folders or anything that could name a person."""
    width: int
    """Of the rows as they are read; 0 for word lists."""
    columns: list[str] = []
    """The names of a table's columns or of FreeSurfer's regions."""
    space: dict[str, Any] | None = None
    origin: str = ""
    """The kind of the maps, if cogvox segmented them."""


class Card(_Record):
    format: int = FORMAT
    cogvox: str
    purpose: str = PURPOSE
    labels: dict[str, str]
    people: int
    """How many it was trained on."""
    expected: dict[str, float | None]
    """Its cross-validated metrics."""
    sets: list[SetCard]

    id_columns: list[str]
    missing: dict[str, tuple[str, ...]]
    """The participants table's codes for no value."""
    roles: dict[str, str]
    demographics: dict[str, tuple[str, ...]]
    confounds: dict[str, tuple[str, ...]]
    """This and `demographics` are levels of a `Coding`, empty unless the model uses them."""
    site: str | None
    """The column that is harmonised."""
    ranges: dict[str, tuple[float, float]]
    """Of age and of the numeric covariates in training."""

    intercept: float
    estimator_takes_demographics: bool
    logistic: tuple[float, float] | None
    limits: tuple[float, float] | None
    """The score's known range."""
    margin: float | None
    """Half the width of the conformal interval."""
    classes: tuple[str, str] | None
    cuts: tuple[float, float] | None
    holds_training_rows: bool = False

    @property
    def covariates(self) -> list[str]:
        """The columns of the participants table that a prediction needs."""
        return list(
            dict.fromkeys([*self.demographics, *self.confounds, *filter(None, [self.site])])
        )
