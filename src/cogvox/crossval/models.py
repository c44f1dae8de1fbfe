"""The built-in models, each declared once: how it is fitted, what it costs, what it is called."""

from dataclasses import replace
from functools import partial

import numpy as np

from cogvox.crossval.fold_data import FoldData, FoldFit
from cogvox.crossval.model_spec import FitSize, ModelSpec, fit_model
from cogvox.crossval.processes import fit_linear_process, fit_rbf_process
from cogvox.models.clark_ensemble import ClarkEnsemble
from cogvox.models.cohort_process import WIDTHS
from cogvox.models.kernel_rvr import solve_kernel_rvr
from cogvox.models.kernels import FEW_FEATURES
from cogvox.models.linear import Linear
from cogvox.models.path.solver import load_solver, tune_elastic_net
from cogvox.models.rvr import solve_rvr
from cogvox.models.stack import elastic_net_share

_TIPPING = {
    "Tipping 2001": "Sparse Bayesian learning and the relevance vector machine. Journal of Machine "
    "Learning Research 1:211–244."
}


def decomposition_seconds(n: float) -> float:
    return 2e-4 + 7e-8 * n * n + 1.7e-10 * n**3


def kernel_seconds(n: float, p: int) -> float:
    """To make and decompose one fold's kernel."""
    decomposition = 2e-8 * n * n if p <= FEW_FEATURES * n else decomposition_seconds(n)
    return 5e-4 + 3e-9 * n * p + 1.2e-11 * n * n * p + decomposition


def _fit_elastic_net(data: FoldData) -> FoldFit:
    fold, (training, scoring) = data.fold, data.inner_weights
    fixed = [fold.fixed, *data.inner_fixed] if fold.terms.size else None
    design, weights = fold.design, np.vstack([fold.weights, training])
    squared = data.tunes_by_squares
    fit = tune_elastic_net(design, data.y, weights, scoring, fixed=fixed, squared=squared)

    def linear() -> Linear:
        standardised, coef = np.zeros((2, len(design.voxels)))
        standardised[fit.selected], coef[fit.selected] = fit.standardised, fit.coef
        return Linear(standardised, coef, fit.intercept)

    return FoldFit(
        fit.predicted,
        partial(data.inner.own, fit.held_out),
        constant=not len(fit.selected),
        details={"penalty": fit.penalties[fit.best], "selected": len(fit.selected)},
        linear=linear,
    )


def _elastic_net_seconds(size: FitSize) -> float:
    n, p = size.n, size.p
    if p <= n:  # the whole path is followed, whatever the signal
        return 5e-3 + 3e-7 * n * p
    return (3e-3 + 5e-5 * n + 1e-6 * p + 2.5e-9 * n * p) * (0.35 if size.is_permuted else 1)


ELASTIC_NET = ModelSpec(
    "elastic_net",
    "elastic net",
    "an elastic net with mixing 0.5, its penalty chosen by the mean absolute error of an inner "
    "cross-validation (Zou and Hastie 2005; Moradi et al. 2017)",
    _fit_elastic_net,
    references={
        "Zou and Hastie 2005": "Regularization and variable selection via the elastic net. Journal "
        "of the Royal Statistical Society B 67:301–320."
    },
    seconds=_elastic_net_seconds,
    load=load_solver,
    fits_terms=True,
    has_cheap_inner=True,
)


def _gaussian_process_seconds(size: FitSize) -> float:
    n = size.n
    weights = 0 if size.is_permuted else (5e-11 if size.is_unscaled else 1e-9) * n * size.p
    inner = 1e-3 + 1e-11 * n**3 if size.needs_inner else 0
    if size.is_unscaled:
        return (
            weights + inner + (1e-4 + 2.5e-10 * n * n if size.is_batched else 8e-4 + 3e-9 * n * n)
        )
    return 2e-4 + 1e-9 * n * n + weights + inner


GAUSSIAN_PROCESS = ModelSpec(
    "gaussian_process",
    "Gaussian process",
    "a Gaussian process with a linear kernel, its noise ratio set by the evidence (Rasmussen and "
    "Williams 2006)",
    fit_linear_process,
    references={
        "Rasmussen and Williams 2006": "Gaussian Processes for Machine Learning. MIT Press."
    },
    seconds=_gaussian_process_seconds,
    fits_terms=True,
    uses_kernels=True,
    copies_features=False,
    has_cheap_inner=True,
)


