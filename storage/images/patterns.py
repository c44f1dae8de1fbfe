"""Finding each row's file from a pattern such as `gm/{site}/mwp1{id}_*.nii`."""

import glob
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from upath import UPath

from cogvox.errors import InputError
from cogvox.storage.files import is_local, locate, path_text, read_text, resolve
from cogvox.storage.images.formats import naming, read_layout
from cogvox.storage.input_log import InputLog, nothing_matches, some
from cogvox.storage.tables.reading import require_columns
from cogvox.study.cohort import Scan
from cogvox.study.labels import identifier

TOKEN = re.compile(r"(\{[^{}/]+\}|\*\*/|\*)")
_WILDCARDS = {"*": "[^/]*", "**/": "(?:.*/)?"}
# Beside a wildcard a value must stand whole, or ID 12 would take the files of 112 and 123.
_STARTS_WHOLE = r"(?<!\d(?=\d))(?<![^\W\d_](?=[^\W\d_]))"
_ENDS_WHOLE = r"(?![^\W_])"


def match_scans(
    pattern: str, rows: pd.DataFrame, log: InputLog, *, volume_ids: str | None = None
) -> dict[str, Scan]:
    """The scan of each ID that has one: a file of its own, or a volume of one 4D file."""
    if volume_ids is None:
        return {id_: Scan(path) for id_, path in match_files(pattern, rows, log).items()}
    if not locate(pattern).is_file():
        raise InputError(f"There is no file {pattern}. With `volume_ids`, name one 4D image.")
    listing = locate(volume_ids)
    listed = read_volume_ids(listing)
    with naming(pattern):
        n_volumes = read_layout(locate(pattern)).volumes
    if n_volumes != len(listed):  # one line too few would shift everyone after it
        raise InputError(
            f"{listing} has {len(listed)} lines, but {pattern} has {n_volumes} volumes. "
            "List exactly one ID for each volume, with no heading."
        )
    keys = pd.Index(map(identifier, listed))
    if keys.has_duplicates:
        raise InputError(f"{listing} repeats {some(keys[keys.duplicated()])}. List each once.")
    volumes = dict(zip(rows.index, keys.get_indexer(rows.index.map(identifier)), strict=True))
    scans = {id_: Scan(pattern, int(volume)) for id_, volume in volumes.items() if volume >= 0}
    if not scans:
        raise nothing_matches(str(listing), rows.index, listed)
    strays = set(listed) - {listed[volume] for volume in volumes.values() if volume >= 0}
    log.strays.update(dict.fromkeys(strays, f"in {listing.name}, but not a participant"))
    log.unmatched(rows.index.difference(list(scans)), strays, lacking=f"not in {listing.name}")
    return scans


def read_volume_ids(file: UPath) -> list[str]:
    """The IDs in a list with one a line, which may be the names of FSL-VBM's files."""
    lines = filter(None, map(str.strip, read_text(file).splitlines()))
    names = (re.split(r"[/\\]", line)[-1] for line in lines)
    return [re.sub(r"(_struc\w*)?(\.nii(\.gz)?)?$", "", name) for name in names]


def match_files(pattern: str, rows: pd.DataFrame, log: InputLog) -> dict[str, str]:
    """The file of each ID that has one. Rows and files left over go to `log`."""
    folder, relative = split_pattern(pattern)
    tokens = list(filter(None, TOKEN.split(unicodedata.normalize("NFKC", relative))))
    fields = _fields(tokens)
    if not fields:
        raise InputError(
            f"The pattern {pattern} has no {{id}}, so it cannot tell whose file is whose. Put "
            "{id} where the ID stands; for one 4D file, list the IDs in `volume_ids`."
        )
    values = _field_values(rows, fields)
    if len(tokens) == 1 and fields != ["id"]:
        return _files_in_column(folder, rows[require_columns(rows, fields)[0]], log)
    anyone = re.compile(_expression(tokens, fields, given=False), re.IGNORECASE)
    names = {unicodedata.normalize("NFKC", name): name for name in list_files(folder, relative)}
    shaped = {name: match for name in names if (match := anyone.fullmatch(name))}
    if not shaped:
        raise InputError(f"No file matches {pattern}. {_contents(folder)}")
    files = defaultdict(list)
    for id_, name in _pairs(values, list(shaped), _expression(tokens, fields, given=True)):
        files[id_].append(name)
    taken = {name for found in files.values() for name in found}
    if not files:
        theirs = ("_".join(match.groups()) for match in shaped.values())
        raise nothing_matches(pattern, map("_".join, values.to_numpy()), theirs)
    _refuse_ambiguity(pattern, files)
    filtered = log.with_filtered(rows).iloc[len(rows) :]
    claimed = _names_of(filtered, [name for name in shaped if name not in taken], tokens)
    strays = {
        "_".join(match.groups()): name
        for name, match in shaped.items()
        if name not in taken and name not in claimed
    }
    for stray, name in strays.items():
        log.strays[stray] = f"the file {name} belongs to no participant"
    log.unmatched(rows.index.difference(list(files)), strays, lacking=f"no file {relative}")
    root = path_text(folder).rstrip("/")
    return {id_: f"{root}/{names[found[0]]}" for id_, found in files.items()}


def _names_of(rows: pd.DataFrame, names: list[str], tokens: list[str]) -> set[str]:
    """The names that fit any of the rows. A field that the rows lack may be anything."""
    known = [field for field in _fields(tokens) if len(_field_values(rows, [field]))]
    if not known or (values := _field_values(rows, known)).empty:
        return set()
    tokens = ["*" if _is_field(token) and token[1:-1] not in known else token for token in tokens]
    return {name for _, name in _pairs(values, names, _expression(tokens, known, given=True))}


