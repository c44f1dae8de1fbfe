"""A first study on Windows gets Linux's numbers. `make test-windows` installs it and runs this."""

import shutil
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

from tests.system.rig import stored_units, tiny_study

WINE = Path(__file__).with_name("wine")
PREFIX = Path(__file__).parents[2] / "build/windows/wine"
SMALL = """
models = ["gaussian_process", "elastic_net"]
folds = 3
repeats = 2
permutations = 99
bootstraps = 10
"""


@pytest.fixture
def lab(machine):
    """A folder that Windows also knows as `\\\\lab\\share`, with what a Mac left in it."""
    folder = machine.folder / "Études [2024]"
    tiny_study(folder).unlink()
    table = pd.read_csv(folder / "participants.csv", dtype=str)
    table = table.rename(columns={"RAVLT_immediate": "Recall ≥1: a/b?"})
    table.to_csv(folder / "participants.csv", index=False)
    (folder / "gm" / f"._mwp1{table['ID'][0]}.nii.gz").write_bytes(b"\0\5\26\7")
    share = PREFIX / "dosdevices/unc/lab/share"
    share.parent.mkdir(parents=True, exist_ok=True)
    share.unlink(missing_ok=True)
    share.symlink_to(folder)
    return folder


def scratch_folders():
    return set(PREFIX.glob("drive_c/users/*/**/Temp/cogvox-*"))


def assert_close(file, reference):
    """The elastic net is solved only to a tolerance, in single precision, so rounding shows."""
    ours, theirs = pd.read_csv(file), pd.read_csv(reference)
    rough = theirs.get("model", pd.Series("", theirs.index)) == "elastic_net"
    assert_frame_equal(ours[~rough], theirs[~rough], rtol=1e-5, atol=1e-8)
    assert_frame_equal(ours[rough], theirs[rough], rtol=1e-3, atol=1e-3)


def test_a_study_from_init_to_predict(machine, lab):
    def windows(*arguments):
        return machine.start(WINE, r"C:\venv\Scripts\cogvox.exe", *arguments, cwd=lab)

    def linux(*arguments):
        return machine.start("cogvox", *arguments, cwd=lab)

    earlier_scratch = scratch_folders()
    target = ("--target", "Recall ≥1: a/b?")
    init = windows("init", "participants.csv", r"\\lab\share\gm\mwp1*.nii.gz", *target)
    linux("init", "participants.csv", "gm", *target, "--out", "linux.toml").finish()
    init.finish()
    text = (lab / "linux.toml").read_text()
    assert (lab / "study.toml").read_text() == text.replace('"gm/', '"//lab/share/gm/')

    text = text.replace("voxel_size = 4", "voxel_size = 12")
    text = text.replace("[analysis]", f"[analysis]{SMALL}")
    (lab / "linux.toml").write_text(text)
    typed = text.replace('"gm/mwp1{id}.nii.gz"', r"'.\gm\mwp1{id}.nii.gz'")
    assert typed != text
    (lab / "study.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")

    # Side by side, since a process under Wine spends much of its time waiting.
    reference = linux("run", "linux.toml", "--out", "linux", "--workers", 1)
    check = windows("check", "study.toml")
    command = ("run", "study.toml", "--out", r"results\first", "--workers")
    run, out = windows(*command, 1), lab / "results/first"
    done = run.until(lambda: stored_units(out), "a unit was stored")
    [launcher] = [p for p in psutil.Process(run.pid).children() if p.name() != "cat"]
    launcher.kill()
    assert "Recall ≥1" in check.finish()
    reference.finish()
    machine.assert_nothing_left()
    assert not (out / "metrics.csv").exists()

    assert "Report: " in windows(*command, 2).finish()
    assert done.items() < stored_units(out).items()
    for name in ("metrics.csv", "predictions.csv"):
        assert_close(out / name, lab / "linux" / name)
    for folder in ("figures", "maps", "models"):
        names = [{f.name for f in (run / folder).iterdir()} for run in (out, lab / "linux")]
        assert names[0] == names[1]

    [model] = (lab / "linux/models").glob("*__none__gaussian_process.npz")
    shutil.copy(out / "models" / model.name, lab / "model.npz")
    table = ("--participants", "participants.csv")
    predict = windows("predict", "model.npz", r"gm\*.nii.gz", *table, "--out", "new.csv")
    linux("predict", model, "gm", *table, "--out", "linux.csv").finish()
    predict.finish()
    assert_close(lab / "new.csv", lab / "linux.csv")
    machine.assert_nothing_left()
    assert scratch_folders() <= earlier_scratch


def test_tls_with_a_recent_openssl(machine):
    script = Path(__file__).parents[1] / "tasks/test_tls.py"
    assert machine.start(WINE, r"C:\venv\Scripts\python.exe", script).finish() == ""
