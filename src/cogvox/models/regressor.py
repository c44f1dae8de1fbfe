"""The scikit-learn interface of the models."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

FLOATS = (np.float64, np.float32)


class Regressor(RegressorMixin, BaseEstimator):
    def _validate(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
        """Checked arrays. A float32 or float64 X is not copied; y and the weights are float64."""
        features, target = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        weights = np.ones(len(target))
        if sample_weight is not None:
            weights = check_array(
                sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
            )
        if weights.shape != target.shape:
            raise ValueError(f"sample_weight has shape {weights.shape}; expected {target.shape}.")
        if weights.min() < 0 or weights.max() == 0:
            raise ValueError("sample_weight must not be negative, nor zero for every row.")
        check_consistent_length(target, groups)
        persons = None if groups is None else np.asarray(groups)
        return features, target.astype(np.float64), weights, persons


class LinearRegressor(Regressor):
    """Predicts `X @ coef_ + intercept_`, in the units of the data. Subclasses supply `_fit`."""

    coef_: np.ndarray
    intercept_: float

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, and return the estimator.

        Parameters
        ----------
        X : array of shape (rows, features)
            No value may be missing.
        y : array of shape (rows,)
            The scores.
        sample_weight : array of shape (rows,), optional
            Each row's weight; 0 leaves it out.
        groups : array of shape (rows,), optional
            Each row's person, if some have several.
        """
        self.coef_, self.intercept_ = self._fit(*self._validate(X, y, sample_weight, groups))
        return self

    def _fit(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted scores (rows,), for `X` (rows, features)."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=FLOATS) @ self.coef_ + self.intercept_
