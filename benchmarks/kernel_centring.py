"""Whether kernel RVR should centre its kernel: `python -m benchmarks.kernel_centring`.

Prints the table in docs/models.md. Needs the real test data in COGVOX_TEST_DATA.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from benchmarks.oasis import oasis_problems
from cogvox.models.folds import stratified_folds
from cogvox.models.kernel_rvr import TOLERANCE
from cogvox.models.linear import moments, reciprocal
from cogvox.models.relevance import find_relevance
from cogvox.synthetic.cohort import synthetic_features

REPEATS, FOLDS = 3, 10


def problems() -> Iterator[tuple[str, np.ndarray, pd.Series]]:
    for signal in (1, 2):
        X, table = synthetic_features(people=300, voxels=8000, signal=signal)
        yield f"synthetic maps, signal {signal}", X, table["RAVLT_immediate"]

    yield from oasis_problems()


def cross_validate(X: np.ndarray, y: np.ndarray, *, centred: bool) -> tuple[float, float]:
    """Mean Q², and mean share of relevance vectors."""
    q2, shares = [], []
    for repeat in range(REPEATS):
        folds = stratified_folds(y, None, FOLDS, np.random.default_rng(repeat))
        predicted = np.empty(len(y))
        for fold in range(FOLDS):
            train = folds != fold
            mean, scale = moments(X, train.astype(float))
            Z = (X - mean * centred) * reciprocal(scale)
            design = Z @ Z[train].T
            design -= design[train].mean(axis=0)  # the intercept
            found = find_relevance(design[train].T, y[train], tolerance=TOLERANCE)
            kept, intercept = design[:, found.kept], y[train].mean()
            dual = found.posterior_mean(kept[train], y[train] - intercept, np.ones(train.sum()))
            predicted[~train] = kept[~train] @ dual + intercept
            shares.append(len(found.kept) / train.sum())
        q2.append(r2_score(y, predicted))
    return float(np.mean(q2)), float(np.mean(shares))


if __name__ == "__main__":
    print("| features | score | people | centred | uncentred |\n|---|---|---|---|---|")
    for name, features, scores in problems():
        known = scores.notna().to_numpy()
        X, y = features[known], scores[known].to_numpy(float)
        cells = ("{:.3f} ({:.0%})".format(*cross_validate(X, y, centred=c)) for c in (True, False))
        print("|", " | ".join([name, str(scores.name), str(len(y)), *cells]), "|", flush=True)
