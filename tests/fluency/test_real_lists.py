"""Real lists, and SNAFU's results on them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import fluency_accuracy as accuracy
from cogvox.fluency.dictionary import is_word
from cogvox.fluency.entries import key
from cogvox.fluency.lexicon import built_in
from cogvox.fluency.lists import _text
from cogvox.storage.features.word_vectors import word_vectors
from cogvox.storage.word_lists import read_lexicon, read_word_lists, score_fluency
from cogvox.study.fluency import FluencyFeatures


@pytest.fixture(scope="module")
def folder(real_data):
    return real_data / "fluency"


@pytest.fixture(scope="module")
def snafu_files(folder):
    return {
        "schemes": {"animals": str(folder / "snafu/animals_snafu_scheme.csv")},
        "spellings": {"animals": str(folder / "snafu/animals_snafu_spellfile.csv")},
    }


@pytest.mark.parametrize("clusters", ["static", "fluid"])
@pytest.mark.parametrize(
    ("source", "file", "tasks"),
    [
        ("taler", "taler/long.csv", ["animals", "f", "a", "s"]),
        ("snafu", "snafu/snafu_sample.csv", ["animals", "vegetables"]),
    ],
)
def test_snafu_is_reproduced_on_every_list(folder, snafu_files, source, file, tasks, clusters):
    theirs = {
        "repetitions": "perseverations",
        "intrusions": "intrusions",
        "switching": f"switches_{clusters}",
        "clustering": f"cluster_size_{clusters}",
    }
    expected = {}
    for task in tasks:
        results = pd.read_csv(folder / f"snafu_results/{source}_{task}.csv")
        turn = results.groupby("id")["listnum"].rank().astype(int)
        for row, number in zip(results.to_dict("records"), turn, strict=True):
            name = task if number == 1 else f"{task}_{number}"
            expected |= {(row["id"], f"{name}_{s}"): row[c] for s, c in theirs.items() if c in row}
    columns = sorted({column for _, column in expected})
    ours = score_fluency(
        folder / file, scores=columns, snafu=True, clusters=clusters, **snafu_files
    )
    assert ours.stack().dropna().to_dict() == pytest.approx(expected)


def test_the_taler_files_are_read_as_typed(folder):
    long = read_word_lists(FluencyFeatures(fluency=str(folder / "taler/long.csv"), scores="raw"))
    scores = long.scores()
    wide = score_fluency(folder / "taler/wide_*.csv", scores="raw")
    pd.testing.assert_frame_equal(wide.loc[scores.index], scores)
    assert len(scores) == 280 and scores.filter(like="_raw").count().sum() == 1090
    assert scores.at["P204", "a_raw"] == 13  # a whole list in one cell
    assert scores.at["P223", "s_intrusions"] == 0  # a note that runs over six cells


@pytest.mark.parametrize("source", ["taler", "snafu"])
def test_the_lexicon_knows_the_animals_that_people_say(folder, snafu_files, source):
    """An animal is correctly spelt if the published scheme has it."""
    published = read_lexicon(
        "animals", FluencyFeatures(fluency="lists.csv", **snafu_files)
    ).meanings
    lists = pd.read_csv(folder / f"snafu_results/{source}_animals.csv")["items_as_scored"]
    said = [word for word in " ".join(lists).split() if word in published]
    assert np.mean([built_in("animals").find(word) is not None for word in said]) >= 0.98


def test_misspelt_animals_are_recovered_in_the_held_out_lists(folder):
    rows = accuracy.real_lists(folder, tuning=False).query("task == 'animals'")
    found = accuracy.corrections(list(rows["item"]), accuracy.published_spellings(folder))
    assert found[~found["typed"].map(key).map(is_word)]["recovered"].mean() >= 0.85
    assert found[found["changed"]]["recovered"].mean() >= 0.98


@pytest.mark.parametrize("task", ["fruits", "foods", "supermarket", "tools"])
def test_the_further_lexicons_know_what_people_say(folder, task):
    rows = pd.concat([accuracy.real_lists(folder, tuning=half) for half in (True, False)])
    assert accuracy.unknown_mentions(rows, task).mean() <= 0.05


def test_meaning_separates_the_published_subcategories(snafu_files):
    published = read_lexicon(
        "animals", FluencyFeatures(fluency="lists.csv", **snafu_files)
    ).meanings
    texts = [_text(built_in("animals").find(word) or own) for word, own in published.items()]
    vectors = np.array(list(map(word_vectors(texts).get, texts)))
    groups = [meaning.subcategories for meaning in published.values()]
    i, j = np.triu_indices(len(groups), 1)
    same = [not groups[a].isdisjoint(groups[b]) for a, b in zip(i, j, strict=True)]
    assert roc_auc_score(same, (vectors @ vectors.T)[i, j]) >= 0.77
