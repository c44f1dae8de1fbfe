"""The packages that only the novel scores need."""

from importlib import import_module
from types import ModuleType

from cogvox.errors import CogvoxError


def require(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ImportError:
        raise CogvoxError(
            f"The novel fluency scores need the package {package}. In a clone of cogvox, run: "
            'pip install ".[fluency]". The raw scores need nothing more.'
        ) from None
