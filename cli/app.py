"""The `cogvox` command. Each command imports its libraries late, so that help is instant."""

import gc
import io
import re
import sys
from typing import Annotated

import typer

from cogvox import __version__
from cogvox.cli.adapt import adapt
from cogvox.cli.check import check
from cogvox.cli.demo import demo
from cogvox.cli.export import export
from cogvox.cli.fluency import fluency
from cogvox.cli.init import init
from cogvox.cli.predict import predict
from cogvox.cli.run import run
from cogvox.cli.segment import segment
from cogvox.cli.serve import serve
from cogvox.cli.validate import validate
from cogvox.errors import CogvoxError

_LONG_WINDOWS_PATH = re.compile(r"""(['"])([A-Za-z]:|//|\\)((?!\1).){245,}\1""")

app = typer.Typer(
    help="Predict cognitive scores and conversion to dementia. For research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"cogvox {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


app.command()(demo)
app.command()(init)
app.command()(check)
app.command()(run)
app.command()(export)
app.command()(serve)
app.command()(predict)
app.command()(validate)
app.command()(adapt)
app.command()(fluency)
app.command()(segment)


def main() -> None:
    gc.set_threshold(100_000)  # frequent collections slow the many imports, and find nothing
    _print_any_character()
    try:
        # Windows' shells leave wildcards as they are. Other commands want the pattern itself.
        app(windows_expand_args=sys.argv[1:2] in (["predict"], ["segment"]))
    except (CogvoxError, OSError) as error:
        typer.echo(f"Error: {error}{_long_path_advice(str(error))}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # spares a last collection, which takes a second


def _print_any_character() -> None:
    """Windows would write redirected output in a code page, which has no ≥ or β."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _long_path_advice(message: str) -> str:
    """Windows says of a path that is too long only that there is no such file."""
    if not _LONG_WINDOWS_PATH.search(message.replace("\\\\", "\\")):
        return ""
    return (
        "\nThat path may be too long: Windows allows about 250 characters unless long paths are "
        "enabled. Move the folder nearer to the top of the drive, and run the command on it there."
    )
