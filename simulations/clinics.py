"""Cohorts, synthetic and real, and one trial of each kind for `simulations.person`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogvox.crossval.analyses import list_analyses, predictors_of
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.patients import repeats_with_others
from cogvox.crossval.resampling import Resampler
from cogvox.imaging.resampling import smooth_and_resample
from cogvox.imaging.space import MASK_THRESHOLD
from cogvox.prediction.adaptation import Clinic
from cogvox.prediction.cohort_check import CohortCheck
from cogvox.prediction.demographics import Demographics
from cogvox.prediction.final_model import Source, final_model, fit_on_everyone, margins_of
from cogvox.prediction.norms import Norms
from cogvox.prediction.schema import SetCard
from cogvox.preprocessing.predictors import FeatureSet
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.results.gap import gap_tables
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.images.maps import read_map
from cogvox.storage.study.file import read_study
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study

FEATURES = 60
_fixed = np.random.default_rng(0)
_AGEING, DISEASE, _SEX = _fixed.uniform(0, 1, (3, FEATURES))
_FACTORS = np.vstack([np.full(FEATURES, 0.7), 0.3 * _fixed.normal(size=(3, FEATURES))])
DISEASE = DISEASE**4


@dataclass(frozen=True)
class People:
    table: pd.DataFrame
    X: np.ndarray

    def __getitem__(self, rows):
        return People(self.table.iloc[rows].reset_index(drop=True), self.X[rows])

    def __len__(self):
        return len(self.X)

    @property
    def controls(self):
        return self[np.flatnonzero(self.table["DX"] == "CN")]

    def shuffled(self, rng):
        return self[rng.permutation(len(self))]

    def scanned(self, offset):
        """By another scanner."""
        return People(self.table, (self.X + offset).astype(np.float32))

    def spread(self, gain):
        """By a scanner that leaves each measure's mean alone."""
        return self.scanned((gain - 1) * (self.X - self.X.mean(axis=0)))


def synthetic(count, rng, *, patients=0.4, older=0, ill=1):
    """Correlated measures that fall faster with age, and with a disease that lowers a score."""
    is_ill = rng.random(count) < patients
    age, is_male = rng.uniform(50, 82, count) + older * is_ill, rng.random(count) < 0.5
    disease = ill * (is_ill * rng.uniform(1, 3, count))
    X = rng.normal(size=(count, FEATURES)) + rng.normal(size=(count, 4)) @ _FACTORS
    X += 20 - np.outer(((age - 40) / 25) ** 2, _AGEING) + 0.4 * np.outer(is_male, _SEX)
    table = {
        "Age": age,
        "Sex": np.where(is_male, "M", "F"),
        "DX": np.where(is_ill, "AD", "CN"),
        "score": 50 - 5 * disease - 0.1 * age + 3 * rng.normal(size=count),
    }
    return People(pd.DataFrame(table), (X - np.outer(disease, DISEASE)).astype(np.float32))


def oasis(folder):
    """Regional thickness in OASIS-1. Its young adults have no CDR, and count as controls."""
    table = pd.read_csv(folder / "oasis1/oasis_cross-sectional.csv", index_col="ID")
    thickness = pd.read_csv(folder / "oasis1/ants_thickness.csv", index_col=0)
    thickness = thickness.set_axis(thickness.index.str[:13]).filter(regex="^(left|right)")
    table = table[table.index.str.endswith("MR1") & table.index.isin(thickness.index)]
    columns = {"Age": table["Age"].astype(float), "Sex": table["M/F"]}
    people = pd.DataFrame(columns).assign(DX=np.where(table["CDR"] > 0, "AD", "CN"))
    return People(people.reset_index(drop=True), thickness.loc[table.index].to_numpy(np.float32))


def skewed(people):
    return People(people.table, np.exp(0.5 * (people.X - 20)))


def aomic(folder):
    """FreeSurfer's thicknesses of healthy young adults, in the regions that OASIS-1 has."""
    table = pd.read_csv(folder / "aomic/participants.tsv", sep="\t", index_col=0).dropna(
        subset="age"
    )
    files = sorted(folder.glob("aomic/freesurfer/*.tsv"))
    thickness = pd.concat([pd.read_csv(own, sep="\t", index_col=0) for own in files], axis=1)
    regions = pd.read_csv(folder / "oasis1/ants_thickness.csv", nrows=0).columns[1:]
    names = [f"{own[0]}h_{''.join(own.split('.')[1:])}_thickness" for own in regions]
    people = pd.DataFrame({"Age": table["age"], "Sex": table["sex"], "DX": "CN"})
    X = thickness.loc[table.index, names].to_numpy(np.float32)
    return People(people.reset_index(drop=True), X)


