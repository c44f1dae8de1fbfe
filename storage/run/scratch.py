"""A cube that is too large to hold, read from its store once however often it is used."""

import shutil
from tempfile import TemporaryFile, gettempdir
from typing import IO, Self

import numpy as np

from cogvox.storage.run.cube import StoredFeatures


class ScratchCopies:
    """Each block of columns is kept in a temporary file without a name, while there is room."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[tuple[str, int], tuple[int, int]] = {}
        """By feature set and first column, where the block starts and how wide it is."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            self._file.close()

    def read(self, stored: StoredFeatures, rows: np.ndarray, columns: slice) -> np.ndarray:
        key, height = (stored.path.name, columns.start), stored.shape[0]
        if self._file and key in self._places:
            start, width = self._places[key]
            self._file.seek(start)
            values = np.fromfile(self._file, np.float32, height * width).reshape(height, width)
        else:
            values = stored.read(None, columns)
            if shutil.disk_usage(gettempdir()).free > 8 * values.nbytes:
                self._file = self._file or TemporaryFile()  # noqa: SIM115 (closed on exit)
                self._places[key] = self._file.seek(0, 2), values.shape[1]
                values.tofile(self._file)
        return values if np.array_equal(rows, np.arange(height)) else values[rows]
