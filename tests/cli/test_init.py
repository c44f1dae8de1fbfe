from unicodedata import normalize

import nibabel as nib
import numpy as np
import pytest
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from tests.storage.lab import people, touch
from tests.storage.test_adni import adnimerge
from tests.storage.test_freesurfer import STATS
from tests.storage.test_real_tables import HEMISPHERE
from tests.storage.test_redcap import EVENT, export, scans

CLINICA = "sub-{0}/ses-{1}/sub-{0}_ses-{1}_T1w_segm-graymatter_space-Ixi549Space_modulated-{2}"
PREPPED = "sub-{0}/anat/sub-{0}_"
# The file that should be chosen comes first; then the smoothing that it needs.
LAYOUTS = {
    "SPM": (["mwc1{0}.nii", "mwc2{0}.nii", "c1{0}.nii", "smwc1{0}.nii", "{0}.nii"], 8),
    "smoothed SPM": (["smwrc1{0}_T1.nii", "smwrc2{0}_T1.nii"], 0),
    "CAT12": (["{0}/mri/mwp1{0}_{1}.nii", "{0}/mri/mwp2{0}_{1}.nii", "{0}/mri/p0{0}.nii"], 8),
    "smoothed CAT12": (["mri/s6mwp1{0}.nii"], 0),
    "longitudinal CAT12": (["mwmwp1r{0}_T1w.nii", "mwmwp2r{0}_T1w.nii", "r{0}_T1w.nii"], 8),
    "realigned CAT12": (["mwp1r{0}_T1w.nii", "mwp1avg_{0}_T1w.nii", "{0}_T1w.nii"], 8),
    "smoothed longitudinal CAT12": (["s6mwmwp1r{0}_T1w.nii", "s6mwmwp2r{0}_T1w.nii"], 0),
    "renamed, smoothed": (["{0}_swc1T1.nii", "{0}_swc2T1.nii"], 0),
    "renamed SPM": (["{0}_mwc1.nii", "{0}_mwc2.nii", "{0}_smwc1.nii"], 8),
    "Clinica": (
        [
            CLINICA.replace("{1}", "M000").replace("{2}", kind) + "_probability.nii.gz"
            for kind in ("on", "off", "on_fwhm-8mm")
        ],
        8,
    ),
    "fMRIPrep": (
        [
            f"{PREPPED}{kind}_probseg.nii.gz"
            for kind in ("space-MNI152_label-GM", "label-GM", "space-MNI152_label-WM")
        ],
        8,
    ),
    "FSL-VBM": (["struc/{0}_struc_GM_to_template_GM_mod.nii.gz", "struc/{0}_struc_GM.nii.gz"], 8),
    "images": (["{1}/gm_{0}.img", "{1}/gm_{0}.hdr"], 8),
}


def init(folder, table, images, *options):
    if not isinstance(table, str):
        table.to_csv(folder / "people.csv", index=False)
        table = str(folder / "people.csv")
    arguments = ["init", table, str(images), "--out", str(folder / "study.toml"), *options]
    return CliRunner().invoke(app, arguments)


def written(folder, result):
    assert result.exit_code == 0, result.exception
    study = read_study(folder / "study.toml")
    return study, read_cohort(study)


