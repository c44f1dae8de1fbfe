"""From a cohort's images and tables to its cube."""

import numpy as np
import pandas as pd
from distributed import Client
from upath import UPath

from cogvox.digest import digest
from cogvox.progress import Progress, unwatched
from cogvox.storage.cohort.likeness import check_likeness
from cogvox.storage.cohort.repeats import persons_of
from cogvox.storage.features.kind import as_floats
from cogvox.storage.folders import remove
from cogvox.storage.images.resampled import ResampledMaps, prune_resampled
from cogvox.storage.input_log import InputLog
from cogvox.storage.run.cube import Cube, StoredFeatures, cube_path, is_intact, open_cube
from cogvox.storage.run.zarr_stores import is_complete
from cogvox.study.cohort import Cohort, Scan
from cogvox.study.inputs import VoxelSettings
from cogvox.study.settings import Study
from cogvox.tasks.image_set import read_image_set

_RUNS, _RUN_VOXELS = 4, 1000


def build_cube(
    client: Client, study: Study, cohort: Cohort, store: UPath, *, progress: Progress = unwatched
) -> Cube:
    """The cube of these inputs, built unless the store already has it, undamaged.

    Raises one `InputError` for all maps that are unreadable, on another grid, empty, unlike the
    cohort's, or shared between people, and for repeat scans that the study does not declare.
    """
    ids = cohort.table.index.tolist()
    people = persons_of(cohort.table, study.participants).to_dict()
    log, image_sets = InputLog(), []
    for name, scans in cohort.scans.items():
        settings = study.features[name]
        assert isinstance(settings, VoxelSettings)
        with log.collecting():
            images = read_image_set(
                client, name, settings, scans, people=people, store=store, progress=progress
            )
            image_sets.append(images)
            log.problems += images.problems

    path = cube_path(
        store,
        ids,
        {images.name: images.contents() for images in image_sets},
        {name: digest(list(t.columns), as_floats(t)) for name, t in cohort.tables.items()},
    )
    if not log.problems and is_complete(path):
        if is_intact(path):
            return _without_repeats(open_cube(path), study, cohort)
        remove(path)

    surveys = [images.survey(client, progress) for images in image_sets]
    log.problems += [problem for survey in surveys for problem in survey.problems]
    log.raise_problems()
    sets = {
        images.name: images.write(client, path / images.name, survey, progress)
        for images, survey in zip(image_sets, surveys, strict=True)
    }
    sets |= {name: _write_table(path / name, table) for name, table in cohort.tables.items()}
    Cube(path, sets).mark_complete()
    return _without_repeats(open_cube(path), study, cohort)


def prune_maps(study: Study, cohort: Cohort, store: UPath) -> None:
    """Leave in the cache only this cohort's maps, so that it is no larger than they are."""
    needed: dict[ResampledMaps, list[Scan]] = {}
    for name, scans in cohort.scans.items():
        settings = study.features[name]
        assert isinstance(settings, VoxelSettings)
        cache = ResampledMaps.under(store, settings.smoothing_fwhm, settings.voxel_size)
        needed.setdefault(cache, []).extend(scans)
    prune_resampled(store, needed)


def _without_repeats(cube: Cube, study: Study, cohort: Cohort) -> Cube:
    """Refuse undeclared repeat scans, judged on a few runs of voxels so that little is read."""
    if study.participants.person:
        return cube
    for name in cohort.scans:
        stored, rows = cube.sets[name], np.arange(len(cohort.table))
        starts = stored.shape[1] * np.arange(1, 2 * _RUNS, 2) // (2 * _RUNS)
        length = max(1, min(_RUN_VOXELS, stored.shape[1] // _RUNS))
        runs = [
            stored.read(rows, slice(start, start + length))
            for start in np.maximum(starts - length // 2, 0)
        ]
        check_likeness(name, np.hstack(runs), cohort.table, study)
    return cube


def _write_table(path: UPath, table: pd.DataFrame) -> StoredFeatures:
    values, names = as_floats(table), list(table.columns)
    features = StoredFeatures(path, table.shape, digest(names))
    features.begin()
    digests = [row for band in features.bands() for row in features.write_band(band, values[band])]
    features.finish(subject=table.index, feature=names, row_digest=digests)
    return features
