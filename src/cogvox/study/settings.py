"""A whole study file."""

from pydantic import Field

from cogvox.study.analysis import AnalysisSettings, Correction
from cogvox.study.inputs import Conversion, Features, Participants
from cogvox.study.section import Section


class Study(Section):
    title: str | None = None
    note: str | None = None
    """Shown at the top of the report: where the data come from, and whom to credit."""
    participants: Participants
    features: dict[str, Features] = Field(min_length=1)
    analysis: AnalysisSettings
    corrections: dict[str, Correction] = Field(default_factory=dict)
    conversion: Conversion | None = None