GAUSSIAN_PROCESS_RBF = replace(
    GAUSSIAN_PROCESS,
    name="gaussian_process_rbf",
    title="Gaussian process (RBF)",
    description="a Gaussian process with Gaussian kernels of three widths, which were weighed, and "
    "their noise ratios set, by the evidence (Rasmussen and Williams 2006)",
    about_weights="The weights of a Gaussian process (RBF) are its mean slopes, and do not show an "
    "effect that is shaped like a U.",
    fit=fit_rbf_process,
    seconds=lambda size: len(WIDTHS) * _gaussian_process_seconds(size._replace(is_unscaled=True)),
    widths=len(WIDTHS),
)


def _fit_kernel_rvr(data: FoldData) -> FoldFit:
    def predict(weights: np.ndarray) -> np.ndarray:
        return solve_kernel_rvr(data.fold.kernels_of(weights), data.y).predicted

    fit = solve_kernel_rvr(data.fold.kernels, data.y)
    return FoldFit.of_kernels(data.fold.kernels, fit, partial(data.refitted, predict))


def _kernel_rvr_seconds(size: FitSize) -> float:
    inner_kernels = (size.refits - 1) * kernel_seconds(size.n, size.p)
    return size.refits * (5e-3 + 6e-10 * size.n**3) + inner_kernels


KERNEL_RVR = ModelSpec(
    "kernel_rvr",
    "kernel RVR",
    "relevance vector regression on a linear kernel (Tipping 2001; Stonnington et al. 2010)",
    _fit_kernel_rvr,
    references=_TIPPING,
    seconds=_kernel_rvr_seconds,
    uses_kernels=True,
    copies_features=False,
)


def _fit_rvr(data: FoldData) -> FoldFit:
    X = data.fold.matrix

    def solve(weights: np.ndarray) -> tuple[Linear, np.ndarray]:
        model = solve_rvr(X, data.y, weights, data.fold.person)
        kept = np.flatnonzero(model.coef)
        return model, X[:, kept] @ model.coef[kept] + model.intercept

    model, predicted = solve(data.fold.weights)
    return FoldFit(
        predicted,
        lambda: data.refitted(lambda weights: solve(weights)[1]),
        constant=not model.coef.any(),
        details={"selected": int(np.count_nonzero(model.coef))},
        linear=lambda: model,
    )


RVR = ModelSpec(
    "rvr",
    "RVR",
    "relevance vector regression on the features (Tipping 2001)",
    _fit_rvr,
    references=_TIPPING,
    seconds=lambda size: size.refits * (0.02 + 6e-8 * size.n * size.p),
)


def _fit_stack(data: FoldData) -> FoldFit:
    process, net = fit_model(GAUSSIAN_PROCESS, data), fit_model(ELASTIC_NET, data)
    held_out = process.inner_predictions(), net.inner_predictions()
    share = elastic_net_share(data.y, *held_out, data.fold.weights)

    def blend(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (1 - share) * first + share * second

    def linear() -> Linear:
        assert process.linear and net.linear
        return process.linear().blend(net.linear(), share)

    return FoldFit(
        blend(process.predicted, net.predicted),
        lambda: blend(*held_out),
        constant=(process.constant or share == 1) and (net.constant or share == 0),
        details={"elastic_net_share": share},
        linear=linear,
    )


STACK = ModelSpec(
    "stack",
    "stack",
    "a blend of a Gaussian process and an elastic net, weighted on inner out-of-fold predictions "
    "(Rasmussen and Williams 2006; Zou and Hastie 2005)",
    _fit_stack,
    references={**GAUSSIAN_PROCESS.references, **ELASTIC_NET.references},
    seconds=lambda size: _elastic_net_seconds(size) + _gaussian_process_seconds(size),
    fits_terms=True,
    uses_kernels=True,
    load=load_solver,
    reuses_fits=True,
    has_cheap_inner=True,
)

CLARK_ENSEMBLE = replace(
    ModelSpec.of_estimator("clark_ensemble", ClarkEnsemble(random_state=None)),
    title="Clark's ensemble",
    description="an ensemble of forests, support vector machines, naive Bayes and perceptrons on "
    "features selected by a forest (Clark et al. 2016)",
    seconds=lambda size: 0.2,
    selects_demographics=True,
)

MODELS = {
    model.name: model
    for model in (
        GAUSSIAN_PROCESS,
        GAUSSIAN_PROCESS_RBF,
        ELASTIC_NET,
        KERNEL_RVR,
        RVR,
        STACK,
        CLARK_ENSEMBLE,
    )
}
"""Those that a study file can name."""

MEAN = ModelSpec(
    "mean", "training mean", "", None, seconds=lambda size: 1e-4, gives_probabilities=True
)
BASELINE = ModelSpec("baseline", "baseline", "", None, seconds=lambda size: 2e-4 * size.refits)
