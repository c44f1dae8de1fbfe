"""The `cogvox` command. Each command imports its libraries late, so that help is instant."""

import gc
import sys

import typer

from cogvox.cli.check import check
from cogvox.cli.demo import demo
from cogvox.cli.fluency import fluency
from cogvox.cli.init import init
from cogvox.cli.predict import predict
from cogvox.cli.run import run
from cogvox.cli.segment import segment
from cogvox.cli.serve import serve
from cogvox.cli.validate import validate
from cogvox.errors import CogvoxError

app = typer.Typer(
    help="Predict cognitive scores and conversion to dementia. For research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def options() -> None:
    pass


app.command()(demo)
app.command()(init)
app.command()(check)
app.command()(run)
app.command()(serve)
app.command()(predict)
app.command()(validate)
app.command()(fluency)
app.command()(segment)


def main() -> None:
    gc.set_threshold(100_000)  # frequent collections slow the many imports, and find nothing
    try:
        app()
    except (CogvoxError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # spares a last collection, which takes a second
