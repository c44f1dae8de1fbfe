"""A checklist after TRIPOD+AI (Collins et al. 2024), in our own words, filled in from what ran."""

from collections.abc import Iterator

import pandas as pd

from cogvox.report.page import Block, Table
from cogvox.report.run import Run
from cogvox.report.wording import counted, listed
from cogvox.study.targets import EVENT

DONE, PARTLY, AUTHOR, NOT_APPLICABLE = "Filled in", "In part", "For the author", "Does not apply"

_ITEMS = {
    "1": ("Title", "Say that a model was developed, for whom, and what it predicts."),
    "2": ("Abstract", "Write it by the checklist for abstracts."),
    "3a": ("Context", "Explain the clinical need, and which models exist already."),
    "3b": ("Intended use", "Say who would use the model, on whom, and at which step of care."),
    "3c": ("Inequalities", "Name any known inequalities in health between groups."),
    "4": ("Objectives", "State the aims."),
    "5a": ("Source of data", "Name the cohort, and say whom it represents."),
    "5b": ("Dates", "Give the dates of recruitment and of follow-up."),
    "6a": ("Setting", "Describe the kind of care and the places."),
    "6b": ("Eligibility", "Give the cohort's own criteria."),
    "6c": ("Treatments", "Say which were given, and how they were allowed for."),
    "7": ("Preparing the data", "Add what was done before cogvox read the files."),
    "8a": ("Outcome", "Say how and when it was assessed, and whether alike in all groups."),
    "8b": ("Assessors of the outcome", "If it needs judgement, describe who judged."),
    "8c": ("Blinding", "Say whether they could see the predictors."),
    "9a": ("Choice of predictors", "Say why these were chosen."),
    "9b": ("Predictors", "Say how and when they were measured."),
    "9c": ("Assessors of the predictors", "If they need judgement, describe who judged."),
    "10": ("Sample size", "Justify it."),
    "11": ("Missing data", ""),
    "12a": ("Use of the data", ""),
    "12b": ("Handling of predictors", ""),
    "12c": ("Model and tuning", ""),
    "12d": ("Allowing for sites", ""),
    "12e": ("Measures of performance", ""),
    "12f": ("Methods of updating", ""),
    "12g": ("How predictions were made", ""),
    "13": ("Imbalance of classes", ""),
    "14": ("Fairness", "Say which other groups matter, and what was done for them."),
    "15": ("Output and thresholds", ""),
    "16": ("Training against evaluation", ""),
    "17": ("Ethics", "Name the approving body, and describe consent."),
    "18a": ("Funding", "Name the funders and their role."),
    "18b": ("Conflicts of interest", "Declare them."),
    "18c": ("Protocol", "Say where it is, or that there is none."),
    "18d": ("Registration", "Give the entry, or say that there is none."),
    "18e": ("Sharing of data", "Say how the data can be had."),
    "18f": ("Sharing of code", "Publish the study file."),
    "19": ("Patients and the public", "Say how they took part, or that they did not."),
    "20a": ("Flow of participants", ""),
    "20b": ("Their characteristics", "Add dates and treatments."),
    "20c": ("Comparison of cohorts", ""),
    "21": ("Numbers analysed", ""),
    "22": ("The full model", "Say how others can have it, and on what terms."),
    "23a": ("Performance", ""),
    "23b": ("Performance by site", ""),
    "24": ("Results of updating", ""),
    "25": ("Interpretation", "Set the results beside the aims and earlier work."),
    "26": ("Limitations", "Discuss bias, uncertainty and how far the results carry over."),
    "27a": ("Poor input in practice", "Say what users should do about poor or missing input."),
    "27b": ("Users", "Say what they must do, and what skill that needs."),
    "27c": ("Next steps", "Say what further research is needed."),
}
"""Each with its topic, and what is left to the author."""
_EXTERNAL = ("12f", "16", "20c", "24")


def tripod_blocks(run: Run) -> Iterator[Block]:
    table = checklist(run)
    counts = table["status"].value_counts()
    yield (
        f"Of the {len(table)} entries under the 27 items of TRIPOD+AI, this run fills in "
        f"{counts.get(DONE, 0)}, and {counts.get(PARTLY, 0)} more in part. The wording is cogvox's "
        "own: a journal will want the official form, with your page numbers."
    )
    cells = table.fillna("")
    cells = cells[["item", "topic", "status"]].assign(
        details=(cells["from_the_run"] + " " + cells["for_the_author"]).str.strip()
    )
    yield Table(cells.rename(columns=str.capitalize), "The checklist", "", 4, True, ("tripod",))


