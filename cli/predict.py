"""`cogvox predict`."""

from typing import Annotated

import typer

from cogvox.cli.options import Model, Trust

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...", help="Maps, scans, folders, tables, word lists, a cube or a study file."
    ),
]
OutFile = Annotated[str, typer.Option(metavar="FILE.csv", help="The table of predictions.")]
Participants = Annotated[
    str | None, typer.Option(metavar="TABLE", help="Age and other covariates, matched by ID.")
]
Pages = Annotated[
    str | None, typer.Option(metavar="DIR", help="A folder for a printable page about each person.")
]


def predict(
    model: Model,
    inputs: Inputs,
    out: OutFile,
    participants: Participants = None,
    pages: Pages = None,
    trust: Trust = None,
) -> None:
    """Predict for new people with a saved model, each with a 90% interval."""
    from cogvox.cli.terminal import Terminal
    from cogvox.errors import InputError
    from cogvox.report.wording import counted
    from cogvox.storage.files import csv_bytes, locate
    from cogvox.storage.models import load_model
    from cogvox.storage.own_files import refuse_others_files, write_own_files
    from cogvox.tasks import prediction

    file = locate(out)
    if file.is_dir() or file in map(locate, filter(None, [model, *inputs, participants])):
        raise InputError(f"--out {out} is a folder or one of the inputs. Name a new .csv file.")
    refuse_others_files(file.parent, [file.name])
    saved = load_model(model, trusted=trust or ())
    with Terminal() as terminal:
        table = prediction.predict(
            saved, inputs, participants=participants, pages=pages, progress=terminal.progress
        )
    write_own_files(file.parent, {file.name: csv_bytes(table)})
    for note in table.attrs["notes"]:
        typer.echo(f"Note: {note}", err=True)
    if flagged := (table["flags"] != "").sum():
        typer.echo(f"{flagged} of {len(table)} rows are flagged: see the column flags.", err=True)
    card = saved.card
    what = card.outcome.what_is_predicted(card.labels["target"])
    terminal.say(f"{what} for {counted(len(table), 'row')}: {file}")
    if rule := card.outcome.calling_rule(card.cuts):
        terminal.say(rule)
    if pages:
        terminal.say(f"{counted(len(table), 'page')}: {locate(pages)}")
    terminal.say(card.purpose)
