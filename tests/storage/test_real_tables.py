"""Public tables, unedited, against the same join done directly in pandas."""

import numpy as np
import pandas as pd
import pytest

from cogvox.errors import InputError
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.features.freesurfer import read_stats
from cogvox.storage.study.file import read_study

HEMISPHERE = "aomic/freesurfer/data-cortical_type-aparc_measure-thickness_hemi-{}.tsv"
OASIS2 = """
[participants]
table = "DATA/oasis2/oasis_longitudinal.csv"
id = "MRI ID"
person = "Subject ID"
[features.hippocampus]
table = "DATA/oasis2/oasis_longitudinal_hippocampus.csv"
on = { "Subject ID" = "ID", Visit = "Visit" }
[analysis]
targets = ["MMSE"]
[conversion]
visits = "DATA/oasis2/oasis_longitudinal.csv"
days = "MR Delay"
diagnosis = "CDR"
normal = [0]
mci = [0.5]
dementia = [1, 2]
"""


@pytest.fixture
def read(tmp_path, real_data):
    def read(text):
        (tmp_path / "study.toml").write_text(text.replace("DATA", str(real_data)))
        return read_cohort(read_study(tmp_path / "study.toml"))

    return read


def test_oasis1_maps(real_data):
    cohort = read_cohort(read_study(real_data / "oasis1/study.toml"))
    assert (len(cohort.table), len(cohort.excluded)) == (170, 266)


def test_oasis1_thickness(read, real_data):
    study = """
        participants = { table = "DATA/oasis1/oasis_cross-sectional.csv", id = "ID" }
        features.thickness.table = "DATA/oasis1/ants_thickness.csv"
        analysis.targets = ["MMSE"]
    """
    thickness = read(study).tables["thickness"]
    expected = pd.read_csv(real_data / "oasis1/ants_thickness.csv", index_col=0)
    expected.index = expected.index.str[:13]
    assert thickness.shape == (234, 62)
    np.testing.assert_allclose(thickness, expected.loc[thickness.index, thickness.columns])
    with pytest.raises(InputError, match="repeat visits"):  # the rescans have an age but no MMSE
        read(study.replace("MMSE", "Age"))


def test_oasis2_visits(read, real_data):
    cohort = read(OASIS2)
    assert (len(cohort.table), cohort.table["Subject ID"].nunique()) == (371, 150)
    assert list(cohort.tables["hippocampus"].loc["OAS2_0001_MR2"]) == [3522.8, 2997.7]
    assert len(cohort.visits) == 373
    visits = pd.read_csv(real_data / "oasis2/oasis_longitudinal.csv")
    stable = [
        history["MRI ID"].iloc[0]
        for _, history in visits.groupby("Subject ID")
        if (history["CDR"] == 0.5).all() and history["MR Delay"].max() >= 3 * 365.25
    ]
    assert list(cohort.table.index[cohort.table["conversion"] == "stable"]) == stable != []
    with pytest.raises(InputError, match='person = "Subject ID"'):
        read(OASIS2.replace('person = "Subject ID"', "").partition("[conversion]")[0])


def test_aomic_freesurfer(read, real_data):
    cohort = read(f"""
        participants = {{ table = "DATA/aomic/participants.tsv", id = "participant_id" }}
        features.both.table = ["DATA/{HEMISPHERE.format("lh")}", "DATA/{HEMISPHERE.format("rh")}"]
        analysis.targets = ["raven_score"]
    """)
    scores = pd.read_csv(real_data / "aomic/participants.tsv", sep="\t")["raven_score"]
    assert cohort.tables["both"].shape == (scores.count(), 68)
    stats = real_data / "aomic/freesurfer/sub-0001/stats"
    own = read_stats(str(stats / "lh.aparc.stats"), "ThickAvg")
    np.testing.assert_array_equal(
        own, cohort.tables["both"].loc["sub-0001", own.index + "_thickness"]
    )
    assert 3000 < read_stats(str(stats / "aseg.stats"), "ThickAvg")["Left-Hippocampus"] < 6000
