import numpy as np
import pytest

from cogvox.crossval.analyses import list_analyses
from cogvox.crossval.fold_data import FoldData
from cogvox.errors import InputError
from cogvox.preprocessing.training_fold import TrainingFold
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.workload import Workload
from simulations.dirty_tables import clean_study, write_study

FAMILY = np.r_[np.repeat(np.arange(20), 2), np.repeat(np.arange(20, 25), 3), np.arange(25, 30)]


def mean_only(folder, analysis=""):
    """The analysis without features, of pairs, triples and five people with no family."""
    people, features = clean_study(0, rows=60)
    people = people.assign(Kin=np.where(FAMILY < 25, FAMILY, np.nan), Half=np.arange(60) % 2)
    file = write_study(folder, people, features, participants='family = "Kin"', analysis=analysis)
    return list_analyses(study := read_study(file), read_cohort(study))[-1]


def are_together(values):
    return len(set(zip(FAMILY, values, strict=True))) == 30


@pytest.mark.parametrize("analysis", ["", 'cv = "loo"'])
def test_relatives_stay_together_and_count_apart(tmp_path, analysis):
    analysis = mean_only(tmp_path, analysis)
    resampler = analysis.rows.resampler
    assert (resampler.people, resampler.clusters, set(resampler.weights)) == (60, 30, {1})
    for kind in ("repeat", "permutation", "bootstrap"):
        plan = resampler.plan(kind, 1)
        assert are_together(plan.folds) and are_together(plan.weights)
    givers = resampler.shuffler(analysis.null(None).shuffle)(np.random.default_rng(0))
    assert are_together(FAMILY[givers]) and sorted(givers) == list(range(60))
    assert (FAMILY[givers] != FAMILY).mean() > 0.5
    fold = TrainingFold(Workload([], [], None, None).predictors(analysis), resampler.weights)
    assert are_together(FoldData.of(fold, resampler.y, (0,)).inner.numbers)


def test_folds_that_part_a_family_are_refused(tmp_path):
    with pytest.raises(InputError, match="Give each family one value"):
        mean_only(tmp_path, 'fold_column = "Half"')
