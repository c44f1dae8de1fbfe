"""What a saved model holds: a card of plain settings, named arrays, and perhaps estimators."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from cogvox.outcomes import AnyOutcome
from cogvox.outcomes.outcome import AnyLink

FORMAT = 4
PURPOSE = "Research use only. Not a medical device."

ARRAYS = {
    "term_fill": "training means of the clinical terms, for a missing value",
    "term_coef": "(response, term) weights of the clinical terms",
    "confound_fill": "training means, for a missing confound of the paper's correction",
    "score_norms": "the fields of `Norms`, for the controls' out-of-fold predictions of a score",
    "expansion": "the fields of `KernelExpansion`, which include the training rows",
    # One of each for a feature set, under sets/<its number>/
    "coef": "(response, feature) weights of the prepared features",
    "term_slopes": "an estimator's features are less this intercept and slopes times the terms",
    "mask": "the voxels that are features",
    "limits": "the fields of `Limits`, for a table of measures",
    "fill": "training means, for a missing feature",
    "correction": "the fields of `FittedCorrection`",
    "extractor": "the state of the fluency scorer or of the surface components",
    "typical": "the fields of `Typical`",
    "norms": "the fields of `Norms`, for each feature",
    "parts": "the fields of `Parts`, where features have no names",
    "part_norms": "the fields of `Norms`, for each part's mean",
    "population": "the fields of `Population`",
    "shift": "what a clinic's scanner adds to each feature, if the model was adapted to it",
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
    """The key that tells its kind, such as `images`."""
    settings: dict[str, Any]
    """Its section of the study file, without folders or anything that could name a person."""
    width: int
    """Of the rows as they are read; 0 for word lists."""
    columns: list[str] = []
    """The names of a table's columns or of FreeSurfer's regions."""
    space: dict[str, Any] | None = None
    origin: str = ""
    """The kind of the maps, if cogvox segmented them."""


class GroupMargins(_Record):
    """Where nine in ten people of one diagnosis lie."""

    people: int
    errors: tuple[float, float]
    """Observed less predicted."""
    scores: tuple[float, float]
    """The score itself: the interval that the diagnosis gives without any model."""


class Margins(_Record):
    """What to add to a prediction for the ends of its 90% interval."""

    predicted: list[float]
    low: list[float]
    high: list[float]
    """These two are straight between the values of `predicted`, and level beyond them."""
    by_diagnosis: dict[str, GroupMargins] = {}
    """By canonical label. They take the place of the above."""
    diagnosis_is_cut_from_score: bool = False

    @property
    def width(self) -> float:
        """Of a typical interval."""
        return (sum(self.high) - sum(self.low)) / len(self.predicted)


class Matching(_Record):
    """The columns by which a person is matched with some of the training people."""

    people: int
    levels: dict[str, tuple[str, ...]]
    """Each column's labels; none for a number."""
    points: tuple[tuple[float, ...], ...]
    means: tuple[float, ...]
    """These two are the fields of `Terms`."""
    ranges: dict[str, tuple[float, float]]


CENTILES = (5, 25, 50, 75, 95)


class Group(_Record):
    """The `CENTILES` of the out-of-fold predictions for one group of the training people."""

    label: str
    people: int
    centiles: tuple[float, ...]


class References(_Record):
    """Whom a new person, and a new cohort, are set against."""

    norms: Matching
    population: Matching
    controls: str | None
    """Their canonical label."""
    norms_are_of_controls: bool
    """Or else of everyone, for want of controls."""
    has_patients: bool
    has_every_row: bool
    """Whether the norms have all their people's rows. Of several visits, only one counts."""
    groups: dict[str, list[Group]]
    """For each of the outcome's `shown_columns`."""


