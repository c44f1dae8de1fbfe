"""The SLURM path, with stand-ins for sbatch and scancel that run the real job script."""

import pytest

from tests.system.rig import DEPLOY, assert_same_numbers

pytestmark = pytest.mark.system

SBATCH = """#!/bin/sh
script=$(mktemp job-XXXXXX.sh)
cp "$1" "$script"
setsid bash "$script" > "$script.log" 2>&1 &
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/bash
kill -TERM -- "-$1"
"""


def test_jobs_are_submitted_as_needed_and_give_the_same_numbers(machine, study, reference):
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (machine.home / name).write_text(script)
        (machine.home / name).chmod(0o755)
    example = (DEPLOY / "slurm/cluster.toml").read_text()
    small = example.replace("cores = 8", "cores = 1").replace("jobs = 20", "jobs = 2")
    (machine.folder / "cluster.toml").write_text(f'{small}interface = "lo"\n')

    path = {"PATH": f"{machine.home}:{machine.environment['PATH']}"}
    driver = DEPLOY / "slurm/driver.sbatch"
    machine.start("bash", driver, study, "out", "cluster.toml", env=path).finish()

    assert_same_numbers(machine.folder / "out", reference)
    scripts = [script.read_text() for script in machine.folder.glob("job-*.sh")]
    assert len(scripts) == 2
    assert all("#SBATCH -t 04:00:00" in script and "--tls-key" in script for script in scripts)
    machine.assert_nothing_left()
    assert not list(machine.home.glob(".*key*"))
