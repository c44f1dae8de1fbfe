import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from cogvox.models.forest import forest_probability, grow_forest


@pytest.mark.parametrize(("min_split", "min_leaf"), [(2, 1), (20, 7)])
def test_agrees_with_scikit_learn(min_split, min_leaf):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(450, 12))
    X[:, 1], X[:, 11] = X[:, 1].round(), 0
    y = (X[:, 0] + X[:, 1] + X[:, 2] ** 2 + rng.normal(size=450) > 1.5).astype(int)
    limits = {"min_samples_split": min_split, "min_samples_leaf": min_leaf}
    peer = RandomForestClassifier(800, max_features=3, random_state=0, **limits).fit(
        X[:150], y[:150]
    )
    forest = grow_forest(
        X[:150], y[:150], np.ones(150), rng,
        trees=4000, candidates=3, min_split=min_split, min_leaf=min_leaf,
    )  # fmt: skip
    difference = forest_probability(forest, X) - peer.predict_proba(X)[:, 1]
    assert np.sqrt(np.mean(difference**2)) < 0.02
    assert forest["importances"] == pytest.approx(peer.feature_importances_, abs=0.025)
    assert len(forest["feature"]) / 4000 == pytest.approx(
        np.mean([tree.tree_.node_count for tree in peer.estimators_]), rel=0.02
    )


def test_weights_set_the_share_in_a_leaf():
    y, X = np.arange(200) % 2, np.zeros((200, 2))
    forest = grow_forest(X, y, 1 + 2 * y, np.random.default_rng(0), trees=200, candidates=1)
    assert forest_probability(forest, X[:1]) == pytest.approx([0.75], abs=0.01)
    assert not forest["importances"].any()
