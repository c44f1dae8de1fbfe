"""R's cv.glmnet, the reference and the yardstick. Needs Rscript with glmnet on PATH."""

import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SCRIPT = """
suppressMessages(library(glmnet))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); x <- matrix(read("x"), nrow = length(y))
grid <- if (file.exists("grid")) read("grid") else NULL
seconds <- system.time(fit <- cv.glmnet(
  x, y, weights = read("weights"), foldid = read("folds") + 1, lambda = grid, alpha = 0.5,
  type.measure = "mae", thresh = read("threshold"), penalty.factor = read("factors")
))
writeBin(c(sum(seconds[1:2]), fit$lambda.min), "summary")
writeBin(as.vector(coef(fit, s = "lambda.min")), "coef")
writeBin(as.vector(fit$cvm), "errors")
"""


COX_SCRIPT = """
suppressMessages({library(glmnet); library(survival)})
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- Surv(read("time"), read("event")); x <- matrix(read("x"), nrow = nrow(y))
first <- read("first")
seconds <- system.time(fit <- cv.glmnet(
  x, y, family = "cox", foldid = read("folds") + 1, alpha = 0.5, penalty.factor = read("factors"),
  nlambda = first, lambda.min.ratio = 0.01^((first - 1) / 99)
))
writeBin(c(sum(seconds[1:2]), as.vector(coef(fit, s = "lambda.min"))), "result")
"""


BINOMIAL_SCRIPT = """
suppressMessages(library(glmnet))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); x <- matrix(read("x"), nrow = length(y))
folds <- read("folds") + 1
seconds <- system.time(cv.glmnet(x, y, family = "binomial", foldid = folds, alpha = 0.5))
writeBin(sum(seconds[1:2]), "result")
"""


@dataclass(frozen=True)
class GlmnetFit:
    seconds: float
    penalty: float
    intercept: float
    coef: np.ndarray
    errors: np.ndarray


def cv_glmnet(X, y, folds, *, weights=None, grid=None, threshold=1e-7, unpenalised=0) -> GlmnetFit:
    """The first `unpenalised` columns have `penalty.factor = 0`.

    `threshold` defaults to glmnet's own; `seconds` is the CPU time of the call alone.
    """
    inputs = {
        "x": np.asarray(X).T,
        "y": y,
        "folds": folds,
        "weights": np.ones(len(y)) if weights is None else weights,
        "grid": grid,
        "threshold": [threshold],
        "factors": np.arange(X.shape[1]) >= unpenalised,
    }
    with _ran(SCRIPT, inputs) as folder:
        seconds, penalty = np.fromfile(folder / "summary")
        coef = np.fromfile(folder / "coef")
        return GlmnetFit(seconds, penalty, coef[0], coef[1:], np.fromfile(folder / "errors"))


def cv_glmnet_cox(X, time, event, folds, *, unpenalised=0, penalties=45):
    """The CPU seconds and the coefficients, over the first `penalties` of its default 100."""
    inputs = {"x": np.asarray(X).T, "time": time, "event": event, "folds": folds}
    inputs |= {"factors": np.arange(X.shape[1]) >= unpenalised, "first": [penalties]}
    with _ran(COX_SCRIPT, inputs) as folder:
        result = np.fromfile(folder / "result")
    return result[0], result[1:]


def cv_glmnet_binomial_seconds(X, y, folds) -> float:
    with _ran(BINOMIAL_SCRIPT, {"x": np.asarray(X).T, "y": y, "folds": folds}) as folder:
        return np.fromfile(folder / "result")[0]


@contextmanager
def _ran(script, inputs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in inputs.items():
            if values is not None:
                np.ascontiguousarray(values, dtype=float).tofile(folder / file)
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True, stderr=subprocess.DEVNULL)
        yield folder
