"""The final fit of an analysis on everyone, reduced to what new people need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cogvox import __version__
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import Units
from cogvox.crossval.fold_data import FoldData, FoldFit, OutcomeData
from cogvox.crossval.learner import OutcomeFit
from cogvox.crossval.resampling import STREAMS
from cogvox.crossval.rows import AnalysisRows
from cogvox.models.expansion import KernelExpansion
from cogvox.prediction.conformal import conformal_margins
from cogvox.prediction.model import Arrays, SavedModel
from cogvox.prediction.novelty import Typical, content_hash, signatures
from cogvox.prediction.parts import Parts
from cogvox.prediction.references import TrainingPeople
from cogvox.prediction.schema import Card, Margins, SetCard
from cogvox.preprocessing.coding import Coding, round_range
from cogvox.preprocessing.predictors import Preparation, Streamed
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.study.inputs import real_by_column

Values = np.ndarray | Streamed
MOST_MEASURES = 2000
"""A wider set is a map: among so many columns, everyone has some that are far out."""


@dataclass(frozen=True)
class Source:
    """What the files of a feature set tell about it."""

    card: SetCard
    arrays: Arrays
    parts: Parts | None = None
    """The regions of its voxels."""
    of_the_people: Arrays = field(default_factory=dict)
    """What no model has a part in. It is filled when first needed, for all that share it."""


def fit_on_everyone(analysis: Analysis, everyone: TrainingFold) -> OutcomeFit:
    resampler = analysis.rows.resampler
    entropy = (resampler.seed, STREAMS["no unit"], 0)
    data = OutcomeData.of(analysis.outcome, everyone, resampler.y, entropy, resampler.is_control)
    return analysis.learner.fit(data)


def margins_of(people: AnalysisRows, out_of_fold: np.ndarray) -> Margins | None:
    """For a score. `out_of_fold` holds the predictions of each repeat, (repeats, rows)."""
    if not people.outcome.is_quantity:
        return None
    columns = people.usable([people.study.participants.diagnosis])
    diagnosis = people.labels(columns[0]) if columns else None
    return conformal_margins(people.resampler.y, out_of_fold, people.resampler.person, diagnosis)


def final_model(
    analysis: Analysis,
    fit: OutcomeFit,
    sources: Sequence[Source],
    *,
    margins: Margins | None,
    bootstraps: Units | None = None,
    expected: Mapping[str, float],
    out_of_fold: np.ndarray,
) -> SavedModel:
    """`out_of_fold` holds the predictions of each repeat."""
    people, resampler, learner = analysis.rows, analysis.rows.resampler, analysis.learner
    everyone = fit.data.fold
    columns = learner.adjustment.columns or learner.candidates
    terms, _ = everyone.terms_of(columns, curved=not learner.candidates)
    levels = Coding.of(people.table, columns).levels
    applied = analysis.applied
    confounds = Coding.of(people.table, applied.confounds if applied.paper else ()).levels
    each = zip(fit.responses, fit.data.responses, strict=True)
    weights = [_weights(analysis, own, data) for own, data in each]
    effects, term_slopes = np.array([own.effects for own in weights]), weights[0].term_slopes
    coef = None if weights[0].coef is None else np.array([own.coef for own in weights])

    arrays = {
        "term_fill": terms.fill,
        "confound_fill": everyone.confound_fill if confounds else np.zeros(0),
    }
    if effects.shape[1] > 1:
        arrays["term_coef"] = effects[:, 1:]
    ends, training = np.cumsum([0, *everyone.widths]), TrainingPeople(people)
    for number, source in enumerate(sources):
        data, preparation = everyone.predictors.sets[number].data, everyone.preparations[number]
        if not source.of_the_people:
            source.of_the_people.update(_of_the_people(source, data, preparation, training))
        own = source.arrays | _prepared(preparation) | source.of_the_people
        part = slice(ends[number], ends[number + 1])
        if coef is not None:
            own["coef"] = coef[:, part]
        if term_slopes is not None:
            own["term_slopes"] = term_slopes[:, part]
        arrays |= _named(f"sets/{number}", own)

    if expansion := _expansion(fit):
        arrays |= _named("expansion", vars(expansion))
    if sources and (norms := training.score_norms(out_of_fold)):
        arrays |= _named("score_norms", vars(norms))

    participants = people.study.participants
    card = Card(
        cogvox=__version__,
        labels=analysis.labels,
        people=resampler.people,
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
            name: round_range(people.table[name].dropna().to_numpy())
            for name in people.usable([participants.age, *levels, *confounds])
            if people.table[name].dtype == float
        },
        outcome=analysis.outcome.with_uncertainty(bootstraps or {}),  # type: ignore[arg-type]
        intercepts=tuple(effects[:, 0]),
        estimator_shares=tuple(own.share for own in fit.responses),
        estimator_takes_terms=bool(learner.candidates),
        link=fit.link,
        score_range=round_range(resampler.y) if analysis.outcome.is_quantity else None,
        margins=margins,
        cuts=tuple(fit.cuts),
        holds_training_rows=bool(expansion),
        references=training.card(out_of_fold),
    )
    estimators = [own.estimator for own in fit.responses if own.estimator is not None]
    prepared = zip(analysis.sets, everyone.preparations, strict=True)
    extractors = {name: own.extractor for name, own in prepared if own.extractor}
    return SavedModel(card, arrays, estimators, extractors)


class _Weights(NamedTuple):
    """Of one response."""

    coef: np.ndarray | None
    effects: np.ndarray
    """The intercept, then the terms' weights."""
    term_slopes: np.ndarray | None = None
    """The same for every response."""


