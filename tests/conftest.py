import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real test data, which the project may not ship."""
    folder = os.environ.get("COGVOX_TEST_DATA")
    if not folder:
        pytest.skip("set COGVOX_TEST_DATA to the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture
def machine(tmp_path):
    """Runs commands as a user would, in a folder and a home of their own."""
    from tests.system.rig import Machine

    with closing(Machine(tmp_path)) as machine:
        yield machine
