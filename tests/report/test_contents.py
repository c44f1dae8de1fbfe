import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from cogvox.report.clinic import fluency_blocks
from cogvox.report.contents import compose_report
from cogvox.report.methods import REFERENCES, methods_blocks
from cogvox.report.page import ReportFigure
from cogvox.report.people import people_blocks
from cogvox.report.run import Run
from cogvox.report.significance import significance_blocks
from cogvox.report.summary import headline_tables, plain_answers
from cogvox.report.weights import weight_blocks
from tests.report.studies import HOSTILE


@pytest.fixture(scope="module")
def images(finished):
    return compose_report(Run(finished.images.results), finished.images.spaces)


@pytest.fixture(scope="module")
def converters(finished):
    return compose_report(Run(finished.converters.results), {})


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def kinds(plates):
    return {plate.name.partition("__")[0] for plate in plates}


def changed(results, **variables):
    """The results with some variables of the root set to one value."""
    results = results.copy(deep=True)
    for name, value in variables.items():
        results[name].values[...] = value
    return results


def test_the_page_opens_with_the_numbers_of_the_tables(finished, images):
    metrics = pd.read_csv(finished.images.folder / "metrics.csv")
    r = metrics.query("model == 'gaussian_process' and correction == 'none' and metric == 'r'")
    everyone, mci = (r[r["group"] == group].iloc[0] for group in ("all", "DX=MCI"))
    opening, rest = words(images[0].partition("<main")[2]).split("Who took part", 1)
    assert "r = {value:.2f} [{ci_low:.2f}, {ci_high:.2f}]".format(**everyone) in opening
    assert "DX: MCI {n} {value:.2f}".format(**mci) in rest
    for expected in ("Synthetic cohort", "nothing about real", "Quick run", "not a medical device"):
        assert expected in opening


def test_each_kind_of_study_gets_its_figures(images, converters):
    assert kinds(images[1]) >= {"scatter", "distributions", "weights", "association"}
    assert kinds(images[1]) >= {"conversion", "trajectories", "montage", "outliers"}
    assert kinds(converters[1]) >= {"roc", "overview", "importances", "component", "fluency"}
    assert "Screening specificity" in converters[0] and "Screening" not in images[0]
    assert "cohort's own mean map" in words(images[0])


def test_diagnoses_are_in_clinical_order(images):
    assert "Everyone CN MCI AD" in words(images[0])


def test_the_same_lists_are_drawn_once(finished):
    results = finished.converters.results.copy(deep=True)
    counts = results["fluency/words"].to_dataset(inherit=False)
    results["fluency/same"], results["fluency/other"] = counts.isel(task=[0]), counts + 1
    names = [plate.name for plate in fluency_blocks(Run(results))]
    assert names == ["fluency__other", "fluency__words"]


def test_a_run_writes_its_page_and_each_figure_in_it(finished):
    page = (finished.images.folder / "report.html").read_text()
    written = {path.stem for path in (finished.images.folder / "figures").glob("*.svg")}
    assert written == set(re.findall(r'<figure id="([^"]+)"', page))
    assert written and not any(re.search(r"S\d{4}", name) for name in written)
    assert str(finished.images.folder.parent) not in page


def test_without_illustrations_maps_lie_on_the_mask(finished):
    bare = finished.images.results.drop_nodes("mean_maps")
    page, plates = compose_report(Run(bare), finished.images.spaces)
    assert "weights" in kinds(plates) and "Drawn on the analysis mask" in page
    _, plates = compose_report(
        Run(finished.converters.results.drop_nodes(["fluency", "components"])), {}
    )
    assert "roc" in kinds(plates) and not kinds(plates) & {"fluency", "component"}


def test_hostile_names_stay_text(converters):
    page, plates = converters
    assert "<img" not in page and HOSTILE in words(page)
    [bars] = [plate for plate in plates if re.match("importances.*regions", plate.name)]
    assert HOSTILE in ElementTree.fromstring(bars.svg).itertext()


def test_a_flagged_map_is_named_at_the_top(finished):
    results = finished.images.results.copy(deep=True)
    quality = results["quality/grey_matter"]
    quality["flag"].values[:] = ["", "", "an outlier", *[""] * (quality.sizes["subject"] - 3)]
    page, _ = compose_report(Run(results), finished.images.spaces)
    assert (
        "1 map of grey_matter before trusting these results: S0003." in page.split("</header>")[0]
    )


