"""What a saved model holds: a card of plain settings, named arrays, and perhaps estimators."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from cogvox.outcomes import AnyOutcome
from cogvox.outcomes.outcome import AnyLink

FORMAT = 3
PURPOSE = "Research use only. Not a medical device."

ARRAYS = {
    "term_fill": "training means of the clinical terms, for a missing value",
    "term_coef": "(response, term) weights of the clinical terms",
    "confound_fill": "training means, for a missing confound of the paper's correction",
    # One of each for a feature set, under sets/<its number>/
    "coef": "(response, feature) weights of the prepared features",
    "term_slopes": "an estimator's features are less this intercept and slopes times the terms",
    "mask": "the voxels that are features",
    "limits": "the fields of `Limits`, for a table of measures",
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
        optional = [*self.ranges, *filter(None, [self.diagnosis])]
        return list(dict.fromkeys([*self.covariates, *optional]))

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
