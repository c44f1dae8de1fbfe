"""A saved model adapted to another clinic, and what that gains for people it has not seen."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogvox.crossval.resampling import Resampler
from cogvox.models.folds import person_numbers, stratified_folds
from cogvox.outcomes.metrics import measured
from cogvox.prediction.cohort_check import comparisons, diagnosed_as_control
from cogvox.prediction.conformal import TAIL, conformal_margins, limits
from cogvox.prediction.demographics import Demographics
from cogvox.prediction.model import Background, Prediction, SavedModel
from cogvox.prediction.person import set_deviations
from cogvox.prediction.recalibration import FEWEST_OF_A_KIND, Recalibration, recalibrate, widened
from cogvox.prediction.scanner import for_scanner
from cogvox.prediction.schema import FORMAT, Adaptation
from cogvox.preprocessing.coding import round_range

FEWEST_PEOPLE = 20
FOLDS, RESAMPLES = 10, 500
LOW_CENTILES = "controls_below_5th_centile"


@dataclass(frozen=True)
class Clinic:
    """The local people, as `model` reads them."""

    model: SavedModel
    covariates: pd.DataFrame
    measures: Mapping[str, np.ndarray]
    """By feature set, (rows, features)."""
    resampler: Resampler
    has_target: bool

    @cached_property
    def is_control(self) -> np.ndarray:
        return diagnosed_as_control(self.model.card, self.covariates) == 1

    @property
    def lacks_patients(self) -> bool:
        references = self.model.card.references
        return bool(references and references.has_patients and self.is_control.all())

    @property
    def controls_alone(self) -> bool:
        """Healthy people's errors would mislead a model of a score that illness lowers."""
        card = self.model.card
        is_age = card.labels["target"] == card.roles.get("age")
        return not self.has_target or (self.lacks_patients and not is_age)

    def adapted(self, weights: np.ndarray) -> SavedModel:
        """Learned from the rows with weight."""
        person = self.resampler.person
        rows = np.flatnonzero(weights > 0)
        rows = rows[np.unique(person[rows], return_index=True)[1]]
        model, shifts = for_scanner(
            self.model, self.covariates, self.measures, rows, self.is_control
        )
        sizes = {name: own.size for name, own in shifts.items() if not own.spread}
        changes = [f"a shift of {size:.2f} SDs is taken out of {n}" for n, size in sizes.items()]
        for name in shifts:
            before, after = (own.sets[name].arrays["norms/sd"] for own in (self.model, model))
            if not np.array_equal(before, after, equal_nan=True):
                changes.append(f"the norms of {name} take the local spread")
        update, more, score_range = (
            self._calibration(model, weights) if self.has_target else Recalibration({}, [])
        )
        record = Adaptation(
            people=len(rows),
            controls_alone=self.controls_alone,
            shifts=sizes,
            changes=(*changes, *more),
            ranges=self._ranges(rows) if "link" in update else {},
            score_range=score_range,
        )
        update |= {"adaptation": record, "format": FORMAT}
        return replace(model, card=model.card.model_copy(update=update))

    def notes(self, adapted: SavedModel) -> Iterator[str]:
        """What was done, and what could not be."""
        card, record = adapted.card, adapted.card.adaptation
        assert record
        who = f"{record.people} local {'controls' if record.controls_alone else 'people'}"
        nothing = "nothing is changed, since they do not differ from training beyond chance"
        yield f"From {who}: {'; '.join(record.changes) or nothing}."
        if record.controls_alone or self.lacks_patients:
            yield "Controls cannot show how well the model does for your patients."
        elif not (card.outcome.is_quantity or card.link):
            yield "This classifier gives its own probabilities, which are not recalibrated."
        elif len(classes := card.outcome.classes):
            counts = np.bincount(self.resampler.y.astype(int), self.resampler.weights, len(classes))
            if counts.min() < FEWEST_OF_A_KIND:
                yield f"Too few are '{classes[counts.argmin()]}' to recalibrate the probabilities."
        if card.knows_only_controls and not self.is_control.any():
            yield (
                "The model knows only controls, so everyone here was taken as one. If some are "
                "patients, their gap is adapted away: name `diagnosis` and `controls`."
            )
        if not card.references:
            yield (
                f"A model saved by cogvox {card.cogvox} cannot tell a scanner's shift, so none is "
                "taken out. Run its study again to allow that."
            )
        elif record.shifts and card.references.has_patients and not self._allows_for_diagnosis:
            yield (
                f"Without a {card.roles['diagnosis']} as in training for most people, the shift "
                "includes any difference in how ill they are, and so do the centiles of pages."
            )

    @property
    def _allows_for_diagnosis(self) -> bool:
        compared = comparisons(self.model, self.covariates, np.arange(len(self.covariates)))
        diagnosis = self.model.card.roles["diagnosis"]
        return all(diagnosis in own.allowed_for for own in compared.values())

    def gains(self) -> pd.DataFrame:
        """Each metric `before` and `after`, with a 95% interval for the change.

        Everything that adapting learns is learned again without each fold.
        """
        resampler, rows = self.resampler, np.arange(len(self.covariates))
        rng = np.random.default_rng(resampler.seed)
        folds = stratified_folds(
            resampler.outcome.ordering(resampler.y), resampler.cluster, FOLDS, rng
        )
        parts = [
            self._results(self.adapted(resampler.weights * (folds != fold)), rows[folds == fold])
            for fold in np.unique(folds)
        ]
        order = np.argsort(np.argsort(folds, kind="stable"))
        after = {name: np.concatenate([own[name] for own in parts])[order] for name in parts[0]}
        before = self._results(self.model, rows)

        def both(weights: np.ndarray) -> pd.DataFrame:
            each = {"before": before, "after": after}
            return pd.DataFrame({when: self._metrics(own, weights) for when, own in each.items()})

        table = both(resampler.weights)
        changes = [both(resampler.draw(rng)).diff(axis=1)["after"] for _ in range(RESAMPLES)]
        low, high = pd.DataFrame(changes).quantile([0.025, 0.975]).to_numpy()
        table = table.assign(change=table["after"] - table["before"], ci_low=low, ci_high=high)
        return table.dropna(subset="after").rename_axis("metric").reset_index()

    @cached_property
    def _backgrounds(self) -> list[Background]:
        return self.model.backgrounds(self.covariates)

    def _of_row(self, row: int | np.integer) -> dict[str, np.ndarray]:
        return {name: np.asarray(values[row]) for name, values in self.measures.items()}

    def _ranges(self, rows: np.ndarray) -> dict[str, tuple[float, float]]:
        numbers = self.covariates.iloc[rows].select_dtypes(float)
        return {
            str(name): round_range(values.dropna().to_numpy(float))
            for name, values in numbers.items()
            if values.count() >= FEWEST_OF_A_KIND
        }

    def _calibration(self, model: SavedModel, weights: np.ndarray) -> Recalibration:
        card, rows = model.card, np.flatnonzero(weights > 0)
        y, person = self.resampler.y[rows], person_numbers(self.resampler.person[rows], len(rows))
        scores = np.array(
            [model.score_person(self._of_row(n), self._backgrounds[n])[0] for n in rows]
        )
        found = Recalibration({}, [])
        if not self.controls_alone:
            found = recalibrate(card, y, scores, weights[rows])
        if not card.margins:
            return found
        # Two numbers were fitted to these people, so new people's errors are a little larger.
        errors = y - card.outcome.predict(scores, found.update.get("link"))
        errors *= 1 + 2 / (person.max() + 1)
        if not self.controls_alone:
            diagnoses = np.array([self._backgrounds[n].diagnosis for n in rows])
            margins = conformal_margins(y, (y - errors)[None], person, diagnoses)
            return found._replace(
                update=found.update | {"margins": margins},
                changes=[*found.changes, "intervals are set anew"],
            )
        local = limits(errors[None], weights[rows], person.max() + 1)
        return widened(card.margins, card.references.controls if card.references else None, local)

    def _results(self, model: SavedModel, rows: np.ndarray) -> dict[str, np.ndarray]:
        """A value, or several, for each of these rows."""
        predictions: list[Prediction] = [
            model.predict_person(self._of_row(n), self._backgrounds[n]) for n in rows
        ]
        table = model.table(list(map(str, rows)), predictions)
        return {
            "predicted": model.card.outcome.from_columns(table),
            "intervals": table[["low", "high"]].to_numpy(),
            "cuts": np.tile(model.card.cuts, (len(rows), 1)),
            LOW_CENTILES: np.array([self._share_below_fifth_centile(model, n) for n in rows]),
        }

    def _share_below_fifth_centile(self, model: SavedModel, row: int) -> float:
        references = model.card.references
        if not (references and references.norms_are_of_controls and self.is_control[row]):
            return np.nan
        terms = Demographics(references.norms).terms(self.covariates.iloc[[row]])[0]
        each = [set_deviations(model.sets[n], own, terms) for n, own in self._of_row(row).items()]
        z = np.concatenate([[], *(own.features for own in each)])
        return np.mean(z[~np.isnan(z)] < ndtri(TAIL)) if np.isfinite(z).any() else np.nan

    def _metrics(self, results: dict[str, np.ndarray], weights: np.ndarray) -> dict[str, float]:
        outcome, found = self.model.card.outcome, {}
        if self.has_target:
            shown = [
                *(own for own in outcome.metrics if own.meaning or own.is_error),
                *outcome.external_metrics,
            ]
            values = measured(shown, outcome.judged(self.resampler.y, results, weights))
            found = dict(zip((metric.name for metric in shown), values, strict=True))
        shares = results[LOW_CENTILES]
        counted = weights * ~np.isnan(shares)
        share = counted @ np.nan_to_num(shares) / counted.sum() if counted.any() else np.nan
        return found | {LOW_CENTILES: share}
