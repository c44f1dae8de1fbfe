"""`cogvox check`."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from cogvox.cli.options import StudyFile, Workers

if TYPE_CHECKING:
    import pandas as pd

    from cogvox.tasks.checks import Checked

SHOWN_IDS = 4
SHOWN_REASONS = 12


def check(
    study: StudyFile,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="The run's folder: keep the images read, and count what is done."
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Report every problem with a study, who is in and out, and what a run will cost."""
    from cogvox.storage.files import locate
    from cogvox.storage.study.file import read_study

    file = locate(study)
    settings = read_study(file)

    from cogvox.cli.terminal import Terminal
    from cogvox.storage.cohort.reading import read_cohort
    from cogvox.storage.run.output import Output
    from cogvox.storage.study.identity import is_in_its_place, refuse_another_study
    from cogvox.tasks.checks import check_study
    from cogvox.tasks.cluster.client import usable_cores

    with ExitStack() as stack:
        terminal = stack.enter_context(Terminal())
        output = Output(out or stack.enter_context(TemporaryDirectory()), terminal.say)
        stack.enter_context(output.explained())
        output.check()
        earlier = output.manifest()
        if not is_in_its_place(file, earlier):
            refuse_another_study(file, settings, read_cohort(settings), output.folder, earlier)
        stack.enter_context(output.turn(lambda who: terminal.say(f"Waiting for {who}.")))
        stack.enter_context(output.prepared())
        checked = check_study(settings, output.store, workers=workers, progress=terminal.progress)
    for line in (
        *_people(checked),
        *_features(checked),
        *_cost(checked, workers or usable_cores(), keeps_features=bool(out)),
    ):
        terminal.say(line)


def _people(checked: "Checked") -> Iterator[str]:
    from cogvox.crossval.analyses import design_notes
    from cogvox.study.cohort import UNUSED, rows_lacking_a_target

    cohort = checked.cohort
    yield f"{cohort.headcount}."
    yield from _reasons(cohort.left_out)
    for target, lacking in rows_lacking_a_target(cohort.excluded).groupby("target"):
        yield f"In the study, but not in the analyses of {target}:"
        yield from _reasons(lacking)
    if len(unused := cohort.excluded[cohort.excluded["target"] == UNUSED]):
        yield "Unused, and not counted above:"
        yield from _reasons(unused)
    yield from cohort.notes
    yield from design_notes(checked.analyses)

    populations = {(own.rows.target, own.rows.subset): own.rows for own in checked.analyses}
    for (target, subset), people in populations.items():
        spread = people.outcome.describe(people.y)
        among = "" if subset == "all" else f" in {subset}"
        yield f"{target}{among}: {people.resampler.people} people; {spread}."


def _reasons(excluded: "pd.DataFrame") -> Iterator[str]:
    from cogvox.storage.input_log import some

    reasons = sorted(excluded.groupby("reason")["id"], key=lambda group: -len(group[1]))
    for reason, ids in reasons[:SHOWN_REASONS]:
        yield f"  {len(ids):5}  {reason}: {some(list(ids), shown=SHOWN_IDS)}"
    if rest := sum(len(ids) for _, ids in reasons[SHOWN_REASONS:]):
        yield f"  {rest:5}  for other reasons, which a run lists in excluded.csv"


def _features(checked: "Checked") -> Iterator[str]:
    from cogvox.imaging.quality import flagged_maps

    if checked.forecast:
        for name, stored in checked.forecast.schedule.cube.sets.items():
            yield f"{name}: {stored.shape[1]:,} {'voxels' if stored.space_settings else 'columns'}."
        yield from checked.forecast.schedule.scaling
    yield from flagged_maps(checked.quality)


def _cost(checked: "Checked", workers: int, *, keeps_features: bool) -> Iterator[str]:
    yield f"{len(checked.analyses)} analyses, baselines included."
    if forecast := checked.forecast:
        yield forecast.describe(workers, preparing=0 if keeps_features else checked.preparing)
        yield f"A worker needs about {forecast.schedule.worker_megabytes / 1024:.1f} GB of memory."
    else:
        yield "T1 scans are opened, and the cost is known, once a run has segmented them."
    yield "No problems found."
