"""Independent components across variables: each person is a mixture of a few maps."""

import warnings

import numpy as np

MAX_ITERATIONS = 200


def ica_maps(data: np.ndarray, components: int) -> np.ndarray:
    """FastICA (log-cosh) of `data` (people, variables), with the variables as observations.

    Returns min(`components`, rank) maps (maps, variables), those that explain most first. Each has
    unit length and its largest entry positive; people's scores are `data @ maps.T`. The search
    starts from the principal components, so it needs no seed and ignores the order of people.
    """
    # Slow to import, and only fitting needs them.
    from scipy.linalg import eigh
    from sklearn.decomposition import fastica
    from sklearn.exceptions import ConvergenceWarning

    data = np.asarray(data, dtype=float)
    if data.size == 0 or components < 1:
        return np.empty((0, data.shape[1]))
    centred = data - data.mean(axis=1, keepdims=True)
    largest = max(len(data) - components, 0), len(data) - 1
    variances, people = eigh(centred @ centred.T, subset_by_index=largest)
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[::-1]
    if kept.size == 0:
        return np.empty((0, data.shape[1]))
    spread = np.sqrt(variances[kept])
    principal = _largest_positive((people[:, kept] / spread).T @ centred)
    with warnings.catch_warnings():
        # Near-Gaussian directions never settle, and any rotation of them spans the same space.
        warnings.simplefilter("ignore", ConvergenceWarning)
        _, rotation, _ = fastica(
            principal.T * np.sqrt(data.shape[1]),
            whiten=False,
            w_init=np.eye(kept.size),
            max_iter=MAX_ITERATIONS,
            compute_sources=False,
        )
    order = np.argsort(-(rotation**2 @ variances[kept]), kind="stable")
    return _largest_positive(rotation[order] @ principal)


def _largest_positive(maps: np.ndarray) -> np.ndarray:
    peaks = maps[np.arange(len(maps)), np.abs(maps).argmax(axis=1)]
    return maps * np.sign(peaks)[:, None]
