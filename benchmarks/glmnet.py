"""R's cv.glmnet, the reference and the yardstick. Needs Rscript with glmnet on PATH."""

import subprocess
import tempfile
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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in inputs.items():
            if values is not None:
                np.ascontiguousarray(values, dtype=float).tofile(folder / file)
        subprocess.run(["Rscript", "-e", SCRIPT], cwd=folder, check=True, stderr=subprocess.DEVNULL)
        seconds, penalty = np.fromfile(folder / "summary")
        coef = np.fromfile(folder / "coef")
        return GlmnetFit(seconds, penalty, coef[0], coef[1:], np.fromfile(folder / "errors"))
