"""Small synthetic studies with confounds, from their files to their sentences."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from upath import UPath

from cogvox.errors import InputError
from cogvox.report.summary import plain_answers
from cogvox.storage import open_results
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.cluster.client import dask_client
from cogvox.tasks.gather import gather_results
from cogvox.tasks.ingest import build_cube
from cogvox.tasks.prediction import predict
from cogvox.tasks.schedule import schedule_study
from cogvox.tasks.units import compute_units

PEOPLE = 120
ROLES = 'diagnosis = "DX"\ncontrols = "CN"\n'
ON_AGE = '[corrections.age]\nconfounds = ["Age"]\nfit_on = "controls"\n'


@pytest.fixture(scope="module")
def client():
    with dask_client(workers=1) as client:
        yield client


class Clinic:
    """Patients are eight years older, and most come from the later sites."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.rng = rng = np.random.default_rng(0)
        self.site = np.arange(PEOPLE) % 3
        self.patient = rng.random(PEOPLE) < np.array([0.15, 0.5, 0.85])[self.site]
        years = rng.normal(70, 6, PEOPLE) + 8 * self.patient
        self.age = (years - years.mean()) / years.std()
        self.table = pd.DataFrame(
            {
                "ID": [f"P{number:03}" for number in range(PEOPLE)],
                "DX": np.where(self.patient, "AD", "CN"),
                "Age": years.round(1),
                "Site": np.array(["Aberdeen", "Bergen", "Cork"])[self.site],
            }
        )

    def noise(self, *features):
        return self.rng.normal(size=(PEOPLE, *features))

    def schedule(self, sets, *, roles="", settings="", target="Score", estimators=None, **columns):
        self.table.assign(**columns).to_csv(self.folder / "people.csv", index=False)
        sections = ""
        for name, X in sets.items():
            features = pd.DataFrame(X, self.table["ID"]).add_prefix("region").round(4)
            features.to_csv(self.folder / f"{name}.csv")
            sections += f'[features.{name}]\ntable = "{name}.csv"\n'
        counts = {"repeats": 1, "permutations": 19, "bootstraps": 10, "folds": 5}
        counts = "".join(f"{k} = {v}\n" for k, v in counts.items() if f"{k} =" not in settings)
        (self.folder / "study.toml").write_text(
            f'[participants]\ntable = "people.csv"\nid = "ID"\n{roles}{sections}'
            f'[analysis]\ntargets = "{target}"\nmodels = "gaussian_process"\n{counts}{settings}'
        )
        study, store = read_study(self.folder / "study.toml"), UPath(self.folder / "store")
        cohort = read_cohort(study)
        cube = build_cube(self.client, study, cohort, store)
        return schedule_study(study, cohort, cube, store, estimators)

    def run(self, *arguments, **options):
        schedule = self.schedule(*arguments, **options)
        self.out = self.folder / f"run{len(list(self.folder.glob('run*')))}"
        compute_units(self.client, schedule)
        gather_results(self.client, schedule, UPath(self.out))
        self.answers = plain_answers(open_results(self.out / "results.zarr"))
        page = re.sub(r"<[^>]*>", " ", (self.out / "report.html").read_text())
        self.page = " ".join(html.unescape(page).split())

    def metric(self, metric, model="gaussian_process", correction="none", group="all", **labels):
        table = pd.read_csv(self.out / "metrics.csv")
        labels |= dict(metric=metric, model=model, correction=correction, group=group)
        [row] = table[(table[list(labels)] == pd.Series(labels)).all(axis=1)].to_dict("records")
        return row


@pytest.fixture
def clinic(client, tmp_path):
    return Clinic(client, tmp_path)


def test_only_the_papers_correction_makes_noise_predict(clinic):
    paper = ON_AGE.replace(".age]", ".moradi]") + 'variant = "paper"\n'
    score = clinic.age + 0.5 * clinic.noise()
    clinic.run({"mri": clinic.noise(800)}, roles=ROLES, settings=ON_AGE + paper, Score=score)
    assert clinic.metric("r", correction="age")["value"] < 0.15
    for correction in ("moradi", "moradi+negative_control"):
        assert clinic.metric("r", correction=correction)["value"] > 0.5
    assert "better than chance" not in " ".join(clinic.answers)
    assert "The paper's variant" in clinic.answers[2] and "negative control" in clinic.answers[2]
    assert not list((clinic.out / "models").glob("*negative_control*"))


