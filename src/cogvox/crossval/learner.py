"""A model with what the engine wraps around it: clinical columns, and the outcome's link."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from cogvox.crossval.estimators import scikit_learn
from cogvox.crossval.fold_data import FoldData, FoldFit, OutcomeData
from cogvox.crossval.joint import Adjustment, baseline_terms, fit_baseline, fit_jointly
from cogvox.crossval.model_spec import ModelSpec, fit_model
from cogvox.outcomes.outcome import AnyLink


@dataclass(frozen=True)
class OutcomeFit:
    """A model fitted to each response of an outcome, and what users see of it."""

    data: OutcomeData
    responses: list[FoldFit]
    terms: np.ndarray
    """(n, any) those of the baseline, if the link takes them."""
    link: AnyLink | None
    inner_predictions: Callable[[], np.ndarray]
    """Each training row's prediction by a model that did not see that person."""

    @property
    def predicted(self) -> np.ndarray:
        """For all rows."""
        scores = np.column_stack([*(fit.predicted for fit in self.responses), self.terms])
        return self.data.outcome.predict(scores, self.link)

    @property
    def cuts(self) -> np.ndarray:
        return self.data.outcome.cuts(self.data.y, self.inner_predictions, self.data.fold.weights)

    @property
    def constant(self) -> bool:
        """It found no signal, and predicts the same for everyone."""
        has_no_score = all(fit.constant for fit in self.responses) and not self.terms.size
        return has_no_score or bool(self.link and self.link.is_flat)

    @property
    def details(self) -> dict[str, float]:
        """What the model chose, as the mean over the responses."""
        names, count = self.responses[0].details, len(self.responses)
        return {name: sum(fit.details[name] for fit in self.responses) / count for name in names}

    def slopes(self) -> np.ndarray | None:
        """(responses, rows) what `weight_maps` can be made of later, if the model has that."""
        pairs = zip(self.responses, self.data.responses, strict=True)
        found = [fit.in_sds(fit.slopes(), data) for fit, data in pairs if fit.slopes]
        return np.array(found) if found else None

    def weight_maps(self) -> np.ndarray | None:
        """Each response's map, end to end; None if the model has no weights."""
        maps = map(FoldFit.weight_map, self.responses, self.data.responses)
        found = [weights for weights in maps if weights is not None]
        return np.concatenate(found) if len(found) == len(self.responses) else None


@dataclass(frozen=True)
class Learner:
    model: ModelSpec
    adjustment: Adjustment = field(default_factory=Adjustment)
    candidates: tuple[str, ...] = ()
    """Clinical columns that an estimator takes as further features, as Clark's ensemble does."""
    keeps_inner: bool = False
    """Whether repeats store the inner out-of-fold predictions, for a second stage to learn from."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Every clinical column that it reads."""
        return *self.adjustment.columns, *self.adjustment.preserved, *self.candidates

    def fit(self, data: OutcomeData) -> OutcomeFit:
        outcome, data = data.outcome, data.given(self.adjustment.columns)
        fits = [self._fit_response(own, alone=outcome.models_baseline) for own in data.responses]
        terms = data.fold.terms
        if outcome.models_baseline:
            terms = baseline_terms(data.fold, self.adjustment)

        @cache
        def inner_scores() -> np.ndarray:
            return np.column_stack([*(fit.inner_predictions() for fit in fits), terms])

        link = None
        has_probabilities = self.model.gives_probabilities and not self.adjustment.columns
        if outcome.needs_link(has_probabilities=has_probabilities):
            link = outcome.fit_link(data.y, inner_scores(), data.fold.weights)
        return OutcomeFit(data, fits, terms, link, lambda: outcome.predict(inner_scores(), link))

    def _fit_response(self, data: FoldData, *, alone: bool) -> FoldFit:
        """`alone` leaves the baseline's part out of the score."""
        model = self.model
        if model.fit is None and alone:
            nothing = np.zeros(len(data.y))
            return FoldFit(nothing, lambda: nothing, constant=True)
        if model.classifies:
            data = replace(data, y=(data.y > 0).astype(float), batch=None)
        if model.fit is None:
            return fit_baseline(data, self.adjustment.baseline)
        if self.adjustment.columns:
            fit = partial(fit_model, model)
            return fit_jointly(
                fit, data, self.adjustment, classifies=model.classifies, adds_baseline=not alone
            )
        if self.candidates:
            _, candidates = data.fold.terms_of(self.candidates, curved=False)
            return scikit_learn(model.estimator, data, np.hstack([data.fold.matrix, candidates]))
        return fit_model(model, data)
