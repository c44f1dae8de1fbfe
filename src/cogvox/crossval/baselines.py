"""What the clinic knows without the features: the models that the features must add to."""

from dataclasses import dataclass, field
from typing import Self

from cogvox.crossval.rows import AnalysisRows


@dataclass(frozen=True)
class Baselines:
    columns: dict[str, tuple[str, ...]]
    """By model: `baseline` or `demographics`, then `site`, then the two together."""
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
        return cls(columns, demographics, notes, problems)

    @property
    def added_to(self) -> list[str]:
        """Those that are fitted jointly with features. The last leaves them least to explain."""
        return [name for name in self.columns if name != "site"] or list(self.columns)
