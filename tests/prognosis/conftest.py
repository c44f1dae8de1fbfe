from tests.api.conftest import client  # noqa: F401
