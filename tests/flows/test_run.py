"""Whole runs of a tiny synthetic study. Faults and clusters are in tests/system."""

import sys

from cogvox.storage.run.output import Output
from tests.system.rig import metrics, stored_units, tiny_study

NOTEBOOK = """
import asyncio, sys
from cogvox.flows import run_study

async def cell():
    results = run_study(sys.argv[1], sys.argv[2], workers=1, announce=print)
    print(type(results).__name__)

asyncio.run(cell())
"""


def test_a_run_then_the_same_from_python_inside_an_event_loop(machine):
    study, out = tiny_study(machine.folder / "study"), machine.folder / "out"
    printed = machine.run(study, out, "--workers", 1).finish()
    assert "60 rows are in the study" in printed
    assert printed.endswith(f"Report: {out / 'report.html'}\n")
    assert {"r", "q2", "mae", "rmse"} <= set(metrics(out)["metric"])
    assert (out / "cube.zarr/zarr.json").exists()
    assert not machine.processes()
    assert not (machine.home / ".prefect").exists()

    run, units = Output(out).current, stored_units(out)
    (machine.folder / "script.py").write_text(NOTEBOOK)
    printed = machine.start(sys.executable, "script.py", study, out).finish()
    assert printed.endswith("Nothing has changed since the last run.\nDataTree\n")
    assert (Output(out).current, stored_units(out)) == (run, units)
    machine.assert_nothing_left()


def test_bad_input_is_one_plain_message_and_leaves_nothing(machine):
    printed = machine.run("absent.toml", "out").finish(1)
    assert printed.startswith("Error: ")
    assert "absent.toml" in printed
    assert not (machine.folder / "out").exists()
    machine.assert_nothing_left()