@pytest.mark.parametrize("ids", ["S{:02}", "{}", "r{:02}"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_recognised(tmp_path, layout, ids):
    names, smoothing = LAYOUTS[layout]
    table = people().assign(ID=[ids.format(i + 1) for i in range(24)]).iloc[:, ::-1]
    files = {
        id_: [n.format(id_, f"x{i * 37}y") for n in names] for i, id_ in enumerate(table["ID"])
    }
    touch(tmp_path / "maps", [name for own in files.values() for name in own])
    result = init(tmp_path, table, tmp_path / "maps")
    study, cohort = written(tmp_path, result)
    assert [scan.path for scan in cohort.scans["grey_matter"]] == [
        f"{tmp_path}/maps/{files[id_][0]}" for id_ in sorted(files)
    ]
    settings = study.features["grey_matter"]
    assert (settings.smoothing_fwhm, settings.voxel_size) == (smoothing, 4)
    assert study.participants.roles == {"diagnosis": "DX", "age": "Age", "sex": "Sex"}
    assert (study.participants.controls, study.analysis.targets) == ("CN", ("MMSE",))
    assert layout.split()[-1] in result.output and "The target is 'MMSE'" in result.output


def test_ids_are_found_in_names_whose_accents_macos_took_apart(tmp_path):
    table = people().assign(ID=[f"Zoë{i:02}" for i in range(24)])
    touch(tmp_path / "maps", [normalize("NFD", f"mwp1{id_}.nii") for id_ in table["ID"]])
    _, cohort = written(tmp_path, init(tmp_path, table, tmp_path / "maps"))
    assert len(cohort.table) == 24


def test_sessions_become_rows_of_one_person(tmp_path):
    rows = [(f"sub-{i // 2}", f"ses-{i % 2 + 1}") for i in range(24)]
    table = people().drop(columns="ID")
    table[["participant_id", "session_id"]] = rows
    touch(tmp_path / "maps", [f"{p}/{s}/mwp1{p}_{s}_T1w.nii" for p, s in rows])
    study, cohort = written(tmp_path, init(tmp_path, table, tmp_path / "maps"))
    assert (study.participants.person, len(cohort.table)) == ("participant_id", 24)


def test_adnimerge_with_baseline_maps(tmp_path):
    ptids = enumerate(adnimerge()["PTID"].unique())
    touch(tmp_path / "maps", [f"mwp1ADNI_{p}_MR_MPRAGE_br_S{i}9_I{i}77.nii" for i, p in ptids])
    study, cohort = written(tmp_path, init(tmp_path, adnimerge(), tmp_path / "maps"))
    assert (study.participants.id, len(cohort.table)) == ("PTID", 6)
    assert study.participants.where == {"VISCODE": ("bl",)}


def test_a_merged_file_needs_its_list(tmp_path):
    merged = nib.Nifti1Image(np.ones((2, 2, 2, 24), "f4"), np.eye(4))
    merged.to_filename(tmp_path / "GM_mod_merg_s3.nii.gz")
    assert "--volume-ids" in str(init(tmp_path, people(), tmp_path).exception)
    (tmp_path / "order.txt").write_text("\n".join(people()["ID"][::-1]))
    result = init(tmp_path, people(), tmp_path, "--volume-ids", str(tmp_path / "order.txt"))
    study, cohort = written(tmp_path, result)
    assert study.features["grey_matter"].smoothing_fwhm == 0
    assert cohort.scans["grey_matter"][0].volume == 23


def test_odd_column_names_are_quoted_and_no_file_is_overwritten(tmp_path):
    name = 'recall "A"\n[x] \\'
    touch(tmp_path / "maps", [f"mwp1{id_}.nii" for id_ in people()["ID"]])
    table = people().rename(columns={"MMSE": name})
    study, _ = written(tmp_path, init(tmp_path, table, tmp_path / "maps", "--target", name))
    assert study.analysis.targets == (name,)
    before = (tmp_path / "study.toml").read_text()
    assert 'images = "maps/mwp1{id}.nii"' in before
    assert "exists" in str(init(tmp_path, people(), tmp_path / "maps").exception)
    assert (tmp_path / "study.toml").read_text() == before


@pytest.mark.parametrize(
    ("table", "images", "target", "n"),
    [
        ("oasis1/oasis_cross-sectional.csv", "oasis1/gm", "MMSE", 170),
        ("oasis1/oasis_cross-sectional.csv", "oasis1/ants_thickness.csv", "MMSE", 234),
        ("oasis2/oasis_longitudinal.csv", "oasis2/oasis_longitudinal_hippocampus.csv", "MMSE", 371),
        ("aomic/participants.tsv", "aomic/vbm", "raven_score", 10),
        ("aomic/participants.tsv", HEMISPHERE.format("lh"), "raven_score", 225),
    ],
)
def test_public_data(tmp_path, real_data, table, images, target, n):
    study, cohort = written(tmp_path, init(tmp_path, str(real_data / table), real_data / images))
    assert (study.analysis.targets, len(cohort.table)) == ((target,), n)


def test_a_freesurfer_subjects_folder(tmp_path):
    for i, id_ in enumerate(people()["ID"]):
        (stats := tmp_path / "subjects" / id_ / "stats").mkdir(parents=True)
        for side in ("lh", "rh"):
            (stats / f"{side}.aparc.stats").write_text(STATS.format(i).replace("lh", side))
        touch(stats.parent, ["mri/orig.mgz", "mri/aseg.mgz", "mri/brain.mgz"])
    _, cohort = written(tmp_path, init(tmp_path, people(), tmp_path / "subjects"))
    assert cohort.tables["thickness"].shape == (24, 4)


@pytest.mark.parametrize("name", ["sub-{0}/anat/sub-{0}_T1w.nii.gz", "ADNI_{0}_MR_S1_I99.nii"])
def test_t1_scans_are_not_taken_for_maps(tmp_path, name):
    touch(tmp_path / "raw", [name.format(id_) for id_ in people()["ID"]])
    study, cohort = written(tmp_path, init(tmp_path, people(), tmp_path / "raw"))
    assert study.features["grey_matter"].t1 and len(cohort.table) == 24


@pytest.mark.parametrize("with_viscode2", [True, False])
def test_the_baselines_of_all_adni_phases_are_kept(tmp_path, with_viscode2):
    table = adnimerge()
    if with_viscode2:
        table["VISCODE2"] = table["VISCODE"]
    table.loc[table["VISCODE"] == "bl", "VISCODE"] = ["bl", "v03", "4_bl"] * 2
    touch(tmp_path / "maps", [f"mwp1{ptid}.nii" for ptid in table["PTID"].unique()])
    study, cohort = written(tmp_path, init(tmp_path, table, tmp_path / "maps"))
    assert (study.participants.where, len(cohort.table)) == ({"VISCODE2": ("bl",)}, 6)


def test_redcap_events(tmp_path):
    touch(tmp_path / "maps", [f"mwp1{id_}.nii" for id_ in people()["ID"]])
    study, cohort = written(tmp_path, init(tmp_path, export(), tmp_path / "maps"))
    assert study.participants.where == {EVENT: ("mri_arm_1",)}
    assert list(cohort.table["Age"]) == list(people()["Age"])
    (tmp_path / "study.toml").unlink()
    scans().to_csv(tmp_path / "scans.csv", index=False)
    study, cohort = written(tmp_path, init(tmp_path, export(), tmp_path / "scans.csv"))
    assert (study.participants.person, len(cohort.table)) == ("ID", 44)
