"""ADNI's tables as they are downloaded: ADNIMERGE, and raw forms such as NEUROBAT and DXSUM."""

import re

import numpy as np
import pandas as pd

from cogvox.storage.cells import to_numbers
from cogvox.storage.tables import find_column
from cogvox.study.labels import canonical

PERSON, VISIT, DATE = "RID", "VISCODE2", "EXAMDATE"
PTID = re.compile(r"\d{3}_S_0*(\d+)", re.IGNORECASE)

_RAW_COLUMN = re.compile(r"AV(TOT|ERR|DEL).*|MMSCORE|PTEDUCAT|PTGENDER|VISCODE2?|.*DATE", re.I)
_MISSING_CODES = ["-1", "-4", "-1.0", "-4.0"]
_VISITS = {"m0": "bl", "sc": "bl", "scmri": "bl", "y1": "m12", "nv": None}
_STATES = {"1": "CN", "2": "MCI", "3": "Dementia"}
_CHANGES = {"4": "MCI", "5": "Dementia", "6": "Dementia", "7": "CN", "8": "MCI", "9": "CN"}


def is_adni(table: pd.DataFrame) -> bool:
    if find_column(table, PERSON) and (find_column(table, "VISCODE") or find_column(table, VISIT)):
        return True
    ptid = _column(table, "PTID").dropna()
    return len(ptid) > 0 and all(map(PTID.fullmatch, ptid))


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Blank the missing codes, and fill `RID`, `VISCODE2`, `EXAMDATE` and `DX` from their kin."""
    # Only in raw columns: a derived score such as forgetting can truly be -1 or -4.
    raw_form = find_column(table, "USERDATE") is not None
    raw = [name for name in table if raw_form or _RAW_COLUMN.fullmatch(name)]
    table = table.mask(table.isin(dict.fromkeys(raw, _MISSING_CODES))).copy()
    codes = [("DIAGNOSIS", _STATES), ("DXCURREN", _STATES), ("DXCHANGE", _STATES | _CHANGES)]
    fillers = [
        (PERSON, _column(table, "PTID").str.extract(PTID)[0]),
        (DATE, _column(table, "VISDATE")),
        *(("DX", _column(table, name).map(canonical).map(states)) for name, states in codes),
    ]
    if not find_column(table, VISIT):
        fillers.append((VISIT, _column(table, "VISCODE")))
    for name, filler in fillers:
        if filler.notna().any():
            known = _column(table, name)
            table[find_column(table, name) or name] = known.where(known.notna(), filler)
    return table


def visit_code(code: str) -> str | None:
    """Screening and baseline are one visit: the scan is at one, and most tests at the other."""
    return _VISITS.get(canonical(code), canonical(code))


def precedence(table: pd.DataFrame) -> np.ndarray:
    """From 0 to 1, lowest for the row that speaks for a visit: its proper code, then the first."""
    aliases = {code: place for place, code in enumerate(_VISITS, start=1)}
    alias = _column(table, VISIT).map(canonical).map(aliases).fillna(0)
    date = pd.to_datetime(_column(table, DATE), format="mixed", errors="coerce", utc=True)
    order = date.rank(method="dense", na_option="bottom", pct=True)
    return ((alias + order / 2) / (len(aliases) + 1)).to_numpy(float)


def age_at_visit(table: pd.DataFrame) -> pd.Series | None:
    """ADNIMERGE repeats the age at screening on every row; add the time since."""
    age = to_numbers(_column(table, "AGE"))
    years = to_numbers(_column(table, "Years_bl")).fillna(to_numbers(_column(table, "Month")) / 12)
    if not (years > 0).any() or age.groupby(_column(table, PERSON)).nunique().max() != 1:
        return None
    return age + years.fillna(0)


def diagnosis_at_visit(table: pd.DataFrame) -> pd.Series:
    """`DX`, or `DX_bl` where a baseline's is blank. Baseline overrules screening."""
    diagnosis = _column(table, "DX").str.replace(r"^.* to ", "", regex=True)  # "MCI to Dementia"
    person, visit = _column(table, PERSON), _column(table, VISIT).map(canonical)
    diagnosis = diagnosis.where(diagnosis.notna(), _column(table, "DX_bl").where(visit == "bl"))
    overruled = person.isin(person[(visit == "bl") & diagnosis.notna()])
    return diagnosis.mask(overruled & (visit != "bl") & (visit.map(visit_code) == "bl"))


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    found = find_column(table, name)
    return table[found] if found else pd.Series(None, index=table.index, dtype=object)
