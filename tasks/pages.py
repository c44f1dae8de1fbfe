"""A page for each person, and their deviation maps."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from upath import UPath

from cogvox.digest import digest
from cogvox.errors import InputError
from cogvox.prediction.model import SavedModel
from cogvox.prediction.person import describe_person
from cogvox.progress import Progress
from cogvox.report.person import person_page
from cogvox.storage.files import WINDOWS_DEVICE
from cogvox.storage.images.formats import gzipped
from cogvox.storage.own_files import refuse_others_files, write_own_files
from cogvox.storage.prediction.new_people import NewPeople
from cogvox.study.labels import identifier, safe_name
from cogvox.tasks.prediction import Applied

_PORTABLE = re.compile(r"\w[\w .,+=@#()'-]{0,59}")


def page_names(model: SavedModel, ids: Sequence[str]) -> list[dict[str | None, str]]:
    """Each person's files: the page under None, and each map under its feature set."""
    maps = [name for name, saved in model.sets.items() if saved.space and model.card.references]
    endings = {None: ".html"} | {
        name: f"{'' if name == maps[0] else f'_{name}'}_deviation.nii.gz" for name in maps
    }
    stems = list(map(_stem, ids))
    alike = Counter(map(identifier, stems))  # some disks ignore letter case
    stems = [own if alike[identifier(own)] == 1 else f"{own}-{digest(own)[:6]}" for own in stems]
    return [{key: stem + ending for key, ending in endings.items()} for stem in stems]


def _stem(id_: str) -> str:
    stem = id_ if _PORTABLE.fullmatch(id_) else safe_name(id_)
    return f"{safe_name(stem)}-{digest(stem)[:6]}" if WINDOWS_DEVICE.match(stem) else stem


def refuse_others_pages(model: SavedModel, ids: Sequence[str], folder: UPath) -> None:
    try:
        refuse_others_files(folder, [n for own in page_names(model, ids) for n in own.values()])
    except InputError as error:
        raise InputError(str(error).replace("another --out", "another --pages")) from None


def write_pages(
    model: SavedModel, people: NewPeople, applied: Applied, folder: UPath, progress: Progress
) -> None:
    rows, backgrounds = applied.table.to_dict("records"), model.backgrounds(people.covariates)
    for number, names in enumerate(page_names(model, applied.table["id"].tolist())):
        person = describe_person(
            model,
            rows[number],
            people.covariates.iloc[[number]],
            {name: values[number] for name, values in applied.measures.items()},
            backgrounds[number],
            applied.predictions[number],
        )
        files = {names[None]: person_page(model, person, applied.warnings).encode()}
        for name, saved in model.sets.items():
            if saved.space and name in names:
                values = np.nan_to_num(person.deviations[name].features)
                files[names[name]] = gzipped(saved.space.to_image(values))
        write_own_files(folder, files)
        progress("Writing pages", number + 1, len(rows))
