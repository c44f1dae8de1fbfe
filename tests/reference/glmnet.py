"""Stores R's cv.glmnet on seeded synthetic data: `python -m tests.reference.glmnet`."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from benchmarks.glmnet import cv_glmnet

FIXTURE = Path(__file__).with_name("glmnet.npz")
CASES = {
    "wide": dict(rows=120, features=2000, signal=1.0),
    "wide_weighted": dict(rows=120, features=2000, signal=1.0, weighted=True),
    "strong": dict(rows=200, features=1500, signal=4.0),
    "weak": dict(rows=150, features=3000, signal=0.3),
    "noise_weighted": dict(rows=90, features=800, signal=0.0, weighted=True),
    "narrow": dict(rows=150, features=40, signal=1.0),
    "narrow_weighted": dict(rows=150, features=40, signal=1.0, weighted=True),
}
JOINT_CASES = {
    "joint_wide": dict(rows=130, features=1500, signal=2.0),
    "joint_wide_weighted": dict(rows=160, features=1200, signal=2.0, weighted=True),
    "joint_narrow": dict(rows=150, features=40, signal=1.0),
}


def problem(*, rows, features, signal, weighted=False):
    """Smooth synthetic features in assorted units. RandomState's stream never changes."""
    rng = np.random.RandomState(rows + features + weighted)
    X = gaussian_filter1d(rng.normal(size=(rows, features)), 2, axis=1)
    X += 0.2 * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, features))
    truth = X[:, rng.choice(features, 6, replace=False)].sum(axis=1)
    y = 30 + 8 * (signal * truth / truth.std() + rng.normal(size=rows))
    weights = rng.randint(0, 4, rows).astype(float) if weighted else np.ones(rows)
    return X * rng.uniform(0.1, 10, features) + 5, y, weights, rng.permutation(rows) % 10


def joint_problem(**case):
    """The same, where age drives the score and every feature. Its terms come first."""
    X, y, weights, folds = problem(**case)
    rng = np.random.RandomState(len(y))
    age, sex = rng.normal(size=len(y)), rng.randint(0, 2, len(y))
    X += np.outer(age, X.std(axis=0) * rng.normal(size=X.shape[1]))
    return np.column_stack([70 + 8 * age, age**2, sex]), X, y + 15 * age + 4 * sex, weights, folds


def grid(X, y, weights):
    """The penalties as the method defines them, in plain float64."""
    share = weights / weights.sum()
    z = X - share @ X
    sd = np.sqrt(share @ z**2)
    largest = np.abs((share * (y - share @ y)) @ z[:, sd > 0] / sd[sd > 0]).max() / 0.5
    return largest * np.geomspace(1, 0.01 if np.count_nonzero(weights) < X.shape[1] else 1e-4, 100)


def reference(X, y, weights, folds, threshold=1e-11):
    fit = cv_glmnet(X, y, folds, weights=weights, grid=grid(X, y, weights), threshold=threshold)
    return {"penalty": fit.penalty, "errors": fit.errors, "predicted": X @ fit.coef + fit.intercept}


def joint_reference(terms, X, y, weights, folds):
    """glmnet rescales its penalty factors to sum to the number of columns."""
    design, root = np.column_stack([np.ones(len(y)), terms]), np.sqrt(weights)
    left = y - design @ np.linalg.lstsq(design * root[:, None], y * root)[0]
    both = np.hstack([terms, X])
    ratio = X.shape[1] / both.shape[1]
    settings = dict(weights=weights, threshold=1e-12, unpenalised=terms.shape[1])
    fit = cv_glmnet(both, y, folds, grid=ratio * grid(X, left, weights), **settings)
    predicted = both @ fit.coef + fit.intercept
    return {"penalty": fit.penalty / ratio, "errors": fit.errors, "predicted": predicted}


if __name__ == "__main__":
    found = {name: reference(*problem(**case)) for name, case in CASES.items()}
    found |= {name: joint_reference(*joint_problem(**case)) for name, case in JOINT_CASES.items()}
    np.savez(FIXTURE, **{f"{n}.{key}": v for n, fit in found.items() for key, v in fit.items()})
