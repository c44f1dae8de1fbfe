import re
from dataclasses import replace
from html import unescape

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.svm import SVC
from typer.testing import CliRunner
from upath import UPath

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.prediction.contributions import explain
from cogvox.prediction.norms import Norms
from cogvox.storage.models import load_model, write_model
from cogvox.storage.prediction.new_people import people_of_study
from cogvox.storage.study.file import read_study
from cogvox.tasks.prediction import apply_model, predict
from simulations import clinics as simulated
from tests.prediction.clinic import FEATURES, train, write_study


def text_of(page):
    body = re.sub(r"(?s)<(style|svg).*?</\1>", "", page.read_text(encoding="utf-8"))
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def assert_contributions_add_up(model, study):
    people = people_of_study(model, read_study(study))
    applied = apply_model(model, people, keeps=True)
    for number, background in enumerate(model.backgrounds(people.covariates)[:3]):
        measures = {name: values[number] for name, values in applied.measures.items()}
        for column in model.card.outcome.shown_columns:
            found = explain(model, measures, background, column)
            total = found.average + sum(own.value for own in found.contributions) + found.clipped
            assert total == pytest.approx(applied.table[column][number], abs=1e-6)
    return found, measures


def test_contributions_of_every_kind_of_features_add_up(trained, visitors):
    study = write_study(visitors, FEATURES)
    found, _ = assert_contributions_add_up(
        load_model(trained.file("every", correction="age")), study
    )
    assert {own.source for own in found.contributions} == {*FEATURES, ""}
    model = load_model(trained.file("regions"))
    found, measures = assert_contributions_add_up(model, study)
    saved = model.sets["regions"]
    expected = saved.arrays["coef"][0] * (measures["regions"] - saved.typical.mean)
    assert [own.value for own in found.contributions] == pytest.approx(expected, abs=1e-4)


def test_classes_times_and_estimators_get_pages_that_add_up(clinic, tmp_path):
    table = pd.read_csv(clinic / "people.csv")
    table["Stage"] = pd.qcut(table["MMSE"].rank(method="first"), 3, ["late", "early", "none"])
    table["Years"] = table["MMSE"].rank(method="first") / 5 + np.resize([0, 3, 1], len(table))
    table.assign(Status=np.resize([1, 1, 0, 1, 2], len(table))).to_csv(
        tmp_path / "people.csv", index=False
    )
    (tmp_path / "regions.csv").write_bytes((clinic / "regions.csv").read_bytes())
    more = (
        'baseline = ["Age"]\n[targets.onset]\ntime = "Years"\nstatus = "Status"\nevent = [1]\n'
        "competing = [2]\nhorizons = [6]\n"
    )
    study = write_study(tmp_path, ["regions"], targets=("DX", "Stage", "onset"), more=more)
    run = train(study, tmp_path / "out", {"svm": SVC()})
    leads = {
        "DX": "Probability that DX is AD",
        "Stage": "Probability that Stage is",
        "onset": "Risk of onset",
    }
    one = pd.read_csv(tmp_path / "regions.csv").head(1)
    for target, lead in leads.items():
        for name in ("gaussian_process+baseline", "svm+baseline"):
            model = load_model(run.file("regions", name, target=target))
            assert_contributions_add_up(model, study)
            model.predict(one, participants=tmp_path / "people.csv", pages=tmp_path / "pages")
            text = text_of(tmp_path / "pages" / f"{one['ID'][0]}.html")
            assert lead in text and "trained on this row" in text
            assert ("The split is an estimate" in text) == name.startswith("svm")


@pytest.mark.parametrize(("side", "sign"), [("Left", -1), ("Right", 1)])
def test_planted_atrophy_is_on_its_side(trained, visitors, tmp_path, side, sign):
    image = nib.load(min((visitors / "gm").iterdir()))
    x = nib.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.shape), 0, -1))[..., 0]
    thinned = np.where(sign * (x - x.mean()) > 8, 0.6, 1) * image.get_fdata()
    # Stored the other way round, as FSL does.
    planted = nib.Nifti1Image(thinned.astype("f4"), image.affine).slicer[::-1]
    planted.to_filename(tmp_path / "mwp1Ann.nii")
    arguments = [trained.file(), tmp_path / "mwp1Ann.nii", "--out", tmp_path / "p.csv"]
    result = CliRunner().invoke(app, ["predict", *map(str, arguments), "--pages", str(tmp_path)])
    assert result.exit_code == 0, result.exception

    deviation = nib.load(tmp_path / "Ann_deviation.nii.gz")
    low = nib.affines.apply_affine(deviation.affine, np.argwhere(deviation.get_fdata() < -3))
    assert len(low) > 10 and np.mean(sign * (low[:, 0] - x.mean()) > 0) > 0.9
    page = (tmp_path / "Ann.html").read_text(encoding="utf-8")
    lowest = re.findall(r'<tr class="low">\s*<td class="name">(\w+)', page)
    assert lowest[:4] == [side] * 4 and "<svg" in page
    text = text_of(tmp_path / "Ann.html")
    assert "research use only" in text and "do not allow for Age" in text
    assert f"Predicted MMSE {pd.read_csv(tmp_path / 'p.csv')['predicted'][0]:.1f}" in text


