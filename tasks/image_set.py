"""One image feature set on its way into the cube: read, then surveyed, then written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil

import numpy as np
from distributed import Client
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.imaging import quality
from cogvox.imaging.grid import Grid, Volume, usual_grid
from cogvox.imaging.resampling import resampled_grid, smooth_and_resample
from cogvox.imaging.space import MASK_THRESHOLD, VoxelSpace
from cogvox.progress import Progress
from cogvox.storage.images.formats import naming
from cogvox.storage.images.maps import Map, read_maps, read_mask, scan_name
from cogvox.storage.images.resampled import Entry, ResampledMaps, stamp_scans
from cogvox.storage.run.cube import StoredFeatures
from cogvox.study.cohort import Scan
from cogvox.study.inputs import VoxelSettings
from cogvox.tasks.cluster.fan_out import fan_out

FILES_PER_JOB = 64
SURVEY_JOBS = 16

_File = list[tuple[Scan, str]]
"""The scans in one file, in the order of their volumes, each with its stamp."""


@dataclass(frozen=True)
class Row:
    id: str
    person: str
    scan: Scan
    entry: Entry

    def __str__(self) -> str:
        return f"{scan_name(self.scan)} (ID {self.id})"


@dataclass(frozen=True)
class Survey:
    """What only all the maps together can tell."""

    mask: np.ndarray
    agreement: np.ndarray
    problems: list[str]


@dataclass(frozen=True)
class ImageSet:
    name: str
    settings: VoxelSettings
    cache: ResampledMaps
    grid: Grid
    rows: list[Row]
    """Those that could be read and lie on `grid`."""
    user_mask: np.ndarray | None
    problems: list[str]

    def contents(self) -> str:
        """A hash of all that decides what is written, and whether it is refused."""
        rows = [
            (row.person, row.entry.source_digest, row.entry.gaps_inside, row.entry.oriented)
            for row in self.rows
        ]
        return digest(self.cache.folder.name, self.grid.affine, self.user_mask, rows)

    def survey(self, client: Client, progress: Progress) -> Survey:
        grid = resampled_grid(self.grid, self.settings.voxel_size)
        size = max(FILES_PER_JOB, ceil(len(self.rows) / SURVEY_JOBS))
        bands = [slice(start, start + size) for start in range(0, len(self.rows), size)]
        total, done, parts = np.zeros(grid.shape), 0, {}
        work = partial(_sum_and_sketch, self.cache, grid, self.settings.smoothing_fwhm)
        for (band, entries), (subtotal, part) in fan_out(client, work, self._jobs(bands)):
            total += subtotal
            parts[band.start] = part
            done += len(entries)
            progress(f"Comparing {self.name}", done, len(self.rows))
        sketches = np.concatenate([parts.pop(band.start) for band in bands])
        agreement = quality.agreement_with_cohort(sketches)
        unusable = dict(quality.unusable_maps(sketches, agreement))
        problems = [
            f"{self.rows[row]}: {reason}. Replace the file, or leave its row out."
            for row, reason in unusable.items()
        ]
        problems += self._copies(sketches, ignoring=set(unusable))
        mask = (
            total / len(self.rows) >= MASK_THRESHOLD if self.user_mask is None else self.user_mask
        )
        if not mask.any():
            problems.append(
                f"features.{self.name}: the mean map is below {MASK_THRESHOLD} everywhere, so "
                "it is not grey-matter density. Name other images, or give a `mask`."
            )
        return Survey(mask, agreement, problems)

    def write(
        self, client: Client, path: UPath, survey: Survey, progress: Progress
    ) -> StoredFeatures:
        space = VoxelSpace(
            self.grid, survey.mask, self.settings.smoothing_fwhm, self.settings.voxel_size
        )
        shape = (len(self.rows), int(space.mask.sum()))
        features = StoredFeatures(path, shape, space.digest(), space.settings())
        features.begin()
        row_digests, done = np.empty(len(self.rows), object), 0
        work = partial(_write_band, self.cache, space.mask, features)
        for (band, entries), digests in fan_out(client, work, self._jobs(list(features.bands()))):
            row_digests[band] = digests
            done += len(entries)
            progress(f"Storing {self.name}", done, len(self.rows))
        features.finish(
            subject=[row.id for row in self.rows],
            row_digest=row_digests,
            mask=space.mask,
            source_digest=[row.entry.source_digest for row in self.rows],
            agreement=survey.agreement,
            gaps_inside=[row.entry.gaps_inside for row in self.rows],
            oriented=[row.entry.oriented for row in self.rows],
        )
        return features

    def _jobs(self, bands: list[slice]) -> list[tuple[slice, list[Entry]]]:
        return [(band, [row.entry for row in self.rows[band]]) for band in bands]

    def _copies(self, sketches: np.ndarray, *, ignoring: set[int]) -> Iterator[str]:
        """One person's rows may share a scan: they are never split between folds."""
        content = [row.entry.source_digest for row in self.rows]
        for copy, original in quality.near_copies(sketches):
            content[copy] = content[original]
        twins = defaultdict(list)
        for number, row in enumerate(self.rows):
            if number not in ignoring:
                twins[content[number]].append(row)
        for rows in twins.values():
            if len({row.person for row in rows}) > 1:
                yield (
                    f"{' and '.join(map(str, rows))} hold the same image, which would leak across "
                    "folds. Keep one, or set `person` if they are the same person."
                )


