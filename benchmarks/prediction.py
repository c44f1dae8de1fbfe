"""Predicting with a saved model, beside importing its libraries and beside nilearn."""

import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from nilearn.maskers import NiftiMasker

from benchmarks.measure import Row, cpu_seconds
from cogvox.storage.models import load_model
from cogvox.storage.synthetic import write_synthetic_study
from cogvox.tasks.prediction import predict

PEOPLE = 40
PAGE_SECONDS = 2
COGVOX = ("-c", "from cogvox.cli.app import main; main()")
LIBRARIES = "import nibabel, numpy, pandas, pydantic, rich.progress, scipy.ndimage, typer, upath"


def process_seconds(*arguments: str, runs: int = 5) -> float:
    """The median CPU time of a fresh Python."""
    times = []
    for _ in range(runs):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return sorted(times)[runs // 2]


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study = write_synthetic_study(
            folder / "study",
            people=PEOPLE,
            voxel_size=2,
            models=["gaussian_process"],
            repeats=1,
            permutations=0,
            bootstraps=0,
            conversion=False,
        )
        study.write_text(study.read_text().replace("voxel_size = 2", "voxel_size = 4"))
        process_seconds(*COGVOX, "run", str(study), "--out", f"{folder}/out", "--workers=1", runs=1)
        [file] = folder.glob("out/models/*__gaussian_process.npz")
        maps = sorted(map(str, folder.glob("study/gm/*")))

        yield Row(
            "`cogvox predict`, one synthetic 2 mm map",
            "importing its libraries",
            process_seconds("-c", LIBRARIES),
            process_seconds(*COGVOX, "predict", str(file), maps[0], "--out", f"{folder}/one.csv"),
            target=0.5,
        )

        model = load_model(file)
        predict(model, maps[1], pages=folder / "pages")  # for the imports
        yield Row(
            "A person's page and deviation map, from one synthetic 2 mm map",
            "the time that it may take",
            PAGE_SECONDS,
            cpu_seconds(lambda: predict(model, maps[0], pages=folder / "pages")),
            target=1,
        )

        [saved] = model.sets.values()
        assert saved.space
        mask = saved.space.to_image(saved.space.mask[saved.space.mask])
        masker = NiftiMasker(mask, smoothing_fwhm=8, standardize=None).fit()
        warnings.filterwarnings("ignore", "imgs are being resampled")
        yield Row(
            f"Predicting for {PEOPLE} synthetic 2 mm maps",
            "nilearn's masker and a dot product",
            cpu_seconds(
                lambda: [masker.transform(m) @ saved.arrays["coef"][0] for m in maps], runs=1
            ),
            cpu_seconds(lambda: predict(file, maps)),
            remark="ours also checks and flags each map",
        )
