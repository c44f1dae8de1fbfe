"""ADNI's tables as they are downloaded: ADNIMERGE, and raw forms such as NEUROBAT and DXSUM."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogvox.storage.tables.cells import to_numbers
from cogvox.storage.tables.reading import find_column
from cogvox.study.labels import canonical
from cogvox.study.scores import known_score

PERSON, VISIT, DATE, QUALITY = "RID", "VISCODE2", "EXAMDATE", "OVERALLQC"
PTID = re.compile(r"\d{3}_S_0*(\d+)", re.IGNORECASE)

_RAW_COLUMN = re.compile(
    r"AV(TOT|ERR|DEL).*|MMSCORE|PTEDUCAT|PTGENDER|VISCODE2?|.*DATE|ST\d+[A-Z]{2}", re.IGNORECASE
)
_BOOKKEEPING = re.compile(
    r"LONI[SU]ID|IMAGEUID|(SITE|PT)ID|.*QC|HAS_QC_ERROR|VERSION|FLDSTRENG|FIELD_STRENGTH|.*DATE2?"
)
_OF_THE_PERSON = ("PTGENDER", "PTEDUCAT", "PTDOB", "PTDOBYY", "APGEN1", "GENOTYPE")
_MISSING_CODES = ["-1", "-4", "-1.0", "-4.0"]
_VISITS = {"m0": "bl", "sc": "bl", "scmri": "bl", "y1": "m12", "nv": None}
_PHASE_CODES = {"v01": "sc", "v02": "scmri", "v03": "bl", "4_sc": "sc", "4_bl": "bl"}
"""What `VISCODE` holds in ADNI2 and ADNI4 where `VISCODE2` has a first visit."""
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
    raw = [name for name in table.columns.tolist() if raw_form or _RAW_COLUMN.fullmatch(name)]
    table = table.mask(table.isin(_MISSING_CODES) & table.columns.isin(raw)).copy()
    codes = [("DIAGNOSIS", _STATES), ("DXCURREN", _STATES), ("DXCHANGE", _STATES | _CHANGES)]
    fillers = [
        (PERSON, _column(table, "PTID").str.extract(PTID)[0]),
        (DATE, _column(table, "VISDATE")),
        *(("DX", _diagnoses(_column(table, name), states)) for name, states in codes),
    ]
    if not find_column(table, VISIT):
        fillers.append((VISIT, _column(table, "VISCODE").replace(_PHASE_CODES)))
    for name, filler in fillers:
        if filler.notna().any():
            known = _column(table, name)
            table[find_column(table, name) or name] = known.where(known.notna(), filler)
    return table


def _diagnoses(column: pd.Series, states: dict[str, str]) -> pd.Series:
    """From codes, or from their words, such as `Conversion: MCI to Dementia`."""
    words = _present_state(column).where(to_numbers(column).isna())
    return column.map(canonical).map(states).astype(object).fillna(words)


def _present_state(words: pd.Series) -> pd.Series:
    state = words.astype(object).str.replace(r"^.*( to |: )", "", regex=True)
    return state.replace({"DEM": "Dementia", "NL": "CN"})


def is_bookkeeping(column: str) -> bool:
    """Whether a column of an ADNI table is about the record or the archive, not the person."""
    return bool(_BOOKKEEPING.fullmatch(column))


def failed_scans(table: pd.DataFrame) -> np.ndarray:
    """The rows whose segmentation ADNI's raters rejected."""
    return (_column(table, QUALITY).map(canonical) == "fail").to_numpy(bool)


def is_per_person(table: pd.DataFrame, targets: Sequence[str]) -> bool:
    """Whether a form holds for all of a person's visits, as PTDEMOG and APOERES do.

    So does any form that is filled only on entry, unless it has scores or a diagnosis.
    """
    if any(map(known_score, table.columns)) or find_column(table, "DX"):
        return False
    if not find_column(table, VISIT) or any(find_column(table, name) for name in targets):
        return False
    if _column(table, VISIT).dropna().map(visit_code).isin(["bl", "f"]).all():
        return True
    # A lab's own table of visits may repeat the demographics beside measures that change.
    is_form = find_column(table, "USERDATE") or _column(table, PERSON).duplicated().mean() < 0.25
    return bool(is_form) and any(find_column(table, name) for name in _OF_THE_PERSON)


def baseline_rows(table: pd.DataFrame) -> dict[str, str]:
    """A `where` for everyone's first visit. Some forms, such as MMSE, are filled at screening."""
    columns = filter(None, (find_column(table, name) for name in ("VISCODE", VISIT)))
    choices = [(column, code) for column in columns for code in ("bl", "sc", "scmri")]
    counts = {(c, code): (table[c].map(canonical) == code).sum() for c, code in choices}
    at_baseline = [choice for choice in choices if choice[1] == "bl" and counts[choice]]
    return dict([max(at_baseline or choices, key=counts.__getitem__)]) if choices else {}


def visit_code(code: str) -> str | None:
    """Screening and baseline are one visit: the scan is at one, and most tests at the other."""
    return _VISITS.get(canonical(code), canonical(code))


def precedence(table: pd.DataFrame) -> np.ndarray:
    """From 0 to 1, lowest for the row that speaks for a visit: its proper code, then the first."""
    aliases = {code: place for place, code in enumerate(_VISITS, start=1)}
    alias = _column(table, VISIT).map(canonical).map(aliases).fillna(0)
    return (alias.to_numpy(float) + date_order(table) / 2) / (len(aliases) + 1)


def date_order(table: pd.DataFrame) -> np.ndarray:
    """From 0 to 1, lowest for the earliest row and highest for an undated one."""
    date = pd.to_datetime(_column(table, DATE), format="mixed", errors="coerce", utc=True)
    return date.rank(method="dense", na_option="bottom", pct=True).to_numpy(float)


def age_at_visit(table: pd.DataFrame) -> pd.Series | None:
    """ADNIMERGE repeats the age at screening on every row; add the time since."""
    age = to_numbers(_column(table, "AGE"))
    years = to_numbers(_column(table, "Years_bl")).fillna(to_numbers(_column(table, "Month")) / 12)
    if not (years > 0).any() or age.groupby(_column(table, PERSON)).nunique().max() != 1:
        return None
    return age + years.fillna(0)


def diagnosis_at_visit(table: pd.DataFrame) -> pd.Series:
    """`DX`, or `DX_bl` where a baseline's is blank. Baseline overrules screening."""
    diagnosis = _present_state(_column(table, "DX"))
    person, visit = _column(table, PERSON), _column(table, VISIT).map(canonical)
    diagnosis = diagnosis.where(diagnosis.notna(), _column(table, "DX_bl").where(visit == "bl"))
    overruled = person.isin(person[(visit == "bl") & diagnosis.notna()])
    return diagnosis.mask(overruled & (visit != "bl") & (visit.map(visit_code) == "bl"))


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    found = find_column(table, name)
    return table[found] if found else pd.Series(None, index=table.index, dtype=object)