def test_a_model_that_predicts_the_mean_has_no_r_and_no_map(finished):
    results = changed(finished.images.results, constant_share=1)
    page, plates = compose_report(Run(results), finished.images.spaces)
    assert "No signal: the model predicts the mean" in page
    assert not re.search(r"\br = ", words(page))
    assert not kinds(plates) & {"weights", "distributions"}
    assert set(headline_tables(results)[0]["r [95% CI]"]) == {"no signal"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"p_value": 0.05}, "Predicted better than chance"),
        ({"p_value": 0.1}, "Not shown to beat chance"),
    ],
)
def test_the_answer_claims_no_more_than_the_test(finished, variables, expected):
    uncorrected, corrected = plain_answers(changed(finished.images.results, **variables))
    assert expected in uncorrected and expected in corrected


def test_a_negative_r_is_never_better_than_chance(finished):
    results = changed(finished.images.results, p_value=0.05)
    results["value"].values[...] = -np.abs(results["value"].values)
    assert all("Not shown to beat chance" in answer for answer in plain_answers(results))


@pytest.mark.parametrize(("count", "expected"), [(0, "not tested"), (9, "too few permutations")])
def test_the_answer_says_when_there_was_no_test(finished, count, expected):
    results = finished.images.results.copy()
    results.attrs["record"] = results.attrs["record"].replace('"planned":19', f'"planned":{count}')
    assert all(expected in answer for answer in plain_answers(results))


@pytest.mark.parametrize(
    ("difference", "p", "expected"),
    [(0.2, 0.01, "It adds"), (-0.2, 0.01, "not shown to add"), (0.2, 0.2, "not shown to add")],
)
def test_adding_to_demographics_needs_a_significant_gain(finished, difference, p, expected):
    comparison = {"comparisons/difference": difference, "comparisons/p_holm": p}
    answer, _ = plain_answers(changed(finished.images.results, **comparison))
    assert expected in answer


def test_a_dense_model_is_not_taken_for_sparse_when_some_fits_are_empty(finished):
    run = Run(changed(finished.images.results, selection=0.3))
    weights = next(
        b for b in weight_blocks(run, finished.images.spaces) if isinstance(b, ReportFigure)
    )
    assert "Haufe pattern" in weights.svg and "Selection" not in weights.svg


def test_a_perfect_classifier_has_its_distributions_drawn(finished):
    results = changed(finished.converters.results, bootstraps=1)
    results["bootstraps"].values[:, 0] = np.nextafter(1, 0)
    assert "distributions__conversion" in [
        block.name for block in significance_blocks(Run(results)) if isinstance(block, ReportFigure)
    ]


def test_the_cohort_table_describes_the_participants(finished):
    table = finished.images.schedule.cohort.table
    cells = list(people_blocks(Run(finished.images.results)))[2].cells.set_index("")
    mci = table[table["DX"] == "MCI"]
    assert cells.loc["n", "MCI"] == str(len(mci))
    assert cells.loc["Age", "MCI"].startswith(f"{mci['Age'].mean():.1f} ({mci['Age'].std():.1f})")


def test_methods_describe_and_cite_only_what_ran(finished):
    results = finished.images.results.copy()
    text = " ".join(map(str, methods_blocks(Run(results))))
    for ran in ("2 repeats of 3-fold", "19 permutations", "10 bootstrap", "Age (a natural spline)"):
        assert ran in text
    assert "Gaussian Processes for Machine Learning" in text
    assert REFERENCES["DeLong et al. 1988"] in text
    assert "elastic net" not in text and "ComBat" not in text

    study = json.loads(results.attrs["study"])
    study["analysis"]["cv"] = "loo"
    results.attrs["study"] = json.dumps(study)
    assert "leave-one-person-out" in " ".join(map(str, methods_blocks(Run(results))))


def test_illustrations_hold_the_cohort_s_own_data(finished):
    stored = finished.images.schedule.cube.sets["grey_matter"].read()
    mean = finished.images.results["mean_maps/grey_matter/mean"]
    np.testing.assert_allclose(mean, stored.mean(axis=0), rtol=1e-5)

    cohort, results = finished.converters.schedule.cohort, finished.converters.results
    correct = results["fluency/words/correct"].sel(subject=cohort.table.index[3], task="animals")
    assert correct == cohort.word_lists["words"][3].lists["animals"].scores["raw"]
    assert results["components/cortex/loading"].shape == (2, 2, 10_242)


def test_components_have_no_weights_since_each_fold_has_its_own(finished, converters):
    table = pd.read_csv(finished.converters.folder / "importances.csv")
    components = table[table["feature_set"] == "cortex"]
    assert components["weight"].isna().all() and components["association"].notna().all()
    assert table.loc[table["feature_set"] == "regions", "weight"].notna().all()
    assert "No weights are given for its 2 independent components" in words(converters[0])


def test_methods_name_the_word_lists_tasks_and_lexicon(converters):
    text = words(converters[0])
    assert "Word lists (words) for animals and letter F gave 2 scores" in text
    assert "animals were judged by cogvox's lexicon, which is model-labelled" in text
    assert "substitutes" not in text