def test_a_feature_that_tracks_age_adds_to_the_baseline_in_either_order(clinic):
    signal, gene = clinic.noise(), clinic.rng.choice(["e3/e3", "e3/e4", "e4/e4"], PEOPLE)
    sets = {"mri": (4 * clinic.age + signal)[:, None], "other": clinic.noise(3)}
    score = signal + (gene == "e4/e4") + 0.3 * clinic.noise()
    answers = []
    for order in (sets, dict(reversed(sets.items()))):
        clinic.run(order, settings='baseline = ["Age", "APOE"]\n', Score=score, APOE=gene)
        answers.append(sorted(clinic.answers))
    assert answers[0] == answers[1]
    assert "It adds to the baseline (Age and APOE)" in answers[0][0]
    assert "not shown to add to the baseline" in answers[0][1]
    assert clinic.metric("q2", "gaussian_process+baseline", features="mri")["value"] > 0.88
    assert 0.05 < clinic.metric("q2", "baseline")["value"] < 0.3


def test_a_scanner_that_tracks_the_diagnosis_is_not_a_finding(clinic):
    X = clinic.noise(40) + clinic.rng.normal(size=(3, 40))[clinic.site]
    clinic.run({"mri": X}, roles='site = "Site"\nage = "Age"\n', target="DX")
    pooled, within = clinic.metric("auc"), clinic.metric("auc", group="within Site")
    assert pooled["value"] > 0.65 and clinic.metric("auc", "site")["value"] > 0.65
    assert within["value"] < pooled["value"] - 0.1
    assert within["p_value"] == pooled["p_value_within_Site"] > 0.05
    [answer] = clinic.answers
    assert f"Not shown to beat chance within Site, with AUC = {within['value']:.2f}" in answer
    assert (
        "Site alone gives AUC" in answer
        and "not shown to add to the baseline (Age and Site)" in answer
    )


@pytest.mark.parametrize(
    "setting", ['cv = "site"', 'fold_column = "Site"', 'permute_within = "Site"']
)
def test_a_p_within_strata_stands_beside_the_r_within_them(clinic, setting):
    own = clinic.noise()
    X = (3 * clinic.site + own)[:, None] + clinic.noise(10)
    roles = 'site = "Site"\n' * setting.startswith("cv")
    score = 3 * clinic.site + own + 1.5 * clinic.noise()
    clinic.run({"mri": X}, roles=roles, settings=f"{setting}\n", Score=score)
    predicted = pd.read_csv(clinic.out / "predictions.csv").query("model == 'gaussian_process'")
    pairs = predicted[["observed", "predicted"]]
    r = (pairs - pairs.groupby(clinic.site).transform("mean")).corr().iloc[0, 1]
    assert clinic.metric("r", group="within Site")["value"] == pytest.approx(r)
    assert clinic.metric("r")["value"] > r + 0.2
    assert clinic.metric("r")["tested_group"] == "within Site"
    assert f"better than chance within Site, with r = {r:.2f}" in clinic.answers[0]


def test_rows_without_a_site_are_no_site_of_their_own(clinic):
    X = clinic.noise(40) + clinic.rng.normal(size=(3, 40))[clinic.site]
    site = clinic.table["Site"].where(np.arange(PEOPLE) >= 40, np.resize(["", "Unknown"], PEOPLE))
    score = 4 * clinic.site + 2 * clinic.noise()
    clinic.run({"mri": X}, roles='site = "Site"\n', Score=score, Site=site)
    within = clinic.metric("r", group="within Site")
    assert within["n"] == 80 and within["value"] < 0.2 and clinic.metric("r")["value"] > 0.7
    assert "40 of 120 rows have no Site" in clinic.page
    assert pd.read_csv(clinic.out / "importances.csv")["association_p"].min() > 0.05


def test_numbered_sites_are_groups_and_the_reading_is_shown(clinic):
    diagnosis = clinic.table["DX"].where(np.arange(PEOPLE) >= 10, "Control")
    settings = f'baseline = ["Age", "Site"]\n{ON_AGE}'
    columns = dict(Score=clinic.noise(), Site=np.arange(PEOPLE) % 10, DX=diagnosis)
    notes = clinic.schedule(
        {"mri": clinic.noise(3)}, roles=ROLES, settings=settings, **columns
    ).cohort.notes
    assert "Age as a quantity, Site as 10 groups" in " ".join(notes)
    assert "the patients are 10 'Control'" in " ".join(notes)


