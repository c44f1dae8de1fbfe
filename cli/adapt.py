"""`cogvox adapt`."""

from typing import Annotated

import typer

from cogvox.cli.options import Model, StudyFile, Trust, Workers

OutModel = Annotated[str, typer.Option(metavar="NEW.npz", help="The adapted model.")]


def adapt(
    model: Model, study: StudyFile, out: OutModel, workers: Workers = None, trust: Trust = None
) -> None:
    """Adapt a saved model to a new clinic, from 20 or more of its people or controls."""
    from cogvox.cli.terminal import Terminal
    from cogvox.report.verdicts import adaptation_verdict, gains_table
    from cogvox.storage.files import locate
    from cogvox.storage.models import load_model
    from cogvox.tasks import adaptation

    saved = load_model(model, trusted=trust or ())
    with Terminal() as terminal:
        gains = adaptation.adapt(saved, study, out, workers=workers, progress=terminal.progress)
    for note in gains.attrs["notes"]:
        terminal.say(note)
    if len(gains):
        terminal.say("In this clinic, cross-validated:")
        terminal.table(gains_table(saved.card.outcome, gains))
        terminal.say(adaptation_verdict(saved.card.outcome, gains))
    terminal.say(f"Model: {locate(out)}")
    terminal.say(saved.card.purpose)
