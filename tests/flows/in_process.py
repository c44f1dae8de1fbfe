"""The real stages of a run, in this process, on one worker that many runs share."""

import logging
from contextlib import contextmanager, nullcontext

import pytest

from cogvox.flows import stages
from cogvox.flows.request import Request
from cogvox.tasks.cluster.client import dask_client


@contextmanager
def without_prefect():
    with dask_client(workers=1) as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "dask_client", lambda **_: nullcontext(client))
        patch.setattr(stages, "stage", lambda name, function: function)
        patch.setattr(stages, "get_run_logger", logging.getLogger)
        yield


def run(folder, study="study.toml", out="out", **options):
    """Returns what the run said."""
    said = []
    request = Request(folder / study, folder / out, announce=said.append, **options)
    stages.run_stages(request, artifacts=False)
    return "\n".join(said)
