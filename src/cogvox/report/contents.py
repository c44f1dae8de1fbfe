"""The report of a run: its sections in order, under the answer."""

from collections.abc import Mapping

import xarray as xr

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress, unwatched
from cogvox.report.clinic import conversion_blocks, fluency_blocks, reserve_blocks
from cogvox.report.gap import gap_blocks
from cogvox.report.methods import methods_blocks
from cogvox.report.page import ReportFigure, Section, render
from cogvox.report.people import people_blocks
from cogvox.report.performance import performance_blocks
from cogvox.report.quality import flagged_map_warnings, quality_blocks
from cogvox.report.run import Run
from cogvox.report.significance import significance_blocks
from cogvox.report.summary import answers
from cogvox.report.table_quality import table_quality_blocks
from cogvox.report.weights import weight_blocks

STAGE = "Reporting"


def compose_report(
    results: xr.DataTree, spaces: Mapping[str, VoxelSpace], *, progress: Progress = unwatched
) -> tuple[str, list[ReportFigure]]:
    """The page, and the figures in it. A section with nothing to say is left out."""
    run = Run(results)
    contents = [
        ("people", "Who took part", people_blocks(run)),
        ("performance", "How well it predicts", performance_blocks(run)),
        ("certainty", "How sure that is", significance_blocks(run)),
        ("gap", "The gap", gap_blocks(run)),
        ("sources", "What the models use", weight_blocks(run, spaces)),
        ("conversion", "Conversion", conversion_blocks(run)),
        ("reserve", "Cognitive reserve", reserve_blocks(run)),
        ("fluency", "Verbal fluency", fluency_blocks(run)),
        ("quality", "Image quality", quality_blocks(run)),
        ("tables", "Table quality", table_quality_blocks(run)),
        ("methods", "Methods", methods_blocks(run)),
    ]
    sections = []
    for done, (anchor, title, blocks) in enumerate(contents):
        progress(STAGE, done, len(contents))
        sections.append(Section(anchor, title, list(blocks)))
    page = render(
        "report.html",
        title=run.study.title or f"Predicting {', '.join(run.targets)}",
        note=run.study.note,
        quick=results.attrs["quick"],
        answers=list(answers(run)),
        departures=run.record.departures,
        flagged=list(flagged_map_warnings(run)),
        sections=[section for section in sections if section.blocks],
    )
    progress(STAGE, len(contents), len(contents))
    return page, [b for section in sections for b in section.blocks if isinstance(b, ReportFigure)]
