"""Applying a saved model to new people. Maps are read one at a time, and no server is started."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.prediction.cohort_check import CohortCheck, shift_warnings
from cogvox.prediction.model import (
    Background,
    Prediction,
    SavedModel,
    SavedSet,
    interval_notes,
    lack_of_references,
)
from cogvox.prediction.novelty import content_hash, is_near_copy
from cogvox.progress import Progress, unwatched
from cogvox.storage.files import Location, is_location, locate
from cogvox.storage.images.maps import read_features, read_map
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.models import load_model
from cogvox.storage.prediction.frames import people_of_frame
from cogvox.storage.prediction.loose_inputs import people_of_inputs
from cogvox.storage.prediction.model_settings import map_origin, saved_kind
from cogvox.storage.prediction.new_people import InCube, NewPeople, people_of_study
from cogvox.storage.study.file import read_study
from cogvox.storage.tables.frames import dense, has_own_index
from cogvox.study.cohort import Scan
from cogvox.study.section import as_list

LARGEST_DENSITY = 10
"""No tissue map comes near this, and the intensities of a scan go beyond it."""


def predict(
    model: SavedModel | Location,
    inputs: Any,
    *,
    participants: Any = None,
    pages: Location | None = None,
    progress: Progress = unwatched,
) -> pd.DataFrame:
    """Predict for new people with a saved model.

    Parameters
    ----------
    model : Model or path
        From `load_model`, or its file.
    inputs : path, list of paths, DataFrame or array of shape (people, features)
        The new people's data, as for `Model.predict`.
    participants : path or DataFrame, optional
        Age and the other covariates, matched by ID.
    pages : path or URL, optional
        A folder for a page about each person, and for their deviation maps.
    progress : callable
        Told the stage, and how many of how many people are done.

    Returns
    -------
    DataFrame
        As from `Model.predict`.

    Examples
    --------
    >>> from cogvox.tasks.prediction import predict
    >>> table = predict("out/models/MMSE__all__regions__none__gaussian_process.npz", "regions.csv")
    """
    model = model if isinstance(model, SavedModel) else load_model(model)
    if all(map(is_location, as_list(inputs))):
        people = _people_of_files(model, as_list(inputs), participants)
    else:
        people = people_of_frame(model, dense(inputs), participants)
    if pages is None:
        applied = apply_model(model, people, progress=progress)
    else:
        from cogvox.tasks.pages import refuse_others_pages, write_pages  # slow to import

        refuse_others_pages(model, people.covariates.index.tolist(), locate(pages))
        applied = apply_model(model, people, progress=progress, keeps=True)
        write_pages(model, people, applied, locate(pages), progress)
    predictions, notes = applied.table, [*applied.warnings, *people.notes]
    if pages is not None and not model.card.references:
        notes.append(lack_of_references(model.card))
    if applied.seen:
        were, are = ("were", "predictions are") if applied.seen[1:] else ("was", "prediction is")
        notes.append(f"{some(applied.seen)} {were} in training, so their {are} too good.")
    notes += interval_notes(model.card, predictions)
    if model.card.holds_training_rows:
        notes.append("The model file holds training rows. Treat it as patients' data.")
    predictions.attrs |= {"notes": list(dict.fromkeys(notes)), "shift": applied.shifts}
    return predictions


def _people_of_files(model: SavedModel, inputs: list[Location], participants: Any) -> NewPeople:
    if isinstance(participants, pd.DataFrame):
        with tempfile.TemporaryDirectory() as scratch:
            file = UPath(scratch) / "participants.csv"
            participants.to_csv(file, index=has_own_index(participants))
            return _people_of_files(model, inputs, file)
    paths, table = list(map(locate, inputs)), locate(participants) if participants else None
    if absent := [path for path in (*paths, table) if path and not path.exists()]:
        raise InputError(*(f"There is no file or folder {path}." for path in absent))
    if not any(path.suffix == ".toml" for path in paths):
        return people_of_inputs(model, paths, table)
    if len(paths) > 1 or table:
        raise InputError("A study file names all the inputs. Give it alone.")
    return people_of_study(model, read_study(paths[0], estimators=None))


class Applied(NamedTuple):
    table: pd.DataFrame
    predictions: list[Prediction]
    shifts: dict[str, float]
    """The size in SDs, for each feature set in which the cohort is shifted as a whole."""
    warnings: list[str]
    """The same in words, or why it was not tested."""
    measures: dict[str, np.ndarray]
    contents: dict[str, set[str]]
    """If they are kept, each feature set's (rows, features), and the hashes of its inputs."""

    @property
    def seen(self) -> list[str]:
        """The IDs of those whose data the model was trained on."""
        return self.table["id"][[own.is_seen for own in self.predictions]].tolist()


