"""A first study file, guessed from a table and a folder of images."""

import re
from collections.abc import Sequence

import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.cohort.participants import read_participants
from cogvox.storage.cohort.repeats import (
    VISIT_SUFFIX,
    ids_show_visits,
    person_column,
    person_headings,
)
from cogvox.storage.features.kind import Participation
from cogvox.storage.features.sets import read_feature_sets
from cogvox.storage.files import path_text
from cogvox.storage.images import layouts
from cogvox.storage.images.patterns import list_files, read_volume_ids, split_pattern
from cogvox.storage.input_log import InputLog, nothing_matches, some
from cogvox.storage.study.text import Draft, as_toml
from cogvox.storage.tables import adni, redcap
from cogvox.storage.tables.cells import is_numeric, to_numbers
from cogvox.storage.tables.clinical import read_clinical_table, with_ravlt_summaries
from cogvox.storage.tables.reading import TABLE_SUFFIXES, find_column, read_table, require_columns
from cogvox.study.inputs import ClinicalTable, Participants
from cogvox.study.labels import NORMAL, SITE_NAMES, canonical, column_key, identifier
from cogvox.study.scores import SCORES, known_score
from cogvox.study.section import settings_type

_ROLES = {
    "diagnosis": ("dxbl", "diagnosis", "dx", "researchgroup", "group", "cdr", "cdglobal"),
    "age": ("age", "ageatscan", "ageyears", "agebl"),
    "sex": ("sex", "gender", "ptgender", "mf"),
    "education": ("education", "educ", "pteducat", "edu", "educationyears", "yearsofeducation"),
    "site": SITE_NAMES,
}
_FIRST_CHOICES = ["RAVLT_immediate", "MMSE", "ADAS13", "ADAS11", "ADAS-Cog", "DRS", "MoCA"]


def draft_study(
    table_file: UPath,
    images: UPath,
    *,
    targets: Sequence[str] = (),
    volume_ids: UPath | None = None,
) -> Draft:
    draft = Draft(participants={"table": path_text(table_file)})
    table = read_clinical_table(
        str(table_file), ClinicalTable(), InputLog(), ids=(), expect=targets
    )
    if images.is_file() and images.suffix.lower() in TABLE_SUFFIXES:
        ids = _guess_feature_table(draft, table, images)
    elif images.is_file():
        ids = _guess_merged(draft, table, images, volume_ids)
    else:
        ids = _guess_images(draft, table, images, volume_ids)
    draft.participants["id"] = ids[0] if len(ids) == 1 else ids
    if table.dropna(subset=ids).duplicated(ids).any():
        _guess_visit(draft, table, targets)
    rows = _rows_with_features(draft)
    _guess_person(draft, rows, ids)
    _guess_roles(draft, rows, targets)
    named = {k: v for k, v in draft.participants.items() if k not in ("table", "person_pattern")}
    draft.guesses.append(
        ", ".join(f"{key} = {as_toml(value)}" for key, value in named.items()) + "."
    )
    _guess_targets(draft, with_ravlt_summaries(rows).drop(columns=ids), targets)
    return draft


def _guess_visit(draft: Draft, table: pd.DataFrame, targets: Sequence[str]) -> None:
    """Choose one of each person's rows, since the features name no visit."""
    if adni.is_adni(table) and (baseline := adni.baseline_rows(table)):
        draft.participants["where"] = baseline
        draft.guesses.append("ADNI has a row for each visit; the images are taken to be baseline.")
    elif event := redcap.event_column(table):
        likeliest = redcap.likeliest_event(table, event, targets)
        draft.participants["where"] = {event: likeliest}
        draft.guesses.append(
            f"REDCap has a row for each event; the features are taken to belong to '{likeliest}'."
        )


def _guess_images(
    draft: Draft, table: pd.DataFrame, images: UPath, volume_ids: UPath | None
) -> list[str]:
    """`images` is a folder, or a pattern with `*` or `{id}`."""
    if re.search("[*{]", path_text(images)):
        folder, pattern = split_pattern(path_text(images))
        names = list_files(folder, pattern)
    else:
        folder, names = images, layouts.list_folder(images)
    recognised = layouts.layout_of(names)
    merged = [name for name in names if layouts.MERGED.fullmatch(name.rpartition("/")[2])]
    if merged and (volume_ids or not recognised or recognised[0] is layouts.LAYOUTS[-1]):
        best = min(merged, key=lambda name: ("_mod_" not in name, len(name)))
        return _guess_merged(draft, table, folder / best, volume_ids)
    if not recognised:
        raise InputError(
            f"Found no set of grey-matter maps in {images}, which holds {some(names) or 'nothing'}."
            " Expected .nii, .nii.gz, .mgz or .img files."
        )
    layout, files = recognised
    pattern, ids = layouts.find_pattern(table, folder, files)
    draft.guesses.append(f"{len(files)} files are {layout.name}.")
    if layout.key == "stats":
        draft.name = "thickness"
        draft.features = {"stats": [pattern, pattern.replace("lh.aparc", "rh.aparc")]}
    else:
        smoothing = 0 if layout.smoothed else 8
        draft.features = {layout.key: pattern, "smoothing_fwhm": smoothing, "voxel_size": 4}
    return ids


