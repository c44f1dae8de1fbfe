import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cogvox import score_fluency
from cogvox.fluency.norms import control_scores, published_scores


@pytest.mark.parametrize(
    ("task", "expected", "sd"),
    [
        ("animals", 21.657, 5.240),
        ("vegetables", 16.112, 4.018),
        ("f", 15.233, 4.529),
        ("l", 14.456, 4.256),
        ("fl", 29.474, 8.170),
    ],
)
def test_a_woman_of_70_with_16_years_of_education(task, expected, sd):
    woman = pd.DataFrame({"female": [1], "age": [70], "education": [16]})
    scores = published_scores(task, pd.Series([expected - sd]), woman).iloc[0]
    assert scores.tolist() == pytest.approx([expected, -1, 15.8655], abs=1e-4)


def test_a_later_list_is_compared_at_the_age_then(tmp_path):
    lists, people = tmp_path / "lists.csv", tmp_path / "people.csv"
    lists.write_text("id,visit,animals\n" + "a,1,dog;cat\na,2,emu;owl\nb,1,dog;cat\nb,2,cow;elk\n")
    people.write_text("id,age,sex,education\na,70,2,16\nb,70,1,16\n")
    assert "animals_2_z" not in score_fluency(lists, scores="raw", participants=people, female=2)
    people.write_text("id,Age,Age_2,sex,education\na,70,95,2,16\nb,70,,1,16\n")
    scores = score_fluency(lists, scores="raw", participants=people, female=2)
    expected = np.array([21.657, 21.657 - 25 * 0.148])
    z = scores.loc["a", ["animals_z", "animals_2_z"]].tolist()
    assert z == pytest.approx((2 - expected) / 5.24)
    assert scores["norms_flags"].tolist() == ["age_2 outside 60 to 90 years", "no age_2"]


def test_without_covariates_it_is_the_t_test_of_one_case():
    counts = pd.Series([*range(10, 25), 8.0])
    scores = control_scores(counts, pd.DataFrame(index=counts.index), counts > 8)
    t = (8 - 17) / np.sqrt(20 * (1 + 1 / 15))
    assert scores.iloc[-1]["centile"] == pytest.approx(100 * stats.t.cdf(t, 14))
    assert scores.at[0, "expected"] == pytest.approx(17.5)  # the mean of the other controls


def test_one_in_twenty_healthy_people_is_below_the_fifth_centile():
    rng, below = np.random.default_rng(0), []
    controls = pd.Series(np.arange(115) < 15)
    for _ in range(150):
        people = pd.DataFrame({"age": rng.normal(70, 8, 115), "female": rng.integers(0, 2, 115)})
        counts = 40 - 0.3 * people["age"] + rng.normal(0, 4, 115)
        below.append((control_scores(counts, people, controls)["centile"][~controls] < 5).mean())
    assert np.mean(below) == pytest.approx(0.05, abs=0.012)
