import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from upath import UPath

from cogvox.errors import CogvoxError, InputError
from cogvox.fluency.scorer import FluencyScorer
from cogvox.storage.features import word_vectors
from cogvox.storage.prediction.model_settings import portable
from cogvox.storage.word_lists import read_word_lists
from cogvox.study.fluency import FluencyFeatures
from cogvox.synthetic.fluency import fluency_cohort


@pytest.fixture(scope="module")
def lists():
    lists = fluency_cohort().lists
    return lists[lists["id"] <= "S040"]


@pytest.fixture(scope="module")
def settings(lists, tmp_path_factory):
    file = tmp_path_factory.mktemp("lists") / "lists.csv"
    lists.to_csv(file, index=False)
    return FluencyFeatures(fluency=str(file))


@pytest.fixture(scope="module")
def people(settings):
    return list(read_word_lists(settings).people.values())


@pytest.fixture(scope="module")
def scorer(settings, people):
    return FluencyScorer(settings).fit(people[:30])


def test_five_tasks_give_315_scores(scorer, people):
    scores = scorer.transform(people)
    long_enough = [all(len(own.words) > 2 for own in person.lists.values()) for person in people]
    assert scores.shape == (40, 315) and np.isfinite(scores).all(axis=1).tolist() == long_enough
    assert len(set(scorer.get_feature_names_out())) == 315


def test_scores_do_not_depend_on_who_else_is_in_the_file(
    scorer, people, lists, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    lists[lists["id"] == "S040"].to_csv(tmp_path / "one.csv", index=False)
    alone = read_word_lists(FluencyFeatures(fluency=str(tmp_path / "one.csv"))).people["S040"]
    np.testing.assert_allclose(
        scorer.transform([alone])[0], scorer.transform(people)[-1], atol=1e-6
    )
    assert len({person.digest for person in people}) == 40


def test_the_order_of_training_people_does_not_matter(settings, scorer, people):
    other = FluencyScorer(settings).fit(people[29::-1])
    np.testing.assert_allclose(other.transform(people), scorer.transform(people), atol=1e-6)


@pytest.mark.parametrize("n", [1, 5])
def test_a_small_training_set_gives_the_same_columns(settings, scorer, people, n):
    small = FluencyScorer(settings).fit(people[:n])
    names = small.get_feature_names_out().tolist()
    assert names == scorer.get_feature_names_out().tolist()
    ica = small.transform(people[-1:])[0, names.index("animals_ica_01") :][:20]
    assert np.isfinite(ica).tolist() == [n > 1 and at < n for at in range(20)]


def test_the_state_needs_no_pickle(settings, scorer, people):
    file = io.BytesIO()
    np.savez(file, **scorer.state())
    restored = FluencyScorer.from_state(settings, np.load(io.BytesIO(file.getvalue())))
    np.testing.assert_array_equal(restored.transform(people), scorer.transform(people))


def test_a_worker_needs_no_dictionary_or_language_model(settings, scorer, people):
    script = """
import pickle, sys
sys.modules.update(dict.fromkeys(["wordfreq", "gruut_lang_en", "onnxruntime", "huggingface_hub"]))
from cogvox.fluency.scorer import FluencyScorer
settings, people = pickle.load(sys.stdin.buffer)
print(FluencyScorer(settings).fit(people[:30]).transform(people)[-1].sum(), people[0].digest)
"""
    sent = pickle.dumps((settings, people))
    total, digest = subprocess.check_output([sys.executable, "-c", script], input=sent).split()
    assert float(total) == pytest.approx(scorer.transform(people)[-1].sum())
    assert digest.decode() == people[0].digest


def test_named_columns_equal_those_of_the_full_set(settings, scorer, people):
    names = ["animals_raw", "f_phonological_transitivity", "s_ica_03"]
    few = settings.model_copy(update={"scores": tuple(names)})
    assert FluencyScorer(few).get_feature_names_out().tolist() == names
    own = list(read_word_lists(few).people.values())
    columns = [scorer.get_feature_names_out().tolist().index(name) for name in names]
    found = FluencyScorer(few).fit(own[:30]).transform(own)
    np.testing.assert_array_equal(found, scorer.transform(people)[:, columns])


def test_an_unknown_column_is_refused():
    with pytest.raises(InputError, match="Did you mean 'animals_switching'"):
        FluencyScorer(FluencyFeatures(fluency="lists.csv", scores=["animals_switches"]))


def test_without_a_language_model_only_semantic_scores_are_missing(
    settings, scorer, people, tmp_path
):
    without = settings.model_copy(update={"model_folder": str(tmp_path)})
    lists = read_word_lists(without)
    own = list(lists.people.values())
    assert "holds no language model" in " ".join(lists.notes)
    scores = FluencyScorer(without).fit(own[:30]).transform(own)
    semantic = np.char.find(scorer.get_feature_names_out(), "semantic") > 0
    assert np.isnan(scores[:, semantic]).all()
    np.testing.assert_array_equal(scores[:, ~semantic], scorer.transform(people)[:, ~semantic])
    with pytest.raises(CogvoxError, match="fitted with semantic scores"):
        scorer.transform(own)


def test_a_saved_model_finds_its_language_model_without_holding_the_path(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "_assets", lambda: UPath(tmp_path / "cache"))
    monkeypatch.setattr(word_vectors, "_from_hub", lambda: (UPath(__file__),) * 2)
    monkeypatch.setattr(word_vectors, "_embed", lambda texts, model, _: {texts[0]: np.ones(2)})
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text(name)
    word_vectors.word_vectors(["dog"], folder=str(tmp_path))
    saved, _ = portable(FluencyFeatures(fluency="lists.csv", model_folder=str(tmp_path)))
    assert tmp_path.name not in str(saved)
    assert list(word_vectors.word_vectors(["cat"], folder=saved["model_folder"])) == ["cat"]
    (tmp_path / "model.onnx").write_text("another model")
    with pytest.raises(CogvoxError, match="not on this machine"):
        word_vectors.word_vectors(["cat"], folder=saved["model_folder"])
