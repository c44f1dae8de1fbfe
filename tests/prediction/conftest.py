import pytest

from cogvox.tasks.cluster.client import dask_client
from tests.prediction.clinic import FEATURES, train, write_clinic, write_study

CORRECTED = (
    f"combine = {{ every = {[*FEATURES, 'demographics']} }}\n"
    '[corrections.age]\nconfounds = ["Age", "Sex"]\nfit_on = "controls"\nharmonise = "Site"\n'
)


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    write_clinic(folder, 48)
    return folder


@pytest.fixture(scope="session")
def visitors(tmp_path_factory):
    """Other people, under the same IDs."""
    folder = tmp_path_factory.mktemp("visitors")
    write_clinic(folder, 16, seed=1)
    return folder


@pytest.fixture(scope="session")
def trained(clinic):
    with dask_client(workers=1) as client:
        return train(write_study(clinic, FEATURES, more=CORRECTED), clinic / "out", client=client)
