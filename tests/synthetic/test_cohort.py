import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.storage.synthetic import write_synthetic_study
from cogvox.synthetic.cohort import synthetic_cohort, synthetic_features


@pytest.mark.parametrize(
    ("score", "means", "sds"),
    [
        ("RAVLT_immediate", (43.32, 30.58, 23.20), (9.11, 9.11, 7.74)),
        ("RAVLT_perc_forgetting", (35.04, 68.15, 90.30), (33.65, 30.83, 18.86)),
    ],
)
def test_scores_follow_moradis_table(score, means, sds):
    groups = synthetic_cohort(people=8060).table.groupby("DX")[score]
    summary = groups.agg(["size", "mean", "std"]).loc[["CN", "MCI", "AD"]]
    assert summary["size"].tolist() == [2260, 3940, 1860]
    np.testing.assert_allclose(summary["mean"], means, rtol=0.04)
    np.testing.assert_allclose(summary["std"], sds, rtol=0.08)


def test_history_starts_at_the_table_and_sicker_people_convert():
    cohort = synthetic_cohort()
    table, visits = cohort.table.set_index("ID"), cohort.visits.set_index("ID")
    first = visits[visits["months"] == 0].drop(columns="months")
    assert first.equals(table[first.columns])
    at_three_years = visits.loc[visits["months"] == 36, "DX"]
    mci = table.assign(later=at_three_years).query("DX == 'MCI'").dropna()
    assert 0.3 < (mci["later"] == "AD").mean() < 0.6
    scores = mci.groupby("later")["RAVLT_immediate"].mean()
    assert scores["AD"] < scores["MCI"] - 3


def test_signal_runs_from_none_to_strong():
    found = []
    for signal in (0, 1, 2):
        features, table = synthetic_features(people=300, voxels=2000, signal=signal)
        assert features.shape == (300, 2000) and features.dtype == np.float32
        score = table["RAVLT_immediate"]
        predicted = cross_val_predict(RidgeCV(np.logspace(-1, 3, 9)), features, score)
        found.append(np.corrcoef(predicted, score)[0, 1])
    assert found[0] < 0.15 < found[1] < found[2]


def test_a_written_study_reads_back_resumes_and_keeps_edits(tmp_path):
    path = write_synthetic_study(tmp_path, people=30, voxel_size=12, repeats=2)
    study = read_study(path)
    cohort = read_cohort(study)
    assert "Synthetic" in study.title and "synthetic" in study.note
    assert len(cohort.scans["grey_matter"]) == 30 and cohort.visits is not None
    path.write_text(path.read_text() + "# mine\n")
    lost, kept = sorted(tmp_path.glob("gm/*"))[5:7]
    content, written = lost.read_bytes(), kept.stat().st_mtime_ns
    lost.unlink()
    write_synthetic_study(tmp_path, people=30, voxel_size=12, repeats=2)
    assert lost.read_bytes() == content and kept.stat().st_mtime_ns == written
    assert path.read_text().endswith("# mine\n")
    with pytest.raises(InputError, match="different synthetic cohort"):
        write_synthetic_study(tmp_path, people=31, voxel_size=12)


def test_someone_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "participants.csv").write_text("ID\n")
    with pytest.raises(InputError, match="already holds other files"):
        write_synthetic_study(tmp_path, people=30)
    assert [path.name for path in tmp_path.iterdir()] == ["participants.csv"]
