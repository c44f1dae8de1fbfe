"""The sections of a study file that say what to compute."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cogvox.study.section import Section, Several, expecting

DEFAULT_MODELS = ("gaussian_process", "elastic_net")
LABELS = ("target", "subset", "features", "correction", "model")
"""What tells one analysis from another."""
NEGATIVE_CONTROL = "+negative_control"
"""After the name of the paper's correction: the same, on features dealt to the wrong people."""
MAX_UNITS = 1_000_000


class Atlas(Section):
    paths = ("image", "labels")

    image: str
    labels: str | None = None


AnyAtlas = Annotated[
    Literal["aal", "harvard_oxford"] | Atlas,
    expecting('"aal", "harvard_oxford", or { image = "atlas.nii.gz", labels = "atlas.txt" }'),
    BeforeValidator(lambda own: Atlas.model_validate(own) if isinstance(own, dict) else own),
]


class Primary(Section):
    """The analysis that heads the report. What is not named is the first in the study file."""

    target: str | None = None
    features: str | None = None
    correction: str = "none"
    model: str | None = None


class Correction(Section):
    confounds: Several[str] = ()
    fit_on: Literal["all", "controls"] = "all"
    harmonise: str | None = None
    preserve: Several[str] = ()
    variant: Literal["default", "paper"] = "default"


class Sensitivity(Section):
    sensitivity: float = Field(gt=0, le=1)


Cut = Annotated[
    Literal["youden", "f"] | Annotated[float, Field(gt=0, lt=1)] | Sensitivity,
    expecting('"youden", "f", a probability such as 0.3, or { sensitivity = 0.9 }'),
]
"""The probability from which a person is called positive, or how it is chosen."""


Shares = Annotated[
    Several[Annotated[float, Field(ge=0.05, le=1)]],
    AfterValidator(lambda shares: tuple(sorted(set(shares) - {1}))),
]
"""Of the training people. All of them are the repeats, which are computed anyway."""


class AnalysisSettings(Section):
    targets: Several[str] = Field(min_length=1)
    models: Several[str] = Field(DEFAULT_MODELS, min_length=1)
    cv: Literal["kfold", "loo", "site"] = "kfold"
    folds: int = Field(10, ge=2, le=1000)
    repeats: int = Field(100, ge=1, le=10_000)
    permutations: int = Field(999, ge=0, le=MAX_UNITS)
    bootstraps: int = Field(200, ge=0, le=10_000)
    seed: int = Field(0, ge=0)
    inference: Several[str] | None = None
    subsets: dict[str, Several[str]] = Field(default_factory=dict)
    combine: dict[str, Several[str]] = Field(default_factory=dict)
    permute_within: str | None = None
    fold_column: str | None = None
    positive: str | None = None
    baseline: Several[str] | None = Field(None, min_length=1)
    cut: Cut = "youden"
    train_on: Literal["all", "controls"] = "all"
    atlas: AnyAtlas | None = None
    learning_curve: Shares = ()
    primary: Primary = Primary()

    def quick(self) -> "AnalysisSettings":
        """A first look, whose units count towards the full run."""
        limits = {"repeats": 5, "permutations": 99, "bootstraps": 50}
        return self.model_copy(update={k: min(getattr(self, k), v) for k, v in limits.items()})
