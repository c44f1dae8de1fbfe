"""When two spellings name the same group, person or column."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from cogvox.digest import digest

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

RESPELLED_REGION = re.compile(r"(?i)(?<=thalamus)[\W_]*proper|(?<=[\W_]g)(?:_and_|&)(?=s_)")
"""Where FreeSurfer's versions differ: `Left-Thalamus-Proper`, and `lh_G&S_` for `lh_G_and_S_`."""

NORMAL = ("CN", "NC", "NL", "HC", "SMC", "normal", "control")
MCI = ("MCI", "EMCI", "LMCI")
DEMENTIA = ("dementia", "AD")
DEATH = ("dead", "death", "died", "deceased")
SITE_NAMES = ("site", "siteid", "centre", "center", "scanner")


def canonical(text: object) -> str:
    """A group's label in one spelling: `0`, `0.0` and `"0"` agree, and so do `MCI` and `mci`."""
    return _canonical(str(text))


@lru_cache(maxsize=2**12)  # a column has few labels, and is read for every analysis
def _canonical(text: str) -> str:
    folded = _fold(text).rstrip(". ")
    return f"{float(folded) + 0.0:.15g}" if NUMBER.fullmatch(folded) else folded


def by_severity(labels: Iterable[str]) -> list[str]:
    """Groups in the order of a clinical table: normal, MCI, dementia, then others by name."""
    stages = {
        canonical(name): n for n, names in enumerate((NORMAL, MCI, DEMENTIA)) for name in names
    }
    return sorted(labels, key=lambda label: (stages.get(canonical(label), 3), label))


def identifier(text: str) -> str:
    """An ID in one spelling. Letter case does not count, but `007` is not `7`."""
    return plain_id(_fold(text))


def plain_id(text: str) -> str:
    """`7.0` is how some programs save the ID `7`."""
    return re.sub(r"^(\d+)\.0$", r"\1", text)


@lru_cache(maxsize=2**18)  # a wide table is searched for many names
def column_key(name: str) -> str:
    """A column's name without case or punctuation: R saves `MR Delay` as `MR.Delay`."""
    folded = RESPELLED_REGION.sub("", _fold(name))
    return re.sub(r"[\W_]+", "", folded.replace("%", "percent")) or name


def safe_name(label: str) -> str:
    """As part of a file name. Different labels stay different."""
    plain = re.sub(r"[^\w+-]+|_{2,}", "-", label, flags=re.ASCII).strip("-_")[:36]
    return plain if plain == label else f"{plain or 'x'}-{digest(label)[:6]}"


def file_stem(*parts: str, response: str) -> str:
    """Safe parts, then the response, such as a class, if it has a name."""
    return "__".join([*parts, safe_name(response)] if response else parts)


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())