def _guess_merged(
    draft: Draft, table: pd.DataFrame, image: UPath, volume_ids: UPath | None
) -> list[str]:
    if volume_ids is None:
        raise InputError(
            f"{image} is one file for everyone, and the order of its volumes cannot be guessed. "
            "List their IDs in a text file, one a line, and give it with --volume-ids."
        )
    name = layouts.MERGED.fullmatch(image.name)
    smoothed = bool(name and name["smoothed"])
    draft.features = {"images": path_text(image), "volume_ids": path_text(volume_ids)}
    draft.features |= {"smoothing_fwhm": 0 if smoothed else 8, "voxel_size": 4}
    draft.guesses.append(f"{image.name} holds {'' if smoothed else 'un'}smoothed grey-matter maps.")
    listed = read_volume_ids(volume_ids)
    return [layouts.id_column(table, set(map(identifier, listed)), source=volume_ids.name)]


def _guess_feature_table(draft: Draft, table: pd.DataFrame, file: UPath) -> list[str]:
    measures = read_table(file)
    theirs = [*person_headings(measures), *measures.columns][0]
    texts = list(measures[theirs].dropna())
    if not texts:
        raise nothing_matches(file.name, table.iloc[:, 0].dropna(), texts)
    ours = layouts.id_column(table, layouts.pieces_of(texts), source=file.name)
    draft.name, draft.features = "measures", {"table": path_text(file), "id": theirs}
    draft.guesses.append(f"{file.name} is a table of features, with IDs in '{theirs}'.")
    right = file.with_name(re.sub("(?<![a-z])lh(?![a-z])", "rh", file.name))
    if right != file and right.is_file():
        draft.features = {"table": [path_text(file), path_text(right)]}
        draft.guesses.append(f"{right.name} is its other hemisphere.")
    visit = layouts.session_column(table, ours)
    if visit == find_column(table, "VISCODE") and find_column(measures, adni.VISIT):
        visit = visit and find_column(table, adni.VISIT)  # the same in all of ADNI's phases
    if visit and (their_visit := find_column(measures, visit)):
        draft.features = {
            "table": draft.features["table"],
            "on": {ours: theirs, visit: their_visit},
        }
        return [ours, visit]
    return [ours]


def _rows_with_features(draft: Draft) -> pd.DataFrame:
    log = InputLog()
    people = Participants.model_validate(draft.participants)
    rows = read_participants(people, log)
    settings = settings_type(draft.features).model_validate(draft.features)
    data = read_feature_sets({draft.name: settings}, Participation(rows, people), log)
    log.raise_problems()
    return rows.loc[data.ids]


def _guess_person(draft: Draft, rows: pd.DataFrame, ids: list[str]) -> None:
    if column := person_column(rows, ids=ids):
        draft.participants["person"] = column
    elif ids_show_visits(rows.index):
        draft.participants |= {"person": "Person", "person_pattern": VISIT_SUFFIX}
    n_people = rows[column].nunique() if column else len(rows)
    if n_people < 20:
        draft.analysis["folds"] = max(2, n_people // 2)


def _guess_roles(draft: Draft, rows: pd.DataFrame, targets: Sequence[str]) -> None:
    chosen = filter(None, (find_column(rows, name) for name in targets))
    scores = {column for column in chosen if rows[column].nunique() > 2}
    for role, names in _ROLES.items():
        for column in filter(None, (find_column(rows, name) for name in names)):
            if column in scores and role not in ("age", "education"):
                continue  # such as CDR: a column of groups cannot be predicted as a quantity
            numeric = to_numbers(rows[column]).count() == rows[column].count()
            if rows[column].nunique() > 1 and (numeric or role not in ("age", "education")):
                draft.participants[role] = column
                break
    if diagnosis := draft.participants.get("diagnosis"):
        healthy = [*NORMAL, "controls", "healthy", "nondemented"]
        if column_key(str(diagnosis)).startswith("cd"):  # the Clinical Dementia Rating
            healthy.append("0")
        present = {canonical(label): label for label in sorted(rows[diagnosis].dropna())}
        if known := [present[key] for key in map(canonical, healthy) if key in present]:
            draft.participants["controls"] = known[0]


def _guess_targets(draft: Draft, rows: pd.DataFrame, chosen: Sequence[str]) -> None:
    order = [*_FIRST_CHOICES, *(score.name for score in SCORES)]
    roles = [draft.participants.get(role) for role in ("person", *_ROLES)]

    def preference(column: str) -> tuple[bool, int, bool, bool, int]:
        score = known_score(column)
        return (
            2 * rows[column].count() < len(rows) and not score,
            order.index(score.name) if score else len(order),
            not re.search("score|total|memory|cog|iq$", column_key(column)),
            column != draft.participants.get("age"),
            len(column) if score else 0,  # MMSE before MMSE_bl
        )

    measured = [c for c in rows if not redcap.is_bookkeeping(rows, c)]
    varied = [c for c in measured if is_numeric(rows[c]) and rows[c].nunique() > 2]
    candidates = sorted(
        (c for c in varied if c not in roles or c == draft.participants.get("age")), key=preference
    )
    targets = require_columns(rows, chosen) or candidates[:1]
    if not targets:
        raise InputError("Found no column of scores to predict. Name the target with --target.")
    draft.analysis = {"targets": targets, **draft.analysis}
    draft.other_targets = [name for name in candidates if name not in targets][:8]
    if not chosen:
        others = f" Other candidates: {some(draft.other_targets)}." if draft.other_targets else ""
        draft.guesses.append(f"The target is '{targets[0]}'.{others}")
