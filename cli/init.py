"""`cogvox init`: a first study file."""

from typing import Annotated

import typer

from cogvox.errors import InputError


def init(
    table: Annotated[
        str, typer.Argument(help="The participants table: csv, tsv, Excel, SPSS or Stata.")
    ],
    images: Annotated[
        str,
        typer.Argument(help="A folder of maps, a quoted pattern, a 4D file or a feature table."),
    ],
    out: Annotated[str, typer.Option(help="The study file to write.")] = "study.toml",
    target: Annotated[
        list[str] | None, typer.Option(help="A column to predict; repeat for several.")
    ] = None,
    volume_ids: Annotated[
        str | None, typer.Option(help="For a 4D file: a text file with the ID of each volume.")
    ] = None,
) -> None:
    """Write a commented study file from a table and a folder of images."""
    from cogvox.storage.cohort.reading import read_cohort
    from cogvox.storage.files import locate, write_atomic
    from cogvox.storage.study.draft import draft_study
    from cogvox.storage.study.file import read_study
    from cogvox.storage.study.text import render

    file = locate(out)
    if file.exists():
        raise InputError(f"{file} exists, and is left as it is. Name a new file with --out.")
    listing = locate(volume_ids) if volume_ids else None
    draft = draft_study(locate(table), locate(images), targets=target or (), volume_ids=listing)
    write_atomic(file, render(draft, file.parent).encode())
    typer.echo(f"Wrote {out}, with these guesses:")
    for guess in draft.guesses:
        typer.echo(f"- {guess}")
    cohort = read_cohort(read_study(file))
    typer.echo(f"{cohort.headcount}. Next: cogvox check {out}")
