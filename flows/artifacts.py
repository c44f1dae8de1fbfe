"""What a run shows in the Prefect UI: its progress, its results table and its figures."""

import base64
import time
from contextlib import suppress
from uuid import UUID

import httpx
from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from upath import UPath

from cogvox.progress import Progress
from cogvox.report.summary import headline_table, plain_answers
from cogvox.storage import open_results
from cogvox.storage.output import current_run

UPDATE_SECONDS = 2
FIGURE_BYTES = 8 * 2**20
"""For all the figures of a run, since they are kept in Prefect's database."""


def progress_artifacts(also: Progress) -> Progress:
    """A `Progress` that keeps one bar per stage up to date, and passes each call on."""
    bars: dict[str, UUID] = {}
    updated = 0.0

    def show(stage: str, done: float, total: float) -> None:
        nonlocal updated
        also(stage, done, total)
        if stage in bars and done < total and time.monotonic() - updated < UPDATE_SECONDS:
            return
        percent = round(100 * min(done / total, 1)) if total else 100
        label = f"{stage}: {percent}%"
        with suppress(httpx.HTTPError):  # the work goes on while the server is away
            if stage in bars:
                update_progress_artifact(bars[stage], percent, description=label)
            else:
                bars[stage] = create_progress_artifact(percent, description=label)  # type: ignore[assignment]
        updated = time.monotonic()

    return show


def result_artifacts(out: UPath) -> None:
    results = open_results(out)
    answers = "\n\n".join([*plain_answers(results), f"The report is `{out / 'report.html'}`."])
    create_markdown_artifact(answers, key="answers", description="Answers")
    table = headline_table(results).to_dict("records")
    create_table_artifact(table, key="metrics", description="Metrics")
    room = FIGURE_BYTES
    for figure in sorted(current_run(out).glob("figures/*.svg"), key=str):
        content = base64.b64encode(figure.read_bytes()).decode()
        if len(content) <= room:
            room -= len(content)
            create_image_artifact(f"data:image/svg+xml;base64,{content}", description=figure.stem)
