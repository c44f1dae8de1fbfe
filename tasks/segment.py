"""Segmenting many T1 scans on a cluster: for `cogvox segment`, and for a study."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import pandas as pd
from distributed import Client
from upath import UPath

from cogvox.errors import InputError
from cogvox.progress import Progress, unwatched
from cogvox.segmentation.maps import MapKind, require_ants
from cogvox.storage.files import locate, path_text
from cogvox.storage.images.segmentations import (
    Place,
    Record,
    assign_places,
    cached,
    refuse_others_summary,
    scan_key,
    write_summary,
)
from cogvox.storage.own_files import refusal
from cogvox.study.cohort import UNSEGMENTED, Cohort, Scan
from cogvox.study.inputs import T1Features
from cogvox.study.settings import Study
from cogvox.tasks.cluster.fan_out import fan_out
from cogvox.tasks.segment_scan import segment_scan


def segment_scans(
    client: Client, sources: Iterable[str], folder: UPath, *, progress: Progress = unwatched
) -> list[Record]:
    """Bring a folder of maps up to date with these scans, and say what became of each."""
    refuse_others_summary(folder)
    scans = _identify(client, [path_text(locate(source)) for source in sources], progress)
    places = assign_places(folder, scans)
    unreadable = [scan for scan in scans if not scan.key]
    # Maps of what the file once held must go, but an unmounted disk is no reason to lose any.
    spoilt = [s for s in unreadable if s.source in places and locate(s.source).exists()]
    jobs = {places[scan.source]: scan for scan in scans if scan.key}
    due = [places[scan.source] for scan in spoilt]
    due += [place for place, scan in jobs.items() if not place.finished(scan.key)]
    if others := [name for place in due for name in place.others_files()]:
        raise refusal(folder, others)
    for scan in spoilt:
        places[scan.source].reset(scan)
    done = _segment_missing(client, jobs, progress)
    write_summary(folder, unreadable)
    return [done[places[scan.source]] if scan.key else scan for scan in scans]


def segment_cohort(
    client: Client, study: Study, cohort: Cohort, store: UPath, *, progress: Progress = unwatched
) -> Cohort:
    """The cohort with maps in place of its T1 scans, less the rows whose scans gave none."""
    sets = {name: s for name, s in study.features.items() if isinstance(s, T1Features)}
    if not sets:
        return cohort
    scans = _identify(client, [s.path for name in sets for s in cohort.scans[name]], progress)
    places = {scan.source: cached(store, scan.key) for scan in scans}
    done = _segment_missing(client, {places[s.source]: s for s in scans if s.key}, progress)
    records = {scan.source: done.get(places[scan.source], scan) for scan in scans}

    maps, reasons, notes = {}, {}, []
    for name, settings in sets.items():
        kind = MapKind(settings.tissue, settings.maps)
        maps[name] = [Scan(str(places[scan.path].map(kind))) for scan in cohort.scans[name]]
        for id_, scan in zip(cohort.table.index, cohort.scans[name], strict=True):
            record = records[scan.path]
            if record.status != "ok":
                reasons[id_] = f"{UNSEGMENTED} {scan.path}: {record.problem}"
            elif record.note:
                notes.append(f"{scan.path}: {record.note}")
    if len(reasons) == len(cohort.table):
        raise InputError(*reasons.values())
    if reasons:
        notes.append(
            f"{len(reasons)} of {len(cohort.table)} rows are left out, as their T1 scans could "
            "not be segmented. excluded.csv gives the reasons."
        )
    notes = [*cohort.notes, *dict.fromkeys(notes)]
    return _without(replace(cohort, scans=cohort.scans | maps, notes=tuple(notes)), reasons)


def _identify(client: Client, sources: list[str], progress: Progress) -> list[Record]:
    """For each distinct source, in order, a record with its key or with why it has none."""
    sources = list(dict.fromkeys(sources))
    found: dict[str, Record] = {}
    for source, record in fan_out(client, _read_key, sources):
        found[source] = record
        progress("Reading T1 scans", len(found), len(sources))
    return [found[source] for source in sources]


def _read_key(source: str) -> Record:
    try:
        return Record(source, scan_key(Scan(source)))
    except InputError as error:
        return Record(source, problem=str(error).removeprefix(f"{source}: "))


def _segment_missing(
    client: Client, jobs: dict[Place, Record], progress: Progress
) -> dict[Place, Record]:
    done = {}
    for place, scan in jobs.items():
        if record := place.finished(scan.key):
            done[place] = replace(record, source=scan.source)
            if record.source != scan.source:
                place.write(done[place])
    missing = [(scan, place) for place, scan in jobs.items() if place not in done]
    if missing:
        require_ants()
        progress("Segmenting", len(done), len(jobs))
    for (_, place), record in fan_out(client, lambda job: segment_scan(*job), missing):
        done[place] = record
        progress("Segmenting", len(done), len(jobs))
    return done


def _without(cohort: Cohort, reasons: dict[str, str]) -> Cohort:
    if not reasons:
        return cohort
    kept = ~cohort.table.index.isin(list(reasons))
    added = pd.DataFrame({"id": list(reasons), "target": "all", "reason": list(reasons.values())})
    earlier = cohort.excluded[~cohort.excluded["id"].isin(list(reasons))]
    return replace(
        cohort,
        table=cohort.table[kept],
        excluded=pd.concat([earlier, added], ignore_index=True),
        scans={name: list(compress(scans, kept)) for name, scans in cohort.scans.items()},
        tables={name: table[kept] for name, table in cohort.tables.items()},
        word_lists={name: list(compress(rows, kept)) for name, rows in cohort.word_lists.items()},
        scan_months=None if cohort.scan_months is None else cohort.scan_months[kept],
    )
