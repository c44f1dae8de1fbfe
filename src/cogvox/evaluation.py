"""A study of data that are in memory: the engine and the inference, without servers or files."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from cogvox.crossval.analyses import Analysis, design_notes, list_analyses, predictors_of
from cogvox.crossval.engine import Units, cross_validate
from cogvox.crossval.nulls import NullSize
from cogvox.preprocessing.predictors import FeatureSet
from cogvox.report import accessor  # noqa: F401 (registers `results.cogvox`)
from cogvox.results.finished import FinishedAnalysis
from cogvox.results.summary import summarise
from cogvox.results.tree import results_tree
from cogvox.storage.cohort.from_frames import study_of_frames, unexpected_notes
from cogvox.storage.features.kind import as_floats, kind_of, real_cells


def evaluate(
    X: Any,
    y: Any,
    groups: Any = None,
    baseline: Any = None,
    models: Sequence[Any] | Mapping[str, Any] | str = ("gaussian_process",),
    repeats: int = 5,
    permutations: int = 99,
    bootstraps: int = 50,
    seed: int = 0,
    *,
    folds: int = 10,
    site: Any = None,
    real: Mapping[str, Sequence[float]] | Sequence[float] = (),
    columns: Sequence[str] = (),
    learning_curve: Sequence[float] = (),
) -> xr.DataTree:
    """Cross-validate models of `y` on `X`, with permutation tests, intervals and comparisons.

    The checks, the folds and the numbers are those of `cogvox run` on the same table. It runs in
    this process, on one core, and writes nothing. Where `X` and another input are both from pandas,
    their rows are matched by index; otherwise by position.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, features)
        NaN is a missing value. The index gives the rows' IDs.
    y : array or Series of shape (rows,)
        Numbers are a score, unless they take only two values. Text, booleans and a pandas
        categorical are classes. Rows without a value are left out.
    groups : array or Series of shape (rows,), optional
        Each row's person, if some have several. Their rows stay in one fold, and count once.
    baseline : array or DataFrame of shape (rows, columns), optional
        What the clinic knows already, such as age and sex. It adds the models `baseline` and
        `MODEL+baseline`, whose comparison says what `X` adds.
    models : list of str or estimators, or dict of estimators by name
        Such as `"gaussian_process"`, `"elastic_net"`, or any scikit-learn estimator.
    repeats : int
        How often the whole cross-validation is run, each time with new folds.
    permutations : int
        How many refits to shuffled data give the p-values; 0 for none.
    bootstraps : int
        How many refits to resampled people give the intervals; 0 for none.
    seed : int
        Fixes every random choice, so that the same call gives the same numbers.
    folds : int
        How many folds each repeat has; at least 2.
    site : array or Series of shape (rows,), optional
        Each row's site or scanner. The test against chance is then within sites.
    real : dict of lists by column, or list, optional
        Values that look like a code for no value, such as 999, and are real.
    columns : list of str, optional
        The columns of `X` to use. Naming one vouches that it is no copy of `y`.
    learning_curve : list of float, optional
        Shares of the people to train on as well, for `results.cogvox.table("learning_curve")`.

    Returns
    -------
    xarray.DataTree
        As from `run_study`. `results.cogvox.metrics`, `.predictions`, `.comparisons` and
        `.importances` are DataFrames, and `.notes` says what was noticed in the data.

    Raises
    ------
    cogvox.errors.InputError
        With every problem that the data have.

    Examples
    --------
    >>> from cogvox.synthetic.cohort import synthetic_features
    >>> X, people = synthetic_features(people=100, voxels=500, signal=4)
    >>> y = people["RAVLT_immediate"]
    >>> results = cogvox.evaluate(X, y, repeats=2, permutations=19, bootstraps=10)
    >>> r = results.cogvox.metrics.query("model == 'gaussian_process' and metric == 'r'")
    >>> r["p_value"].item()
    0.05
    """
    names, estimators = _names_and_estimators(models)
    counts = dict(repeats=repeats, permutations=permutations, bootstraps=bootstraps, folds=folds)
    study, cohort = study_of_frames(
        X,
        y,
        {"person": groups, "site": site},
        baseline,
        models=names,
        real=real,
        columns=columns,
        analysis=counts | {"seed": seed, "learning_curve": np.ravel(learning_curve).tolist()},
    )
    analyses = list_analyses(study, cohort, estimators)
    departures = design_notes(analyses)
    cohort = replace(cohort, notes=(*cohort.notes, *departures))
    for note in unexpected_notes(cohort, study.analysis.targets[0]):
        warnings.warn(note, stacklevel=2)
    column_names = {name: table.columns.tolist() for name, table in cohort.tables.items()}
    values = {name: as_floats(table) for name, table in cohort.tables.items()}

    def feature_set(name: str, rows: np.ndarray) -> FeatureSet:
        declared = real_cells(study, name, column_names[name])
        return kind_of(study.features[name]).feature_set(values[name][rows], declared)

    def finished(analysis: Analysis) -> FinishedAnalysis:
        nulls = {analysis.strata: NullSize(analysis.permutations)} if analysis.permutations else {}
        predictors, series = predictors_of([analysis], feature_set), units[analysis.name]
        return FinishedAnalysis(
            analysis, analyses, series.__getitem__, nulls, predictors, column_names
        )

    with threadpool_limits(1):  # as on a worker: threads only slow so many small fits
        units = _all_units(analyses, feature_set)
        summaries = [summarise(finished(analysis)) for analysis in analyses]
    return results_tree(
        analyses,
        summaries,
        {},
        lambda name, ran: (),
        study=study,
        cohort=cohort,
        departures=departures,
    )


def _names_and_estimators(models: Any) -> tuple[list[str], dict[str, Any]]:
    if isinstance(models, Mapping):
        return [], dict(models)
    names: list[str] = []
    estimators: dict[str, Any] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        if isinstance(model, str):
            names.append(model)
        else:
            name = type(model).__name__
            estimators[f"{name}_{len(estimators) + 1}" if name in estimators else name] = model
    return names, estimators


@dataclass(frozen=True)
class _InMemory:
    """A `UnitSeries` that has just the units that are asked of it."""

    units: Units | None = None

    def blocks(self, count: int) -> Iterator[Units]:
        if self.units:
            yield {name: values for name, values in self.units.items() if name != "maps"}

    def maps(self, count: int) -> Iterator[np.ndarray]:
        return iter((self.units or {}).get("maps", ()))


def _all_units(
    analyses: list[Analysis], feature_set: Callable[[str, np.ndarray], FeatureSet]
) -> dict[str, dict[str, _InMemory]]:
    """By analysis and series. Analyses with the same inputs share their folds' preparation."""
    together = defaultdict(list)
    for analysis in analyses:
        for kind, count in analysis.counts.items():
            if count:
                together[analysis.sharing(kind), kind, count].append(analysis)

    units: dict[str, dict[str, _InMemory]] = {a.name: defaultdict(_InMemory) for a in analyses}
    for (_, kind, count), sharing in together.items():
        first = sharing[0]
        shuffle = first.shuffle(kind, first.strata)
        learners = [analysis.learner for analysis in sharing]
        predictors = predictors_of(sharing, feature_set)
        computed = cross_validate(
            first.rows.resampler, predictors, learners, kind, range(count), shuffle
        )
        for analysis, own in zip(sharing, computed, strict=True):
            units[analysis.name][first.series_name(kind, first.strata)] = _InMemory(own)
    return units
