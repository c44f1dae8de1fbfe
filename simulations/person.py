"""Are a person's centiles, the gap's test, the flag of a shift and `adapt` calibrated?

`make person` prints the tables of docs/one-person.md and docs/new-clinic.md. Those of OASIS-1 need
COGVOX_TEST_DATA. `TOPICS="norms gap"` runs only those.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogvox.crossval.analyses import list_analyses, predictors_of
from cogvox.crossval.engine import cross_validate
from cogvox.crossval.patients import repeats_with_others
from cogvox.crossval.resampling import Resampler
from cogvox.prediction.adaptation import Clinic
from cogvox.prediction.cohort_check import CohortCheck
from cogvox.prediction.demographics import Demographics
from cogvox.prediction.final_model import Source, final_model, fit_on_everyone, margins_of
from cogvox.prediction.norms import Norms
from cogvox.prediction.schema import SetCard
from cogvox.preprocessing.predictors import FeatureSet, TrainingFold
from cogvox.results.gap import gap_tables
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

    def scanned(self, offset, gain=1):
        """By another scanner."""
        return People(self.table, (gain * self.X + offset).astype(np.float32))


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


def new_clinic(everyone, target, size, rng):
    """200 train; 50 more adapt, or the controls among them alone; the rest are tested."""
    everyone = everyone[rng.permutation(len(everyone))]
    model, others = trained(everyone[:200], target), everyone[200:]
    others = others.scanned(scanner(everyone, rng, size))
    local, new = others[:50], others[50:]
    controls = local[np.flatnonzero(local.table["DX"] == "CN")]
    models = {
        "as it is": model,
        "adapted": adapted(model, local),
        "on controls": adapted(model, controls, has_target=False),
    }
    found = {(when, k): v for when, own in models.items() for k, v in tested(own, new).items()}
    return found | {("flagged", ""): is_flagged(model, local)}


def _draws(count, one):
    return pd.DataFrame([one(np.random.default_rng([seed, 20])) for seed in range(count)]).mean()


def skewed(people):
    return People(people.table, np.exp(0.5 * (people.X - 20)))


def norms(real):
    sources = {
        "synthetic": lambda rng: synthetic(300, rng, patients=0),
        "synthetic, skewed": lambda rng: skewed(synthetic(300, rng, patients=0)),
    }
    if real:
        controls = real[np.flatnonzero(real.table["DX"] == "CN")]
        sources["OASIS-1"] = lambda rng: controls[rng.permutation(len(controls))]

    def one(rng):
        drawn = {name: draw(rng) for name, draw in sources.items()}
        return {
            (k, n): below_fifth_centile(own[:n], own[200:])
            for k, own in drawn.items()
            for n in (20, 200)
        }

    return _draws(100, one)


def gap(real):
    def older_half(rng):
        """Controls, of whom the older are more often called patients."""
        controls = real[np.flatnonzero(real.table["DX"] == "CN")]
        age = controls.table["Age"]
        is_called = rng.random(len(age)) < 0.05 + 0.6 * age.rank(pct=True) ** 2
        return People(controls.table.assign(DX=np.where(is_called, "AD", "CN")), controls.X)

    def one(rng):
        cohorts = {
            "no difference, 8 years older": synthetic(150, rng, older=8, ill=0),
            "no difference, 8 years older, 60 people": synthetic(60, rng, older=8, ill=0),
            "no difference, 15 years older": synthetic(150, rng, older=15, ill=0),
            "a true difference": synthetic(150, rng, older=8),
        } | ({"OASIS-1 controls, mislabelled": older_half(rng)} if real else {})
        return {name: gap_p(people, 2) <= 0.05 for name, people in cohorts.items()}

    return _draws(400, one)


def shift(real):
    def one(rng):
        sources = {"synthetic": synthetic(400, rng)}
        sources |= {"OASIS-1": real[rng.permutation(len(real))]} if real else {}
        found = {}
        for name, everyone in sources.items():
            model, others = trained(everyone[:200], "Age"), everyone[200:]
            found |= {(name, f"{n} people"): is_flagged(model, others[:n]) for n in (5, 20, 200)}
            found[name, "50, no covariates"] = is_flagged(model, others[:50], ())
            found[name, "the oldest 50"] = is_flagged(
                model, others[others.table["Age"].argsort()[-50:]]
            )
            for size in (0.25, 0.5):
                moved = others[:50].scanned(scanner(everyone, rng, size))
                found[name, f"50, shifted by {size}"] = is_flagged(model, moved)
        return found

    return _draws(200, one)


def adapt(real):
    sources = {"synthetic": ("score", lambda rng: synthetic(450, rng))}
    sources |= {"OASIS-1": ("Age", lambda rng: real)} if real else {}
    return pd.DataFrame(
        {
            (name, size): _draws(40, lambda rng: new_clinic(draw(rng), target, size, rng))  # noqa: B023
            for name, (target, draw) in sources.items()
            for size in (0, 1)
        }
    )


if __name__ == "__main__":
    data = os.environ.get("COGVOX_TEST_DATA")
    for topic in (norms, gap, shift, adapt):
        if topic.__name__ in sys.argv[1:] or not sys.argv[1:]:
            found = topic(oasis(Path(data)) if data else None)
            print(f"\n{topic.__name__}\n{found.round(3).to_string()}", flush=True)
