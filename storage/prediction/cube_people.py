"""New people whose features are in a cube already."""

from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.imaging.space import VoxelSpace
from cogvox.prediction.model import SavedModel
from cogvox.storage.features.kind import Form
from cogvox.storage.prediction.model_settings import saved_kind
from cogvox.storage.prediction.new_people import InCube, counterparts
from cogvox.storage.run.cube import StoredFeatures, open_cube

_INSTEAD = "Give that cohort's study file, or its maps, in place of the cube."


def read_cube_people(model: SavedModel, path: UPath) -> tuple[list[str], dict[str, Any]]:
    """Their IDs, and all the model's feature sets but word lists, which no cube holds."""
    sets = open_cube(path).sets
    forms: dict[str, Form] = {
        name: "scans" if own.space_settings else "tables" for name, own in sets.items()
    }
    cards = [card for card in model.card.sets if saved_kind(card).form != "word_lists"]
    features: dict[str, Any] = {}
    for name, theirs in counterparts(cards, forms, path).items():
        stored, saved = sets[theirs], model.sets[name]
        if saved.space:
            features[name] = InCube(stored, _columns(saved.space, stored))
        else:
            features[name] = pd.DataFrame(stored.read(), columns=stored.names())
    if not sets:
        raise InputError(f"{path} holds no features. Give the word lists themselves.")
    return next(iter(sets.values())).variable("subject").tolist(), features


def _columns(ours: VoxelSpace, stored: StoredFeatures) -> np.ndarray:
    theirs = stored.space()
    assert theirs
    if difference := theirs.source.difference_from(ours.source):
        raise InputError(f"{stored.path} is not in the space of the training maps: {difference}.")
    if (theirs.smoothing_fwhm, theirs.voxel_size) != (ours.smoothing_fwhm, ours.voxel_size):
        raise InputError(
            f"{stored.path} has smoothing_fwhm {theirs.smoothing_fwhm:g} and voxel_size "
            f"{theirs.voxel_size}, but the model {ours.smoothing_fwhm:g} and {ours.voxel_size}. "
            f"{_INSTEAD}"
        )
    if lacking := int((ours.mask & ~theirs.mask).sum()):
        raise InputError(
            f"The mask of {stored.path} lacks {lacking:,} of the model's voxels. {_INSTEAD}"
        )
    return np.flatnonzero(ours.mask[theirs.mask])
