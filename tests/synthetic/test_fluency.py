import numpy as np
import pandas as pd

from cogvox.storage.word_lists import score_fluency
from cogvox.synthetic.fluency import GROUPS, fluency_cohort


def test_the_cohort_has_the_groups_and_raw_scores_that_it_claims(tmp_path):
    cohort = fluency_cohort(seed=1)
    cohort.lists.to_csv(tmp_path / "lists.csv", index=False)
    raw = score_fluency(tmp_path / "lists.csv", scores="raw").filter(like="_raw")
    outcome = cohort.participants.set_index("id")["conversion"].fillna("CN")
    assert outcome.value_counts().to_dict() == {"stable": 83, "CN": 51, "converted": 24}
    for group in GROUPS:
        own = raw[outcome == (group.conversion or "CN")]
        mean, sd = np.transpose(group.counts)
        assert (abs(own.mean() - mean) < 3 * sd / np.sqrt(len(own))).all()
    assert cohort.brain.set_index("id").shape == (158, 40)
    pd.testing.assert_frame_equal(fluency_cohort(seed=1).lists, cohort.lists)
