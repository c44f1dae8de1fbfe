"""FreeSurfer's per-person files: regional statistics, and thickness at each vertex."""

import gzip
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from cogvox.errors import InputError
from cogvox.imaging.surface import interpolate_thickness
from cogvox.storage.features.gifti import is_gifti, read_first_array
from cogvox.storage.files import locate, read_bytes, read_text
from cogvox.storage.images.patterns import match_files
from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.region_columns import tidy_regions
from cogvox.study.inputs import StatsFeatures, SurfaceFeatures

MAX_VERTICES = 2_000_000
MAX_SURFACE_VALUES = 1_000_000_000


def read_stats_features(settings: StatsFeatures, rows: pd.DataFrame, log: InputLog) -> pd.DataFrame:
    """One column for each region, for the rows that have every file."""
    parts = []
    for pattern in settings.stats:
        read = _read_each(pattern, rows, log, lambda path: read_stats(path, settings.measure))
        source = pattern.rpartition("/")[2]
        parts.append(tidy_regions(pd.DataFrame(read).T, source, log, of_cortex=True))
    features = pd.concat(parts, axis=1, join="inner")
    if features.columns.has_duplicates:
        raise InputError(
            f"{some(features.columns[features.columns.duplicated()])} come from more than one "
            "pattern under `stats`. Give each parcellation a feature set of its own."
        )
    return features.sort_index(axis=1).sort_index()


def read_stats(path: str, measure: str) -> pd.Series:
    """Each structure's volume in `aseg.stats`, or its `measure` in `?h.aparc.stats`."""
    lines = [line.split() for line in read_text(locate(path), max_bytes=2**24).splitlines()]
    facts = {line[1]: line[2:] for line in lines if line[:1] == ["#"] and line[2:]}
    body = [line for line in lines if line and not line[0].startswith("#")]
    headers = facts.get("ColHeaders", [])
    column = measure if measure in headers else "Volume_mm3"
    prefix = f"{facts['hemi'][0]}_" if "hemi" in facts else ""
    try:
        if not body or facts.get("NRows", [str(len(body))]) != [str(len(body))]:
            raise ValueError("rows are missing")
        regions = [dict(zip(headers, line, strict=True)) for line in body]
        return pd.Series({prefix + row["StructName"]: float(row[column]) for row in regions})
    except (KeyError, ValueError):
        raise InputError(
            f"{path} is not a whole FreeSurfer stats file: expected a `# ColHeaders` line with "
            f"StructName and {measure} or Volume_mm3, and a full row for each region."
        ) from None


def read_surface_features(
    settings: SurfaceFeatures, rows: pd.DataFrame, log: InputLog
) -> pd.DataFrame:
    """One float32 column for each vertex, for the rows that have every file."""
    parts = []
    for number, pattern in enumerate(settings.surface):
        spheres = settings.standard_sphere
        read = _read_each(pattern, rows, log, _surface_reader(spheres[number:], len(rows)))
        sizes = pd.Series({id_: len(thickness) for id_, thickness in read.items()})
        usual = sizes.mode()[0]
        if len(odd := sizes.index[sizes != usual]):
            raise InputError(
                f"{pattern}: {some(odd)} do not have the {usual:,} vertices of the others. For "
                "native surfaces give `standard_sphere`, such as fsaverage's lh.sphere.reg."
            )
        names = [f"surface{number + 1}_{vertex}" for vertex in range(usual)]
        parts.append(pd.DataFrame(np.stack(list(read.values())), list(read), names))
    return pd.concat(parts, axis=1, join="inner").sort_index()


def _surface_reader(spheres: Sequence[str], n_rows: int) -> Callable[[str], np.ndarray]:
    standard = _read_surface_file(spheres[0], _points) if spheres else None

    def read(path: str) -> np.ndarray:
        thickness = _read_surface_file(path, _values)
        if standard is not None:
            folder, _, name = path.rpartition("/")
            points = _read_surface_file(f"{folder}/{name[:2]}.sphere.reg", _points)
            if len(points) != len(thickness):
                raise InputError(f"{path} and the sphere beside it differ in their vertex count.")
            thickness = interpolate_thickness(points, thickness, standard)
        if n_rows * len(thickness) > MAX_SURFACE_VALUES:
            raise InputError(
                f"{n_rows:,} surfaces are over the limit of {MAX_SURFACE_VALUES:,} values. "
                "Use a coarser surface, such as fsaverage5."
            )
        return np.where(np.isfinite(thickness), thickness, np.nan).astype(np.float32)

    return read


def _read_surface_file(path: str, parse: Callable[[Path], np.ndarray]) -> np.ndarray:
    file = locate(path)
    with tempfile.TemporaryDirectory() as folder:  # nibabel's surface readers want a local name
        local = Path(folder, file.name)
        local.write_bytes(read_bytes(file))
        try:
            return np.array(parse(local), dtype=float)
        except Exception as error:  # nibabel passes on whatever its parsers raise
            raise InputError(f"{path} is not a readable surface file: {error}.") from None


def _values(file: Path) -> np.ndarray:
    if is_gifti(file):
        values = read_first_array(file)
    elif file.suffix.lower() in (".mgh", ".mgz"):
        with (gzip.open if file.suffix.lower() == ".mgz" else open)(file, "rb") as stream:
            stored = nib.MGHImage.from_stream(stream).dataobj
            if not 0 < np.prod(stored.shape, dtype=float) <= MAX_VERTICES:
                raise ValueError(f"its shape {stored.shape} is not 1 to {MAX_VERTICES:,} vertices")
            values = np.asarray(stored)
    else:
        values = nib.freesurfer.read_morph_data(file)
    if values.size == 0 or values.size != len(values):
        raise ValueError(f"expected one value for each vertex, found the shape {values.shape}")
    return values.ravel()


def _points(file: Path) -> np.ndarray:
    points = read_first_array(file) if is_gifti(file) else nib.freesurfer.read_geometry(file)[0]
    return points / np.linalg.norm(points, axis=1, keepdims=True)  # spheres come in several radii


def _read_each(
    pattern: str,
    rows: pd.DataFrame,
    log: InputLog,
    read: Callable[[str], np.ndarray | pd.Series],
) -> dict[str, np.ndarray | pd.Series]:
    """Read each row's file, and name every one that is broken."""
    contents, broken = {}, InputLog()
    for id_, path in sorted(match_files(pattern, rows, log).items()):
        with broken.collecting():
            contents[id_] = read(path)
    broken.raise_problems()
    return contents
