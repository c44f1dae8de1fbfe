"""What all sections of a study file share."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from cogvox.errors import suggest

Item = TypeVar("Item")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        str_min_length=1,
    )

    paths: ClassVar[tuple[str, ...]] = ()
    """The keys that name files, relative to the study file."""


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


Several = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
"""A list, for which one value will do."""


def expecting(what: str) -> WrapValidator:
    """For a union of types: one complaint, where pydantic would make one for each member."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"expected {what}") from None

    return WrapValidator(validate)


OneOrSeveral = Annotated[
    str | Annotated[tuple[str, ...], Field(min_length=1)], expecting("text, or a list of texts")
]


def _has_no_unit(standardise: bool) -> bool:
    if not standardise:
        raise ValueError("only the voxels of maps share one unit, and can be left unscaled")
    return standardise


FEATURE_SETTINGS: dict[str, type["FeatureSettings"]] = {}
"""Each kind of feature set, by the key that tells it."""


class FeatureSettings(Section):
    """The keys of one kind of feature set. A subclass that has a `key` can be used in a study."""

    key: ClassVar[str]
    """Tells which kind a set is, and names its files."""
    attached: ClassVar[tuple[str, ...]] = ()
    """The keys whose files travel in a saved model."""
    of_the_cohort: ClassVar[tuple[str, ...]] = ()
    """The keys that a saved model must forget, since they concern or could name people."""
    is_measures: ClassVar[bool] = False
    """Whether its cells are measures, and so are checked and held to limits."""
    needs_segmentation: ClassVar[bool] = False

    standardise: Annotated[bool | None, AfterValidator(_has_no_unit)] = True
    """Whether kernel models divide each feature by its SD in the training fold."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "key" in vars(cls):
            FEATURE_SETTINGS[cls.key] = cls
            cls.paths = (cls.key, *cls.attached, *cls.paths)

    @property
    def declared_real(self) -> dict[str, tuple[float, ...]]:
        return {}

    def conflicts(self) -> Iterator[str]:
        """What is valid alone but not together, to follow the set's name."""
        return iter(())


def settings_type(section: Any) -> type[FeatureSettings]:
    """The kind of a feature set's section."""
    if not isinstance(section, dict):
        raise ValueError("It is not a section. Name the set, as in [features.grey_matter]")
    keys = [key for key in FEATURE_SETTINGS if key in section]
    if len(keys) == 1:
        return FEATURE_SETTINGS[keys[0]]
    hints = () if keys else (suggest(key, FEATURE_SETTINGS) for key in section)
    hint = next(filter(None, hints), "")
    raise ValueError(f"It needs exactly one of the keys {', '.join(FEATURE_SETTINGS)}.{hint}")


def _of_its_kind(section: Any) -> FeatureSettings:
    if isinstance(section, FeatureSettings):
        return section
    return settings_type(section).model_validate(section)


AnyFeatures = Annotated[SerializeAsAny[FeatureSettings], BeforeValidator(_of_its_kind)]
