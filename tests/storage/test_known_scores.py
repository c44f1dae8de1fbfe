import numpy as np
import pandas as pd
import pytest

from cogvox.study.scores import gives_away, known_range, known_score, ravlt_summaries


@pytest.mark.parametrize(
    ("columns", "limits", "higher_is_better"),
    [
        (["MMSE", "mmse_total", "MMSCORE", "MMSE_bl", "MMSE score"], (0, 30), True),
        (["RAVLT_immediate", "RAVLT.immediate", "AVLT total"], (0, 75), True),
        (["RAVLT_perc_forgetting", "RAVLT % forgetting"], (-1400, 100), False),
        (["AVTOT3", "RAVLT trial 5", "AVDEL30MIN"], (0, 15), True),
        (["ADAS11", "ADAS-Cog 11"], (0, 70), False),
        (["ADAS13", "TOTALMOD"], (0, 85), False),
        (["DRS", "Mattis DRS-2 total"], (0, 144), True),
    ],
)
def test_usual_spellings(columns, limits, higher_is_better):
    assert {known_range(column) for column in columns} == {limits}
    assert {known_score(column).higher_is_better for column in columns} == {higher_is_better}


@pytest.mark.parametrize("column", ["MMSE_z", "MMSE_change", "UPDRS", "Age"])
def test_other_scales_have_no_range(column):
    assert known_range(column) is None


def test_only_the_same_sitting_gives_a_target_away():
    assert gives_away("AVTOT5", "RAVLT_learning")
    assert gives_away("ADAS11", "ADAS13")
    assert not gives_away("MMSE_bl", "MMSE")
    assert not gives_away("MMSE_visit1", "MMSE")
    assert not gives_away("MMSE", "ADAS13")


def test_ravlt_summaries():
    names = [*(f"RAVLT_trial{n}" for n in range(1, 6)), "RAVLT_delayed"]
    trials = [[4, 6, 8, 9, 10, 4], [6, 5, 5, 5, 5, 6], [1, 1, 1, 1, 0, 0], [3, 16, 5, 6, 8, -1]]
    np.testing.assert_array_equal(
        ravlt_summaries(pd.DataFrame(trials, columns=names)),
        [
            [37, 6, 6, 60, 40],
            [26, -1, -1, -20, 120],
            [4, -1, 0, np.nan, np.nan],
            [np.nan, 5, np.nan, np.nan, np.nan],
        ],
    )
