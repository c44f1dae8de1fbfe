"""Recognising a folder of brain maps by its file names, and whose each file is."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.cohort.repeats import is_person_heading
from cogvox.storage.files import locate, path_text
from cogvox.storage.images.patterns import list_files, match_files
from cogvox.storage.input_log import InputLog, some
from cogvox.study.labels import column_key, identifier


@dataclass(frozen=True)
class Layout:
    name: str
    files: str
    """A regular expression for a file's name. Its group `prefix` stands right before the ID."""
    key: str = "images"
    smoothed: bool = False


_IMAGE = r"\.(nii|nii\.gz|mgz|img)"
_CLINICA = r".*_segm-graymatter_space-\w+?_modulated-"
_NOT_OTHER_TISSUE = (
    r"(?!s?\d*_?(mw)?m?0?w(r?c[2-6]|p[02-6])|.*_(s\d*m?|m)0?w(r?c|p)[2-6]|.*_wr?c[2-6]"
    r"|.*_label-(WM|CSF)|GM_(mod_)?merg)"
)
_GREY = "(?:r?c1|p1)"
_MODULATED = f"(?:mw)?m0?w{_GREY}"


def _spm_names(prefix: str) -> str:
    """Names that start with SPM's prefix, or have it after an underscore, as in `S01_swc1.nii`.

    CAT12's average of a person's visits is nobody's scan, and `_wp1` may be a work package.
    """
    return f"(?:(?P<prefix>{prefix})(?!avg_)|(?!s\\d*_).*_(?!wp1){prefix}).*{_IMAGE}"


# In order of preference: modulated before unmodulated, and unsmoothed before smoothed.
LAYOUTS = (
    Layout("longitudinal CAT12 modulated grey matter", _spm_names("mwmwp1")),
    Layout("CAT12 modulated grey matter", _spm_names("m0?wp1")),
    Layout("SPM modulated grey matter", _spm_names("mwr?c1")),
    Layout("smoothed SPM or CAT12 maps", _spm_names(rf"s\d*_?{_MODULATED}"), smoothed=True),
    Layout("Clinica modulated grey matter", f"{_CLINICA}on_probability{_IMAGE}"),
    Layout("smoothed Clinica maps", rf"{_CLINICA}on_fwhm-\w+_probability{_IMAGE}", smoothed=True),
    Layout("BIDS modulated grey matter", f".*_label-GM_desc-modulated_probseg{_IMAGE}"),
    Layout("FSL-VBM modulated grey matter", f".+_GM_mod{_IMAGE}|.+_label-GM_mod{_IMAGE}"),
    Layout("unmodulated Clinica maps", f"{_CLINICA}off_probability{_IMAGE}"),
    Layout("unmodulated SPM or CAT12 maps", _spm_names(f"w{_GREY}")),
    Layout("smoothed unmodulated maps", _spm_names(rf"s\d*_?w{_GREY}"), smoothed=True),
    Layout("fMRIPrep grey matter in MNI space", f".*_space-MNI.*_label-GM_probseg{_IMAGE}"),
    Layout("BIDS grey matter", f".*_space-(?!T1w|anat|orig).*_label-GM_probseg{_IMAGE}"),
    Layout("FreeSurfer regional thickness", r"lh\.aparc\.stats", key="stats"),
    Layout("T1 scans", rf"(?!.*_space-).*_T1w{_IMAGE}|ADNI_.*_MR_.*_I\d+{_IMAGE}", key="t1"),
    Layout(
        "smoothed images, taken to be grey-matter maps in one space",
        f"(?i){_NOT_OTHER_TISSUE}.*((?<!un)smooth|fwhm).*{_IMAGE}",
        smoothed=True,
    ),
    Layout(
        "images, taken to be unsmoothed grey-matter maps in one space",
        f"{_NOT_OTHER_TISSUE}.*{_IMAGE}",
    ),
)
MERGED = re.compile(rf"GM_(mod_)?merg(?P<smoothed>_s[\d.]+)?{_IMAGE}")
"""FSL-VBM's single 4D file."""

_ID, _SESSION, _AFTER_PREFIX = "\x01", "\x02", "\x03"
_STARTS = re.compile(r"(?<!\d)(?=\d)|(?<![^\W\d_])(?=[^\W\d_])")
_ENDS = re.compile(r"(?<=[^\W_])(?![^\W_])")


def list_folder(folder: UPath) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    return list_files(folder, "**/*")


def layout_of(names: list[str]) -> tuple[Layout, list[str]] | None:
    """The best kind of map among the files, and those files, with their prefixes marked."""
    found: list[tuple[Layout, list[str]]] = []
    for layout in LAYOUTS:
        matches = {n: m for n in names if (m := re.fullmatch(layout.files, n.rpartition("/")[2]))}
        if len(matches) > 1 and not (found and layout in LAYOUTS[-2:]):
            found.append((layout, [_marked(name, match) for name, match in matches.items()]))
    # A preferred kind that only a few people have is a trial run.
    maps = [len(files) for layout, files in found if layout.key == "images"]
    return next((kind for kind in found if 2 * len(kind[1]) >= max(maps, default=0)), None)


def _marked(name: str, match: re.Match[str]) -> str:
    if not match.groupdict().get("prefix"):
        return name
    cut = len(name) - len(match.string) + match.end("prefix")
    return name[:cut] + _AFTER_PREFIX + name[cut:]


