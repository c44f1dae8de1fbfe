"""`cogvox validate`."""

from cogvox.cli.options import Model, Out, StudyFile, Trust, Workers


def validate(
    model: Model, study: StudyFile, out: Out, workers: Workers = None, trust: Trust = None
) -> None:
    """Test a saved model, unchanged, on another cohort."""
    from cogvox.cli.terminal import Terminal
    from cogvox.report.validation import metrics_table
    from cogvox.storage.files import locate
    from cogvox.storage.models import load_model
    from cogvox.tasks import external_validation

    saved = load_model(model, trusted=trust or ())
    with Terminal() as terminal:
        metrics = external_validation.validate(
            saved, study, out, workers=workers, progress=terminal.progress
        )
    for text in (metrics.attrs["verdict"], *metrics.attrs["notes"]):
        terminal.say(text)
    table = metrics_table(saved.card.outcome, metrics).set_index("group")
    judged = table.loc[metrics.attrs["judged"]]
    terminal.table(judged.rename_axis("metric").reset_index(name="value [95% CI]"))
    terminal.say("Rows flagged: {flagged}. Left out: {excluded}.".format_map(metrics.attrs))
    terminal.say(f"Report: {locate(out) / 'report.html'}")
    terminal.say(saved.card.purpose)
