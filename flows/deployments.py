"""Flows for a Prefect work pool, which deploy/prefect.yaml names. `cogvox serve` needs no pool."""

from dataclasses import replace

from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import State

from cogvox.errors import CogvoxError
from cogvox.flows.connection import watch_for_silence
from cogvox.flows.control import failed, obeying_the_ui
from cogvox.flows.request import KEPT_RUNS, Request
from cogvox.flows.stages import run_stages
from cogvox.report.summary import plain_answers
from cogvox.storage import open_results
from cogvox.storage.files import locate
from cogvox.tasks.ad_hoc import MorePermutations


@flow(name="cogvox study", persist_result=False)
def study_flow(
    study: str, out: str, cluster: str | None = None, keep: int = KEPT_RUNS
) -> State | None:
    """Bring the results up to date with the study's files."""
    watch_for_silence()
    return run_deployed(Request(study, out, cluster=cluster, keep=keep), None)


@flow(name="cogvox permutations", persist_result=False)
def permutations_flow(
    study: str,
    out: str,
    target: str,
    model: str,
    number: int = 1000,
    strata: str | None = None,
    cluster: str | None = None,
    keep: int = KEPT_RUNS,
) -> State | None:
    """Add permutations to a null distribution, and update the p-values and the report."""
    watch_for_silence()
    more = MorePermutations(target, model, number, (strata or "").strip() or None)
    return run_deployed(Request(study, out, cluster=cluster, keep=keep), more)


def run_deployed(request: Request, more: MorePermutations | None) -> State | None:
    """The body of every deployed flow, which must return what this returns."""
    try:
        with obeying_the_ui():
            run_stages(request, more=more and replace(more, run=str(flow_run.id)))
        answers = plain_answers(open_results(request.out))
    except CogvoxError as error:
        request.announce(f"The run failed: {error}")
        return failed(error)
    except Exception as error:
        request.announce(f"The run failed: {error!r}. Its log in the UI has the traceback.")
        raise
    except BaseException:
        request.announce("The run was stopped. Finished work is kept.")
        raise
    for line in (*answers, f"The report is {locate(request.out) / 'report.html'}"):
        get_run_logger().info(line)
        request.announce(line)
    return None
