"""Worked values, and agreement with NetworkX."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import squareform

from cogvox.fluency.graphs import _greedy_totals, thresholded_scores, weighted_scores
from cogvox.fluency.lexical import FLOOR, frequency, frequency_scores
from cogvox.fluency.lexicon import Lexicon
from cogvox.fluency.proximity import ProximityMaps
from cogvox.fluency.similarity import Word, similarities, threshold
from cogvox.fluency.sounds import in_dictionary, pronounce, syllables
from tests.fluency.lists import list_scores

FIVE = squareform([0.9, 0.6, 0.1, 0.2, 0.7, 0.3, 0.05, 0.4, 0.8, 0.55])
SCHEME = Lexicon.from_scheme(
    pair.split(":")
    for pair in [
        *("pet:dog", "canine:dog", "pet:cat", "feline:cat"),
        *("feline:lion", "african:lion", "african:zebra", "water:whale"),
    ]
)


def words(*texts):
    return [Word(text, text, pronounce(text)) for text in texts]


def graph_scores(similarity, level=0.5):
    return weighted_scores(similarity) | thresholded_scores(similarity, level)


def test_traditional_scores():
    scores = list_scores("dog cat Dogs table lion cat", scores="raw")
    assert scores == {"raw": 3, "intrusions": 1, "repetitions": 2}


def test_frequency():
    assert list(frequency_scores([100, 10, 1]).values()) == pytest.approx([37, 111, 99, 1.11])
    assert frequency("zorblaxian") == FLOOR and 20 < frequency("dog") < 500
    once = list_scores("dog dog")["frequency_sum"]
    assert list_scores("dog dog", frequency_of="all")["frequency_sum"] == 2 * once > 0


def test_syllables():
    counts = {"cat": 1, "lion": 2, "elephant": 3, "hippopotamus": 5, "broccoli": 3, "asparagus": 4}
    assert {word: syllables(pronounce(word)) for word in counts} == counts
    assert list_scores("cat lion elephant hippopotamus")["syllables_mean"] == 2.75
    assert pronounce("polar bear") == pronounce("polar") + pronounce("bear")
    assert not in_dictionary("zorblax") and pronounce("zorblax") == "zɔɹblæks"


@pytest.mark.parametrize(
    ("text", "changes", "expected"),
    [
        ("dog cat lion zebra whale", {}, (2, 2 / 3)),
        ("dog cat lion zebra whale", {"clusters": "fluid"}, (1, 1.5)),
        ("dog table cat cat", {}, (2, 1 / 3)),
        ("dog table cat cat", {"snafu": True}, (0, 3)),
    ],
)
def test_category_clusters(text, changes, expected):
    scores = list_scores(text, lexicon=SCHEME, **changes)
    assert (scores["switching"], scores["clustering"]) == pytest.approx(expected)


def test_letter_clusters():
    for pair in ("flip flat", "sum some", "sand stand", "fat foot"):
        assert list_scores(pair, pair[0])["switching"] == 0
    assert list_scores("sun seen soap slap", "s")["switching"] == 2
    scores = list_scores("fat foot flip flat fence", "f")
    assert (scores["switching"], scores["clustering"]) == pytest.approx((2, 2 / 3))


@pytest.mark.parametrize(
    ("pair", "spelling", "sound"),
    [
        ("cat rat", 2 / 3, 2 / 3),
        ("horse mouse", 0.6, 0.25),
        ("bear hare", 0.25, 2 / 3),
        ("fair fare", 0.5, 1),
    ],
)
def test_similarity(pair, spelling, sound):
    found = [similarities(words(*pair.split()), m)[0, 1] for m in ("orthographic", "phonological")]
    assert found == pytest.approx([spelling, sound])


def test_opposite_meanings_have_no_similarity():
    vectors = [Word("", "", vector=np.array(v)) for v in ([1.0, 0], [-1.0, 0], [0.6, 0.8])]
    assert squareform(similarities(vectors, "semantic")) == pytest.approx([0, 0.6, 0])


def test_the_threshold_is_one_deviation_above_the_mean():
    pairs = np.array([2 / 3, 0, 0])
    found = threshold(words("cat", "rat", "dog"), "orthographic")
    assert found == pytest.approx(pairs.mean() + pairs.std())


def test_graph_scores_of_five_words():
    assert _greedy_totals(FIVE) == pytest.approx([2.95, 2.85, 2.55, 2.95, 2.5])
    assert graph_scores(FIVE) == pytest.approx(
        {
            "algebraic_connectivity": 1.2662543269,
            "average_degree": 0.46,
            "diameter": 0.8,
            "radius": 0.6,
            "coherence": 0.8644067797,
            "similarity_range": 0.85,
            "clustering_coefficient": 7 / 15,
            "transitivity": 0.5,
            "max_betweenness": 4,
            "ph_clustering": 1.5,
            "ph_switching": 1,
        }
    )


def test_linking_all_pairs_breaks_a_chain():
    chain = squareform([0.9, 0.1, 0.9])
    cuts = [thresholded_scores(chain, 0.5, link_all=each)["ph_switching"] for each in (False, True)]
    assert cuts == [0, 1]


def test_order_changes_only_coherence_and_clusters():
    order = [3, 0, 4, 1, 2]
    before, after = graph_scores(FIVE), graph_scores(FIVE[np.ix_(order, order)])
    changed = {name for name in before if before[name] != pytest.approx(after[name])}
    assert changed == {"coherence", "ph_clustering", "ph_switching"}


def test_equal_similarities():
    scores = weighted_scores(squareform([0.3] * 15))
    assert (scores["algebraic_connectivity"], scores["coherence"]) == pytest.approx((1.8, 1))
    assert np.isnan(weighted_scores(np.zeros((4, 4)))["coherence"])


def test_short_lists():
    assert np.isnan(list(graph_scores(squareform([0.5])).values())).all()
    empty = list_scores("")
    assert {name for name, value in empty.items() if not np.isnan(value)} == {
        *("raw", "intrusions", "repetitions", "switching"),
        *("frequency_sum", "frequency_reciprocal_sum"),
    }
    assert np.nansum(list(empty.values())) == 0


@pytest.mark.parametrize("seed", range(30))
def test_graph_scores_agree_with_networkx(seed):
    rng = np.random.default_rng(seed)
    n, level = rng.integers(3, 25), rng.uniform(0.3, 0.95)
    similarity = squareform(rng.random(n * (n - 1) // 2).round(1))  # with ties, zeros and ones
    whole = nx.complete_graph(n)
    for i, j, edge in whole.edges(data=True):
        edge.update(weight=similarity[i, j], length=1 - similarity[i, j])
    cut = nx.from_numpy_array(similarity >= level, edge_attr=None)
    expected = {
        "algebraic_connectivity": nx.laplacian_spectrum(whole)[1],
        "average_degree": 2 * whole.size("weight") / n / (n - 1),
        "diameter": nx.diameter(whole, weight="length"),
        "radius": nx.radius(whole, weight="length"),
        "clustering_coefficient": nx.average_clustering(cut),
        "transitivity": nx.transitivity(cut),
        "max_betweenness": max(nx.betweenness_centrality(cut, normalized=False).values()),
    }
    found = graph_scores(similarity, level)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_an_ica_score_is_a_dot_product_of_proximities():
    cat_dog, cat_lion, dog_lion = 1, 2, 5
    maps = ProximityMaps(
        np.array(["cat", "dog", "lion"]),
        np.array([cat_dog, cat_lion, dog_lion]),
        np.array([[0.6, 0, 0.8]]),
    )
    assert maps.scores(["dog", "cat", "lion"]) == {"ica_01": pytest.approx(1)}
    assert maps.scores(["dog", "yak", "cat"]) == {"ica_01": pytest.approx(0.3)}


def test_ica_uses_only_words_that_two_people_said():
    maps = ProximityMaps.fit([["dog", "cat", "yak"], ["cat", "lion", "dog"], ["lion", "dog"]])
    assert maps.vocabulary.tolist() == ["cat", "dog", "lion"] and maps.maps.shape == (2, 3)
