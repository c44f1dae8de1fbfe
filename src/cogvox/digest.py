"""Content hashes, which name everything that cogvox stores."""

import json
from typing import Any

import numpy as np
import xxhash


def digest(*parts: Any) -> str:
    """A 128-bit hash of bytes, arrays and anything that JSON can hold."""
    running = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            running.update(f"{part.dtype.str}{part.shape}".encode())
            running.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        elif isinstance(part, bytes):
            running.update(f"bytes{len(part)}".encode())
            running.update(part)
        else:
            text = json.dumps(part, sort_keys=True, default=lambda array: array.tolist())
            running.update(text.encode())
    return running.hexdigest()
