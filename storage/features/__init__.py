"""The kinds of feature set, and the readers of those that are tables of numbers."""

from cogvox.storage.features import fluency, maps, surfaces, table  # noqa: F401 (each registers its kinds)
from cogvox.storage.features.kind import FeatureKind, kind_of

__all__ = ["FeatureKind", "kind_of"]
