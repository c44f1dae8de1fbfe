"""One zip file of what may be shared: no ID, no individual's data, and no path."""

import io
import zipfile
from collections.abc import Iterator
from importlib.resources import files

from upath import UPath

from cogvox.errors import InputError
from cogvox.report.contents import compose_report
from cogvox.report.files import csv_tables
from cogvox.report.methods import methods_blocks
from cogvox.report.page import Heading
from cogvox.report.run import FEWEST_SHARED, Run
from cogvox.report.shareable import Shareable, relabelled, shareable_run
from cogvox.storage.files import Location, csv_bytes, locate
from cogvox.storage.folders import content_hash
from cogvox.storage.own_files import is_own, write_own_files
from cogvox.storage.run.cube import open_cube
from cogvox.storage.run.manifest import CUBE, read_manifest
from cogvox.storage.run.output import Output
from cogvox.storage.run.results import read_results
from cogvox.study.labels import safe_name


def export(out: Location, to: Location) -> list[str]:
    """Write what may be shared of a run, as `cogvox export` does.

    Parameters
    ----------
    out : path or URL
        The output folder of a run.
    to : path or URL
        The zip file. It is replaced only if it is as an earlier export wrote it.

    Returns
    -------
    list of str
        Sentences for you alone: which labels were replaced, and which groups were withheld.

    Examples
    --------
    >>> from cogvox.storage.run.export import export
    >>> notes = export("out", "supplement.zip")
    """
    file, output = locate(to), Output(out)
    if file.suffix.lower() != ".zip" or file.is_dir():
        raise InputError(f"{file} is no zip file. Give a name such as supplement.zip.")
    if not is_own(file):
        raise InputError(f"{file} exists, and is not as cogvox wrote it. Choose another --to.")
    if (output.folder / "metrics.csv").exists() and not output.manifest():
        raise InputError(f"{output.folder} is not the folder of a run. A validation has no export.")
    folder, results = output.result_folders()[0], read_results(out)
    if not any(name.startswith("intercept") for name in results.indexes["metric"]):
        raise InputError(
            f"The results in {output.folder} are from cogvox {results.attrs['cogvox']}, which "
            "recorded too little for an export. Run the study again, and then export it."
        )
    shareable = shareable_run(results)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        for name, content in (
            *_report(shareable.run, output.folder),
            *_maps(shareable.run, folder),
        ):
            entry = zipfile.ZipInfo(name)  # without a date
            entry.external_attr = 0o644 << 16
            contents.writestr(entry, content, zipfile.ZIP_DEFLATED)
    write_own_files(file.parent, {file.name: archive.getvalue()})
    return list(_notes(shareable))


def _notes(shareable: Shareable) -> Iterator[str]:
    for column, labels in shareable.renamed.items():
        pairs = (f"{label} is '{shown}'" for label, shown in labels.items())
        yield f"In {column}, {', '.join(pairs)}."
    if shareable.renamed:
        yield (
            "To publish such labels, give them under [value_labels.COLUMN] in the study file, and "
            "run it again. Nothing is fitted again."
        )
    if shareable.withheld:
        yield (
            f"Results are withheld for {', '.join(shareable.withheld)}: each has fewer than "
            f"{FEWEST_SHARED} people, or would give away so few by subtraction."
        )


def _report(run: Run, out: UPath) -> Iterator[tuple[str, bytes]]:
    sets = open_cube(out / CUBE).sets if run.children("mean_maps") else {}
    spaces = {name: space for name, stored in sets.items() if (space := stored.space())}
    page, figures = compose_report(run, spaces)
    methods = (own.text if isinstance(own, Heading) else str(own) for own in methods_blocks(run))
    yield "README.txt", (files(__package__) / "templates" / "export.txt").read_bytes()
    yield "report.html", page.encode()
    yield "methods.txt", "\n\n".join([*methods, ""]).encode()
    for name, table in csv_tables(run).items():
        yield f"{name}.csv", csv_bytes(relabelled(table, run))
    for figure in figures:
        yield f"figures/{figure.name}.svg", figure.svg.encode()


def _maps(run: Run, folder: UPath) -> Iterator[tuple[str, bytes]]:
    """Only those that the run wrote, as it wrote them. A class in a name is renamed too."""
    manifest = read_manifest(folder)
    for name, written in sorted(manifest.files_in("maps").items() if manifest else ()):
        content = (folder / "maps" / name).read_bytes()
        if content_hash(content) != written:
            raise InputError(f"{folder / 'maps' / name} was changed. Run the study again.")
        analysis = next(own for own in run.analyses if name.startswith(f"{own.name}__"))
        stem, _, kind = name.rpartition("__")
        for response in filter(None, analysis.outcome.response_names):
            if stem.endswith(ending := f"__{safe_name(response)}"):
                stem = run.stem(stem.removesuffix(ending), of=analysis, response=response)
                break
        yield f"maps/{stem}__{kind}", content
