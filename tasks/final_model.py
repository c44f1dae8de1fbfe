"""Saving the final model of an analysis."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr
from upath import UPath

from cogvox.crossval.analyses import Analysis
from cogvox.errors import CogvoxError
from cogvox.imaging.regions import Parcellation
from cogvox.prediction.final_model import Source, final_model
from cogvox.prediction.model import Arrays
from cogvox.prediction.parts import Parts
from cogvox.prediction.schema import SetCard
from cogvox.results.finished import FinishedAnalysis
from cogvox.results.summary import Summary, summarise
from cogvox.storage.features import kind_of
from cogvox.storage.models import FOLDER, SUFFIX, write_model
from cogvox.storage.prediction.model_settings import portable
from cogvox.tasks.workload import Workload

Shared = dict[tuple[str, str, str], Arrays]
"""By feature set, target and subset: what all models of those people hold alike."""


def summarise_and_save(
    workload: Workload,
    finished: FinishedAnalysis,
    *,
    origins: Mapping[str, str],
    atlases: Mapping[str, Parcellation],
    run: UPath,
    shared: Shared | None = None,
) -> Summary:
    """Saves the final model under `run`, while the features of everyone are at hand."""
    summary = summarise(finished)
    if not finished.analysis.is_negative_control:
        shared = {} if shared is None else shared
        sources = list(_sources(workload, finished.analysis, origins, atlases, shared))
        summary.notes[:0] = _save(finished, sources, summary.assessed, run)
    return summary


def _save(
    finished: FinishedAnalysis, sources: list[Source], assessed: xr.Dataset, run: UPath
) -> list[str]:
    """Returns what the user should know about the file."""
    analysis = finished.analysis
    expected = assessed["value"].sel(group="all").to_series().to_dict()
    model = final_model(
        analysis,
        finished.final_fit,
        sources,
        margins=finished.margins,
        bootstraps=finished.bootstraps,
        expected=expected,
        out_of_fold=finished.repeats["predicted"],
    )
    try:
        saved = write_model(run / FOLDER / f"{analysis.name}{SUFFIX}", model)
    except CogvoxError as error:
        return [f"No model is saved for {analysis.model}: {error}."]
    if saved.card.holds_training_rows:
        return [f"Saved {analysis.model} models hold training rows. Share them as patients' data."]
    return []


def _sources(
    workload: Workload,
    analysis: Analysis,
    origins: Mapping[str, str],
    atlases: Mapping[str, Parcellation],
    shared: Shared,
) -> Iterator[Source]:
    people = analysis.rows
    for name in analysis.sets:
        settings, stored = people.study.features[name], workload.cube.sets.get(name)
        fields, arrays = portable(settings)
        if "real" in fields:
            fields["real"] = people.study.real(name)
        parts = None
        if stored and (space := stored.space()):
            atlas = atlases.get(name)
            parts = Parts.of_labels(atlas.at(space), atlas.names) if atlas else Parts.sectors(space)
            seen = np.sort(stored.source_digests[people.positions].astype(str))
            arrays |= {"mask": space.mask, "seen": seen}
        card = SetCard(
            name=name,
            kind=settings.key,
            settings=fields,
            width=stored.shape[1] if stored else 0,
            columns=(stored.names() or []) if stored and kind_of(settings).has_column_names else [],
            space=stored.space_settings if stored else None,
            origin=origins.get(name, ""),
        )
        yield Source(
            card, arrays, parts, shared.setdefault((name, people.target, people.subset), {})
        )