def find_pattern(table: pd.DataFrame, folder: UPath, names: list[str]) -> tuple[str, list[str]]:
    """The pattern that the file names share, and the ID columns whose values stand in them."""
    names = _past_realignment(table, [unicodedata.normalize("NFKC", name) for name in names])
    pieces = [_pieces(name) for name in names]
    spread = Counter(piece for found in pieces for piece in found)
    example = names[0].replace(_AFTER_PREFIX, "")
    columns = [id_column(table, set(spread), source=f"file names such as {example}")]
    session = session_column(table, columns[0])
    if session and len(set(table[session].dropna().map(identifier)) & set(spread)) > 1:
        columns.append(session)
    values = [set(table[column].dropna().map(identifier)) for column in columns]
    templates = []
    for name, found in zip(names, pieces, strict=True):
        for mark, known in zip((_ID, _SESSION), values, strict=False):
            if not (candidates := found & known):
                break
            value = min(candidates, key=lambda piece: (spread[piece], -len(piece), piece))
            name = _replaced(name, value, mark)
        else:
            templates.append(name.replace(_AFTER_PREFIX, ""))
    # `{id}` is the whole of an ID of two columns, so a column called `id` is written `{ID}`.
    fields = ["ID" if name == "id" else name for name in columns] if columns[1:] else ["id"]
    rows = table.dropna(subset=columns).drop_duplicates(columns)
    rows.index = pd.Index(rows[columns].agg("_".join, axis=1))
    commonest = Counter(sorted(templates)).most_common(1)[0][0] if templates else ""
    problem = InputError(f"No file in {folder} is named by both {some(columns)}.")
    for template in filter(None, (_shared(templates), commonest)):
        for mark, field in zip((_ID, _SESSION), fields, strict=False):
            template = template.replace(mark, f"{{{field}}}")
        pattern = f"{path_text(locate(folder)).rstrip('/')}/{template}"
        try:
            match_files(pattern, rows, InputLog())
        except InputError as error:
            problem = error
        else:
            return pattern, columns
    raise problem


def _past_realignment(table: pd.DataFrame, names: list[str]) -> list[str]:
    """Longitudinal CAT12 writes `mwp1r` before a name. The `r` may also start the IDs."""
    if not all(f"p1{_AFTER_PREFIX}r" in name for name in names):
        return names
    moved = [name.replace(f"{_AFTER_PREFIX}r", f"r{_AFTER_PREFIX}") for name in names]
    cells = {identifier(cell) for cell in pd.unique(table.to_numpy().ravel()) if pd.notna(cell)}

    def letters_found(marked: list[str]) -> int:
        return sum(
            len(piece) for piece in pieces_of([n.rpartition("/")[2] for n in marked]) & cells
        )

    return max(moved, names, key=letters_found)


def id_column(table: pd.DataFrame, texts: set[str], *, source: str) -> str:
    """The column with the most values among the texts, of those that could hold IDs."""
    scores = {}
    for name, column in table.items():
        values = column.dropna().map(identifier)
        named = is_person_heading(name) or column_key(name).endswith("id")
        is_text = not values.astype(str).str.fullmatch(r"[\d.+-]*").all()
        if (named or values.is_unique or (is_text and values.nunique() > 5)) and (
            hits := set(values) & texts
        ):
            scores[name] = (len(hits) * (1 + (named or is_text)), sum(map(len, hits)))
    if not scores:
        raise InputError(
            f"No column of {table.attrs['source']} holds the IDs in {source}. Its first column "
            f"has {some(list(table.iloc[:, 0]), shown=3)}; IDs are text, so 007 is not 7."
        )
    return max(scores, key=scores.__getitem__)


def session_column(table: pd.DataFrame, person: str) -> str | None:
    """The column that tells one person's rows apart, if there is need of one."""
    if not table[person].dropna().is_unique:
        for name in table:
            repeats = table[[person, name]].dropna().duplicated().any()
            if re.match("vis|ses|time|wave|(redcap)?event", column_key(name)) and not repeats:
                return name
    return None


def pieces_of(texts: list[str]) -> set[str]:
    return set().union(*map(_pieces, texts))


def _pieces(name: str) -> set[str]:
    """Every stretch of a name that could be a whole ID."""
    pieces = set()
    for part in re.sub(f"[^/]*{_AFTER_PREFIX}", "", name.casefold()).split("/"):
        ends = [match.start() for match in _ENDS.finditer(part)]
        for match in _STARTS.finditer(part):
            pieces |= {part[match.start() : end] for end in ends if end > match.start()}
    return pieces


def _replaced(name: str, value: str, mark: str) -> str:
    whole = f"(?:{_STARTS.pattern}){re.escape(value)}{_ENDS.pattern}(?![^/]*{_AFTER_PREFIX})"
    return re.sub(whole, mark, name, flags=re.IGNORECASE)


def _shared(templates: list[str]) -> str:
    """One pattern for paths of the usual depth, with `*` wherever they differ."""
    paths = [template.split("/") for template in templates]
    depths = Counter(map(len, paths)).most_common(1)
    usual = [path for path in paths if len(path) == depths[0][0]]
    return "/".join(_shared_name(list(names)) for names in zip(*usual, strict=True))


def _shared_name(names: list[str]) -> str:
    if len(set(names)) == 1:
        return names[0]
    for mark in (_ID, _SESSION):
        if all(mark in name for name in names):
            before, _, after = zip(*(name.partition(mark) for name in names), strict=True)
            return _shared_name(list(before)) + mark + _shared_name(list(after))
    start = _shared_start(names)
    end = _shared_start([name[len(start) :][::-1] for name in names])[::-1]
    # Cut at punctuation, so that the pattern also fits the next scan to arrive.
    return re.sub(r"(?<=[\W_])[^\W_]+$", "", start) + "*" + re.sub(r"^[^\W_]+", "", end)


def _shared_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (letter by letter is meant)