def test_a_model_without_signal_says_so_of_each_prediction(clinic):
    score = clinic.noise()
    X = clinic.noise(5)
    X -= np.outer(score, score @ X) / (score @ score)
    clinic.run({"mri": X}, settings="permutations = 0\nbootstraps = 0\n", Score=score)
    [model] = (clinic.out / "models").glob("*gaussian_process.npz")
    assert predict(model, clinic.folder / "mri.csv")["flags"].str.contains("no signal").all()


def test_held_out_sites_are_compared_within_themselves(clinic):
    own = clinic.noise()
    score = 3 * clinic.site + clinic.age + own + clinic.noise()
    roles, settings = 'site = "Site"\nage = "Age"\n', 'cv = "site"\npermutations = 0\n'
    clinic.run({"mri": own[:, None] + clinic.noise(5)}, roles=roles, settings=settings, Score=score)
    before, after = (
        clinic.metric("q2", f"{model}demographics+site", group="within Site")["value"]
        for model in ("", "gaussian_process+")
    )
    assert f"Q² within Site goes from {before:.2f} to {after:.2f}" in clinic.answers[0]
    assert f"a change of {after - before:.2f}" in clinic.answers[0] and 0 < before < after


def test_missing_five_cases_is_no_certainty(clinic):
    rare = np.where(np.arange(PEOPLE) < 5, "AD", "CN")
    clinic.run(
        {"mri": clinic.noise(3)}, settings="permutations = 0\ncut = 0.9\n", target="DX", DX=rare
    )
    found = clinic.metric("sensitivity")
    assert (found["value"], found["ci_high"]) == (0, pytest.approx(0.4345, abs=1e-3))


def test_harmonising_removes_the_site_and_preserves_what_is_named(clinic):
    age = clinic.age + clinic.site
    X = clinic.noise(40) + age[:, None] + 2 * clinic.rng.normal(size=(3, 40))[clinic.site]
    settings = (
        'permutations = 0\nbootstraps = 0\n[corrections.bare]\nharmonise = "Site"\n'
        '[corrections.kept]\nharmonise = "Site"\npreserve = ["Years"]\n'
    )
    clinic.run({"mri": X}, settings=settings, Score=age + 0.3 * clinic.noise(), Years=age)
    bare, kept = (clinic.metric("q2", correction=name)["value"] for name in ("bare", "kept"))
    assert bare < 0.5 and kept > 0.9
    assert "ComBat (Johnson et al. 2007), preserving Years" in clinic.page


def test_what_is_skipped_is_said_and_not_described(clinic):
    settings = (
        'permutations = 19\nbootstraps = 0\ncv = "site"\nsubsets = { patients = "AD" }\n'
        + ON_AGE.replace('"Age"', '"Weight"')
        + '[corrections.own]\nconfounds = ["Score"]\n[corrections.sites]\nharmonise = "Site"\n'
    )
    score = clinic.noise()
    X = score[:, None] + clinic.noise(5)
    clinic.run(
        {"mri": X},
        roles=ROLES + 'site = "Site"\n',
        settings=settings,
        Score=score,
        Weight=clinic.noise(),
    )
    opening, methods = clinic.page.split("Who took part")[1], clinic.page.split("We predicted")[1]
    methods = methods.partition("TRIPOD+AI checklist")[0]
    for sentence in (
        "For Score in the subset patients, the correction age is skipped: there are no controls.",
        "For Score, the correction own is skipped: it has only Score, which is the target.",
        "the correction sites cannot harmonise 120 of 120 rows when they are tested",
    ):
        assert sentence in opening and sentence in methods
    assert "For Score, the correction age, in each training fold" in methods
    assert "correction own, in each" not in methods and "bootstrap" not in methods
    assert "Paper's p" not in clinic.page


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", {"sensitivity": (0.55, 0.9), "specificity": (0.55, 0.9)}),
        ("cut = 0.3", {"cut": (0.2999, 0.3001)}),
        ("cut = { sensitivity = 0.9 }", {"sensitivity": (0.85, 0.96), "specificity": (0.05, 0.55)}),
        ('cut = "f"', {"sensitivity": (0.9, 1.01), "specificity": (-0.01, 0.4)}),
    ],
)
def test_the_cut_follows_its_rule_and_is_shown(clinic, setting, expected):
    case = np.arange(PEOPLE) % 5 > 0
    X = 0.6 * case[:, None] + clinic.noise(4)
    settings = f"permutations = 0\n{setting}\n"
    clinic.run({"mri": X}, settings=settings, target="DX", DX=np.where(case, "AD", "CN"))
    for name, (low, high) in expected.items():
        assert low < clinic.metric(name)["value"] < high, name
    assert f"Cut at a probability of {clinic.metric('cut')['value']:.2f}" in clinic.answers[0]
    assert re.search(r"recognises \d+% \[\d+%, \d+%\] of those who are 'AD'", clinic.answers[0])
    [model] = (clinic.out / "models").glob("*gaussian_process.npz")
    found = predict(model, clinic.folder / "mri.csv")
    assert list(found["called"] == "AD") == list(found["predicted"] >= found["cut"])


