"""One analysis's predictions, judged as predictors of conversion to dementia."""

import pandas as pd
import xarray as xr

from cogvox.clinical.prognosis import analyse_conversion
from cogvox.clinical.scores import known_score
from cogvox.validation.analyses import Analysis
from cogvox.validation.engine import Units


def conversion_of(analysis: Analysis, repeats: Units) -> xr.Dataset:
    people = analysis.population
    study, cohort, target = people.study, people.cohort, people.target
    assert study.conversion and cohort.visits is not None and target in cohort.baseline_targets
    others = [t for t in cohort.baseline_targets if t != target]
    scans = pd.DataFrame({"person": people.persons, "observed": people.sample.y})
    if cohort.scan_months is not None:
        scans["months"] = cohort.scan_months.to_numpy()[people.rows]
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
