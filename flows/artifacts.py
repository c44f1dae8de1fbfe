"""What a run shows in the Prefect UI: its progress, its results table and its figures."""

import base64
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

import httpx
import pandas as pd
from bs4 import BeautifulSoup, SoupStrainer
from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from upath import UPath

from cogvox.progress import Progress
from cogvox.report.summary import headline_tables, plain_answers
from cogvox.results.record import Record
from cogvox.storage import open_results

UPDATE_SECONDS = 2
FIGURE_BYTES = 8 * 2**20
"""For all the figures of a run, since they are kept in Prefect's database."""
_DRAWING = re.compile(rb"<svg.*?</svg>", re.DOTALL)
"""Most of a report, and slow to parse."""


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
    limits = Record.model_validate_json(results.attrs["record"]).departures
    lines = [*plain_answers(results), *limits, f"The report is `{out / 'report.html'}`."]
    create_markdown_artifact("\n\n".join(lines), key="answers", description="Answers")
    table = pd.concat(headline_tables(results)).fillna("").to_dict("records")
    create_table_artifact(table, key="metrics", description="Metrics")
    room = FIGURE_BYTES
    for name, title, caption in _captions(out / "report.html"):
        with suppress(FileNotFoundError):
            content = base64.b64encode((out / "figures" / f"{name}.svg").read_bytes()).decode()
            if len(content) <= room:
                room -= len(content)
                key = "-".join(re.findall("[a-z0-9]+", title.lower())) or None
                image = f"data:image/svg+xml;base64,{content}"
                create_image_artifact(image, key=key, description=caption)


def _captions(report: UPath) -> Iterator[tuple[str, str, str]]:
    """The file name, title and whole caption of each figure, in the report's order."""
    with suppress(FileNotFoundError):
        only = SoupStrainer("figure")
        page = BeautifulSoup(_DRAWING.sub(b"", report.read_bytes()), "html.parser", parse_only=only)
        # A server may be other people's, and its history cannot be purged of a person.
        for figure in page.select("figure[id]:has(figcaption):not([id^=montage__])"):
            caption = figure.select("figcaption")[0]
            yield str(figure["id"]), caption.select("b")[0].text, caption.text
