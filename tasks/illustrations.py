"""What the report draws that no analysis yields. None of it enters a model."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cogvox.imaging.surface import SurfaceComponents
from cogvox.study.inputs import SurfaceFeatures
from cogvox.tasks.quality import voxel_summaries
from cogvox.tasks.schedule import Schedule

_FSAVERAGE_VERTICES = (10_242, 40_962, 163_842)
"""Of fsaverage5, fsaverage6 and fsaverage. Each begins with the vertices of the one before."""
_RIGHT = re.compile(r"(?<![a-z])(rh|right|hemi-r)(?![a-z])", re.IGNORECASE)


def illustrations(schedule: Schedule) -> dict[str, xr.Dataset]:
    """Children for the results: `mean_maps/`, `fluency/` and `components/`, by feature set."""
    children = {
        f"mean_maps/{name}": voxel_summaries(stored)[["mean"]]
        for name, stored in schedule.cube.sets.items()
        if stored.space_settings
    }
    return children | dict(_fluency_scores(schedule)) | dict(_thickness_components(schedule))


def _fluency_scores(schedule: Schedule) -> Iterator[tuple[str, xr.Dataset]]:
    for name, people in schedule.cohort.word_lists.items():
        correct = pd.DataFrame(
            [
                {task: len(given.words) for task, given in person.lists.items() if given}
                for person in people
            ],
            index=schedule.cohort.table.index.to_numpy(object),
            dtype=float,
        )
        scores = xr.DataArray(correct.sort_index(axis=1), dims=("subject", "task"))
        yield f"fluency/{name}", scores.to_dataset(name="correct")


def _thickness_components(schedule: Schedule) -> Iterator[tuple[str, xr.Dataset]]:
    """Fitted on the first target's people, as for its associations. Only fsaverage can be drawn."""
    people = schedule.workload.analyses[0].rows
    for name, settings in schedule.study.features.items():
        if not (isinstance(settings, SurfaceFeatures) and settings.components):
            continue
        stored = schedule.cube.sets[name]
        sides = _sides(settings.surface)
        if sides and stored.shape[1] / len(sides) in _FSAVERAGE_VERTICES:
            fitted = SurfaceComponents(settings.components).fit(stored.read(people.positions))
            if count := len(fitted.maps_):
                by_side = fitted.maps_.reshape(count, len(sides), -1)
                loadings = by_side[..., : _FSAVERAGE_VERTICES[0]]
                components = xr.Dataset(
                    {"loading": (("component", "side", "vertex"), loadings.astype(np.float32))},
                    coords={"component": fitted.get_feature_names_out()[:count], "side": sides},
                    attrs={"target": people.target},
                )
                yield f"components/{name}", components


def _sides(patterns: tuple[str, ...]) -> list[str]:
    """The hemisphere of each pattern; none if their names do not tell them apart."""
    sides = ["right" if _RIGHT.search(pattern) else "left" for pattern in patterns]
    return sides if len(set(sides)) == len(sides) else []
