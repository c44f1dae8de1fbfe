"""Columns of brain regions, as FreeSurfer's versions and ENIGMA's scripts write them."""

import re
from collections import defaultdict

import pandas as pd

from cogvox.storage.input_log import InputLog, some
from cogvox.storage.tables.cells import to_numbers
from cogvox.study.labels import RESPELLED_REGION, column_key

_SUMMARY = re.compile(
    "([lr]h)?(MeanThickness|WhiteSurfArea|CortexVol|(Cerebral|Cortical)WhiteMatterVol|SurfaceHoles"
    "|BrainSegVol|SupraTentorialVol|MaskVol|SubCortGrayVol|TotalGrayVol|VentricleChoroidVol"
    "|eTIV|(EstimatedTotal|SegmentedTotal)?IntraCranialVol).*"
    "|[LR](Thickness|SurfArea)|ICV|sTIV"  # ENIGMA's, and version 8's short name
    "|ST10CV",  # the intracranial volume in ADNI's tables
    re.IGNORECASE,
)
_THICKNESS = re.compile(
    r"(?=(.*[\W_])?([lr]h?|left|right)([\W_]|$)).*(thickness|thickavg|surfavg)|ST\d+TA"
    r"|thickness[\W_]([lr]h?|left|right)[\W_].*",
    re.IGNORECASE,
)
# Not every structure: a vessel, the fifth ventricle or a lesion can truly measure 0.
_LARGE_STRUCTURE = re.compile(
    "(left|right|l|r)(thal(amus)?|hippo(campus)?|put(amen)?|amyg(dala)?|caud(ate)?|pal(lidum)?"
    "|accumb(ensarea)?|ventraldc|lat(eral)?vent(ricle)?|cerebellum(cortex|whitematter))"
)
_APARC_HEADING = re.compile(r"[lr]h\.[\w.]+\.(area|volume)")
_ZEROS = [0.0, "0", *("0." + "0" * n for n in range(1, 17))]


def is_summary(column: str) -> bool:
    """Whether a column is a total of the brain or a hemisphere, not a region."""
    return bool(_SUMMARY.fullmatch(column_key(column)))


def tidy_regions(
    table: pd.DataFrame, source: str, log: InputLog, *, of_cortex: bool = False
) -> pd.DataFrame:
    """Blank the 0 of an absent region, and give each region one column.

    `of_cortex` says that columns named `lh_*` and `rh_*` are cortical regions, whatever they
    measure. The heading that `aparcstats2table` puts above the IDs says so too.
    """
    names = table.columns.tolist()
    of_cortex = of_cortex or any(map(_APARC_HEADING.fullmatch, names))
    regions = [
        name
        for name in names
        if _THICKNESS.fullmatch(name)
        or _LARGE_STRUCTURE.fullmatch(column_key(name))
        or (of_cortex and name[:3] in ("lh_", "rh_"))
    ]
    zeros = table[regions].isin(_ZEROS)
    absent = [name for name in zeros.columns[zeros.any()] if _is_in_millimetres(table[name])]
    if absent:
        table = table.copy()
        table.loc[:, absent] = table[absent].mask(zeros[absent])
        log.notes.append(
            f"{source}: 0 stands for a region that was not measured, and counts as missing "
            f"({zeros[absent].to_numpy().sum()} cells), in {some(absent)}."
        )
    return _merge_spellings(table, source, log)


def _is_in_millimetres(column: pd.Series) -> bool:
    """Among z-scores, changes or fractions, 0 is a value like any other."""
    values = to_numbers(column).dropna()
    values = values[values != 0]
    return bool(values.empty or ((values > 0).mean() > 0.9 and values.median() > 1))


def _merge_spellings(table: pd.DataFrame, source: str, log: InputLog) -> pd.DataFrame:
    spellings = defaultdict(list)
    for name in table.columns.tolist():
        spellings[column_key(name)].append(name)
    merged = {}
    for names in spellings.values():
        if len(names) == 2 and any(map(RESPELLED_REGION.search, names)):
            newer, older = sorted(names, key=lambda name: ("&" in name, len(name)))
            both = table[names].dropna()
            if both[newer].equals(both[older]):
                merged[older] = newer
    if not merged:
        return table
    log.notes.append(
        f"{source}: FreeSurfer's versions name some regions differently. {some(list(merged))} "
        f"are read as {some(list(merged.values()))}."
    )
    filled = {new: table[new].where(table[new].notna(), table[old]) for old, new in merged.items()}
    return table.assign(**filled).drop(columns=list(merged))
