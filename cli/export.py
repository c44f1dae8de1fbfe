"""`cogvox export`."""

from typing import Annotated

import typer


def export(
    out: Annotated[str, typer.Argument(metavar="OUT", help="The output folder of a run.")],
    to: Annotated[str, typer.Option(metavar="FILE.zip", help="The file to write.")],
) -> None:
    """Write what may be shared: no IDs, no individual's data, no paths."""
    from cogvox.storage.files import locate
    from cogvox.storage.run import export as exporting

    for note in exporting.export(out, to):
        typer.echo(note)
    typer.echo(f"Export: {locate(to)}")
