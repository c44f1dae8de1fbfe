"""The conversion classifier of Clark et al. (2016): select variables, then combine 44 models."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cogvox.models.clark_learners import LEARNERS, fit_learners, learner_outputs
from cogvox.models.folds import person_numbers, stratified_folds, visit_weights
from cogvox.models.forest import grow_forest
from cogvox.models.links import platt

BAGS = 10
SELECTION_TREES = 400
LEARNER_TREES = 500
REHEARSAL_TREES = 100
"""For forests that only serve `held_out_`, where several are averaged for each row."""
SVM = LEARNERS.index("svm")
COMBINATIONS = ("mean", "out_of_fold_stack", "in_sample_stack")


class ClarkEnsemble(ClassifierMixin, BaseEstimator):
    """A forest, an SVM, naive Bayes and a perceptron, each on the data and on ten bootstrap bags.

    Missing values become the training mean, and columns are standardised.

    Parameters
    ----------
    threshold : float
        The learners see the columns whose forest importance has a z score of at least this, and
        never fewer than two.
    combine : str
        `"mean"` averages the 44 probabilities. The others are an L1-penalised logistic regression
        on them: `"out_of_fold_stack"` learns from held-out predictions, and `"in_sample_stack"`
        (the paper's) from predictions of the rows that the models were fitted to.
    random_state : int or RandomState or None
        Seeds the bags, the forests and the perceptrons.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The labels, sorted.
    feature_importances_ : array of shape (features,)
        Gini importances in the selection forest.
    selected_ : array of shape (features,)
        True for the columns that the learners see.
    held_out_ : array of shape (rows,)
        Each training row's probability of `classes_[1]`, from the bags that lack its person.
        Selection is redone within each bag, since it alone can fit noise.

    Examples
    --------
    >>> from cogvox.models import ClarkEnsemble
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(50, 8, random_state=0)
    >>> ClarkEnsemble().fit(X[:40], y[:40]).predict_proba(X[40:]).shape
    (10, 2)
    """

    def __init__(
        self,
        *,
        threshold: float = 1.0,
        combine: Literal["mean", "out_of_fold_stack", "in_sample_stack"] = "mean",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.threshold = threshold
        self.combine = combine
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None = None) -> Self:
        """Select the columns and fit the 44 models; return the estimator.

        Parameters
        ----------
        X : array of shape (rows, features)
            NaN is a missing value.
        y : array of shape (rows,)
            Labels of two classes.
        groups : array of shape (rows,), optional
            Each row's person, whose rows stay together and count once in all.
        """
        if self.combine not in COMBINATIONS:
            raise ValueError(f"combine is {self.combine!r}; expected one of {COMBINATIONS}.")
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            found = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise ValueError(f"Only binary classification is supported. The target has {found}.")
        self.scaler_ = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        X = self.scaler_.set_output(transform="default").fit_transform(X)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        person = person_numbers(groups, len(y))
        weights = visit_weights(person)
        bags = weights * _draw_bags(y, person, rng)
        self.feature_importances_, self.selected_ = self._select(
            X, y, weights, rng, SELECTION_TREES
        )
        self.learners_ = [
            fit_learners(X[w > 0][:, self.selected_], y[w > 0], w[w > 0], rng, trees=LEARNER_TREES)
            for w in (weights, *bags)
        ]
        held_out = self._rehearse(X, y, weights, bags, rng)

        self.stack_ = None
        if self.combine == "in_sample_stack":
            self.stack_ = _fit_stack(self._probabilities(X).reshape(len(X), -1), y, person)
        elif self.combine == "out_of_fold_stack":
            self.stack_ = _fit_stack(held_out, y, person)
        self.held_out_ = self._combined(np.repeat(held_out[:, None], BAGS + 1, axis=1))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """The probabilities (rows, 2) of `classes_`, for `X` (rows, features)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        probability = self._combined(self._probabilities(self.scaler_.transform(X)))
        return np.column_stack([1 - probability, probability])

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The likelier class (rows,), for `X` (rows, features)."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _select(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        trees: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each column's importance, and whether it is kept."""
        importances, selected = np.zeros(X.shape[1]), np.zeros(X.shape[1], bool)
        varying = np.flatnonzero(np.ptp(X, axis=0) > 1e-9)
        if not len(varying):
            # The learners need a column; from a constant one they learn the base rate.
            selected[0] = True
            return importances, selected
        candidates = int(np.sqrt(len(varying)))
        forest = grow_forest(X[:, varying], y, weights, rng, trees=trees, candidates=candidates)
        found = importances[varying] = forest["importances"]
        selected[varying[np.argsort(-found, kind="stable")[:2]]] = True
        if len(varying) > 2 and found.any():
            selected[varying] |= found >= found.mean() + self.threshold * found.std(ddof=1)
        return importances, selected

    def _rehearse(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        bags: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Select and learn within each bag; the learners' mean out-of-bag probabilities (n, 4).

        The SVMs' shared sigmoid (Platt scaling) is fitted here, on their out-of-bag margins.
        """
        outputs = np.empty((len(y), BAGS, len(LEARNERS)))
        for number, bag in enumerate(bags):
            rows = bag > 0
            _, kept = self._select(X[rows], y[rows], bag[rows], rng, REHEARSAL_TREES)
            learners = fit_learners(
                X[rows][:, kept], y[rows], bag[rows], rng, trees=REHEARSAL_TREES
            )
            outputs[:, number] = learner_outputs(learners, X[:, kept])
        out = bags.T == 0
        # Only the sole member of a class is in every bag, and nothing can be said of them.
        counts = out.sum(axis=1, keepdims=True)
        share, unknown = out / np.maximum(counts, 1), counts == 0
        base_rate = np.average(y, weights=weights)
        self.platt_ = platt(y, (share * outputs[..., SVM]).sum(axis=1), weights)
        return np.einsum("nb,nbl->nl", share, self._calibrated(outputs)) + unknown * base_rate

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        """(n, 11, 4): every base model's probability for standardised rows."""
        outputs = [learner_outputs(learners, X[:, self.selected_]) for learners in self.learners_]
        return self._calibrated(np.stack(outputs, axis=1))

    def _calibrated(self, outputs: np.ndarray) -> np.ndarray:
        slope, intercept = self.platt_
        return np.where(
            np.arange(len(LEARNERS)) == SVM, expit(slope * outputs + intercept), outputs
        )

    def _combined(self, probabilities: np.ndarray) -> np.ndarray:
        if self.stack_ is None:
            return probabilities.mean(axis=(1, 2))
        if self.combine == "out_of_fold_stack":
            probabilities = probabilities.mean(axis=1)
        return expit(
            self.stack_[0] + probabilities.reshape(len(probabilities), -1) @ self.stack_[1:]
        )


def _draw_bags(y: np.ndarray, person: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(bags, n): how often each row's person is drawn. Everyone sits out one bag by design."""
    people = person.max() + 1
    sits_out = stratified_folds(y, person, BAGS, rng)
    bags = np.empty((BAGS, len(y)))
    for number in range(BAGS):
        eligible = sits_out != number
        if len(np.unique(y[eligible])) < 2:
            eligible[:] = True
        needed = np.minimum(np.bincount(y[eligible]), 2)
        while True:
            drawn = rng.choice(np.unique(person[eligible]), people)
            bags[number] = np.bincount(drawn, minlength=people)[person]
            if (np.bincount(y, bags[number], minlength=2) >= needed).all():
                break
    return bags


def _fit_stack(probabilities: np.ndarray, y: np.ndarray, person: np.ndarray) -> np.ndarray | None:
    """The intercept, then the weights; None if a class is too small to choose a penalty."""
    folds = min(10, *(len(np.setdiff1d(person[y == k], person[y != k])) for k in (0, 1)))
    if folds < 2:
        return None
    centre = probabilities.mean(axis=0)
    stack = LogisticRegressionCV(
        Cs=np.logspace(-2, 2, 9),
        l1_ratios=(1,),
        cv=list(StratifiedGroupKFold(folds).split(probabilities, y, person)),
        scoring="neg_log_loss",
        solver="liblinear",
        intercept_scaling=100,  # liblinear penalises the intercept; this makes that negligible
        random_state=0,
        use_legacy_attributes=False,
    ).fit(probabilities - centre, y, sample_weight=visit_weights(person))
    return np.append(stack.intercept_ - centre @ stack.coef_[0], stack.coef_[0])
