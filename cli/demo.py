"""`cogvox demo`."""

from typing import Annotated

import typer

from cogvox.cli.options import Workers
from cogvox.cli.run import run

PEOPLE = 320


def demo(
    folder: Annotated[
        str, typer.Argument(metavar="[DIR]", help="A new or empty folder.")
    ] = "cogvox-demo",
    workers: Workers = None,
) -> None:
    """Write a synthetic cohort, and run a study of it."""
    from cogvox.storage.synthetic import write_synthetic_study, write_synthetic_word_lists
    from cogvox.tasks.compiling import start_compiling

    start_compiling()
    typer.echo(f"Writing a synthetic cohort of {PEOPLE} people, none of them real, to {folder}.")
    study = write_synthetic_study(folder, people=PEOPLE, signal=1.6)
    write_synthetic_word_lists(study.parent / "fluency")  # for examples/clark2016.toml
    run(str(study), str(study.parent / "out"), workers=workers)
