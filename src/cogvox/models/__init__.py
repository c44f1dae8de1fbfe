"""Estimators for scikit-learn, and the solvers behind them."""

from importlib import import_module
from typing import Any

# Imported on first use: numba and scikit-learn would slow down every command.
_MODULES = {
    "ClarkEnsemble": "clark_ensemble",
    "ElasticNetRegressor": "elastic_net",
    "GaussianProcess": "gaussian_process",
    "GaussianProcessRBF": "gaussian_process_rbf",
    "KernelRVR": "kernel_rvr",
    "RVR": "rvr",
    "Stack": "stack",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