def checklist(run: Run) -> pd.DataFrame:
    """Columns `item`, `topic`, `status`, `from_the_run` and `for_the_author`."""
    found, lacking = _facts(run), _lacking(run)
    rows = []
    for item, (topic, left) in _ITEMS.items():
        fact, left = found.get(item, ""), f"{lacking.get(item, '')} {left}".strip()
        status = (PARTLY if left else DONE) if fact else AUTHOR
        if item in _EXTERNAL:
            status, fact = NOT_APPLICABLE, "No other cohort was used, and no model was updated."
        elif not (fact or left):
            status, fact = NOT_APPLICABLE, "No target has classes."
        rows.append((item, topic, status, fact, left))
    return pd.DataFrame(rows, columns=["item", "topic", "status", "from_the_run", "for_the_author"])


def _lacking(run: Run) -> dict[str, str]:
    """What a run could have filled in, and this one did not."""
    lacking = {}
    if not run.study.participants.site:
        text = "No site was named. Say whether there was only one."
        lacking = dict.fromkeys(("12d", "23b"), text)
    elif run.study.participants.site not in _compared(run):
        lacking["23b"] = "Sites could not be compared: say so."
    if not run.primary.ran.bootstraps:
        lacking["23a"] = "Intervals are lacking: run with bootstraps."
    return lacking


def _compared(run: Run) -> list[str]:
    table = run.table("subgroups")
    return list(table["column"].unique()) if len(table) else []


def _facts(run: Run) -> dict[str, str]:
    names, people, primary = run.names, run.study.participants, run.primary
    sets, settings = names.listed(run.study.features), run.study.analysis
    baseline = names.listed(dict.fromkeys(c for own in run.analyses for c in own.ran.baseline))
    models = listed(list(dict.fromkeys(own.ran.model.title for own in run.fitted())))
    titles = listed(list(dict.fromkeys(own.outcome.headline.title for own in run.fitted())))
    has_risks = any(not run.outcome(target).is_quantity for target in run.targets)
    measures = [titles]
    if len(run.table("calibration")):
        measures += ["calibration", *["net benefit"] * bool(len(run.table("net_benefit")))]
    numbers = "; ".join(_numbers(run, target) for target in run.targets)
    facts = {
        "1": f"Models of {names.listed(run.targets)} from {sets} were developed.",
        "4": "The models were developed, and validated internally.",
        "7": "See Methods.",
        "8a": f"{names.listed(run.targets)}. Methods defines any that cogvox derived.",
        "9a": "cogvox selected none by its link with the target, outside a training fold.",
        "9b": f"The features are {sets}." + f" The baselines hold {baseline}." * bool(baseline),
        "10": f"{numbers}.",
        "11": "Rows without a target or without a feature set were left out. Any other missing "
        "value was filled in from the training fold. Who took part has the counts of both rows "
        "and clinical values.",
        "12a": f"Cross-validation by person, with {counted(primary.ran.folds, 'fold')} and "
        f"{counted(primary.ran.repeats, 'repeat')}.",
        "12b": "See Methods for scaling, limits and any splines.",
        "12c": f"{models}. Any tuning was inside the training folds. See Methods.",
        "12e": f"{listed(measures)}, and measures of error.",
        "12g": "Each is out of fold, from a model that had not seen the person.",
        "15": " ".join(dict.fromkeys(_output(run, target) for target in run.targets)),
        "18f": f"It ran on cogvox {run.results.attrs['cogvox']}, with seed {settings.seed}.",
        "20a": "See the flow diagram under Who took part.",
        "20b": "See the table of the cohort under Who took part.",
        "21": f"{numbers}.",
        "22": "The run's folder has the saved models, fitted on everyone, for cogvox predict.",
        "23a": "See How well it predicts, and the sections after it.",
    }
    if people.where:
        facts["6b"] = f"Rows were selected by {names.listed(people.where)}."
    if has_risks:
        facts["13"] = "cogvox did not resample or reweight the classes or the events."
    if compared := _compared(run):
        facts["14"] = f"Performance was compared between the groups of {names.listed(compared)}."
    if people.site:
        held_out = " Each was held out in turn." * (settings.cv == "site")
        facts["12d"] = f"Results were also taken within each {names.of(people.site)}.{held_out}"
        facts["23b"] = "See the results within groups, under How well it predicts."
    if run.record.departures:
        facts["26"] = "See the limits at the top of the report."
    return facts


def _numbers(run: Run, target: str) -> str:
    main, outcome = run.main(target), run.outcome(target)
    text = f"{run.names.of(target)}: {counted(run.people(main), 'person', 'people')}"
    if outcome.classes:
        counts = run.observed_labels(target).value_counts(sort=False)
        return f"{text} (rows: {', '.join(f'{n} {label}' for label, n in counts.items())})"
    if outcome.horizons:
        events = (run.array("estimates", main).sel(quantity="status") == EVENT).sum().item()
        return f"{text}, with {counted(events, 'event')}"
    return text


def _output(run: Run, target: str) -> str:
    outcome, name = run.outcome(target), run.names.of(target)
    if outcome.is_quantity:
        return f"For {name}, a score without a threshold."
    if outcome.horizons:
        return f"For {name}, a risk by each horizon, without a threshold."
    return f"For {name}, probabilities; Methods says how a class is called from them."
