"""The tables of an analysis that was trained on controls: the gap of each person and group."""

import numpy as np
import pandas as pd

from cogvox.clinical.gap import gap_differences
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.baselines import Baselines
from cogvox.crossval.engine import Units
from cogvox.crossval.patients import OTHERS
from cogvox.crossval.rows import shown_labels
from cogvox.preprocessing.terms import Terms
from cogvox.study.labels import by_severity


def gap_tables(analysis: Analysis, repeats: Units) -> dict[str, pd.DataFrame]:
    """`gaps` has a row for each ID, and `gap` one for each diagnosis."""
    everyone = analysis.rows.everyone
    resampler, diagnosis = everyone.resampler, everyone.study.participants.diagnosis or ""
    trained = np.isin(everyone.positions, analysis.rows.positions)
    predicted = np.empty(len(trained))
    predicted[trained], predicted[~trained] = (
        repeats[n].mean(axis=0) for n in ("predicted", OTHERS)
    )
    groups = shown_labels(everyone.cohort, diagnosis).iloc[everyone.positions].fillna("")
    controls, gap = groups[trained].iloc[0], predicted - resampler.y
    groups = groups.where(~trained, controls).to_numpy(str)
    each = {"id": everyone.table.index, "diagnosis": groups, "observed": resampler.y}
    tables = {"gaps": pd.DataFrame(each | {"predicted": predicted, "gap": gap})}
    if analysis.sets:
        baseline = (name for own in Baselines.of(everyone).columns.values() for name in own)
        names = [n for n in dict.fromkeys([everyone.target, *baseline]) if n != diagnosis]
        columns = list(everyone.clinical(names).values())
        terms = Terms.of(columns, resampler.weights).expand(columns, len(gap))
        order = [controls, *by_severity(set(groups.tolist()) - {controls, ""})]
        table = gap_differences(gap, groups, order, terms, resampler.person, resampler.cluster)
        tables["gap"] = table.assign(adjusted_for=", ".join(names))
    return tables
