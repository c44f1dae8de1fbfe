"""The final fit of an analysis on everyone, reduced to what new people need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cogvox import __version__
from cogvox.clinical.scores import known_range
from cogvox.prediction.conformal import conformal_margin
from cogvox.prediction.model import Arrays, SavedModel
from cogvox.prediction.novelty import Typical, content_hash, signatures
from cogvox.prediction.schema import Card, SetCard
from cogvox.validation.analyses import Analysis
from cogvox.validation.coding import Coding
from cogvox.validation.lesson import Learned, Lesson
from cogvox.validation.metrics import cut_points
from cogvox.validation.plans import KINDS
from cogvox.validation.population import Population
from cogvox.validation.predictors import Preparation, Streamed, TrainingFold

MOST_MEASURES = 2000
"""A wider set is a map: among so many columns, everyone has some that are far out."""


@dataclass(frozen=True)
class Source:
    """What the files of a feature set tell about it."""

    card: SetCard
    arrays: Arrays


def final_fit(analysis: Analysis, everyone: TrainingFold) -> Learned:
    sample = analysis.population.sample
    lesson = Lesson.of(everyone, sample.y, (sample.seed, len(KINDS), 0))
    return analysis.learner.learn(lesson, two_valued=sample.two_valued)


def freeze(
    analysis: Analysis,
    everyone: TrainingFold,
    sources: Sequence[Source],
    *,
    out_of_fold: np.ndarray,
    expected: Mapping[str, float],
) -> SavedModel:
    """`out_of_fold` holds the predictions of each repeat, (repeats, rows)."""
    people, sample = analysis.population, analysis.population.sample
    learned = final_fit(analysis, everyone)
    linear = learned.linear() if learned.linear else None
    parts = [part for part in (linear, learned.demographics) if part]
    is_mean = not parts and learned.estimator is None
    joined = analysis.learner.with_demographics and analysis.learner.classifies
    demographics = people.demographics if joined or learned.demographics else Coding({})
    correction = people.study.corrections.get(analysis.correction)
    confounds = people.confounds(analysis.correction) if correction else Coding({})

    arrays = {
        "demographic_fill": everyone.demographic_fill if demographics.levels else np.zeros(0),
        "confound_fill": everyone.confound_fill if correction else np.zeros(0),
    }
    if learned.demographics:
        arrays["demographic_coef"] = learned.demographics.coef
    ends = np.cumsum([0, *everyone.widths])
    for number, source in enumerate(sources):
        data, preparation = everyone.predictors.sets[number].data, everyone.preparations[number]
        own = source.arrays | _prepared(preparation) | _recognition(source.card, data, preparation)
        if linear:
            own["coef"] = linear.coef[ends[number] : ends[number + 1]]
        arrays |= _named(f"sets/{number}", own)

    limits = (0, 1) if sample.two_valued else known_range(people.target)
    margin = cuts = None
    if sample.two_valued:
        cuts = tuple(cut_points(sample.y, learned.held_out(), sample.weights))
    else:
        bounded = np.clip(out_of_fold, *limits) if limits else out_of_fold
        margin = conformal_margin(sample.y, bounded, sample.weights)
    participants = people.study.participants
    card = Card(
        cogvox=__version__,
        labels=analysis.labels,
        people=sample.people,
        expected={name: value if np.isfinite(value) else None for name, value in expected.items()},
        sets=[source.card for source in sources],
        id_columns=participants.id_columns,
        missing=participants.missing,
        roles=participants.roles,
        demographics=demographics.levels,
        confounds=confounds.levels,
        site=correction.harmonise if correction else None,
        ranges=_ranges(people, [participants.age, *demographics.levels, *confounds.levels]),
        intercept=learned.predicted[0] if is_mean else sum(part.intercept for part in parts),
        estimator_takes_demographics=joined,
        logistic=learned.logistic,
        limits=limits,
        margin=margin,
        classes=people.cohort.classes.get(people.target),
        cuts=cuts,
    )
    return SavedModel(card, arrays, learned.estimator)


def _prepared(preparation: Preparation) -> Arrays:
    arrays = {} if preparation.fill is None else {"fill": preparation.fill}
    if preparation.extractor:
        arrays |= _named("extractor", preparation.extractor.state())
    if preparation.correction:
        arrays |= _named("correction", vars(preparation.correction))
    return arrays


def _recognition(card: SetCard, data: np.ndarray | Streamed, preparation: Preparation) -> Arrays:
    """What tells whether a new row is like the training rows, or one of them. Never their order."""
    if card.space:
        blocks = data if isinstance(data, Streamed) else np.array_split(data, 8, axis=1)
        known = np.unique(signatures(blocks, card.width), axis=0)
        return {"signatures": known} | _named("typical", vars(Typical.of_maps(blocks)))
    assert isinstance(data, np.ndarray)
    values = preparation.extractor.transform(data) if preparation.extractor else data
    few = values.shape[1] <= MOST_MEASURES and bool(card.columns or preparation.extractor)
    typical = Typical.of_measures(values) if few else Typical.of_maps([values])
    seen = np.array(sorted(filter(None, map(content_hash, data))), str)
    return {"seen": seen} | _named("typical", vars(typical))


def _ranges(people: Population, columns: Iterable[str | None]) -> dict[str, tuple[float, float]]:
    """Widened to round numbers, so that nobody's exact age is kept."""
    ranges = {}
    for column in filter(None, columns):
        values = people.table[column]
        if column != people.target and values.dtype == float and values.nunique() > 1:
            step = 10 ** np.floor(np.log10(values.max() - values.min()) - 1)
            low, high = np.floor(values.min() / step), np.ceil(values.max() / step)
            ranges[column] = (round(low * step, 12), round(high * step, 12))
    return ranges


def _named(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