def _files_in_column(folder: UPath, paths: pd.Series, log: InputLog) -> dict[str, str]:
    """For a pattern that is one column: its cells are paths, which may lead to any folder."""
    files = {id_: resolve(path, folder) for id_, path in paths.dropna().items()}
    found = {id_: path_text(file) for id_, file in files.items() if file.is_file()}
    if not found:
        raise InputError(
            f"No file in '{paths.name}' exists: {some(list(files.values()), shown=3)}."
        )
    _refuse_ambiguity(f"'{paths.name}'", {id_: [path] for id_, path in found.items()})
    for id_ in paths.index.difference(list(found)):
        log.exclude([id_], f"no file {files.get(id_, f'in {paths.name}')}")
    return found


def _is_hidden(name: str) -> bool:
    """As is the `._S01.nii` that macOS leaves beside `S01.nii` on a shared disk or in a zip."""
    return any(part.startswith(".") for part in name.split("/"))


def split_pattern(pattern: str) -> tuple[UPath, str]:
    """The folder that holds every match, and the rest of the pattern."""
    folder, slash, _ = TOKEN.split(pattern)[0].rpartition("/")
    return locate(folder + slash), pattern[len(folder + slash) :]


def list_files(folder: UPath, pattern: str) -> list[str]:
    """The names, relative to a folder, that might fit a pattern; from a single listing."""
    if is_local(folder):  # fsspec's listing would not follow links to folders
        wild = "".join(
            "*" if _is_field(token) else token if token in _WILDCARDS else glob.escape(token)
            for token in TOKEN.split(unicodedata.normalize("NFC", pattern))
        )
        wild = re.sub(r"[^\x00-\x7f]+", "*", wild)  # macOS may store é as e and an accent
        wild = re.sub(r"(?<=[^/])\*{2,}|\*{2,}(?!/)", "*", wild)
        found = glob.glob(wild, root_dir=folder.path, recursive="**/" in pattern)
        return sorted({name.replace("\\", "/") for name in found})
    root = folder.path.rstrip("/")
    folder.fs.invalidate_cache(root)
    names = (path[len(root) + 1 :] for path in folder.fs.find(root))
    return sorted(name for name in names if _is_hidden(pattern) or not _is_hidden(name))


def _is_field(token: str) -> bool:
    return token.startswith("{") and bool(TOKEN.fullmatch(token))


def _fields(tokens: list[str]) -> list[str]:
    return list(dict.fromkeys(token[1:-1] for token in tokens if _is_field(token)))


def _field_values(rows: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    others = [field for field in fields if field != "id"]
    columns = dict(zip(others, require_columns(rows, others), strict=True))
    values = {f: (rows[columns[f]] if f in columns else rows.index).to_numpy() for f in fields}
    return pd.DataFrame(values, index=rows.index).dropna().map(identifier)


def _expression(tokens: list[str], fields: list[str], *, given: bool) -> str:
    """A regular expression for file names, with one group for each field.

    With `given`, it matches a row's values and then a name, one a line, so that one compiled
    expression serves every row.
    """
    parts = ["(.*)\n"] * len(fields) if given else []
    seen = set(fields) if given else set()
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if not _is_field(token):
            parts.append(_WILDCARDS.get(token, re.escape(token.casefold() if given else token)))
            continue
        field = token[1:-1]
        value = f"(?:\\{fields.index(field) + 1})" if field in seen else "([^/]+)"
        seen.add(field)
        parts += [
            _STARTS_WHOLE if before == "*" else "",
            value,
            _ENDS_WHOLE if after == "*" else "",
        ]
    return "".join(parts)


def _pairs(values: pd.DataFrame, names: list[str], expression: str) -> Iterator[tuple[str, str]]:
    """Each ID with each name that fits it, without trying every row on every name."""
    fits = re.compile(expression, re.IGNORECASE).fullmatch
    telling = values.nunique().argmax()
    rows_with = defaultdict(list)
    for id_, row in zip(values.index, values.to_numpy(), strict=True):
        rows_with[row[telling]].append((id_, "\n".join(row)))
    lengths = set(map(len, rows_with))
    for name in names:
        folded = name.casefold()
        pieces = {folded[start : start + n] for n in lengths for start in range(len(folded))}
        for piece in pieces & rows_with.keys():
            yield from ((id_, name) for id_, row in rows_with[piece] if fits(f"{row}\n{folded}"))


def _refuse_ambiguity(pattern: str, files: dict[str, list[str]]) -> None:
    owners = defaultdict(list)
    for id_, names in sorted(files.items()):
        for name in names:
            owners[name].append(id_)
    clashes = [f"ID '{id_}' has {some(names)}" for id_, names in files.items() if names[1:]]
    clashes += [f"{name} fits IDs {some(ids)}" for name, ids in owners.items() if ids[1:]]
    if clashes:
        raise InputError(
            f"{pattern} must give one file to each row, but {'; '.join(sorted(clashes)[:5])} "
            f"({len(clashes)} such cases). Make the pattern more exact."
        )


def _contents(folder: UPath) -> str:
    if not folder.is_dir():
        return f"There is no folder {folder}."
    return f"The folder holds {some(sorted(f.name for f in folder.iterdir())) or 'nothing'}."
