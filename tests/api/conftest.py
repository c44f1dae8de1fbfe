import pytest

from tests.api.studies import client_in_this_process


@pytest.fixture(scope="module")
def client():
    with client_in_this_process() as client:
        yield client
