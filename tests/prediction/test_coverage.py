"""Do 90% intervals hold 90% of people who gave no residual? `pytest -s` prints the figures."""

import numpy as np
import pandas as pd
import pytest

from cogvox.crossval.analyses import list_analyses
from cogvox.crossval.engine import cross_validate
from cogvox.imaging.resampling import smooth_and_resample
from cogvox.imaging.space import MASK_THRESHOLD
from cogvox.models.folds import stratified_folds
from cogvox.prediction.conformal import conformal_margins, limits
from cogvox.prediction.final_model import Source, final_model, fit_on_everyone, margins_of
from cogvox.prediction.schema import SetCard
from cogvox.preprocessing.predictors import FeatureSet, Predictors
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.images.maps import read_map
from cogvox.storage.study.file import read_study
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study


def held_out(model, X, y, training, *, target="score", repeats=2, diagnosis=None):
    """Cross-validate and save a model on the training rows, and predict for the others.

    Columns that end in `_unknown` are for the same people without their diagnosis, and those that
    end in `_symmetric` for one margin about every prediction.
    """
    table = pd.DataFrame({target: y, "DX": "" if diagnosis is None else diagnosis})
    study = Study(
        participants={"table": "people.csv", "id": "ID", "diagnosis": "DX"},
        features={"set": {"table": "set.csv"}},
        analysis={"targets": [target], "models": [model]},
    )
    analysis = list_analyses(study, Cohort(table[training], None))[0]
    resampler = analysis.rows.resampler
    predictors = Predictors((FeatureSet(X[training]),), resampler.person)
    [units] = cross_validate(resampler, predictors, [analysis.learner], "repeat", range(repeats))
    source = Source(SetCard(name="set", kind="table", settings={}, width=X.shape[1]), {})
    margins = margins_of(analysis.rows, units["predicted"])
    everyone = TrainingFold(predictors, resampler.weights)
    saved = final_model(
        analysis,
        fit_on_everyone(analysis, everyone),
        [source],
        margins=margins,
        expected={},
        out_of_fold=units["predicted"],
    )

    new, found = table[~training], {}
    for suffix, columns in (("", ["DX"]), ("_unknown", [])):
        rows = zip(X[~training], saved.backgrounds(new[columns]), strict=True)
        found[suffix] = saved.table(
            new.index, [saved.predict_person({"set": x}, b) for x, b in rows]
        )
    level = min(1, 0.9 * (resampler.people + 1) / resampler.people)
    errors = np.abs(units["predicted"] - resampler.y)
    margin = np.quantile(errors, level, 1, method="inverted_cdf").mean()
    ends = (resampler.outcome.bounded(found[""]["predicted"] + side * margin) for side in (-1, 1))
    found["_symmetric"] = dict(zip(("low", "high"), ends, strict=True))
    for suffix, own in found.items():
        low, high = np.asarray(own["low"]), np.asarray(own["high"])
        new[f"covered{suffix}"] = (low <= new[target]) & (new[target] <= high)
        new[f"width{suffix}"] = high - low
    return new.assign(flagged=found[""]["flags"].str.contains("unlike").to_numpy())


def holds_in_every_group(table):
    by_group = table.groupby("DX").mean().filter(like="covered")
    widths = table.filter(like="width").mean()
    print(f"\n{by_group.assign(n=table.groupby('DX').size()).round(3)}\n{widths.round(2)}")
    assert by_group["covered"].min() >= 0.85 > by_group["covered_symmetric"].min()
    assert widths.max() <= 1.1 * widths["width_symmetric"]
    assert by_group["covered_unknown"].min() > by_group["covered_symmetric"].min()
    assert 0.87 <= table["covered_unknown"].mean() <= 0.95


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


def test_limits_are_order_statistics_of_single_repeats():
    errors = np.arange(1.0, 40)
    assert limits(errors[None], np.ones(39), 39) == (2, 38)
    assert limits(np.array([errors, errors[::-1]]), np.ones(39), 39) == (2, 38)  # their mean is 20
    visits = np.r_[errors, [1] * 9]
    assert limits(visits[None], np.r_[0.1, [1] * 38, [0.1] * 9], 39) == (2, 38)


def test_few_people_get_students_interval():
    arm = 2.131847 * np.sqrt(2.5 * 1.2)
    assert limits(np.arange(5.0)[None], np.ones(5), 5) == pytest.approx((2 - arm, 2 + arm))


def test_a_diagnosis_that_is_cut_from_the_score_is_not_used():
    rng = np.random.default_rng(0)
    y = rng.normal(size=100)
    predicted, person = (y + rng.normal(size=100))[None] / 2, np.arange(100)
    cut = conformal_margins(y, predicted, person, np.where(y < 0, "ad", "cn"))
    assert cut.diagnosis_is_cut_from_score and not cut.by_diagnosis
    judged = np.where(y + rng.normal(size=100) < 0, "ad", "cn")
    assert set(conformal_margins(y, predicted, person, judged).by_diagnosis) == {"ad", "cn"}


def test_intervals_hold_for_the_impaired_under_a_ceiling():
    tables = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        stage = rng.choice(3, 400, p=(0.5, 0.33, 0.17))
        severity = stage + 0.4 * rng.normal(size=400)
        loss = np.exp(severity) + (0.6 + 1.2 * stage) * rng.normal(size=400)
        y = np.clip(30.3 - loss, 0, 30).round()
        X = np.outer(severity, rng.normal(size=150) / 8) + rng.normal(size=(400, 150))
        settings = dict(target="MMSE", diagnosis=np.array(["CN", "MCI", "AD"])[stage])
        tables.append(held_out("gaussian_process", X, y, np.arange(400) < 200, **settings))
    holds_in_every_group(pd.concat(tables))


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


def on_oasis(X, table, *, masked=False):
    y, tables = table["MMSE"].to_numpy(), []
    diagnosis = table["CDR"].replace("2", "1").to_numpy(str)  # the two at CDR 2 join CDR 1
    folds = stratified_folds(y, None, 10, np.random.default_rng(0))
    for training in (folds != number for number in range(10)):
        own = X[:, X[training].mean(axis=0) >= MASK_THRESHOLD] if masked else X
        settings = dict(target="MMSE", repeats=3, diagnosis=table["CDR"].to_numpy(str))
        tables.append(held_out("gaussian_process", own, y, training, **settings))
    return pd.concat(tables).sort_index().assign(DX=diagnosis)


@pytest.mark.system
def test_coverage_on_oasis_maps(real_data):
    cohort = read_cohort(read_study(real_data / "oasis1/study.toml"))
    volumes = (read_map(scan).volume for scan in cohort.scans["grey_matter"])
    X = np.array([smooth_and_resample(v, smoothing_fwhm=8, voxel_size=4).ravel() for v in volumes])
    table = on_oasis(X, cohort.table, masked=True)
    holds_in_every_group(table)
    assert table["flagged"].mean() < 0.05


def test_coverage_on_oasis_thickness(real_data):
    people = pd.read_csv(real_data / "oasis1/oasis_cross-sectional.csv", index_col="ID")
    thickness = pd.read_csv(real_data / "oasis1/ants_thickness.csv", index_col=0)
    thickness.index = thickness.index.str[:13]
    people = people.loc[people.index.intersection(thickness.index)].dropna(subset="MMSE")
    X = thickness.loc[people.index].select_dtypes("number").to_numpy(np.float32)
    holds_in_every_group(on_oasis(X, people.assign(CDR=people["CDR"].map("{:g}".format))))