class Adaptation(_Record):
    """What `cogvox adapt` did."""

    people: int
    controls_alone: bool
    shifts: dict[str, float]
    """The size in SDs of each feature set's shift that is removed."""
    changes: tuple[str, ...]
    """All that was changed, in words."""
    expected: dict[str, float | None] = {}
    """Its cross-validated metrics in that clinic."""
    ranges: dict[str, tuple[float, float]] = {}
    """Of the local people's ages and numeric covariates, if the link was fitted to them."""
    score_range: tuple[float, float] | None = None
    """Likewise of what the link of a score took for them, with room for others like them."""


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
    real: dict[str, tuple[float, ...]] = {}
    """The values of the target and the covariates that were declared real."""
    roles: dict[str, str]
    terms: dict[str, tuple[str, ...]]
    """The labels of each clinical column that is a term of the model; none for a number."""
    knots: dict[str, tuple[float, ...]]
    """Of the numbers that are splines."""
    confounds: dict[str, tuple[str, ...]]
    """Likewise the labels of the columns that the paper's correction subtracts."""
    site: str | None
    """The column that is harmonised."""
    ranges: dict[str, tuple[float, float]]
    """Of age and of the numeric covariates in training."""

    outcome: AnyOutcome
    intercepts: tuple[float, ...]
    """One for each response of the outcome."""
    estimator_shares: tuple[float, ...]
    """What each response's estimator's score is multiplied by."""
    estimator_takes_terms: bool
    link: AnyLink | None
    score_range: tuple[float, float] | None
    """Of the scores in training."""
    margins: Margins | None
    cuts: tuple[float, ...]
    holds_training_rows: bool = False
    references: References | None = None
    """None before format 4."""
    adaptation: Adaptation | None = None

    @property
    def covariates(self) -> list[str]:
        """The columns of the participants table that a prediction needs."""
        return list(dict.fromkeys([*self.terms, *self.confounds, *filter(None, [self.site])]))

    @property
    def diagnosis(self) -> str | None:
        """The column that decides a person's interval, if they have a value in it."""
        return self.roles["diagnosis"] if self.margins and self.margins.by_diagnosis else None

    @property
    def columns(self) -> list[str]:
        """The covariates, then the columns that are used if they are there."""
        optional = [*self.ranges, *filter(None, [self.diagnosis]), *self.matched]
        return list(dict.fromkeys([*self.covariates, *optional]))

    @property
    def matched(self) -> dict[str, bool]:
        """The columns that the references can use, and whether each holds labels."""
        if not self.references:
            return {}
        levels = self.references.norms.levels | self.references.population.levels
        diagnosis = {self.roles["diagnosis"]: True} if "diagnosis" in self.roles else {}
        return {name: bool(own) for name, own in levels.items()} | diagnosis

    @property
    def performance(self) -> dict[str, float | None]:
        """Its cross-validated metrics: in its clinic, if it was adapted on more than controls."""
        adapted = self.adaptation
        return adapted.expected if adapted and not adapted.controls_alone else self.expected

    @property
    def knows_only_controls(self) -> bool:
        references = self.references
        return bool(references and references.norms_are_of_controls and not references.has_patients)

    @property
    def learned(self) -> str:
        """What it did with the rows that it recognises."""
        return "trained or adapted" if self.adaptation else "trained"

    def is_site(self, column: str) -> bool:
        """A new clinic is a label that training never had, and is taken as the average site."""
        return column in (self.site, self.roles.get("site"))


def upgraded(fields: dict[str, Any], arrays: dict[str, Any]) -> tuple[dict, dict]:
    """The card's fields and the arrays of any earlier format, as they are in this one."""
    if fields["format"] == 1:
        fields, margin = dict(fields), fields["margin"]
        del fields["margin"]
        fields["terms"] = fields.pop("demographics")
        fields["estimator_takes_terms"] = fields.pop("estimator_takes_demographics")
        margins = None if margin is None else {"predicted": [0], "low": [-margin], "high": [margin]}
        fields |= {"knots": {}, "estimator_share": 1, "score_range": None, "margins": margins}
        for own in fields["sets"]:
            if own["kind"] == "fluency":  # it learned its words without their accents
                own["settings"].setdefault("accents", "ignore")
        arrays = {name.replace("demographic_", "term_"): array for name, array in arrays.items()}
    if fields["format"] < 3:
        fields = dict(fields)
        classes, limits, logistic = map(fields.pop, ("classes", "limits", "logistic"))
        fields |= {
            "outcome": {"kind": "two classes", "classes": classes}
            if classes
            else {"kind": "score", "limits": limits},
            "intercepts": [fields.pop("intercept")],
            "estimator_shares": [fields.pop("estimator_share")],
            "link": logistic and [logistic[:1], logistic[1:]],
            "cuts": fields["cuts"] or (),
        }
        arrays = {name: own[None] if name.endswith("coef") else own for name, own in arrays.items()}
    for own in fields["sets"]:
        if own["kind"] == "fluency":  # one that names no rules is older than the current ones
            own["settings"].setdefault("rules", "0.2")
    return fields | {"format": FORMAT}, arrays
