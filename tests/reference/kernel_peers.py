"""Stores what fastrvm 0.1.5 and neuroCombat 0.2.12 make of seeded synthetic data.

With both installed: `python -m tests.reference.kernel_peers`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FIXTURE = Path(__file__).with_name("kernel_peers.npz")
REGRESSIONS = {
    "few_features": dict(rows=60, features=5),
    "more_features": dict(rows=120, features=15),
    "wide": dict(rows=100, features=300, factors=5),
    "wider": dict(rows=150, features=1000, factors=8),
}
NEW_ROWS = 50


def regression(*, rows, features, factors=0):
    """Training features and scores, and new features, standardised by the training rows."""
    rng = np.random.RandomState(rows + features)
    X = rng.normal(size=(rows + NEW_ROWS, features))
    X += rng.normal(size=(len(X), factors)) @ rng.normal(size=(factors, features))
    X = (X - X[:rows].mean(axis=0)) / X[:rows].std(axis=0)
    signal = X[:rows] @ rng.normal(size=features)
    y = signal / signal.std() + 0.3 * rng.normal(size=rows)
    return X[:rows], y - y.mean(), X[rows:]


def sites():
    """Features with site shifts and gains, age and sex (n, 2), and each row's site."""
    rng = np.random.RandomState(0)
    number = rng.permutation(np.repeat([0, 1, 2], [30, 22, 8]))
    confounds = np.column_stack([rng.randint(60, 85, 60) + 3.0 * number, rng.randint(0, 2, 60)])
    X = rng.normal(size=(60, 40)) * rng.uniform(0.5, 2, (3, 40))[number]
    X += rng.normal(0.3, 0.7, (3, 40))[number] + confounds @ rng.normal(0, 0.1, (2, 40))
    return X * rng.uniform(0.1, 3, 40) + 10, confounds, np.array(["a", "b", "c"])[number]


if __name__ == "__main__":
    from fastrvm import RVR
    from neuroCombat import neuroCombat

    stored = {}
    for name, case in REGRESSIONS.items():
        X, y, new = regression(**case)
        stored[name] = RVR(kernel="linear", fit_intercept=True).fit(X, y).predict(new)
    X, confounds, site = sites()
    table = pd.DataFrame({"site": site, "age": confounds[:, 0], "sex": confounds[:, 1]})
    stored["combat"] = neuroCombat(X.T, table[["site"]], "site")["data"].T
    with_confounds = neuroCombat(X.T, table, "site", ["sex"], ["age"])
    stored["combat_with_confounds"] = with_confounds["data"].T
    np.savez_compressed(FIXTURE, **{key: value.astype("f4") for key, value in stored.items()})
