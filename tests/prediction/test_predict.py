import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.input_log import InputLog
from cogvox.storage.models import load_model
from cogvox.storage.prediction.person_files import files_by_id, owners
from cogvox.tasks.prediction import predict
from tests.imaging.maps import AFFINE, grey_matter, save, shifted, white_matter
from tests.prediction.clinic import write_study

COMMAND = """
import sys
from cogvox.cli.app import app
app(sys.argv[1:], standalone_mode=False)
heavy = {"dask", "distributed", "nilearn", "numba", "prefect", "sklearn", "xarray", "zarr"}
heavy |= {"jinja2", "matplotlib", "scipy.stats"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""


def edited(source, target, change):
    change(pd.read_csv(source, dtype=str)).to_csv(target, index=False)
    return target


def test_alone_in_a_batch_and_in_a_fresh_light_process(trained, visitors, tmp_path):
    maps = sorted((visitors / "gm").iterdir(), reverse=True)
    batch = predict(trained.file(), maps)
    assert list(batch["id"]) == [path.stem.removeprefix("mwp1") for path in maps]
    low, _ = load_model(trained.file()).card.score_range
    assert list(batch["flags"] != "") == list(batch["predicted"] < low)
    assert (batch["low"] < batch["predicted"]).all() and batch["high"].max() == 30
    arguments = ["predict", str(trained.file()), maps[3], "--out", tmp_path / "one.csv"]
    subprocess.run([sys.executable, "-c", COMMAND, *arguments], check=True)
    alone = pd.read_csv(tmp_path / "one.csv", dtype=str)
    assert list(alone) == ["id", "predicted", "low", "high", "flags"]
    assert list(alone.iloc[0, :4]) == list(map(str, batch.iloc[3, :4]))


def test_alone_or_in_a_batch_with_every_kind_and_a_correction(trained, visitors):
    model = load_model(trained.file("every", correction="age"))
    rest = [visitors / name for name in ("fs", "lists.csv", "people.csv", "regions.csv")]
    batch = predict(model, [visitors / "gm", *rest]).set_index("id")
    alone = predict(model, [visitors / "gm/mwp1Zq007x.nii", *rest]).set_index("id")
    assert alone.equals(batch.loc[["Zq007x"]])


def test_tables_and_studies_keep_their_order(trained, visitors):
    ids = list(pd.read_csv(visitors / "people.csv")["ID"])
    for inputs in (visitors / "regions.csv", write_study(visitors, ["regions"])):
        assert list(predict(trained.file("regions"), inputs)["id"]) == ids != sorted(ids)


def test_tables_may_be_split_reordered_and_renamed(trained, visitors, tmp_path):
    table = pd.read_csv(visitors / "regions.csv").rename(columns={"ID": "Subject"})
    table.iloc[:9, ::-1].to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    table[9:].rename(columns=str.upper).to_csv(tmp_path / "b.tsv", index=False, sep="\t")
    found = predict(trained.file("regions"), [tmp_path / "a.csv", tmp_path / "b.tsv"])
    assert found.equals(predict(trained.file("regions"), visitors / "regions.csv"))
    table.drop(columns="region4").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=r"a\.csv.*'region4'"):
        predict(trained.file("regions"), tmp_path / "a.csv")


def test_a_model_brings_its_own_scheme(trained, clinic, visitors):
    expected = predict(trained.file("words"), visitors / "lists.csv")
    shutil.move(clinic / "scheme.csv", clinic / "away.csv")
    try:
        assert predict(trained.file("words"), visitors / "lists.csv").equals(expected)
    finally:
        shutil.move(clinic / "away.csv", clinic / "scheme.csv")


def test_a_folder_yields_only_its_grey_matter(trained, tmp_path):
    save(tmp_path / "mwc1new.nii.gz", grey_matter(99), axes="LPS")
    save(tmp_path / "mwc2new.nii.gz", white_matter())
    found = predict(trained.file(), tmp_path)
    plain = predict(trained.file(), save(tmp_path / "new.nii", grey_matter(99)))
    assert found.equals(plain) and "mwc2new" in found.attrs["notes"][0]


def test_strange_maps_are_flagged_and_stay_in_range(trained, tmp_path):
    maps = {"fine": grey_matter(99), "white": white_matter(), "scaled": 255 * grey_matter(99)}
    found = predict(trained.file(), [save(tmp_path / f"{n}.nii", v) for n, v in maps.items()])
    assert list(found["flags"].str.contains("unlike the training data")) == [False, True, True]
    assert found[["predicted", "low", "high"]].stack().between(0, 30).all()


def test_every_unusable_map_is_refused_by_name(trained, tmp_path):
    files = [
        save(tmp_path / "moved.nii", grey_matter(99), shifted(6)),
        save(tmp_path / "fine.nii", grey_matter(99)),
        save(tmp_path / "empty.nii", 0 * white_matter()),
    ]
    with pytest.raises(InputError) as caught:
        predict(trained.file(), files)
    moved, empty = caught.value.problems
    assert "moved.nii" in moved and "6.0 mm" in moved and "empty.nii" in empty


@pytest.mark.parametrize("kind", ["images", "t1"])
def test_maps_of_another_origin_are_flagged(trained, tmp_path, kind):
    image = nib.Nifti1Image(grey_matter(99), AFFINE)
    image.header["descrip"] = origin = "cogvox grey modulated"
    image.to_filename(tmp_path / "ours.nii.gz")
    files = [tmp_path / "ours.nii.gz", save(tmp_path / "spm.nii", grey_matter(99))]
    model = load_model(trained.file())
    assert list(predict(model, files)["flags"].str.contains("another origin")) == [True, False]
    update = {"origin": origin, "kind": kind, "settings": {kind: "{id}"}}
    sets = [model.card.sets[0].model_copy(update=update)]
    model = replace(model, card=model.card.model_copy(update={"sets": sets}))
    assert list(predict(model, files)["flags"].str.contains("another origin")) == [False, True]


def test_a_strange_table_row_is_flagged(trained, visitors, tmp_path):
    table = pd.read_csv(visitors / "regions.csv")
    table.loc[0, "region7"] *= 10
    table.iloc[1, 2:9] = np.nan
    table.to_csv(tmp_path / "regions.csv", index=False)
    flags = predict(trained.file("regions"), tmp_path / "regions.csv")["flags"]
    assert "region7" in flags[0] and "7 of 12 values are missing" in flags[1]
    assert not flags[2:].str.contains("regions").any()


def test_covariates_are_matched_by_id_however_they_are_spelled(trained, visitors, tmp_path):
    def respelled(table):
        table["Sex"] = table["Sex"].map({"F": "female", "M": "Male"})
        table["Site"] = table["Site"].str.upper()
        table["Age"] = table["Age"].fillna("999")
        return table[::-1].rename(columns={"ID": "participant_id", "Age": "age"})

    model, maps = trained.file(correction="age"), visitors / "gm"
    table = edited(visitors / "people.csv", tmp_path / "people.csv", respelled)
    found = predict(model, maps, participants=table)
    assert found.equals(predict(model, [maps, visitors / "people.csv"]))
    assert found["flags"].str.contains("Age is missing").sum() == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "needs each person's Age, Sex, Site"),
        (lambda table: table.drop(columns="Age"), "no column 'Age'"),
        (lambda table: table.assign(Age=None), "needs Age"),
        (lambda table: table[table["ID"] != "Zq002x"], "no row for 'Zq002x'"),
        (lambda table: table.assign(Sex="1"), "Sex is '1'.*knows only 'F', 'M'"),
    ],
)
def test_a_missing_covariate_is_refused_by_name(trained, visitors, tmp_path, change, message):
    table = change and edited(visitors / "people.csv", tmp_path / "people.csv", change)
    with pytest.raises(InputError, match=message):
        predict(trained.file(correction="age"), visitors / "gm", participants=table)


def test_a_strange_age_or_site_is_flagged(trained, visitors, tmp_path):
    (tmp_path / "people.csv").write_text("ID,Age,Sex,Site\nZq001x,25,F,East\n")
    inputs = [visitors / "gm/mwp1Zq001x.nii", tmp_path / "people.csv"]
    assert predict(trained.file(), inputs)["flags"].item().startswith("Age is 25, but")
    assert "Site 'East'" in predict(trained.file(correction="age"), inputs)["flags"].item()


def test_an_id_must_stand_whole_in_a_name():
    names = ["112", "sub-12_run-1", "sub-07_run-1", "S1_MR1_gm"]
    found = owners(names, ["12", "1", "7", "S1", "S1_MR1"])
    assert list(found.values()) == [None, "12", None, "S1_MR1"]


def test_two_images_of_a_person_are_paired_by_their_names(tmp_path):
    for number in range(3):
        for tissue in (1, 2):
            (tmp_path / f"mwp{tissue}P{number}.nii.gz").touch()
    found = files_by_id([UPath(tmp_path)], "mri/mwp2{id}.nii", ["ID"], InputLog())
    assert found == {f"P{n}": str(tmp_path / f"mwp2P{n}.nii.gz") for n in range(3)}
    with pytest.raises(InputError, match=r"named like mwc1\{id\}"):
        files_by_id([UPath(tmp_path)], "mwc1{id}.nii", ["ID"], InputLog())
