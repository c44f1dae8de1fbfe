"""What a run did, as opposed to what its study file asked for. The report is written from this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from cogvox.outcomes import AnyOutcome

Names = tuple[str, ...]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NullRecord(_Entry):
    """One null distribution."""

    strata: str
    """Its label along the results' `strata`."""
    group: str
    """The group of the results whose statistic it tests."""
    within: Names
    alike: Names
    planned: int
    requested: int
    """Permutations added ad hoc."""

    @property
    def permutations(self) -> int:
        return self.planned + self.requested


class ModelRecord(_Entry):
    """From its `ModelSpec`."""

    name: str
    title: str
    description: str
    references: dict[str, str]
    about_weights: str = ""

    def __hash__(self) -> int:
        return hash(self.name)


class AnalysisRecord(_Entry):
    role: Literal["model", "joint", "negative_control", "baseline", "mean"]
    """`joint` is fitted only to ask whether the features add to a baseline."""
    outcome: AnyOutcome
    model: ModelRecord
    """Without any baseline that is fitted with it."""
    adds_to: str | None
    baseline: Names
    candidates: Names
    curved: Names
    """The columns that are splines in the fit on everyone."""
    confounds: Names
    harmonised: str | None
    preserved: Names
    on_controls: bool
    paper: bool
    unscaled: Names = ()
    """The feature sets that its kernels took as they are."""
    families: int | None = None
    """How many there were, if relatives were kept together."""
    repeats: int
    folds: int
    bootstraps: int
    nulls: tuple[NullRecord, ...]
    """The study's own comes first. Some may have no permutations."""
    association_given: Names | None
    """What its association map allows for, if it has one."""


class FeatureRecord(_Entry):
    missing: int = 0
    """Cells that had to be filled."""
    limited: bool = False
    """Whether its cells were held to limits fitted in each training fold."""
    extracted: Names = ()
    """The features that were made in each training fold."""
    components: int = 0
    """Those of them that are independent components, and so have no mean weight."""
    methods: Names = ()
    """Sentences on how the features were made."""


class Record(_Entry):
    analyses: dict[str, AnalysisRecord]
    features: dict[str, FeatureRecord]
    departures: list[str]
    """What could not be done as the study file asks."""
