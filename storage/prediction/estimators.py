"""Fitted scikit-learn estimators as skops files, which name every type that they need."""

import io
import re
import zipfile
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import skops.io

from cogvox.errors import CogvoxError, InputError

_TRUSTED = re.compile(
    r"sklearn\.(?!datasets|externals|utils\._testing)|cogvox\.models\.|numpy\.(dtype|random\.)"
)
_ROW_ATTRIBUTES = re.compile(
    rb'"(support_vectors_?|_fit_X|X_(train|fit|thresholds)?_|_X|component_indices_)"'
)


def dump_estimator(estimator: Any) -> bytes:
    try:
        content = skops.io.dumps(estimator)
        needed = skops.io.get_untrusted_types(data=content)
        # A worker cannot see the user's script, so what is defined there cannot be tried.
        if not any(name.startswith("__main__.") and "<" not in name for name in needed):
            skops.io.loads(content, trusted=needed)
    except Exception as error:  # an estimator may hold anything
        raise CogvoxError(f"skops cannot save it ({type(error).__name__}: {error})") from None
    return content


def holds_training_rows(content: bytes) -> bool:
    """Judged by the names under which neighbour and kernel methods keep their rows."""
    return bool(_ROW_ATTRIBUTES.search(zipfile.ZipFile(io.BytesIO(content)).read("schema.json")))


def load_estimator(content: bytes, source: object, trusted: Sequence[str]) -> Any:
    needed = skops.io.get_untrusted_types(data=content)
    if foreign := [name for name in needed if name not in trusted and not _is_trusted(name)]:
        raise InputError(
            f"{source} needs types from outside scikit-learn, NumPy and cogvox, whose code would "
            f"run. If you trust the file, add {' '.join(f'--trust {name}' for name in foreign)}, "
            f"or in Python trusted={foreign}."
        )
    try:
        return skops.io.loads(content, trusted=needed)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{source} needs code that cannot be imported ({error}). Install what trained it."
        ) from None


def _is_trusted(name: str) -> bool:
    """A trusted module also offers whatever it has imported, so look where a name comes from."""
    if not _TRUSTED.match(name):
        return False
    try:
        found = resolve_name(name)
        return bool(_TRUSTED.match(f"{found.__module__}.{found.__name__}"))
    except (ImportError, AttributeError, ValueError):
        return False