def read_image_set(
    client: Client,
    name: str,
    settings: VoxelSettings,
    scans: list[Scan],
    *,
    people: dict[str, str],
    store: UPath,
    progress: Progress,
) -> ImageSet:
    """Resample the scans that the cache lacks. `people` gives each row's ID and person."""
    cache = ResampledMaps.under(store, settings.smoothing_fwhm, settings.voxel_size)
    stamps = stamp_scans(scans)
    entries = {entry.stamp: entry for entry in cache.entries()}
    unread = {s: stamp for s, stamp in zip(scans, stamps, strict=True) if stamp not in entries}
    problems, done = [], 0
    jobs = _reading_jobs(unread, sum(client.nthreads().values()))
    for job, (added, failures) in fan_out(client, partial(_resample, cache, settings), jobs):
        entries |= {entry.stamp: entry for entry in added}
        problems += failures
        done += sum(map(len, job))
        progress(f"Reading {name}", done, len(unread))
    problems.sort()
    rows = [
        Row(id_, person, scan, entries[stamp])
        for (id_, person), scan, stamp in zip(people.items(), scans, stamps, strict=True)
        if stamp in entries
    ]
    if not rows:
        raise InputError(*problems)
    grids = [row.entry.grid for row in rows]
    grid, aligned = usual_grid(grids), []
    for row, own in zip(rows, grids, strict=True):
        if difference := own.difference_from(grid):
            problems.append(
                f"{row}: not on the grid of the other maps: {difference}. If it is in native "
                "space, use its normalised twin; otherwise normalise it as the others were."
            )
        else:
            aligned.append(row)
    images = ImageSet(name, settings, cache, grid, aligned, None, problems)
    if not settings.mask:
        return images
    try:
        mask = read_mask(settings.mask, resampled_grid(grid, settings.voxel_size))
    except InputError as error:
        return replace(images, problems=[*problems, *error.problems])
    return replace(images, user_mask=mask)


def _reading_jobs(unread: dict[Scan, str], threads: int) -> list[list[_File]]:
    ordered = sorted(unread.items(), key=lambda item: (item[0].path, item[0].volume or 0))
    files = [list(file) for _, file in groupby(ordered, lambda item: item[0].path)]
    size = int(np.clip(len(files) // (4 * threads or 1), 8, FILES_PER_JOB))
    return [files[start : start + size] for start in range(0, len(files), size)]


def _resample(
    cache: ResampledMaps, settings: VoxelSettings, files: list[_File]
) -> tuple[list[Entry], list[str]]:
    problems: list[str] = []
    resample = partial(
        smooth_and_resample, smoothing_fwhm=settings.smoothing_fwhm, voxel_size=settings.voxel_size
    )

    def readable() -> Iterator[tuple[str, Map, np.ndarray]]:
        for file in files:
            try:
                images = read_maps([scan for scan, _ in file])
                for (scan, stamp), image in zip(file, images, strict=True):
                    with naming(scan_name(scan)):
                        resampled = resample(image.volume)
                    yield stamp, image, resampled
            except InputError as error:
                problems.extend(error.problems)

    return cache.add(readable()), problems


def _sum_and_sketch(
    cache: ResampledMaps, grid: Grid, smoothed_by: float, job: tuple[slice, Sequence[Entry]]
) -> tuple[np.ndarray, np.ndarray]:
    total, sketches = np.zeros(grid.shape, order="F"), []
    for volume in cache.volumes(job[1], grid.shape):
        total += volume
        sketches.append(quality.sketch(Volume(volume, grid), smoothed_by))
    return total, np.array(sketches)


def _write_band(
    cache: ResampledMaps,
    mask: np.ndarray,
    features: StoredFeatures,
    job: tuple[slice, Sequence[Entry]],
) -> list[str]:
    band, entries = job
    values = np.empty((len(entries), features.shape[1]), np.float32)
    for row, volume in enumerate(cache.volumes(entries, mask.shape)):
        values[row] = volume[mask]
    return features.write_band(band, values)
