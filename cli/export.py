"""`cogvox export`."""

from typing import Annotated

import typer

_MOST_LISTED = 12


def export(
    out: Annotated[str, typer.Argument(metavar="OUT", help="The output folder of a run.")],
    to: Annotated[str, typer.Option(metavar="FILE.zip", help="The file to write.")],
) -> None:
    """Write what may be shared: no IDs, no individual's data, no paths."""
    from cogvox.storage.files import locate
    from cogvox.storage.run import export as exporting

    renamed = exporting.export(out, to)
    for column, labels in renamed.items():
        pairs = [f"{label} is '{shown}'" for label, shown in labels.items()]
        more = f", and {len(pairs) - _MOST_LISTED} more" * (len(pairs) > _MOST_LISTED)
        typer.echo(f"In {column}, {', '.join(pairs[:_MOST_LISTED])}{more}.")
    if renamed:
        typer.echo(
            "To publish such labels, give them under [value_labels.COLUMN] in the study file, and "
            "run it again. Nothing is fitted again."
        )
    typer.echo(f"Export: {locate(to)}")
