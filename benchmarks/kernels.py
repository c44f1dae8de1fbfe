"""One outer fold of the Gaussian process and the relevance models, on synthetic grey matter.

Needs `fastrvm` on the Python path, and Rscript with glmnet on PATH.
"""

import time
from collections.abc import Callable, Iterator

import fastrvm
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, WhiteKernel
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import StandardScaler

from benchmarks.glmnet import cv_glmnet
from benchmarks.measure import Row, cpu_seconds
from cogvox.models.gaussian_process import solve_gaussian_process
from cogvox.models.kernel_rvr import solve_kernel_rvr
from cogvox.models.kernels import Kernels
from cogvox.models.rvr import solve_rvr
from cogvox.synthetic.cohort import synthetic_features

TRAINED = 725
PERMUTATIONS = 99


def rows() -> Iterator[Row]:
    X, table = synthetic_features()
    y = table["RAVLT_immediate"].to_numpy(float)
    weights = (np.arange(len(y)) < TRAINED).astype(float)
    train, test = slice(TRAINED), slice(TRAINED, None)
    size = f"{TRAINED} × {X.shape[1]:,}"

    def kernels() -> Kernels:
        return Kernels(lambda: [(0, X)], weights)

    def peer_fold(peer) -> Callable[[], np.ndarray]:
        def predict() -> np.ndarray:
            Z = StandardScaler().fit(X[train]).transform(X).astype(float) / np.sqrt(X.shape[1])
            return peer.fit(Z[train], y[train]).predict(Z[test])

        return predict

    def compare(work, name, peer, ours, target) -> Row:
        start = time.process_time()
        theirs = peer()
        peer_seconds = time.process_time() - start
        errors = [root_mean_squared_error(y[test], found) for found in (ours()[test], theirs)]
        remark = "held-out RMSE {:.2f}; the peer's {:.2f}".format(*errors)
        return Row(work, name, peer_seconds, cpu_seconds(ours), target, remark)

    process = compare(
        f"Gaussian process, one fold, {size}",
        "scikit-learn",
        peer_fold(GaussianProcessRegressor(DotProduct() + WhiteKernel(), normalize_y=True)),
        lambda: solve_gaussian_process(kernels(), y).predicted,
        target=30,
    )
    yield process

    def permuted() -> None:
        shared, rng = kernels(), np.random.default_rng(0)
        for _ in range(PERMUTATIONS):
            solve_gaussian_process(shared, rng.permutation(y))

    yield Row(
        f"Gaussian process, per fit, {PERMUTATIONS} permutations sharing a fold",
        process.peer,
        process.peer_seconds,
        cpu_seconds(permuted) / PERMUTATIONS,
        remark="the peer's time is that of its fit above",
    )

    prepared = kernels()
    (gram,) = prepared.grams

    def from_kernel() -> np.ndarray:
        peer = fastrvm.RVR(kernel="precomputed", fit_intercept=True).fit(gram[train], y[train])
        return gram[test][:, peer.relevance_] @ peer.dual_coef_[0] + peer.intercept_

    yield compare(
        f"Kernel RVR, {TRAINED} rows, given the kernel",
        "fastrvm",
        from_kernel,
        lambda: solve_kernel_rvr(prepared, y).predicted,
        target=60,
    )
    yield compare(
        f"Kernel RVR, one fold, {size}",
        "fastrvm",
        peer_fold(fastrvm.RVR(kernel="linear", fit_intercept=True)),
        lambda: solve_kernel_rvr(kernels(), y).predicted,
        target=60,
    )

    yield Row(
        f"RVR on voxels, one fold, {size}",
        "cv.glmnet, as a yardstick",
        cv_glmnet(X[train], y[train], np.arange(TRAINED) % 10).seconds,
        cpu_seconds(lambda: solve_rvr(X, y, weights)),
        target=5,
    )