def test_predictions_keep_to_the_scores_range_and_strange_ones_are_flagged(clinic):
    health = clinic.noise()
    X = health[:, None] + 0.5 * clinic.noise(12)
    scores = np.clip(28 + 3 * health + clinic.noise(), 0, 30).round()
    settings = "permutations = 0\nbootstraps = 0\n"
    clinic.run({"mri": X}, roles=ROLES, settings=settings, target="MMSE", MMSE=scores)
    assert pd.read_csv(clinic.out / "predictions.csv")["predicted"].max() == 30

    rows = pd.read_csv(clinic.folder / "mri.csv").head(3)
    rows.iloc[1, 1:] += 0.01
    rows.iloc[2, 1:] = -7.0 + 0.1 * np.arange(12)
    rows.assign(DX=["CN", "ad", ""]).to_csv(clinic.folder / "new.csv", index=False)
    [model] = (clinic.out / "models").glob("*gaussian_process.npz")
    found = predict(model, clinic.folder / "new.csv")
    assert "trained on this row" in found["flags"][0] and found["flags"][1] == ""
    assert "outside the scores of training" in found["flags"][2]
    assert list(found["diagnosis_low"].notna()) == [True, True, False]
    assert (found["low"] < found["high"]).all()


def test_a_users_linear_estimator_has_weights(clinic):
    X = clinic.noise(6) * [1, 10, 100, 1, 1, 1]
    case = np.where(X[:, 2] / 100 + 0.3 * clinic.noise() > 0, "AD", "CN")
    estimators = {
        "ridge": make_pipeline(StandardScaler(), Ridge()),
        "components": make_pipeline(StandardScaler(), PCA(6, whiten=True), LogisticRegression()),
        "curved": make_pipeline(StandardScaler(), SVR()),
    }
    settings = "permutations = 0\nbootstraps = 0\n"
    clinic.run({"mri": X}, settings=settings, target="DX", estimators=estimators, DX=case)
    table = pd.read_csv(clinic.out / "importances.csv").dropna(subset="weight")
    best = table.groupby("model").first()
    assert best["feature_name"].to_dict() == dict.fromkeys(
        ("components", "gaussian_process", "ridge"), "region2"
    )
    assert best["weight"]["ridge"] == pytest.approx(best["weight"]["gaussian_process"], rel=0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('baseline = ["ID"]\n', "ID has 120 labels"),
        ('baseline = ["Tau"]\n', "100 of 120 rows lack a value, most often Tau"),
        ('baseline = ["Agee"]\n', "Did you mean 'Age'"),
        ("cut = 1.5\n", 'expected "youden", "f", a probability'),
        ('[corrections.c]\nharmonise = "Site"\npreserve = "DX"\n', "names the diagnosis"),
        ('[corrections.c]\nconfounds = "Age"\npreserve = "Tau"\n', "concerns `harmonise`"),
    ],
)
def test_settings_that_cannot_work_are_refused(clinic, settings, message):
    tau = np.where(np.arange(PEOPLE) < 20, clinic.noise(), np.nan)
    with pytest.raises(InputError, match=message):
        clinic.schedule(
            {"mri": clinic.noise(3)}, roles=ROLES, settings=settings, Score=clinic.noise(), Tau=tau
        )