def apply_model(
    model: SavedModel,
    people: NewPeople,
    *,
    progress: Progress = unwatched,
    keeps: bool = False,
    refuses_failed: bool = True,
) -> Applied:
    """With `keeps`, everyone's measures stay at hand, in a temporary file."""
    ids, log = people.covariates.index.tolist(), InputLog()
    check = CohortCheck(model, people.covariates, people.first_rows)
    kept = {name: _on_disk(len(ids), own) for name, own in model.sets.items() if keeps}
    with tempfile.TemporaryDirectory() as scratch:
        backgrounds = model.backgrounds(people.covariates)
        reader = _Reader(model, people, backgrounds, UPath(scratch), check, kept, refuses_failed)
        cubes = {name: rows for name, rows in people.features.items() if isinstance(rows, InCube)}
        if cubes:
            from cogvox.tasks.cube_prediction import predict_cube  # slow to import

            predictions = predict_cube(cubes, reader.predict)
        else:
            predictions = []
            for number in range(len(ids)):
                with log.collecting():
                    predictions.append(reader.predict(number, {}))
                progress("Predicting", number + 1, len(ids))
    log.raise_problems()
    shifts = check.shifts()
    return Applied(
        model.table(ids, predictions),
        predictions,
        {name: shift.size for name, shift in shifts.items()},
        [*shift_warnings(model, shifts), *check.omissions()],
        kept,
        reader.contents,
    )


def refuse_failed_rows(
    model: SavedModel, ids: Iterable[str], measures: Mapping[str, Iterable[np.ndarray]]
) -> None:
    problems = [
        f"{name}: the measures of '{id_}' seem to have failed: many are 0, or far outside the "
        "training range. Remove the row, or check its units and columns."
        for name, rows in measures.items()
        for id_, row in zip(ids, rows, strict=True)
        if model.sets[name].has_failed(row)
    ]
    if problems:
        raise InputError(*problems)


def _on_disk(rows: int, saved: SavedSet) -> np.ndarray:
    """Seen as a plain array. The file lasts as long as it does."""
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, len(saved.typical.mean))))


@dataclass(frozen=True)
class _Reader:
    """Fetches one person's features for the model, and notes where they come from."""

    model: SavedModel
    people: NewPeople
    backgrounds: list[Background]
    scratch: UPath
    check: CohortCheck
    kept: dict[str, np.ndarray]
    refuses_failed: bool
    contents: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def predict(self, number: int, at_hand: dict[str, np.ndarray]) -> Prediction:
        measures, flags, is_seen = {}, [], False
        content: str | None
        for name, saved in self.model.sets.items():
            row = at_hand[name] if name in at_hand else self.people.features[name][number]
            if isinstance(row, Scan):
                row, content, doubts = self._read(row, saved)
                flags += [f"{name}: {doubt}" for doubt in doubts]
            else:
                content = None if saved.space else content_hash(row)
            is_seen |= content in saved.seen
            is_seen |= bool(saved.space) and is_near_copy(row, saved.arrays["signatures"])
            measures[name] = saved.measures(row)
            if self.kept:
                self.kept[name][number] = measures[name]
                self.contents[name].update(filter(None, [content]))
        if self.refuses_failed:
            id_ = self.people.covariates.index[number]
            refuse_failed_rows(self.model, [id_], {name: [own] for name, own in measures.items()})
        if is_seen:
            learned = self.model.card.learned
            flags.append(f"the model was {learned} on this row, so the prediction is too good")
        self.check.add(number, measures)
        found = self.model.predict_person(measures, self.backgrounds[number])
        return replace(found, flags=flags + found.flags, is_seen=is_seen)

    def _read(self, scan: Scan, saved: SavedSet) -> tuple[np.ndarray, str, list[str]]:
        """A scan's features, the hash of its map, and what is odd about the file."""
        assert saved.space
        card, image, origin = saved.card, read_map(scan), map_origin(scan)
        on_grid = not image.volume.grid.difference_from(saved.space.source)
        is_map = origin or (on_grid and image.volume.values.max() < LARGEST_DENSITY)
        if not is_map and (settings := saved_kind(card).settings).needs_segmentation:
            from cogvox.tasks.segment_scan import t1_to_map  # slow to import

            return self._read(t1_to_map(scan, settings, self.scratch), saved)
        row, doubts = read_features(scan, saved.space, image=image), []
        if origin != card.origin:
            theirs, ours = (
                f"'{o}'" if o else "not segmented by cogvox" for o in (origin, card.origin)
            )
            doubts.append(f"of another origin: it is {theirs}, and the training maps were {ours}")
        if gaps := image.gaps_inside():
            doubts.append(f"{gaps:,} NaN voxels inside the brain were read as 0")
        return row, image.digest(), doubts
