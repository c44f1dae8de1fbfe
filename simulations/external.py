"""Do the intervals of a saved model's validation, and of the conversion's discriminant, cover?"""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit

from cogvox.clinical import discriminant
from cogvox.crossval.resampling import Resampler
from cogvox.models.folds import stratified_folds
from cogvox.outcomes import Score, TwoClasses
from cogvox.prediction.external import external_metrics

PEOPLE, EVERYONE = 100, 200_000
DESIGNS = ("validation, score", "validation, classes", "discriminant")
_CHECKED = ("r", "q2", "mae", "auc", "brier", "sensitivity", "specificity")


def _draw(people, rng, outcome):
    """A fixed model's predictions, and the truth: a skewed score, or a third who are cases."""
    signal = rng.normal(size=people)
    latent = 0.6 * signal + 0.8 * rng.normal(size=people)
    if outcome.classes:
        return (latent > 0.43).astype(float), expit(1.3 * signal - 0.9)
    return np.clip(np.round(31.3 - 3 * np.exp(-0.75 * latent)), 0, 30), 27.3 + 1.8 * signal


@cache
def _truth(outcome, cuts):
    y, predicted = _draw(EVERYONE, np.random.default_rng(0), outcome)
    scores = outcome.score(y, {"predicted": predicted, "cuts": np.array(cuts)}, np.ones(EVERYONE))
    return dict(zip((metric.name for metric in outcome.metrics), scores, strict=True))


def covered(design, seed):
    """For each metric, whether one cohort's interval holds its value in the whole population."""
    outcome = Score() if design.endswith("score") else TwoClasses()
    rng, cuts = np.random.default_rng([seed, 17]), np.array([0.33, 0.1] if outcome.classes else [])
    truth = _truth(outcome, tuple(cuts))
    y, predicted = _draw(PEOPLE, rng, outcome)
    if design == "discriminant":  # its cut is its own, so only its AUC has a known value
        folds = np.array([stratified_folds(y, None, 10, rng) for _ in range(5)])
        found = discriminant.evaluate(
            predicted[None, None, :, None], y.astype(int), folds, seed=seed
        )
        _, low, high, _ = discriminant.summarise(found)[0]
        return {"auc": bool(low <= truth["auc"] <= high)}
    card = SimpleNamespace(outcome=outcome, cuts=cuts, labels={})
    table = pd.DataFrame({"predicted": predicted, "low": predicted - 5, "high": predicted + 5})
    resampler = Resampler(y, np.arange(PEOPLE), outcome, seed=seed)
    found = external_metrics(card, resampler, table, {"all": np.ones(PEOPLE, bool)})
    return {
        row.metric: bool(row.ci_low <= truth[row.metric] <= row.ci_high)
        for row in found[found["metric"].isin(_CHECKED)].itertuples()
    }
