"""Do 90% intervals hold 90% of people who gave no residual? `pytest -s` prints the figures."""

import numpy as np
import pandas as pd
import pytest

from cogvox.imaging.resampling import smooth_and_resample
from cogvox.imaging.space import MASK_THRESHOLD
from cogvox.prediction.conformal import conformal_margin
from cogvox.prediction.freezing import Source, freeze
from cogvox.prediction.schema import SetCard
from cogvox.storage.cohort import read_cohort
from cogvox.storage.images import read_map
from cogvox.storage.study_file import read_study
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study
from cogvox.validation.analyses import list_analyses
from cogvox.validation.engine import cross_validate
from cogvox.validation.folds import stratified_folds
from cogvox.validation.predictors import FeatureSet, Predictors, TrainingFold


def held_out(model, X, y, training, *, target="score", repeats=2):
    """Cross-validate and freeze a model on the training rows, and predict for the others."""
    study = Study(
        participants={"table": "people.csv", "id": "ID"},
        features={"set": {"table": "set.csv"}},
        analysis={"targets": [target], "models": [model]},
    )
    cohort = Cohort(pd.DataFrame({target: y[training]}), None)
    analysis = list_analyses(study, cohort)[0]
    sample = analysis.population.sample
    predictors = Predictors((FeatureSet(X[training]),), sample.person, np.empty((len(sample.y), 0)))
    [units] = cross_validate(sample, predictors, [analysis.learner], "repeat", range(repeats))
    source = Source(SetCard(name="set", kind="table", settings={}, width=X.shape[1]), {})
    everyone = TrainingFold(predictors, sample.weights)
    saved = freeze(analysis, everyone, [source], out_of_fold=units["predicted"], expected={})
    [background] = saved.backgrounds(pd.DataFrame(index=[0]))
    outcomes = [saved.outcome({"set": row}, background) for row in X[~training]]
    table = saved.table(np.flatnonzero(~training), outcomes).set_index("id")
    return table.assign(
        covered=(table["low"] <= y[~training]) & (y[~training] <= table["high"]),
        width=table["high"] - table["low"],
        flagged=table["flags"] != "",
    )


def simulated_coverage(model, people, noise, cohorts):
    tables = []
    for seed in range(cohorts):
        rng = np.random.default_rng(seed)
        factors = rng.normal(size=(people + 200, 5))
        X = factors @ rng.normal(size=(5, 150)) + 2 * rng.normal(size=(people + 200, 150))
        y = {
            "normal": factors[:, 0] + rng.normal(size=len(X)),
            "ceiling": np.clip(28 + 2 * factors[:, 0] - rng.exponential(3, len(X)), 0, 30).round(),
            "no signal": rng.standard_t(3, len(X)),
        }[noise]
        target, training = "MMSE" if noise == "ceiling" else "score", np.arange(len(X)) < people
        tables.append(held_out(model, X.astype(np.float32), y, training, target=target))
    covered = np.array([table["covered"].mean() for table in tables])
    print(f"\n{model}, {people} people, {noise}: {covered.mean():.3f}, SD {covered.std():.3f}")
    return covered.mean()


def test_the_margin_is_the_conformal_order_statistic_of_single_repeats():
    errors = np.arange(1.0, 20)
    opposed = np.array([errors, -errors])  # their mean makes no error at all
    assert conformal_margin(np.zeros(19), opposed, np.ones(19)) == 18
    visits = np.r_[errors, [1] * 9]
    assert conformal_margin(np.zeros(28), visits[None], np.r_[0.1, [1] * 18, [0.1] * 9]) == 18


def test_coverage_in_simulation():
    assert 0.87 <= simulated_coverage("gaussian_process", 80, "normal", 15) <= 0.94


@pytest.mark.system
@pytest.mark.parametrize(
    ("model", "people", "noise"),
    [
        ("gaussian_process", 30, "normal"),
        ("gaussian_process", 150, "normal"),
        ("gaussian_process", 100, "ceiling"),
        ("gaussian_process", 100, "no signal"),
        ("kernel_rvr", 60, "normal"),
        ("elastic_net", 60, "normal"),
    ],
)
def test_coverage_in_many_simulations(model, people, noise):
    assert 0.87 <= simulated_coverage(model, people, noise, 30) <= 0.94


@pytest.mark.system
def test_coverage_on_oasis(real_data):
    cohort = read_cohort(read_study(real_data / "oasis1/study.toml"))
    volumes = (read_map(scan).volume for scan in cohort.scans["grey_matter"])
    X = np.array([smooth_and_resample(v, smoothing_fwhm=8, voxel_size=4).ravel() for v in volumes])
    y, tables = cohort.table["MMSE"].to_numpy(), []
    folds = stratified_folds(y, None, 10, np.random.default_rng(0))
    for training in (folds != number for number in range(10)):
        masked = X[:, X[training].mean(axis=0) >= MASK_THRESHOLD]
        tables.append(held_out("gaussian_process", masked, y, training, target="MMSE", repeats=3))
    table = pd.concat(tables).sort_index().assign(CDR=cohort.table["CDR"].to_numpy())
    print(table.groupby("CDR")["covered"].agg(["size", "sum", "mean"]))
    print(table[["covered", "width", "flagged"]].mean())
    assert 0.87 <= table["covered"].mean() <= 0.94
    assert table["flagged"].mean() < 0.05
