"""Run by the Python of adelie's own environment: prints the CPU seconds of its tuned fit.

Adelie is given its fastest settings: float32, column-major, and standardised beforehand, untimed.
"""

import sys
import time

import adelie
import numpy as np

data = np.load(sys.argv[1])
X, y, folds = data["X"], data["y"], data["folds"]
Z = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0), dtype=np.float32)
target = ((y - y.mean()) / y.std()).astype(np.float32)
start = time.process_time()
for fold in range(-1, folds.max() + 1):
    weights = (folds != fold).astype(np.float32)
    family = adelie.glm.gaussian(target, weights=weights / weights.sum())
    adelie.grpnet(Z, family, alpha=0.5, early_exit=False, progress_bar=False)
print(time.process_time() - start)
