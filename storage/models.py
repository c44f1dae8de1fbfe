"""Saved models: a zip of `model.json`, NumPy arrays and perhaps an estimator. Nothing is pickled.

`cogvox.prediction.schema` declares what they hold.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import CogvoxError, InputError, suggest
from cogvox.prediction.model import SavedModel
from cogvox.prediction.schema import ARRAYS, FORMAT, Card, upgraded
from cogvox.storage.files import Location, locate, write_atomic
from cogvox.storage.prediction.model_settings import restored_extractors

FOLDER = "models"
SUFFIX = ".npz"
MAX_BYTES = 2**31
_PACKED_BYTES = 2**24
"""A larger array is of training rows, which take long to compress and hardly shrink."""
_CARD, _ESTIMATOR = "model.json", "estimator.skops"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def write_model(path: UPath, model: SavedModel) -> SavedModel:
    """Returns the model as saved. Raises `CogvoxError` if it cannot be saved."""
    content, model = model_bytes(model)
    write_atomic(path, content)
    return model


def model_bytes(model: SavedModel) -> tuple[bytes, SavedModel]:
    members = {}
    if model.estimators:
        from cogvox.storage.prediction.estimators import dump_estimator, holds_training_rows

        members[_ESTIMATOR] = dump_estimator(list(model.estimators))
        holds = {"holds_training_rows": holds_training_rows(members[_ESTIMATOR])}
        model = replace(model, card=model.card.model_copy(update=holds))
    for name, array in model.arrays.items():
        assert ARRAYS.keys() & name.split("/"), name
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    if (size := sum(map(len, members.values()))) > MAX_BYTES:
        raise CogvoxError(f"it would take {size:,} bytes, and the limit is {MAX_BYTES:,}")
    card = model.card.model_dump_json(indent=1).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in ({_CARD: card} | members).items():
            # A bare ZipInfo has no time of writing, so equal models give equal files.
            packing = zipfile.ZIP_STORED if len(member) > _PACKED_BYTES else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), member, packing, 1)
    return content.getvalue(), model


class Model(SavedModel):
    """A saved model, as `load_model` returns it.

    Attributes
    ----------
    card
        What it is: `card.labels` names its target, features and model, `card.people` says how many
        it was trained on, and `card.expected` has its cross-validated metrics.

    Examples
    --------
    >>> model = cogvox.load_model("out/models/MMSE__all__regions__none__gaussian_process.npz")
    >>> model.card.labels["target"]
    'MMSE'
    """

    def predict(
        self, inputs: Any, *, participants: Any = None, pages: Location | None = None
    ) -> pd.DataFrame:
        """Predict for new people, as `cogvox predict` does.

        Parameters
        ----------
        inputs : path, list of paths, DataFrame or array of shape (people, features)
            Maps, scans, folders, tables, word lists, a cube or a study file. A DataFrame has the
            model's features by name, and IDs in their column or as its index. An array serves only
            for voxels and vertices, in the model's order.
        participants : path or DataFrame, optional
            Age and the other covariates, matched by ID. They may be among `inputs` instead.
        pages : path or URL, optional
            A folder for a page about each person, and for their deviation maps.

        Returns
        -------
        DataFrame
            A row for each person, with `id`, `predicted`, its 90% interval `low` and `high`, and
            `flags`. A model of classes adds the class that a row is `called`. `attrs["notes"]`
            has any remarks on the whole, and `attrs["shift"]` the size in SDs of each feature set
            in which the cohort is shifted.

        Examples
        --------
        >>> model = cogvox.load_model("out/models/MMSE__all__regions__none__gaussian_process.npz")
        >>> list(model.predict("regions.csv"))[:5]
        ['id', 'predicted', 'low', 'high', 'flags']
        """
        from cogvox.tasks.prediction import predict  # which may segment scans, or stream a cube

        return predict(self, inputs, participants=participants, pages=pages)


def load_model(path: Location, *, trusted: Sequence[str] = ()) -> Model:
    """Open a model that a run saved. Nothing in it is unpickled.

    Parameters
    ----------
    path : path or URL
        A file under a run's `models/`.
    trusted : list of str
        For your own estimator: the full names of its types from outside scikit-learn and NumPy.

    Returns
    -------
    Model
        Its `predict` takes new people, and its `card` says what it is.

    Examples
    --------
    >>> model = cogvox.load_model("out/models/MMSE__all__regions__none__gaussian_process.npz")
    >>> predictions = model.predict("regions.csv", participants="people.csv")
    """
    file = _model_file(locate(path))
    try:
        with file.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            if (size := sum(member.file_size for member in archive.filelist)) > MAX_BYTES:
                raise InputError(f"{file} unpacks to {size:,} bytes; the limit is {MAX_BYTES:,}.")
            fields = json.loads(archive.read(_CARD))
            if fields["format"] > FORMAT:
                raise InputError(
                    f"{file} has format {fields['format']}, from a newer cogvox; this one reads "
                    f"up to format {FORMAT}. Upgrade cogvox."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
            estimators: list[Any] = []
            if _ESTIMATOR in archive.namelist():
                from cogvox.storage.prediction.estimators import load_estimator

                stored = load_estimator(archive.read(_ESTIMATOR), file, trusted)
                estimators = stored if fields["format"] >= 3 else [stored]
        fields, arrays = upgraded(fields, arrays)
        card = Card.model_validate(fields)
        model = Model(card, arrays, estimators, restored_extractors(card, arrays))
        _ = model.sets  # now, so that a missing part is blamed on the file
    except (*_DAMAGE, MemoryError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file} is not a whole cogvox model: it is damaged, cut short or another kind of file "
            f"({cause}). Copy it again from the run's {FOLDER} folder."
        ) from None
    return model


def _model_file(path: UPath) -> UPath:
    if path.is_dir():
        folder = path / FOLDER if (path / FOLDER).is_dir() else path
        files = sorted(folder.glob(f"[!.]*{SUFFIX}"), key=str)
        if len(files) == 1:
            return files[0]
        choice = "".join(f"\n  {file}" for file in files) or f" a run writes them to {FOLDER}/."
        raise InputError(f"{path} is a folder with {len(files)} models. Name one file:{choice}")
    for file in (path, path.with_name(path.name + SUFFIX)):
        if file.is_file():
            return file
    others = [file.name for file in path.parent.glob(f"[!.]*{SUFFIX}")]
    raise InputError(f"There is no model {path}.{suggest(path.name, others)}")
