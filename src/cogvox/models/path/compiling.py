"""How the solver's loops are compiled, and the arrays that they work on."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

LANES = 32

# Reordered sums let loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
compiled = njit(cache=True, nogil=True, **_OPTIONS)
"""For what Python calls."""
compiled_within = register_jitable(no_cfunc_wrapper=True, **_OPTIONS)
"""For what only compiled code calls. Without an entry for Python, it compiles sooner."""


@compiled_within
def padded(length: int) -> int:
    """Rounded up to whole SIMD vectors."""
    return -(-length // LANES) * LANES


@compiled_within
def aligned(rows: int, columns: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, with padded rows."""
    columns = padded(columns)
    room = np.zeros(rows * columns + 64, dtype)
    start = -np.int64(room.ctypes.data) % 64 // room.itemsize
    return room[start : start + rows * columns].reshape(rows, columns)