def oasis_maps(folder):
    cohort = read_cohort(read_study(folder / "oasis1/study.toml"))
    volumes = (read_map(scan).volume for scan in cohort.scans["grey_matter"])
    X = np.array([smooth_and_resample(v, smoothing_fwhm=8, voxel_size=4).ravel() for v in volumes])
    table = cohort.table.rename(columns={"M/F": "Sex"}).reset_index()
    table["DX"] = np.where(table["CDR"].astype(float) > 0, "AD", "CN")
    return People(table[["Age", "Sex", "DX"]], X[:, X.mean(axis=0) >= MASK_THRESHOLD])


def analysis_of(people, target, **settings):
    roles = {"age": "Age", "sex": "Sex", "diagnosis": "DX", "controls": "CN"}
    study = Study(
        participants={"table": "people.csv", "id": "ID", **roles},
        features={"set": {"table": "set.csv"}},
        analysis={"targets": [target], "models": ["gaussian_process"], "folds": 5, **settings},
    )
    return list_analyses(study, Cohort(people.table, None))[0]


def trained(people, target):
    analysis = analysis_of(people, target)
    resampler = analysis.rows.resampler
    predictors = predictors_of([analysis], lambda name, rows: FeatureSet(people.X[rows]))
    [units] = cross_validate(resampler, predictors, [analysis.learner], "repeat", range(1))
    names = [f"region{number}" for number in range(people.X.shape[1])]
    card = SetCard(name="set", kind="table", settings={}, width=len(names), columns=names)
    return final_model(
        analysis,
        fit_on_everyone(analysis, TrainingFold(predictors, resampler.weights)),
        [Source(card, {})],
        margins=margins_of(analysis.rows, units["predicted"]),
        expected={},
        out_of_fold=units["predicted"],
    )


def below_fifth_centile(controls, others):
    """The share of the others' values."""
    who = Demographics.of(controls.table[["Age", "Sex"]])
    norms = Norms.of([controls.X], who.terms(controls.table))
    z = np.array(list(map(norms.deviations, others.X, who.terms(others.table))))
    return np.mean(z[~np.isnan(z)] < ndtri(0.05))


def gap_p(people, repeats=1):
    analysis = analysis_of(people, "Age", train_on="controls")
    [units] = repeats_with_others(
        [analysis], lambda _, rows: FeatureSet(people.X[rows]), range(repeats)
    )
    return gap_tables(analysis, units)["gap"]["p_value"].iloc[1]


def is_flagged(model, people, columns=("Age", "Sex", "DX")):
    check = CohortCheck(model, people.table[list(columns)], np.arange(len(people)))
    for number, row in enumerate(people.X):
        check.add(number, {"set": row})
    return bool(check.shifts())


def adapted(model, local, *, has_target=True):
    y = local.table[model.card.labels["target"]].to_numpy()
    resampler = Resampler(y, np.arange(len(local)))
    clinic = Clinic(model, local.table[model.card.columns], {"set": local.X}, resampler, has_target)
    return clinic.adapted(resampler.weights)


def tested(model, people):
    rows = zip(people.X, model.backgrounds(people.table[model.card.columns]), strict=True)
    table = model.table(people.table.index, [model.predict_person({"set": x}, b) for x, b in rows])
    y = people.table[model.card.labels["target"]]
    error = table["predicted"] - y
    covered = y.between(table["low"], table["high"]).mean()
    return {"bias": abs(error.mean()), "MAE": error.abs().mean(), "coverage": covered}


def scanner(people, rng, size=0.5):
    """An offset for each measure, of this many SDs in root mean square, mostly downwards."""
    return -size * people.X.std(axis=0) * (0.7 + 0.7 * rng.normal(size=people.X.shape[1]))


def new_clinic(model, others):
    """50 people adapt the model, or the controls among them alone; the rest are tested."""
    local, new = others[:50], others[50:]
    models = {
        "as it is": model,
        "adapted": adapted(model, local),
        "on controls": adapted(model, local.controls, has_target=False),
    }
    found = {(when, k): v for when, own in models.items() for k, v in tested(own, new).items()}
    return found | {("flagged", ""): is_flagged(model, local)}
