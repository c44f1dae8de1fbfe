"""The cognitive tests that cogvox knows: their ranges, directions and summaries."""

import re
from dataclasses import dataclass

import pandas as pd

from cogvox.study.labels import column_key


@dataclass(frozen=True)
class Score:
    name: str
    test: str
    spellings: str
    """A regular expression for the column's name, without case or punctuation."""
    low: float
    high: float
    higher_is_better: bool


_AVLT = "(?:rey)?r?avlt"
_PERCENT = "(?:perc|percent|pct)"
_TRIALS = [f"RAVLT_trial{n}" for n in range(1, 6)]

# Percent forgetting is lowest when one word is learnt and all fifteen are recalled.
SCORES = (
    Score("MMSE", "MMSE", "(?:nacc)?mmse|mmscore|minimental", 0, 30, True),
    Score("MoCA", "MoCA", "moca|mocatots", 0, 30, True),
    Score("DRS", "DRS", "(?:m|mattis)?drs2?", 0, 144, True),
    Score("ADAS11", "ADAS-Cog", "adas(?:cog)?11|total11", 0, 70, False),
    Score("ADAS13", "ADAS-Cog", "adas(?:cog)?13|totalmod|total13", 0, 85, False),
    Score("ADAS-Cog", "ADAS-Cog", "adas(?:cog)?(?:14)?", 0, 90, False),
    Score("CDRSB", "CDR", "cdr(?:sb|sob|sum|sumofboxes)", 0, 18, False),
    Score("FAQ", "FAQ", "faq", 0, 30, False),
    Score("ADASQ4", "ADAS-Cog", "adas(?:cog)?q4", 0, 10, False),
    *(
        Score(name, "RAVLT", f"avtot{n}|{_AVLT}(?:trial|t|a)?{n}", 0, 15, True)
        for n, name in enumerate([*_TRIALS, "RAVLT_trial6"], start=1)
    ),
    Score("RAVLT_delayed", "RAVLT", f"avdel30min|{_AVLT}del(?:ay|ayed)?(?:recall)?", 0, 15, True),
    Score("RAVLT_immediate", "RAVLT", f"{_AVLT}(?:imm(?:ediate)?(?:recall)?)?", 0, 75, True),
    Score("RAVLT_learning", "RAVLT", f"{_AVLT}learning", -15, 15, True),
    Score("RAVLT_forgetting", "RAVLT", f"{_AVLT}forgetting", -15, 15, False),
    Score("RAVLT_perc_forgetting", "RAVLT", f"{_AVLT}{_PERCENT}forgetting", -1400, 100, False),
    Score("RAVLT_perc_retention", "RAVLT", f"{_AVLT}{_PERCENT}retention", 0, 1500, True),
)
_SUFFIXES = "(?:total|tot|sum)?(?:score)?(?P<visit>bl|baseline|sc|m\\d\\d+)?"
_TIME = re.compile(r"(?i)bl|base.*|sc|screening|pre|prev.*|prior|first|(m|y|v|t|visit|year)\d+")
_SPELLINGS = [(re.compile(f"(?:{score.spellings}){_SUFFIXES}"), score) for score in SCORES]
_ANY_SPELLING = re.compile("|".join(score.spellings for score in SCORES))


def known_score(column: str) -> Score | None:
    """The score that a column's name stands for, if it is one of `SCORES`."""
    return _recognise(column)[0]


def known_range(column: str) -> tuple[float, float] | None:
    score = known_score(column)
    return (score.low, score.high) if score else None


def named_month(column: str) -> int | None:
    """The month in the name of a known score, such as 24 for `MMSE_m24`."""
    visit = _recognise(column)[1]
    return int(visit[1:]) if visit and visit[1:].isdigit() else None


def gives_away(column: str, target: str) -> bool:
    """Whether a column scores the same sitting of the same test as the target.

    `RAVLT_learning` gives `RAVLT_immediate` away, and `MMSE_recall` gives `MMSE` away.
    `MMSE_bl` does not: an earlier score is a fair predictor of a later one.
    """
    (score, visit), (goal, goal_visit) = _recognise(column), _recognise(target)
    if not score:
        first, *rest = re.split(r"[\W_]+", column)
        score = known_score(first)
        visit = next(filter(_TIME.fullmatch, rest), None)
    return bool(score and goal and score.test == goal.test and visit == goal_visit)


def _recognise(column: str) -> tuple[Score | None, str | None]:
    # ADNI's name, in its own spelling only: a `tot_score` may be of any test.
    key = column_key(re.sub("^(TOTSCORE|totscore)", "ADAS11", column))
    if not _ANY_SPELLING.match(key):  # most columns of a wide table
        return None, None
    for spelling, score in _SPELLINGS:
        if match := spelling.fullmatch(key):
            return score, match["visit"]
    return None, None


def ravlt_columns(columns: list[str]) -> dict[str, str]:
    """The columns that hold raw RAVLT trials, by the names that `ravlt_summaries` takes."""
    raw = (*_TRIALS, "RAVLT_delayed")
    recognised = ((column, *_recognise(column)) for column in columns)
    return {s.name: column for column, s, visit in recognised if s and s.name in raw and not visit}


def ravlt_summaries(trials: pd.DataFrame) -> pd.DataFrame:
    """The summaries that the given ones of `RAVLT_trial1` to `5` and `RAVLT_delayed` allow.

    A summary is missing if a trial that it needs is missing or outside 0 to 15.
    """
    words = trials.where((trials >= 0) & (trials <= 15)).reindex(
        columns=[*_TRIALS, "RAVLT_delayed"]
    )
    first, fifth = words["RAVLT_trial1"], words["RAVLT_trial5"]
    forgetting = fifth - words["RAVLT_delayed"]
    percent = 100 * forgetting / fifth.where(fifth > 0)
    summaries = {
        "RAVLT_immediate": words[_TRIALS].sum(axis=1, skipna=False),
        "RAVLT_learning": fifth - first,
        "RAVLT_forgetting": forgetting,
        "RAVLT_perc_forgetting": percent,
        "RAVLT_perc_retention": 100 - percent,
    }
    return pd.DataFrame(summaries).dropna(axis=1, how="all")
