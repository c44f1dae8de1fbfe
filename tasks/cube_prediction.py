"""Streaming a cube through a saved model, a band of rows at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np
from dask_ml.wrappers import ParallelPostFit

from cogvox.prediction.model import Prediction
from cogvox.storage.prediction.new_people import InCube

THREADS = 2
"""One reads while the other computes. Each holds one band, which bounds the memory."""

OfPerson = Callable[[int, dict[str, np.ndarray]], Prediction]


def predict_cube(sets: Mapping[str, InCube], of_person: OfPerson) -> list[Prediction]:
    """`of_person` is given each row's number, and its features in each of `sets`."""
    widest = max((rows.stored for rows in sets.values()), key=lambda stored: stored.shape[1])
    height = next(widest.bands()).stop
    # A record carries the row's number along, by which its covariates are found.
    record = np.dtype(
        [("", np.int64), *(("", np.float32, rows.columns.shape) for rows in sets.values())]
    )
    numbers = da.arange(widest.shape[0], chunks=height)
    cube = numbers.map_blocks(
        partial(_read_band, list(sets.values()), record), new_axis=1, meta=np.empty((0, 1), record)
    )
    parallel = ParallelPostFit(_Predictor(list(sets), of_person), predict_meta=np.empty(0, object))
    return parallel.predict(cube).compute(scheduler="threads", num_workers=THREADS).tolist()


def _read_band(sets: list[InCube], record: np.dtype, numbers: np.ndarray) -> np.ndarray:
    band = np.empty((len(numbers), 1), record)
    band["f0"][:, 0] = numbers
    for place, rows in enumerate(sets, start=1):
        for record_of_row, row in zip(band[f"f{place}"], rows.stored.read(numbers), strict=True):
            record_of_row[0] = row[rows.columns]  # a row at a time spares a copy of the band
    return band


@dataclass(frozen=True)
class _Predictor:
    names: list[str]
    of_person: OfPerson

    def predict(self, band: np.ndarray) -> np.ndarray:
        predictions = (
            self.of_person(int(number), dict(zip(self.names, rows, strict=True)))
            for number, *rows in band[:, 0]
        )
        return np.fromiter(predictions, object)

    def __dask_tokenize__(self) -> int:
        return id(self)  # or Dask would pickle the model and every row to name the task
