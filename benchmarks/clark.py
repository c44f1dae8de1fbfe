"""Clark's ensemble, beside the same 44 models built from scikit-learn's parts.

Run as a module, it instead compares the ways of combining the models on synthetic cohorts.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import Row, cpu_seconds
from cogvox.models.clark_ensemble import COMBINATIONS, ClarkEnsemble
from cogvox.outcomes.ranking import auc

TRAINING = 145
SCENARIOS = {"few strong": (250, 5, 0.9), "many weak": (250, 60, 0.45), "narrow": (18, 5, 0.8)}
"""Columns, how many of them differ between the classes, and by how many SDs."""


def cohort(scenario: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Synthetic scores with shared factors; a quarter of people convert. Test rows come last."""
    columns, informative, shift = SCENARIOS[scenario]
    rng = np.random.default_rng(seed)
    y = (np.arange(TRAINING + 1000) % 4 == 0).astype(int)
    factors = rng.normal(size=(len(y), 8))[:, np.arange(columns) % 8]
    X = 0.6 * factors + 0.8 * rng.normal(size=(len(y), columns))
    X[:, :informative] += shift * y[:, None]
    return X, y


def plain_ensemble(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    scaler = StandardScaler().fit(X)
    X, new = scaler.transform(X), scaler.transform(new)
    importances = RandomForestClassifier(400, random_state=0).fit(X, y).feature_importances_
    kept = importances >= importances.mean() + importances.std(ddof=1)
    probabilities = []
    for seed, sample in enumerate([np.arange(len(y)), *rng.integers(len(y), size=(10, len(y)))]):
        for learner in (
            RandomForestClassifier(
                500, max_features=5, min_samples_split=20, min_samples_leaf=7, random_state=seed
            ),
            CalibratedClassifierCV(SVC(gamma="auto"), ensemble=False),
            GaussianNB(),
            MLPClassifier(
                (5,),
                activation="logistic",
                solver="lbfgs",
                alpha=1,
                max_iter=100,
                random_state=seed,
            ),
        ):
            learner.fit(X[sample][:, kept], y[sample])
            probabilities.append(learner.predict_proba(new[:, kept])[:, 1])
    return np.mean(probabilities, axis=0)


def rows() -> Iterator[Row]:
    X, y = cohort("few strong", seed=0)
    training, new = (X[:TRAINING], y[:TRAINING]), X[TRAINING:]

    def ours(new: np.ndarray) -> np.ndarray:
        return ClarkEnsemble().fit(*training).predict_proba(new)[:, 1]

    our_auc, peer_auc = (auc(y[TRAINING:], p) for p in (ours(new), plain_ensemble(*training, new)))
    yield Row(
        work="Clark's ensemble, 145 × 250, fit and predict 16",
        peer="scikit-learn",
        peer_seconds=cpu_seconds(lambda: plain_ensemble(*training, new[:16])),
        our_seconds=cpu_seconds(lambda: ours(new[:16])),
        remark=f"synthetic; AUC {our_auc:.3f}, peer {peer_auc:.3f}; only ours also gives held_out_",
    )


def compare_combinations(cohorts: int = 10) -> pd.DataFrame:
    """The mean AUC and Brier score on 1,000 new people."""
    results = []
    for scenario in SCENARIOS:
        for seed in range(cohorts):
            X, y = cohort(scenario, seed)
            for combine in COMBINATIONS:
                model = ClarkEnsemble(combine=combine).fit(X[:TRAINING], y[:TRAINING])
                new, probability = y[TRAINING:], model.predict_proba(X[TRAINING:])[:, 1]
                brier = np.mean((probability - new) ** 2)
                results.append((scenario, combine, auc(new, probability), brier))
    table = pd.DataFrame(results, columns=["scenario", "combine", "auc", "brier"])
    return table.groupby(["scenario", "combine"], sort=False).mean()


if __name__ == "__main__":
    print(compare_combinations().round(3))
