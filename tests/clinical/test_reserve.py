import numpy as np
import pandas as pd
import pytest

from cogvox.clinical.reserve import cognitive_reserve


def cohort(seed, *, reserve, shrinkage=1.0, n=150):
    rng = np.random.default_rng(seed)
    education = rng.normal(14, 3, n)
    brain = 0.2 * (education - 14) + rng.normal(size=n)
    observed = brain + reserve * education + rng.normal(size=n)
    return observed, shrinkage * brain, education, np.arange(n)


def test_slope_and_error_equal_those_of_leaving_each_person_out():
    observed, predicted, education, person = cohort(0, reserve=0.3, n=40)
    design = np.column_stack([np.ones(40), predicted, education])
    slopes = [np.linalg.lstsq(design[person != i], observed[person != i])[0][2] for i in range(41)]
    found = cognitive_reserve(observed, predicted, education, person).iloc[0]
    assert found["value"] == pytest.approx(slopes[40])
    t_975 = 2.026192
    error = np.linalg.norm(np.array(slopes) - slopes[40])
    assert found["ci_high"] - found["value"] == pytest.approx(t_975 * error, rel=1e-5)
    assert found["ci_low"] < 0.3 < found["ci_high"] and found["p_value"] < 0.01


def test_shrinkage_alone_fools_only_the_papers_variant():
    studies = pd.concat(cognitive_reserve(*cohort(s, reserve=0, shrinkage=0.5)) for s in range(200))
    rejected = (studies["p_value"] < 0.05).groupby(studies["variant"].to_numpy()).mean()
    assert rejected["default"] <= 0.08 and rejected["paper"] > 0.5


def test_repeat_scans_are_not_more_people():
    data = cohort(1, reserve=0.1)
    pd.testing.assert_frame_equal(
        cognitive_reserve(*(np.tile(part, 3) for part in data)), cognitive_reserve(*data)
    )


def test_a_model_that_predicts_a_constant_leaves_the_plain_slope():
    observed, _, education, person = cohort(2, reserve=0.1)
    found = cognitive_reserve(observed, np.full(150, 27.3), education, person)
    assert found.loc[0, "value"] == pytest.approx(np.polyfit(education, observed, 1)[0])


@pytest.mark.parametrize(("years", "note"), [(np.nan, "there are 0"), (12, "differ in education")])
def test_unusable_education_is_explained(years, note):
    observed, predicted, _, person = cohort(0, reserve=0)
    found = cognitive_reserve(observed, predicted, np.full(150, years), person)
    assert found["value"].isna().all() and note in found.attrs["note"]
