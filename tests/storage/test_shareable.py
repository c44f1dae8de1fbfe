import pytest
from upath import UPath

from cogvox.storage.study.shareable import shareable_study, without_folders
from cogvox.study.settings import Study

STUDY = Study(
    note="From https://example.org/data/",
    participants={"table": "/home/me/lab/tables/people.csv", "id": "ID"},
    features={"gm": {"images": "D:/scans; old/{id}/gm.nii", "mask": "s3://bucket/masks/m.nii"}},
    analysis={"targets": ["score"]},
)


def test_paths_are_kept_from_the_studys_folder_or_by_their_last_part():
    shared = shareable_study(STUDY, UPath("/home/me/lab"))
    assert shared.participants.table == "tables/people.csv"
    assert (shared.features["gm"].images, shared.features["gm"].mask) == ("{id}/gm.nii", "m.nii")
    assert shared.note == STUDY.note


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"no file D:\scans; old\7\gm.nii", r"no file 7\gm.nii"),
        ("no file /mnt/my disk/a.nii, as for 3/4", "no file a.nii, as for 3/4"),
        (r"'E:\Users\me\a.nii' and \\server\share\b.nii", "'a.nii' and b.nii"),
        ("s3://bucket/x/a.nii: 1/2 is empty", "a.nii: 1/2 is empty"),
        ("no file {id}/anat/*.nii; A / B; n/a", "no file {id}/anat/*.nii; A / B; n/a"),
    ],
)
def test_messages_lose_their_folders_and_nothing_else(text, shown):
    assert without_folders(STUDY)(text) == shown
