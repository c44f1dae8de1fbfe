import numpy as np

from cogvox.clinical.misses import repeated_misses
from cogvox.outcomes import Score, TwoClasses


def misses_of(ids, outcome, y, predicted):
    repeats = {"predicted": np.array(predicted), "cuts": np.zeros((len(predicted), len(y), 0))}
    return repeated_misses(ids, outcome, np.array(y), repeats)


def test_only_consistent_misses_are_listed_worst_first():
    rng = np.random.default_rng(0)
    observed = rng.normal(size=100)
    predicted = observed + rng.normal(size=(10, 100))
    predicted[:, 3] += 7
    predicted[:, 8] -= 9
    predicted[:3, 5] += 12
    misses = misses_of(np.arange(100), Score(), observed, predicted)
    assert list(misses["id"]) == [8, 3]
    assert list(np.sign(misses["error"])) == [-1, 1]
    assert misses_of(np.arange(100), Score(), observed, [observed]).empty


def test_a_rare_class_is_judged_against_its_base_rate():
    observed = [1, 1, 0, 0, 0, 0, 0, 0, 0, 0]
    predicted = [[0.4, 0.05, 0.6, *[0.1] * 7]] * 5
    misses = misses_of(list("abcdefghij"), TwoClasses(), observed, predicted)
    assert list(misses["id"]) == ["b", "c"]
