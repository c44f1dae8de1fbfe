"""Segmenting one scan in a process of its own, which is all that a crash in ITK can take down."""

import os
import subprocess
import tempfile
from dataclasses import asdict, replace

from upath import UPath

from cogvox.errors import InputError
from cogvox.segmentation.maps import MapKind, require_ants
from cogvox.storage.files import write_atomic
from cogvox.storage.images.maps import read_map
from cogvox.storage.images.segmentations import Place, Record, cached, scan_key, write_tissue_maps
from cogvox.study.cohort import Scan
from cogvox.study.inputs import T1Features
from cogvox.tasks.cluster.child import Child, follow_parent
from cogvox.tasks.cluster.worker_settings import ONE_THREAD

PATIENCE_SECONDS = 3600
UNORIENTED = "its header does not say which side is left, so its maps may be mirrored."


def t1_to_map(scan: Scan, settings: T1Features, store: UPath) -> Scan:
    """The map that a study with these settings would make of a scan, kept under `store`."""
    key = scan_key(scan)
    place = cached(store, key)
    record = place.finished(key) or segment_scan(Record(scan.path, key), place)
    if record.status != "ok":
        raise InputError(f"{scan.path}: {record.problem}")
    return Scan(str(place.map(MapKind(settings.tissue, settings.maps))))


def segment_scan(scan: Record, place: Place) -> Record:
    """Store a scan's files and its record. Whatever goes wrong with the scan is in the record."""
    require_ants()
    place.reset(scan)
    orders = {"source": scan.source, "key": scan.key, "name": place.name}
    child = Child(__name__, orders, environment=os.environ | ONE_THREAD)
    try:
        draft = Place(UPath(child.scratch), place.name)
        record = _wait_for(child, draft, scan)
        # Copied here, so that a full disk is an error and not a verdict on the scan.
        pairs = zip(draft.files(record), place.files(record), strict=True)
        return place.fill(record, {kept: made.read_bytes() for made, kept in pairs})
    finally:
        child.stop()


def _wait_for(child: Child, draft: Place, scan: Record) -> Record:
    try:
        code = child.process.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return replace(scan, problem=f"segmentation did not end within {PATIENCE_SECONDS} s.")
    cause = f"signal {-code}" if code < 0 else child.last_words()
    crash = (
        f"segmentation crashed ({cause}). Check that it is a T1 scan of a head, and that each "
        "worker has 2 GB of memory."
    )
    return draft.read() or replace(scan, problem=crash)


def _segment_here(scan: Record, draft: Place) -> Record:
    from cogvox.segmentation.picture import quality_picture
    from cogvox.segmentation.pipeline import segment
    from cogvox.segmentation.template import MNI

    image = read_map(Scan(scan.source))
    try:
        result = segment(image.volume)
    except InputError as error:
        return replace(scan, problem=f"{error}.")
    write_atomic(draft.picture, quality_picture(result, draft.name))
    scan = replace(scan, note="" if image.oriented else UNORIENTED, measures=asdict(result.checks))
    if problem := result.checks.problem():
        return replace(scan, status="flagged", problem=f"{problem}.")
    write_tissue_maps(draft, result.maps, MNI.affine)
    volumes = {f"{tissue}_ml": ml for tissue, ml in result.volumes_ml.items()}
    scan = replace(scan, measures=volumes | scan.measures, to_scanner=result.to_scanner.tolist())
    return replace(scan, status="ok", problem="")


def _main() -> None:
    orders = follow_parent()
    tempfile.tempdir = orders["scratch"]  # which the parent removes, even after a crash
    draft = Place(UPath(orders["scratch"]), orders["name"])
    draft.write(_segment_here(Record(orders["source"], orders["key"]), draft))


if __name__ == "__main__":
    _main()
