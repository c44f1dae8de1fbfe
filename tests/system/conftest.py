from contextlib import closing

import pytest

from tests.system.rig import Machine, tiny_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Small, but with enough blocks of units to be interrupted among them."""
    return tiny_study(tmp_path_factory.mktemp("study"), permutations=499)


@pytest.fixture(scope="session")
def reference(study, tmp_path_factory):
    """The results of an undisturbed run on one local worker."""
    with closing(Machine(tmp_path_factory.mktemp("reference"))) as machine:
        machine.run(study, "out", "--workers", 1).finish()
    return machine.folder / "out"
