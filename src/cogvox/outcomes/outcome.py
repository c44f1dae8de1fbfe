"""What every kind of target tells the engine, the inference and the tables."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from cogvox.models.fixed_effects import FixedEffects
from cogvox.models.links import Link
from cogvox.outcomes.calibration import Endpoint, EndpointName
from cogvox.outcomes.hazards import Hazards
from cogvox.outcomes.metrics import Metric, Predictions, measured

ENOUGH_EVENTS = 100
"""The usual least number with which calibration can be judged."""

AnyLink = Link | Hazards
Unit = dict[str, np.ndarray]
"""One cross-validation: each row's out-of-fold `predicted`, `cuts` and `constant`, and more."""


class Outcome(BaseModel):
    """Models are fitted to an outcome's *responses*, and its *link* turns their scores into
    what users see. So every model serves every outcome.

    Throughout, `y` and predictions are (n,) or (n, any). In a training fold, `weights`
    is 0 for the rows that are held out, whose `y` has been erased.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    metrics: ClassVar[tuple[Metric, ...]]
    """The first is the headline."""
    external_metrics: ClassVar[tuple[Metric, ...]] = ()
    """Further ones, for a saved model in another cohort."""
    predictions: ClassVar[type[Predictions]]
    """What its metrics are computed from."""
    is_quantity: ClassVar[bool] = False
    """Whether one person's prediction can have an interval, and an error in the target's units."""
    takes_classifiers: ClassVar[bool] = False
    """Whether a classifier can be fitted to whether its responses are above 0."""
    models_baseline: ClassVar[bool] = False
    """Whether its link takes the baseline's terms, after the scores. Responses then depend on the
    clinical terms, and a model's score leaves them out."""
    tunes_by_squares: ClassVar[bool] = False
    """Whether a penalty is chosen by the squared error, and not the papers' absolute error."""
    is_in_papers: ClassVar[bool] = True
    """Whether the papers have their own variants of its tests and intervals."""
    missed_by: ClassVar[str]
    """What `misses` takes for one, to follow "Predictions"."""

    classes: tuple[str, ...] = ()
    """The labels of 0, 1 and so on, if the target is made of labels."""

    @property
    def horizons(self) -> tuple[float, ...]:
        """The times by which risks are given, if the target is a time to an event."""
        return ()

    # Fitting

    @property
    def response_names(self) -> tuple[str, ...]:
        """Each has its own weight map. A lone response needs no name."""
        return ("",)

    def responses(self, y: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """(n, responses) the numbers that models are fitted to, jointly with `terms` (n, any)."""
        return y[:, None]

    def ordering(self, y: np.ndarray) -> np.ndarray:
        """A number for each row, by which folds are stratified."""
        return y

    def expected(self, y: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """A number for each row that is alike for those whose terms make their `y` alike."""
        return FixedEffects.of(terms, weights).fitted(y) / y.std()

    def groups(self, y: np.ndarray) -> np.ndarray:
        """Numbered from 0. A resample must have some people of each."""
        return y.astype(int) if self.classes else np.zeros(len(y), int)

    def needs_link(self, *, has_probabilities: bool) -> bool:
        """`has_probabilities` if a model's score is the probability of its response already."""
        return True

    def fit_link(self, y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> AnyLink:
        """From the training rows' inner out-of-fold scores, (n, responses)."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, scores: np.ndarray, link: Any) -> np.ndarray:
        """From scores (n, responses). Without a link they are on the outcome's scale already."""

    def bounded(self, values: np.ndarray) -> np.ndarray:
        """Within what the target can be."""
        return values

    def cuts(
        self, y: np.ndarray, inner_predictions: Callable[[], np.ndarray], weights: np.ndarray
    ) -> np.ndarray:
        """What a training fold decides about calling a new person one class or another."""
        return np.zeros(0)

    # Judging

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    @property
    def compared(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.is_compared]

    def for_metrics(self, predicted: np.ndarray) -> np.ndarray:
        """Without any columns that only figures need, and only repeats keep."""
        return predicted

    def with_uncertainty(self, bootstraps: Unit) -> Self:
        """The same outcome, whose `columns` also say how sure each prediction is, if it can."""
        return self

    def metric(self, name: str) -> Metric:
        return next(own for own in (*self.metrics, *self.external_metrics) if own.name == name)

    def judged(
        self, y: np.ndarray, unit: Unit, weights: np.ndarray, strata: np.ndarray | None = None
    ) -> Predictions:
        """Pooled, or within `strata`, which leave out the rows with -1."""
        if strata is not None:
            weights, strata = weights * (strata >= 0), np.maximum(strata, 0)
        cuts, constant, intervals = map(unit.get, ("cuts", "constant", "intervals"))
        return self.predictions(y, unit["predicted"], weights, cuts, constant, strata, intervals)

    def score(
        self, y: np.ndarray, unit: Unit, weights: np.ndarray, strata: np.ndarray | None = None
    ) -> np.ndarray:
        """The value of each of `metrics`, with NaN for the slow ones."""
        return measured(self.metrics, self.judged(y, unit, weights, strata), slow_too=False)

    @property
    def endpoint_names(self) -> list[EndpointName]:
        return [EndpointName()]

    def endpoints(self, y: np.ndarray, predicted: np.ndarray) -> list[Endpoint]:
        """One for each of `endpoint_names`."""
        return [Endpoint(predicted, y)]

    def as_in_papers(self, y: np.ndarray, unit: Unit, weights: np.ndarray) -> Unit:
        """A repeat, as the papers would judge it."""
        return unit

    @abstractmethod
    def misses(self, y: np.ndarray, repeats: Unit) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error in each repeat, and whether that is a miss; both (repeats, n)."""

    # Describing

    @abstractmethod
    def problems(
        self, name: str, y: np.ndarray, person: np.ndarray, folds: pd.Series | None
    ) -> Iterator[str]:
        """Why these people cannot be cross-validated. `folds` is a column that fixes them."""

    def events(self, y: np.ndarray, person: np.ndarray) -> tuple[int, str] | None:
        """How many people have the rarest of what is predicted, and words for what they have."""
        return None

    def shortage(self, name: str, y: np.ndarray, person: np.ndarray) -> Iterator[str]:
        """A warning, if events are too few to judge the predictions well."""
        if (events := self.events(y, person)) and events[0] < ENOUGH_EVENTS:
            yield (
                f"For {name}, events are too few: {events[0]} of {len(set(person))} people "
                f"{events[1]}, where judging calibration takes about {ENOUGH_EVENTS}."
            )

    @abstractmethod
    def describe(self, y: np.ndarray) -> str:
        """The target's distribution, in a few words."""

    @abstractmethod
    def what_is_predicted(self, target: str) -> str:
        """To begin a sentence."""

    def observed(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """`observed`, and any further columns of the truth."""
        return {"observed": y}

    def columns(self, predicted: np.ndarray, cuts: np.ndarray) -> dict[str, np.ndarray]:
        """`predicted`, and any further numbers that users get for each row."""
        return {"predicted": predicted}

    @property
    def shown_columns(self) -> list[str]:
        """Those of `columns` that are a score, a probability or a risk."""
        return ["predicted"]

    def from_columns(self, table: pd.DataFrame) -> np.ndarray:
        """The predictions that `columns` was given."""
        return table["predicted"].to_numpy()

    def labelled(self, table: pd.DataFrame, cuts: np.ndarray | None = None) -> Mapping[str, Any]:
        """Columns that put a table of predictions into words. Only a saved model has `cuts`."""
        return {}

    def calling_rule(self, cuts: Sequence[float]) -> str:
        """A sentence on how a saved model with these cuts calls a row, if it does."""
        return ""

    def tables(
        self, y: np.ndarray, repeats: Unit, weights: np.ndarray, baseline: pd.DataFrame
    ) -> Mapping[str, pd.DataFrame]:
        """Further tables of results, by name. `baseline` has the columns of the model's own."""
        return {}
