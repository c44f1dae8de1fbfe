"""One analysis's predictions, judged as predictors of conversion to dementia."""

import pandas as pd
import xarray as xr

from cogvox.clinical.prognosis import analyse_conversion
from cogvox.crossval.analyses import Analysis
from cogvox.crossval.engine import Units
from cogvox.study.scores import known_score


def conversion_of(analysis: Analysis, repeats: Units) -> xr.Dataset:
    people = analysis.rows
    study, cohort, target = people.study, people.cohort, people.target
    assert study.conversion and cohort.visits is not None and target in cohort.baseline_targets
    others = [t for t in cohort.baseline_targets if t != target]
    scans = pd.DataFrame({"person": people.persons, "observed": people.resampler.y})
    if cohort.scan_months is not None:
        scans["months"] = cohort.scan_months.to_numpy()[people.positions]
    if others:
        scans["other"] = people.table[others[0]].to_numpy()
    score = known_score(target)
    return analyse_conversion(
        scans,
        cohort.visits,
        target=target,
        folds=repeats["folds"],
        predicted=repeats["predicted"],
        inner=repeats["inner"],
        other_score=others[0] if others else None,
        higher_is_better=score.higher_is_better if score else None,
        horizon=study.conversion.horizon,
        absences=cohort.absences.get(target),
        seed=study.analysis.seed,
    )
