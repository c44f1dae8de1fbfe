"""Wall time and peak memory of whole synthetic studies: `make bench-studies`.

TOPICS chooses among `STUDIES`. The maps and results are left under build/studies.
"""

import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.watch import watch
from cogvox.storage.synthetic import write_synthetic_study
from cogvox.synthetic.brains import Brains
from cogvox.synthetic.cohort import MORADI_VOXELS

FOLDER = Path("build/studies")
FULL, FEW, BIOBANK = (806, MORADI_VOXELS), (100, 2000), (8060, MORADI_VOXELS)
DEFAULT_UNITS = dict(repeats=100, permutations=999, bootstraps=200)
NET, PROCESS = ["elastic_net"], ["gaussian_process"]
GROWTH = dict(folds=3, repeats=1, permutations=1, bootstraps=1)
STUDIES = {
    "full_size": [(FULL, DEFAULT_UNITS | dict(models=PROCESS + NET))],
    "biobank": [(BIOBANK, dict(models=PROCESS, repeats=10, permutations=999, bootstraps=20))],
    "growth": [
        (size, GROWTH | dict(models=models))
        for models in (NET, PROCESS)
        for size in (FULL, (806, 10 * MORADI_VOXELS), BIOBANK)
    ],
    "permutations": [
        (FEW, dict(models=PROCESS, repeats=5, permutations=count, bootstraps=20))
        for count in (100, 10_000)
    ],
}


def write_study(people: int, voxels: int, *, signal: float = 1, seed: int = 0, **settings) -> Path:
    """A cohort on a grid that suits that many voxels, with a mask of exactly so many."""
    folder = FOLDER / f"{people}x{voxels}-signal-{signal}-seed-{seed}"
    voxel_size = round(4 * (MORADI_VOXELS / voxels) ** (1 / 3), 2)
    study = folder / "study.toml"
    study.unlink(missing_ok=True)
    cohort = dict(people=people, voxel_size=voxel_size, signal=signal, seed=seed)
    write_synthetic_study(folder, conversion=False, **cohort, **settings)
    brains = Brains(voxel_size=voxel_size)
    mask = np.zeros(brains.template.shape, np.uint8)
    mask.flat[np.argsort(brains.template, axis=None)[-voxels:]] = 1
    nib.Nifti1Image(mask, brains.affine).to_filename(folder / "mask.nii.gz")
    study.write_text(
        study.read_text().replace("\n[analysis]", 'mask = "mask.nii.gz"\n\n[analysis]')
    )
    shutil.rmtree(folder / "out", ignore_errors=True)
    return study


def main() -> None:
    headings = "people × voxels | models | units | in all | fitting | gathering | their estimate"
    print(f"| {headings} | worker | driver |\n" + "|---" * 9 + "|")
    for (people, voxels), settings in (
        s for name in sys.argv[1:] or STUDIES for s in STUDIES[name]
    ):
        study = write_study(people, voxels, **settings)
        run = watch("run", study, "--out", study.with_name("out"))
        fitting, gathering = run.first("Fitting").seconds, run.first("Gathering").seconds
        cells = (
            f"{people:,} × {voxels:,}",
            ", ".join(settings["models"]),
            " / ".join(f"{settings[kind]:,}" for kind in ("repeats", "permutations", "bootstraps")),
            *(f"{s:.1f} s" for s in (run.seconds, gathering - fitting, run.seconds - gathering)),
            run.estimate,
            *(f"{run.megabytes[role]:,} MB" for role in ("worker", "driver")),
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
