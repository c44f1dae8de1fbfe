"""`cogvox run`."""

import signal
from typing import Annotated

import typer

from cogvox.cli.options import Cluster, Keep, Out, StudyFile, Workers
from cogvox.flows.request import KEPT_RUNS

_MOST_ANSWERS = 3
Quick = Annotated[
    bool,
    typer.Option(
        "--quick", help="5 repeats, 99 permutations and 50 bootstraps, which the full run reuses."
    ),
]


def run(
    study: StudyFile,
    out: Out,
    workers: Workers = None,
    cluster: Cluster = None,
    quick: Quick = False,
    keep: Keep = KEPT_RUNS,
) -> None:
    """Run a study. The same command resumes or extends it."""
    from cogvox.cli.terminal import Terminal
    from cogvox.flows import run_study
    from cogvox.flows.server import keep_prefect_to_itself, private_server

    keep_prefect_to_itself(private_server())
    signal.signal(signal.SIGINT, _interrupt_once)
    try:
        with Terminal() as terminal:
            results = run_study(
                study,
                out,
                workers=workers,
                cluster=cluster,
                quick=quick,
                keep=keep,
                progress=terminal.progress,
                announce=terminal.say,
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished work is kept: the same command resumes.", err=True)
        raise typer.Exit(130) from None

    from cogvox.imaging.quality import flagged_maps
    from cogvox.report.summary import headline_tables, plain_answers
    from cogvox.storage.files import locate

    for table in headline_tables(results):
        terminal.table(table)
    quality = results.children["quality"].children if "quality" in results.children else {}
    said = plain_answers(results)
    if len(said) > _MOST_ANSWERS:
        said[1:] = [f"That is the primary analysis. The report has {len(said) - 1} more answers."]
    for line in (
        *flagged_maps(quality, shown=3),
        *said,
        "",
        f"Report: {locate(out) / 'report.html'}",
    ):
        terminal.say(line)


def _interrupt_once(*_: object) -> None:
    """The first Ctrl-C tidies up. A second ends the process at once, which is safe too."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt
