"""Version 0.2.0, taken from the git history and run with today's libraries."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

RELEASE = "38cfec4"


def unpack_release(code: Path) -> Path:
    """With this folder on PYTHONPATH, `cogvox` is that release."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(code, filter="data")
    shutil.move(code / "src/cogvox", code)
    for layer in ("cli", "flows", "tasks", "storage"):
        shutil.move(code / layer, code / "cogvox")
    (code / "tests/__init__.py").touch()  # or the `tests` that spylls installs would hide them
    return code
