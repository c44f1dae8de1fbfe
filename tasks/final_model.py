"""Saving the final model of an analysis."""

from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr
from upath import UPath

from cogvox.errors import CogvoxError
from cogvox.prediction.freezing import Source, freeze
from cogvox.prediction.schema import Margins, SetCard
from cogvox.storage.model_settings import kind_of, portable
from cogvox.storage.models import FOLDER, SUFFIX, write_model
from cogvox.tasks.workload import Workload
from cogvox.validation.analyses import Analysis
from cogvox.validation.predictors import TrainingFold


def save_final_model(
    workload: Workload,
    analysis: Analysis,
    everyone: TrainingFold,
    assessed: xr.Dataset,
    margins: Margins | None,
    *,
    origins: Mapping[str, str],
    run: UPath,
) -> list[str]:
    """Returns what the user should know about the file."""
    model = freeze(
        analysis,
        everyone,
        list(_sources(workload, analysis, origins)),
        margins=margins,
        expected=assessed["value"].sel(group="all").to_series().to_dict(),
    )
    try:
        saved = write_model(run / FOLDER / f"{analysis.name}{SUFFIX}", model)
    except CogvoxError as error:
        return [f"No model is saved for {analysis.model}: {error}."]
    if saved.card.holds_training_rows:
        return [f"Saved {analysis.model} models hold training rows. Share them as patients' data."]
    return []


def _sources(
    workload: Workload, analysis: Analysis, origins: Mapping[str, str]
) -> Iterator[Source]:
    people = analysis.population
    for name in analysis.sets:
        settings, stored = people.study.features[name], workload.cube.sets.get(name)
        kind, (fields, arrays) = kind_of(settings), portable(settings)
        if kind == "table":
            fields["real"] = people.study.real(name)
        if stored and (space := stored.space()):
            seen = np.sort(stored.source_digests[people.rows].astype(str))
            arrays |= {"mask": space.mask, "seen": seen}
        card = SetCard(
            name=name,
            kind=kind,
            settings=fields,
            width=stored.shape[1] if stored else 0,
            columns=(stored.names() or []) if stored and kind != "surface" else [],
            space=stored.space_settings if stored else None,
            origin=origins.get(name, ""),
        )
        yield Source(card, arrays)
