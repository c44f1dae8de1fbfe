"""The final fit of an analysis on everyone, reduced to what new people need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cogvox import __version__
from cogvox.prediction.conformal import conformal_margins
from cogvox.prediction.model import Arrays, SavedModel
from cogvox.prediction.novelty import Typical, content_hash, signatures
from cogvox.prediction.schema import Card, Margins, SetCard
from cogvox.study.inputs import real_by_column
from cogvox.validation.analyses import Analysis
from cogvox.validation.coding import Coding, round_step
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


def final_fit(analysis: Analysis, everyone: TrainingFold) -> tuple[Learned, Lesson]:
    sample = analysis.population.sample
    lesson = Lesson.of(everyone, sample.y, (sample.seed, len(KINDS), 0), sample.is_control)
    return analysis.learner.learn(lesson, two_valued=sample.two_valued), lesson


def margins_of(people: Population, out_of_fold: np.ndarray) -> Margins | None:
    """For a score. `out_of_fold` holds the predictions of each repeat, (repeats, rows)."""
    if people.sample.two_valued:
        return None
    columns = people.usable([people.study.participants.diagnosis])
    diagnosis = people.labels(columns[0]) if columns else None
    return conformal_margins(people.sample.y, out_of_fold, people.sample.person, diagnosis)


def freeze(
    analysis: Analysis,
    everyone: TrainingFold,
    sources: Sequence[Source],
    *,
    margins: Margins | None,
    expected: Mapping[str, float],
) -> SavedModel:
    people, sample, learner = analysis.population, analysis.population.sample, analysis.learner
    learned, _ = final_fit(analysis, everyone)
    columns = learner.adjustment.columns or learner.candidates
    terms, _ = everyone.terms_of(columns, curved=not learner.candidates)
    levels = Coding.of(people.table, columns).levels
    applied = analysis.applied
    confounds = Coding.of(people.table, applied.confounds if applied.paper else ()).levels
    coef, effects, term_slopes = _weights(analysis, learned, everyone)

    arrays = {
        "term_fill": terms.fill,
        "confound_fill": everyone.confound_fill if confounds else np.zeros(0),
    }
    if len(effects) > 1:
        arrays["term_coef"] = effects[1:]
    ends = np.cumsum([0, *everyone.widths])
    for number, source in enumerate(sources):
        data, preparation = everyone.predictors.sets[number].data, everyone.preparations[number]
        own = source.arrays | _prepared(preparation) | _recognition(source.card, data, preparation)
        part = slice(ends[number], ends[number + 1])
        if coef is not None:
            own["coef"] = coef[part]
        if term_slopes is not None:
            own["term_slopes"] = term_slopes[:, part]
        arrays |= _named(f"sets/{number}", own)

    cuts = None
    if sample.two_valued:
        cuts = tuple(cut_points(sample.y, learned.held_out(), sample.weights, sample.cut))
    participants = people.study.participants
    card = Card(
        cogvox=__version__,
        labels=analysis.labels,
        people=sample.people,
        expected={name: value if np.isfinite(value) else None for name, value in expected.items()},
        sets=[source.card for source in sources],
        id_columns=participants.id_columns,
        missing=participants.missing,
        real=_real(people, [people.target, *levels, *confounds]),
        roles=participants.roles,
        terms=levels,
        knots={
            n: own for n, own in zip(columns, terms.points, strict=True) if own and not levels[n]
        },
        confounds=confounds,
        site=applied.site,
        ranges={
            name: _round_range(people.table[name].dropna().to_numpy())
            for name in people.usable([participants.age, *levels, *confounds])
            if people.table[name].dtype == float
        },
        intercept=effects[0],
        estimator_share=learned.share,
        estimator_takes_terms=bool(learner.candidates),
        logistic=learned.logistic,
        limits=(0, 1) if sample.two_valued else sample.limits,
        score_range=None if sample.two_valued else _round_range(sample.y),
        margins=margins,
        classes=people.cohort.classes.get(people.target),
        cuts=cuts,
    )
    return SavedModel(card, arrays, learned.estimator)


def _weights(
    analysis: Analysis, learned: Learned, everyone: TrainingFold
) -> tuple[np.ndarray | None, np.ndarray, np.ndarray | None]:
    """The arrays `coef`, the intercept with `term_coef`, and `term_slopes`."""
    linear = learned.linear() if learned.linear else None
    if learned.effects is None:
        coef, intercept = (linear.coef, linear.intercept) if linear else (None, 0.0)
        return coef, np.array([intercept]), None
    if not analysis.sets:
        return None, learned.effects, None
    # The model saw features that were free of the terms.
    joint = everyone.given(analysis.learner.adjustment.columns)
    slopes = np.hstack([joint.fixed.coefficients(block) for block in joint.blocks()])
    if linear:
        coef = learned.share * linear.coef
        return coef, learned.effects - slopes @ coef, None
    slopes[0] -= np.concatenate([joint.fixed.shares @ block for block in joint.blocks()])
    effects = learned.effects.copy()
    if not analysis.learner.classifies:
        effects[0] -= learned.share * (joint.fixed.shares @ analysis.population.sample.y)
    return None, effects, slopes


def _real(people: Population, columns: list[str]) -> dict[str, tuple[float, ...]]:
    declared = real_by_column(people.study.real(), columns)
    return {columns[number]: values for number, values in declared.items()}


def _prepared(preparation: Preparation) -> Arrays:
    arrays = {} if preparation.fill is None else {"fill": preparation.fill}
    if preparation.limits:
        arrays |= _named("limits", vars(preparation.limits))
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
    if preparation.limits:
        values = preparation.limits.apply(values)
    few = values.shape[1] <= MOST_MEASURES and bool(card.columns or preparation.extractor)
    typical = Typical.of_measures(values) if few else Typical.of_maps([values])
    seen = np.array(sorted(filter(None, map(content_hash, data))), str)
    return {"seen": seen} | _named("typical", vars(typical))


def _round_range(values: np.ndarray) -> tuple[float, float]:
    """Widened to round numbers, so that nobody's exact age or score is kept."""
    step = round_step(np.ptp(values))
    low, high = np.floor(values.min() / step), np.ceil(values.max() / step)
    return round(low * step, 12), round(high * step, 12)


def _named(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
