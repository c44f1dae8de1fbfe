"""What the clinic knows without the features: the models that the features must add to."""

from dataclasses import dataclass, field
from typing import Self

from cogvox.crossval.rows import AnalysisRows
from cogvox.study.targets import current_score_column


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
        if unnamed := people.unnamed_site:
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
