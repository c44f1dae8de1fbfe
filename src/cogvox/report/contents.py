"""The report of a run: its sections in order, under the answer."""

from collections.abc import Mapping

from cogvox.imaging.space import VoxelSpace
from cogvox.progress import Progress, unwatched
from cogvox.report.clinic import conversion_blocks, fluency_blocks, reserve_blocks
from cogvox.report.curves import curve_blocks
from cogvox.report.files import OF_INDIVIDUALS
from cogvox.report.gap import gap_blocks
from cogvox.report.methods import methods_blocks
from cogvox.report.page import Block, ReportFigure, Section, Table, render
from cogvox.report.people import people_blocks
from cogvox.report.performance import performance_blocks
from cogvox.report.quality import flagged_map_warnings, quality_blocks
from cogvox.report.run import Run
from cogvox.report.significance import significance_blocks
from cogvox.report.subgroups import subgroup_blocks
from cogvox.report.summary import answers, other_answers
from cogvox.report.table_quality import table_quality_blocks
from cogvox.report.tripod import tripod_blocks
from cogvox.report.usefulness import usefulness_blocks
from cogvox.report.weights import weight_blocks

STAGE = "Reporting"
_OF_INDIVIDUALS = ("quality", "tables")


def compose_report(
    run: Run, spaces: Mapping[str, VoxelSpace], *, progress: Progress = unwatched
) -> tuple[str, list[ReportFigure]]:
    """The page, and the figures in it. A section with nothing to say is left out."""
    contents = [
        ("people", "Who took part", people_blocks(run)),
        ("performance", "How well it predicts", performance_blocks(run)),
        ("certainty", "How sure that is", significance_blocks(run)),
        ("calibration", "Calibration and use", usefulness_blocks(run)),
        ("subgroups", "Sexes and sites", subgroup_blocks(run)),
        ("learning", "Would more people help", curve_blocks(run)),
        ("gap", "The gap", gap_blocks(run)),
        ("sources", "What the models use", weight_blocks(run, spaces)),
        ("conversion", "Conversion", conversion_blocks(run)),
        ("reserve", "Cognitive reserve", reserve_blocks(run)),
        ("fluency", "Verbal fluency", fluency_blocks(run)),
        ("quality", "Image quality", quality_blocks(run)),
        ("tables", "Table quality", table_quality_blocks(run)),
        ("methods", "Methods", methods_blocks(run)),
        ("tripod", "TRIPOD+AI checklist", tripod_blocks(run)),
    ]
    sections = []
    for done, (anchor, title, blocks) in enumerate(contents):
        progress(STAGE, done, len(contents))
        if not run.is_shared:
            sections.append(Section(anchor, title, list(blocks)))
        elif anchor not in _OF_INDIVIDUALS:
            sections.append(Section(anchor, title, list(filter(_may_be_shared, blocks))))
    page = render(
        "report.html",
        title=run.study.title or f"Predicting {run.names.listed(run.targets)}",
        note=run.study.note,
        quick=run.results.attrs["quick"],
        primary=next(answers(run)),
        others=list(other_answers(run)),
        is_shared=run.is_shared,
        departures=run.departures,
        flagged=[] if run.is_shared else list(flagged_map_warnings(run)),
        sections=[section for section in sections if section.blocks],
    )
    progress(STAGE, len(contents), len(contents))
    return page, [b for section in sections for b in section.blocks if isinstance(b, ReportFigure)]


def _may_be_shared(block: Block) -> bool:
    """A table must show that it may, by having its numbers in files that are shared."""
    if isinstance(block, Table):
        return bool(block.sources) and set(block.sources).isdisjoint(OF_INDIVIDUALS)
    return not (isinstance(block, ReportFigure) and block.of_individuals)
