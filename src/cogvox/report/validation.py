"""The report of a frozen model on another cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cogvox.crossval.rows import AnalysisRows, shown_labels
from cogvox.inference.usefulness import usefulness_tables
from cogvox.outcomes import Outcome
from cogvox.prediction.external import RESAMPLES
from cogvox.prediction.model import interval_notes
from cogvox.prediction.schema import Card
from cogvox.report import usefulness
from cogvox.report.flow import flow_figure, flow_rows
from cogvox.report.methods import with_references
from cogvox.report.names import Names
from cogvox.report.outcomes import VIEWS, view_of
from cogvox.report.outcomes.view import View, model_title
from cogvox.report.page import Block, Caution, ReportFigure, Section, Table, render
from cogvox.report.run import categories
from cogvox.report.verdicts import Verdict
from cogvox.report.wording import counted, estimate, measure
from cogvox.study.cohort import Cohort
from cogvox.study.labels import by_severity


def metrics_table(outcome: Outcome, metrics: pd.DataFrame) -> pd.DataFrame:
    """One row for each group, as text."""
    shown = [metric.name for metric in outcome.metrics if metric.meaning]
    shown += VIEWS[type(outcome)].validated(outcome)
    cells: dict[str, dict[str, str]] = {}
    for row in metrics[metrics["metric"].isin(shown)].to_dict("records"):
        metric = outcome.metric(row["metric"])
        own = cells.setdefault(row["group"], {"group": row["group"], "n": str(row["n"])})
        own[metric.title] = estimate(row, in_units=metric.in_units)
    return pd.DataFrame(cells.values())


@dataclass(frozen=True)
class Validation:
    card: Card
    people: AnalysisRows
    cohort: Cohort
    """Without paths."""
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    verdict: Verdict
    warnings: Sequence[str]
    study_file: str
    """Its name alone."""

    @cached_property
    def view(self) -> View:
        return view_of(self.card.outcome, self.people.target, Names(self.people.study))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the stem of each CSV file."""
        outcome, resampler = self.card.outcome, self.people.resampler
        predicted = outcome.from_columns(self.predictions)
        analysed = {self.people.target: (len(resampler.y), resampler.people)}
        return {
            "metrics": self.metrics,
            "predictions": self.predictions,
            "excluded": self.cohort.excluded,
            "flow": flow_rows(self.people.study, self.cohort.excluded, analysed),
            **usefulness_tables(outcome, resampler.y, predicted, resampler.weights),
        }

    def report(self) -> tuple[str, list[ReportFigure]]:
        """The page, and the figures in it."""
        card, names = self.card, self.view.names
        table = metrics_table(card.outcome, self.metrics)
        sections = [
            Section("performance", "Performance", list(self._performance(table))),
            Section("calibration", "Calibration and use", list(self._usefulness())),
            Section("inputs", "Who was scored", list(self._inputs())),
            Section("methods", "Methods", list(with_references([self._methods()], {}))),
        ]
        leading = [metric for metric in card.outcome.metrics if metric.meaning]
        judged = table.set_index("group").loc[self.verdict.judged]
        among = "" if self.verdict.judged == "all" else " in the controls"
        answers = [
            (m.title + among, judged[m.title], card.performance.get(m.name)) for m in leading
        ]
        for row in table[table["group"].str.fullmatch(r"within [^=]*")].to_dict("records"):
            title = leading[0].title
            answers.insert(1, (f"{title} {names.group(row['group'])}", row[title], None))
        page = render(
            "validation.html",
            title=f"External validation: {self.view.name}",
            sections=sections,
            card=card,
            model=self._model(),
            study=self.people.study,
            study_file=self.study_file,
            people=table["n"][0],
            answers=[(name, found, _expected(own)) for name, found, own in answers],
            verdict=self.verdict,
            warnings=[own.replace("`", "") for own in self.warnings],
        )
        blocks = (block for section in sections for block in section.blocks)
        return page, [block for block in blocks if isinstance(block, ReportFigure)]

    def _model(self) -> str:
        labels, names = self.card.labels, self.view.names
        text = f"{model_title(self.card)} of {self.view.name}"
        if self.card.sets:
            text += f" from {names.of(labels['features'])}"
        if labels["correction"] != "none":
            text += f", with the correction {names.of(labels['correction'])}"
        return text + ("" if labels["subset"] == "all" else f", in {names.of(labels['subset'])}")

    def _performance(self, table: pd.DataFrame) -> Iterator[Block]:
        view, card, groups = self.view, self.card, None
        if flagged := (self.predictions["flags"] != "").sum():
            yield Caution(f"Rows with a flag: {flagged}. They count in every figure.")
        caption = " ".join([view.validation_caption(card), *interval_notes(card, self.predictions)])
        caption += " Brackets hold 95% intervals, from resampling people."
        shown = table.assign(group=table["group"].map(view.names.group).replace("all", "Everyone"))
        shown = shown.rename(columns={"group": "Group"})
        yield Table(shown, "Performance in this cohort", caption, sources=("metrics",))
        if diagnosis := self.people.study.participants.diagnosis:
            labels = shown_labels(self.cohort, diagnosis).fillna("unknown")
            named = {own: view.names.alone(diagnosis, own) for own in by_severity(set(labels))}
            groups = pd.Categorical(categories(labels, named))
        yield from view.validation_figures(card, self.predictions, groups)

    def _usefulness(self) -> Iterator[Block]:
        rows = self.metrics[self.metrics["group"] == "all"].set_index("metric").to_dict("index")
        curves = self.tables["calibration"], self.tables.get("net_benefit", pd.DataFrame())
        models = [usefulness.Judged(model_title(self.card), *curves, rows.__getitem__)]
        yield usefulness.calibration_figure(self.view, models)
        yield from usefulness.decision_figures(self.view, models)
        yield usefulness.calibration_table(self.view, models)

    def _inputs(self) -> Iterator[Block]:
        predictions, excluded = self.predictions, self.cohort.excluded
        yield f"{len(predictions)} rows are in, and {len(self.cohort.left_out)} left out."
        yield flow_figure(self.tables["flow"], self.view.names, verb="Scored")
        if len(flagged := predictions.loc[predictions["flags"] != "", ["id", "flags"]]):
            yield Table(flagged, "Flagged rows", labels=2, folded=True, sources=("predictions",))
        if len(excluded):
            yield Table(excluded, "Left out, or unused", "", 3, folded=True, sources=("excluded",))
        yield from self.cohort.notes

    def _methods(self) -> Iterator[str]:
        card, resampler = self.card, self.people.resampler
        yield (
            f"The model ({self._model()}) had been fitted by cogvox {card.cogvox} on "
            f"{counted(card.people, 'person', 'people')}."
        )
        if card.adaptation:
            yield f"It was then adapted to a clinic with {card.adaptation.people} more."
        others = counted(resampler.people, "other person", "other people")
        yield f"We applied it, unchanged, to {others}. Nothing was fitted or tuned on them."
        if resampler.people < len(resampler.y):
            yield "A person's several rows counted as one between them."
        drawn = "people" if resampler.family is None else "families"
        yield f"95% intervals came from {RESAMPLES:,} resamples of {drawn} (seed {resampler.seed})."
        yield from usefulness.methods(card.outcome)


def _expected(value: float | None) -> str:
    return measure(np.nan if value is None else value)
