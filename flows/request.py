"""What a run is asked to do, and the reading of its inputs. Neither needs Prefect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cogvox.errors import InputError
from cogvox.progress import Progress, unwatched

if TYPE_CHECKING:
    from upath import UPath

    from cogvox.study.cohort import Cohort
    from cogvox.study.settings import Study

KEPT_RUNS = 3

Announce = Callable[[str], None]
"""Called with a line for whoever is watching."""


def unheard(line: str) -> None:
    """The default `Announce`: nobody is listening."""


@dataclass(frozen=True)
class Request:
    study: Any
    out: Any
    workers: int | None = None
    cluster: str | None = None
    quick: bool = False
    keep: int = KEPT_RUNS
    estimators: Mapping[str, Any] | None = None
    progress: Progress = unwatched
    announce: Announce = unheard

    @property
    def file(self) -> "UPath":
        """Where the study is, by which an output folder knows it again.

        A dict is as if it lay in the working folder, and is named for its table and targets.
        """
        from cogvox.digest import digest
        from cogvox.storage.files import locate

        if not isinstance(self.study, Mapping):
            return locate(self.study)
        study = self.read_full_study()
        asked = digest(study.participants.table, study.analysis.targets)
        return locate(f"study given as a dict ({asked[:6]})")

    def read_inputs(self) -> "tuple[Study, Cohort]":
        """Check all that can be checked without workers."""
        from cogvox.storage.run.output import Output

        if self.keep < 1:
            raise InputError(f"The number of runs to keep must be 1 or more, not {self.keep}.")
        output = Output(self.out)
        with output.explained():
            study = self.read_full_study()
            if self.quick:
                study = study.model_copy(update={"analysis": study.analysis.quick()})
            output.check()

            from cogvox.storage.cohort.reading import read_cohort  # slow to import
            from cogvox.storage.study.identity import refuse_another_study

            cohort = read_cohort(study)
            refuse_another_study(self.file, study, cohort, output.folder, output.manifest())
            return study, cohort

    def read_full_study(self) -> "Study":
        """As the study file has it, whether or not the run is quick."""
        from cogvox.storage.study.file import read_study, study_of_dict

        if isinstance(self.study, Mapping):
            return study_of_dict(self.study, estimators=self.estimators or ())
        return read_study(self.study, estimators=self.estimators or ())