def test_names_stay_text_and_inside_the_folder(trained, visitors, tmp_path):
    ids = ["../<script>x</script>", "Zoë O'Neil 1.2", "NUL"]
    table = pd.read_csv(visitors / "regions.csv").head(3).assign(ID=ids)
    model, folder = load_model(trained.file("regions")), tmp_path / "pages"
    assert model.predict(table, pages=folder).equals(model.predict(table))
    pages = sorted(tmp_path.rglob("*.html"))
    assert [page.parent for page in pages] == [folder] * 3 and folder / f"{ids[1]}.html" in pages
    assert folder / "NUL.html" not in pages
    assert not any("<script" in page.read_text(encoding="utf-8") for page in pages)
    assert any(ids[0] in text_of(page) for page in pages)
    pages[-1].write_text("my notes")
    with pytest.raises(InputError, match="Nothing is overwritten"):
        model.predict(table, pages=folder)
    assert pages[-1].read_text() == "my notes"


def test_a_model_without_norms_says_what_it_lacks(trained, visitors, tmp_path):
    model = load_model(trained.file())
    kept = {k: v for k, v in model.arrays.items() if not re.search("norms|parts|population", k)}
    card = model.card.model_copy(update={"references": None, "format": 3})
    write_model(UPath(tmp_path / "old.npz"), replace(model, card=card, arrays=kept))
    scan = min((visitors / "gm").iterdir())
    table = predict(tmp_path / "old.npz", scan, pages=tmp_path)
    assert table.equals(predict(model, scan)) and "without norms" in table.attrs["notes"][0]
    text = text_of(tmp_path / f"{table['id'][0]}.html")
    assert "no centiles" in text and "What moved" in text and not list(tmp_path.glob("*.gz"))


def test_a_deviation_is_students_t_and_leaves_a_control_out():
    rng = np.random.default_rng(0)
    terms, values = rng.normal(size=(25, 2)), rng.normal(size=(25, 3)).astype("f4")
    values[:20, 2] = 0
    whole, rest = Norms.of([values], terms - terms.mean(axis=0)), slice(1, None)
    design = np.column_stack([np.ones(25), terms])
    coef, [squares], *_ = np.linalg.lstsq(design[rest], values[rest, 0])
    leverage = design[0] @ np.linalg.inv(design[rest].T @ design[rest]) @ design[0]
    t = (values[0, 0] - design[0] @ coef) / np.sqrt(squares / 21 * (1 + leverage))
    found = whole.deviations(values[0], terms[0] - terms.mean(axis=0), is_own=True)
    assert stats.norm.cdf(found[0]) == pytest.approx(stats.t.cdf(t, 21), abs=1e-4)
    assert np.isnan(found[2])


@pytest.mark.parametrize("controls", [20, 200])
@pytest.mark.parametrize("source", ["synthetic", "skewed", "gaps", "OASIS-1"])
def test_one_in_twenty_is_below_the_fifth_centile(request, source, controls):
    if source == "OASIS-1":
        everyone = simulated.oasis(request.getfixturevalue("real_data")).controls
    else:
        everyone = simulated.synthetic(2000, np.random.default_rng(0), patients=0)
    if source == "skewed":
        everyone = simulated.skewed(everyone)
    if source == "gaps":
        everyone.X[::4, :5] = everyone.X[::3, 5] = np.nan
    draws = (everyone.shuffled(np.random.default_rng(n)) for n in range(10))
    shares = [simulated.below_fifth_centile(own[:controls], own[200:260]) for own in draws]
    assert 0.03 <= np.mean(shares) <= 0.07


def test_the_means_in_a_model_do_not_give_a_lone_patient_away():
    people = simulated.synthetic(40, np.random.default_rng(0), patients=0)
    people.table.loc[7, "DX"] = "AD"
    model = simulated.trained(people, "score")
    controls, arrays = model.card.references.norms.people, model.sets["set"].arrays
    rest = (40 * arrays["typical/mean"] - controls * arrays["norms/mean"]) / (40 - controls)
    assert controls == 35 and np.abs(rest - people.X).mean(axis=1).min() > 0.5