def _weights(analysis: Analysis, fit: FoldFit, data: FoldData) -> _Weights:
    columns = analysis.learner.adjustment.columns
    if fit.kernel_score:
        fixed = (data.fold.given(columns) if columns else data.fold).fixed
        effects = np.array([fixed.shares @ data.y]) if fit.effects is None else fit.effects
        return _Weights(None, effects - fit.share * fixed.coefficients(fit.kernel_score().values))
    linear = fit.linear() if fit.linear else None
    if fit.effects is None:
        coef, intercept = (linear.coef, linear.intercept) if linear else (None, 0.0)
        return _Weights(coef, np.array([intercept]))
    if not analysis.sets:
        return _Weights(None, fit.effects)
    # The model saw features that were free of the terms.
    joint = data.fold.given(columns)
    slopes = np.hstack([joint.fixed.coefficients(block) for block in joint.blocks()])
    if linear:
        coef = fit.share * linear.coef
        return _Weights(coef, fit.effects - slopes @ coef)
    slopes[0] -= np.concatenate([joint.fixed.shares @ block for block in joint.blocks()])
    effects = fit.effects.copy()
    if not analysis.learner.model.classifies:
        effects[0] -= fit.share * (joint.fixed.shares @ data.y)
    return _Weights(None, effects, slopes)


def _expansion(fit: OutcomeFit) -> KernelExpansion | None:
    scores = [(own.share, own.kernel_score()) for own in fit.responses if own.kernel_score]
    if not scores:
        return None
    duals, first = np.array([share * score.duals for share, score in scores]), scores[0][1]
    return KernelExpansion(fit.data.fold.matrix, np.array(first.metric), first.widths, duals)


def _real(people: AnalysisRows, columns: list[str]) -> dict[str, tuple[float, ...]]:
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


def _of_the_people(
    source: Source, data: Values, preparation: Preparation, training: TrainingPeople
) -> Arrays:
    values = _measures(data, preparation)
    arrays = _recognition(source.card, data, values, preparation)
    is_named = source.card.columns or preparation.extractor
    parts = source.parts or (None if is_named else Parts.whole(values.shape[1]))
    for name, reference in training.arrays(values, parts).items():
        arrays |= _named(name, vars(reference))
    return arrays


def _measures(data: Values, preparation: Preparation) -> Values:
    """Before any correction, and with NaN for a missing or a wild value."""
    if isinstance(data, Streamed):
        return data
    values = preparation.extractor.transform(data) if preparation.extractor else data
    return preparation.limits.apply(values) if preparation.limits else values


def _recognition(card: SetCard, data: Values, values: Values, preparation: Preparation) -> Arrays:
    """What tells whether a new row is like the training rows, or one of them. Never their order."""
    if card.space:
        blocks = data if isinstance(data, Streamed) else np.array_split(data, 8, axis=1)
        known = np.unique(signatures(blocks, card.width), axis=0)
        return {"signatures": known} | _named("typical", vars(Typical.of_maps(blocks)))
    assert isinstance(data, np.ndarray) and isinstance(values, np.ndarray)
    few = values.shape[1] <= MOST_MEASURES and bool(card.columns or preparation.extractor)
    typical = Typical.of_measures(values) if few else Typical.of_maps([values])
    seen = np.array(sorted(filter(None, map(content_hash, data))), str)
    return {"seen": seen} | _named("typical", vars(typical))


def _named(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
