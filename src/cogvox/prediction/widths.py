"""How wide a saved model's intervals are, beside those that the diagnosis gives by itself."""

import numpy as np
import pandas as pd

from cogvox.crossval.rows import AnalysisRows, shown_labels
from cogvox.prediction.model import intervals
from cogvox.prediction.schema import Margins
from cogvox.study.labels import by_severity, canonical

BY_SCORE, CUT_FROM_SCORE = "predicted score", "predicted score: the diagnosis is cut from the score"


def interval_table(people: AnalysisRows, margins: Margins, out_of_fold: np.ndarray) -> pd.DataFrame:
    """A row for each diagnosis that has its own margins, and one for people who have none."""
    resampler, outcome, predicted = people.resampler, people.outcome, out_of_fold.mean(axis=0)

    def row(rows: np.ndarray, diagnosis: str) -> dict[str, float]:
        own, alone = intervals(margins, predicted[rows], [diagnosis] * rows.sum(), outcome)
        low, high = np.average(own - predicted[rows, None], 0, resampler.weights[rows])
        return {
            "n": len(set(resampler.person[rows])),
            "low": low,
            "high": high,
            "width": high - low,
            "diagnosis_low": alone[0, 0],
            "diagnosis_high": alone[0, 1],
        }

    found = []
    if margins.by_diagnosis:
        column = people.study.participants.diagnosis or ""
        for label in by_severity(shown_labels(people.cohort, column).dropna().unique()):
            if (key := canonical(label)) in margins.by_diagnosis:
                found.append({"by": f"{column}={label}"} | row(people.labels(column) == key, key))
    by = CUT_FROM_SCORE if margins.diagnosis_is_cut_from_score else BY_SCORE
    return pd.DataFrame([*found, {"by": by} | row(np.ones(len(predicted), bool), "")])
