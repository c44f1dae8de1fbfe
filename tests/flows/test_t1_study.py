import nibabel as nib
import pandas as pd
import pytest
from upath import UPath

from cogvox.segmentation.maps import MAP_KINDS
from cogvox.storage.images.segmentations import Record, cached, scan_key, write_tissue_maps
from cogvox.storage.run.output import Output
from cogvox.study.cohort import Scan
from tests.system.rig import metrics, tiny_study


@pytest.mark.system
def test_a_study_from_scans_whose_segmentations_are_stored(machine):
    """Each synthetic map stands for both a scan and its segmentation, so ANTs is not needed."""
    study, out = tiny_study(machine.folder / "lab"), machine.folder / "out"
    study.write_text(study.read_text().replace("images = ", "t1 = "))
    for number, file in enumerate(sorted(study.parent.glob("gm/*"))):
        image, key = nib.load(file), scan_key(Scan(str(file)))
        place = cached(UPath(Output(out).store), key)
        write_tissue_maps(place, dict.fromkeys(MAP_KINDS, image.get_fdata()), image.affine)
        place.write(Record(str(file), key, "ok" if number else "flagged", "not a brain."))
        place.picture.write_bytes(b"picture")

    assert "1 of 60 rows are left out" in machine.run(study, out).finish()
    assert set(metrics(out).query("group == 'all'")["n"]) == {59}
    (reason,) = pd.read_csv(out / "excluded.csv")["reason"]
    assert reason.endswith("not a brain.")
