"""What the clinic knows without the features: the models that the features must add to."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd
from scipy.stats import chi2_contingency, kruskal

from cogvox.crossval.rows import AnalysisRows
from cogvox.study.labels import SITE_NAMES, column_key
from cogvox.study.targets import current_score_column

_BY_CHANCE = 0.05


@dataclass(frozen=True)
class Baselines:
    columns: dict[str, tuple[str, ...]]
    """By model: `baseline` or `demographics`, then `site`, then the two together; then, for a
    later score or a slope without `baseline`, all of those with the score of `today`.
    """
    demographics: tuple[str, ...]
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, people: AnalysisRows) -> Self:
        roles, asked = people.study.participants, people.study.analysis.baseline
        demographics = people.usable((roles.age, roles.sex, roles.education))
        notes: list[str] = []
        problems: list[str] = []
        while people.incomplete(demographics) > len(people.positions) / 2:
            emptiest = max(demographics, key=lambda name: people.incomplete((name,)))
            demographics = tuple(name for name in demographics if name != emptiest)
            notes.append(
                f"For {people.name}, {emptiest} is too often missing for the demographics."
            )
        name, own = ("baseline", people.usable(asked)) if asked else ("demographics", demographics)
        if asked:
            notes += [
                f"For {people.name}, the baseline lacks {why}." for why in people.unusable(asked)
            ]
            problems += people.term_problems(own, "analysis.baseline")
        if lacking := people.incomplete(own):
            notes.append(
                f"For {people.name}, {lacking} of {len(people.positions)} rows lack a value of the "
                f"{name}. It is taken as average, and beside the {name} the features' weights are "
                "learned from the other rows."
            )
        columns = {name: own} if own else {}
        if site := people.usable((roles.site,)):
            columns["site"] = site
            if lacking := people.incomplete(site):
                notes.append(
                    f"For {people.name}, {lacking} of {len(people.positions)} rows have no "
                    f"{site[0]}. They are predicted, but take no part in the results within sites."
                )
            if own and site[0] not in own:
                columns[f"{name}+site"] = own + site
        if unnamed := unnamed_site(people):
            notes.append(
                f"For {people.name}, the groups of {unnamed} differ, so the test against chance is "
                "within them. The features may still add to the baseline by showing them. Add "
                f'site = "{unnamed}" under [participants].'
            )
        if (made := people.study.derived_targets.get(people.target)) and made.score and not asked:
            if with_today := _with_todays_score(people, columns, made.score):
                columns |= with_today
            else:
                notes.append(
                    f"For {people.name}, {made.score} at the scan cannot join the baseline, as it "
                    "is too often missing or does not vary. So the features may seem to add only "
                    "because they tell it."
                )
        return cls(columns, demographics, notes, problems)

    @property
    def added_to(self) -> list[str]:
        """Those that are fitted jointly with features. The last leaves them least to explain."""
        return [name for name in self.columns if name != "site"] or list(self.columns)


def _with_todays_score(
    people: AnalysisRows, columns: dict[str, tuple[str, ...]], score: str
) -> dict[str, tuple[str, ...]]:
    """The fullest baseline and the score at the scan, if that can be fitted."""
    current, fullest = people.usable([current_score_column(score)]), list(columns)[-1:]
    together = (*(column for name in fullest for column in columns[name]), *current)
    if not current or people.incomplete(together) > len(people.positions) / 2:
        return {}
    return {"+".join([*fullest, "today"]): together}


def unnamed_site(people: AnalysisRows) -> str | None:
    """A column that is named like a site, has no role, and whose groups differ in the target.

    Where they do not differ, to recognise the site predicts nothing.
    """
    study = people.study
    if study.participants.site:
        return None
    named = [name for name in people.table.columns.tolist() if column_key(name) in SITE_NAMES]
    unused = people.usable(name for name in named if name not in study.columns)
    return next((name for name in unused if _p_of_equal_sites(people, name) < _BY_CHANCE), None)


def _p_of_equal_sites(people: AnalysisRows, column: str) -> float:
    rows = pd.DataFrame({"site": people.labels(column), "y": people.outcome.ordering(people.y)})
    rows = rows[rows["site"] != ""]
    if rows.nunique().min() < 2:
        return 1
    if people.outcome.classes:
        return chi2_contingency(pd.crosstab(rows["site"], rows["y"]), correction=False).pvalue
    return kruskal(*(y for _, y in rows.groupby("site")["y"])).pvalue
