import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.models import load_model
from cogvox.storage.run.cube import Cube, StoredFeatures
from cogvox.tasks.prediction import predict


def write_cube(path, space, people):
    """Row n holds n / people in every voxel of the mask."""
    shape = (people, int(space.mask.sum()))
    stored = StoredFeatures(path / "maps", shape, space.digest(), space.settings())
    stored.begin()
    levels = np.arange(people, dtype=np.float32)[:, None] / people
    for band in stored.bands():
        stored.write_band(band, levels[band].repeat(shape[1], axis=1))
    stored.finish(subject=[f"P{people - n}" for n in range(people)], mask=space.mask)
    Cube(path, {"maps": stored}).mark_complete()
    return path


@pytest.mark.system
def test_ten_thousand_people_go_through_in_bounded_memory(trained, tmp_path):
    model = load_model(trained.file())
    saved = model.sets["gm"]
    space = replace(saved.space, mask=np.ones_like(saved.space.mask))
    predict(model, write_cube(UPath(tmp_path / "few.zarr"), space, 3))  # imports what it needs
    cube = write_cube(UPath(tmp_path / "cube.zarr"), space, 10_000)
    tracemalloc.start()
    found = predict(model, cube)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * space.mask.size * 4 / 3
    expected = model.card.intercepts[0] + np.arange(10_000) / 10_000 * saved.arrays["coef"].sum()
    np.testing.assert_allclose(found["predicted"], expected.clip(0, 30), atol=1e-4)
    assert list(found["id"][:2]) == ["P10000", "P9999"]


def test_a_cube_of_other_features_is_refused(trained, tmp_path):
    model = load_model(trained.file())
    space = model.sets["gm"].space
    others = {
        "smoothing_fwhm 4": replace(space, smoothing_fwhm=4),
        "lacks .* of the model's voxels": replace(space, mask=np.roll(space.mask, 1, axis=0)),
    }
    for number, (message, other) in enumerate(others.items()):
        with pytest.raises(InputError, match=message):
            predict(model, write_cube(UPath(tmp_path / f"{number}.zarr"), other, 3))
