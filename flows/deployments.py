"""Flows for a Prefect work pool, which deploy/prefect.yaml names. `cogvox serve` needs no pool."""

from prefect import flow

from cogvox.flows.connection import watch_for_silence
from cogvox.flows.request import KEPT_RUNS, Request
from cogvox.flows.stages import run_stages
from cogvox.tasks.schedule import MorePermutations


@flow(name="cogvox study", persist_result=False)
def study_flow(study: str, out: str, cluster: str | None = None, keep: int = KEPT_RUNS) -> None:
    """Bring the results up to date with the study's files."""
    watch_for_silence()
    run_stages(Request(study, out, cluster=cluster, keep=keep))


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
) -> None:
    """Add permutations to a null distribution, and update the p-values and the report."""
    watch_for_silence()
    more = MorePermutations(target, model, number, strata or None)
    run_stages(Request(study, out, cluster=cluster, keep=keep), more=more)
