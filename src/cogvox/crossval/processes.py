"""Gaussian processes in a training fold: from the cohort's own kernels, wherever that is exact."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from cogvox.crossval.fold_data import FoldData, FoldFit, KernelScore
from cogvox.models.cohort_kernels import CohortKernels, FoldKernels
from cogvox.models.cohort_process import Process, ProcessFit, fit_processes
from cogvox.models.expansion import unit_variance_metric
from cogvox.models.gaussian_process import held_out_gaussian_process, solve_gaussian_process
from cogvox.models.gram import Gram
from cogvox.models.linear import Linear, combined, moments, placed
from cogvox.models.once import once
from cogvox.preprocessing.training_fold import TrainingFold


def fit_linear_process(data: FoldData) -> FoldFit:
    if _shared_gram(data.fold):
        return _fit(data, is_linear=True)
    kernels, y = data.fold.kernels, data.y
    fit = solve_gaussian_process(kernels, y)

    def held_out() -> np.ndarray:
        fixed = data.inner_fixed if kernels.terms.size else None
        return held_out_gaussian_process(kernels, y, fit, data.inner.numbers, fixed)

    return FoldFit.of_kernels(kernels, fit, held_out)


def fit_rbf_process(data: FoldData) -> FoldFit:
    return _fit(data, is_linear=False)


def _fit(data: FoldData, *, is_linear: bool) -> FoldFit:
    fold, (batch, place) = data.fold, data.in_batch
    kernels, metric = fold.shared(("fold kernels", fold.weights.tobytes()), partial(_kernels, fold))
    terms = fold.terms if fold.terms.size else None

    def fit_batch() -> list[Process]:
        return fit_processes(kernels, terms, batch.responses, is_linear=is_linear)

    process = once(batch.fits, (fold, is_linear), fit_batch)[place]

    def held_out() -> np.ndarray:
        fixed = None if terms is None else data.inner_fixed
        return process.mean(lambda fit: fit.inner_predictions(data.inner.numbers, fixed))

    def slopes() -> np.ndarray:
        return process.mean(ProcessFit.slopes)

    @cache
    def linear() -> Linear:
        """Of a Gaussian kernel, the linear model with its mean slopes."""
        coef, mean, scale = combined(fold.blocks(), slopes(), fold.weights)
        coef *= np.square(metric)
        return Linear(coef * scale, coef, float(fold.fixed.shares @ data.y - mean @ coef))

    def kernel_score() -> KernelScore:
        features = process.mean(lambda fit: fit.features)
        return KernelScore(metric, process.widths, process.duals(), features)

    return FoldFit(
        process.mean(lambda fit: fit.predicted),
        held_out,
        process.constant,
        {"noise_ratio": process.likeliest.noise_ratio},
        linear=linear if is_linear else None,
        importances=lambda: linear().standardised,
        slopes=slopes if _shared_gram(fold) else None,
        kernel_score=None if is_linear else kernel_score,
    )


def _shared_gram(fold: TrainingFold) -> Gram | None:
    """Several sets are weighed against each other by the training rows."""
    return fold.grams[0] if len(fold.grams) == 1 else None


def _kernels(fold: TrainingFold) -> tuple[FoldKernels, np.ndarray]:
    """With what each feature is multiplied by in them."""
    width, weights = sum(fold.widths), fold.weights
    if gram := _shared_gram(fold):
        metric, weights = np.broadcast_to(1.0, width), fold.cohort_weights
    else:
        metric = np.concatenate(list(_metrics(fold))) / np.sqrt(len(fold.columns))
        blocks = fold.blocks
        gram = Gram.of(lambda: (own * metric[part] for part, own in placed(blocks())), len(weights))

    def make() -> CohortKernels:
        return CohortKernels(gram.values, width, weights, fold.person, is_resample=fold.is_resample)

    key = weights.tobytes(), fold.person.tobytes(), fold.is_resample
    return FoldKernels.of(gram.remembered(key, make), fold.weights), metric


def _metrics(fold: TrainingFold) -> Iterator[np.ndarray]:
    """One for each set, from the training rows."""
    for columns, gram in zip(fold.columns, fold.grams, strict=True):
        scale = np.concatenate([moments(block, fold.weights)[1] for block in columns()])
        yield unit_variance_metric(scale, standardise=gram is None)
