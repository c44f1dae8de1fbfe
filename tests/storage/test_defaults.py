"""What is read from the data or their names, where the study file is silent."""

import nibabel as nib
import numpy as np
import pytest

from cogvox.crossval.analyses import design_notes, list_analyses
from cogvox.storage.study.file import read_study, study_of_dict
from tests.storage.lab import cohort, people, refusal


@pytest.mark.parametrize(
    ("codes", "read_as"), [([33, 34, 33, 44, 23, 24], "5 groups"), ([22, 23, 24], "a quantity")]
)
def test_genotypes_in_digits_are_groups(tmp_path, codes, read_as):
    table = people().assign(code=np.resize(codes, 24))
    found = cohort(tmp_path, table, more='baseline = ["code"]')
    assert any(note.startswith(f"Covariates: code as {read_as}") for note in found.notes)


@pytest.mark.parametrize("target", ['"MMSE"', '"DX"'])
@pytest.mark.parametrize("sites_differ", [True, False])
def test_an_unnamed_site_that_goes_with_the_target_is_noticed(tmp_path, target, sites_differ):
    table = people(48)
    table["MMSE"] = 28 - 8 * (table["DX"] == "AD") - np.arange(48) % 5
    table["Site"] = np.where(table["DX"] == "AD" if sites_differ else table.index < 24, "A", "B")
    found = cohort(tmp_path, table, targets=target)
    analyses = list_analyses(read_study(tmp_path / "study.toml"), found)
    assert any('site = "Site"' in note for note in design_notes(analyses)) == sites_differ
    assert analyses[0].null(None).within == (("Site",) if sites_differ else ())
    assert "site" not in {analysis.model for analysis in analyses}


def test_maps_of_two_origins_are_refused(tmp_path):
    for number, id_ in enumerate(people()["ID"]):
        image = nib.Nifti1Image(np.ones((2, 2, 2), "f4"), np.eye(4))
        image.header["descrip"] = "cogvox grey modulated" if number == 7 else "SPM"
        image.to_filename(tmp_path / f"{id_}.nii")
    assert "cogvox grey modulated for 'S07'" in refusal(tmp_path, features='images = "{id}.nii"')


@pytest.mark.parametrize(
    ("features", "fwhm"),
    [
        ({"images": "mri/smwp1{id}.nii"}, 0),
        ({"images": "{id}_swc1*.nii.gz"}, 0),
        ({"images": "GM_mod_merg_s3.nii.gz"}, 0),
        ({"images": "mri/smwp1{id}.nii", "smoothing_fwhm": 8}, 8),
        ({"images": "smwp1/mwp1{id}.nii"}, 8),
        ({"images": "{id}_nosmoothing.nii"}, 8),
    ],
)
def test_maps_that_are_named_as_smoothed_are_not_smoothed_again(features, fwhm):
    sections = {"participants": {"table": "p.csv", "id": "ID"}, "analysis": {"targets": "MMSE"}}
    study = study_of_dict(sections | {"features": {"maps": features}})
    assert study.features["maps"].smoothing_fwhm == fwhm
