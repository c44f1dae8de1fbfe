"""Settings and messages without the folders of this machine, which results must not disclose."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from upath import UPath

from cogvox.storage.images.patterns import TOKEN
from cogvox.storage.study.file import with_paths
from cogvox.study.cohort import Cohort
from cogvox.study.settings import Study

_START = r"(?<![^\s'\"(])"
# A folder's name may hold spaces, though not after what looks like a file's extension.
_NAME = r"(?!\s)(?:(?!\.\w+\W?\s)[^/\\:;])*[^\s/\\:;'\"(]"
_ANY_FOLDER = rf"(?:[A-Za-z]:|\w+:/|\\)?[/\\](?:{_NAME}[/\\])+"


def shareable_study(study: Study, home: UPath | None = None) -> Study:
    """Paths within the folder `home` become relative to it. Others keep only their last part."""
    inside = f"{_forward(str(home)).rstrip('/')}/" if home else None

    def shortened(path: str) -> str:
        path = _forward(path)
        return path.removeprefix(inside if inside and path.startswith(inside) else _folder(path))

    return with_paths(study, shortened)


def shareable_cohort(study: Study, cohort: Cohort) -> Cohort:
    """With no absolute path in its notes, or in its reasons for leaving anyone out."""
    shareable = without_folders(study)
    excluded = cohort.excluded.assign(reason=cohort.excluded["reason"].map(shareable))
    return replace(cohort, excluded=excluded, notes=tuple(map(shareable, cohort.notes)))


def without_folders(study: Study) -> Callable[[str], str]:
    """A function that cuts each absolute path in a note or a reason down to a relative one."""
    known = set()

    def note_folder(path: str) -> str:
        known.add(_folder(_forward(path)))
        return path

    with_paths(study, note_folder)
    # The study's own folders may have any name. The pattern is for those that a table's cell gave.
    longest_first = sorted(known - {"", "/"}, key=len, reverse=True)
    either_slash = (re.escape(folder).replace("/", r"[/\\]") for folder in longest_first)
    return partial(re.compile(f"{_START}(?:{'|'.join([*either_slash, _ANY_FOLDER])})").sub, "")


def _forward(path: str) -> str:
    return path.replace("\\", "/")


def _folder(path: str) -> str:
    """Of a file, or of all that a pattern matches; with its last slash."""
    return "".join(TOKEN.split(path)[0].rpartition("/")[:2])
