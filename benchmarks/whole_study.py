"""Wall time and peak memory of `cogvox run` on a synthetic study.

python -m benchmarks.whole_study full_size|full_resolution FOLDER
"""

import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from cogvox.storage.cube import open_cube
from cogvox.storage.synthetic import write_synthetic_study

STUDIES = {
    "full_size": dict(
        people=806, models=["elastic_net"], repeats=100, permutations=999, bootstraps=200
    ),
    "full_resolution": dict(
        people=800,
        voxel_size=1.55,
        models=["gaussian_process", "kernel_rvr"],
        repeats=1,
        permutations=0,
        bootstraps=0,
    ),
}

name, folder = sys.argv[1:]
study = write_synthetic_study(folder, conversion=False, **STUDIES[name])
out = study.parent / "out"
start, peaks = time.perf_counter(), Counter[str]()
run = subprocess.Popen([Path(sys.executable).with_name("cogvox"), "run", study, "--out", out])
driver = psutil.Process(run.pid)
while run.poll() is None:
    with suppress(psutil.Error, OSError, IndexError):
        for process in (driver, *driver.children()):
            role = "driver" if process is driver else process.cmdline()[-1]
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks[role] = max(peaks[role], int(status.split("VmHWM:")[1].split()[0]))
    time.sleep(0.25)
print(
    f"{time.perf_counter() - start:.0f} s for",
    open_cube(out / "cube.zarr").sets["grey_matter"].shape,
)
for role, kilobytes in peaks.items():
    print(f"{role}: {kilobytes / 1024:.0f} MB at most")
