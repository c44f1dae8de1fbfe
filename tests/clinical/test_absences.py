"""Why people who start as MCI are missing from the analyses, from the files to the report."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd

from cogvox.crossval.rows import AnalysisRows
from cogvox.report.flow import flow_rows
from cogvox.results.conversion import conversion_of
from cogvox.storage.study.file import read_study
from tests.storage.lab import cohort, measures, people, reasons

CONVERSION = '[conversion]\nvisits = "visits.csv"\nmonths = "months"\ndiagnosis = "DX"\n'


def history(ids):
    """Everyone starts as MCI, and every third person has dementia after three years."""
    start = pd.DataFrame({"ID": list(ids), "months": 0, "DX": "MCI"})
    return pd.concat([start, start.assign(months=36, DX=np.resize(["AD", "MCI", "MCI"], len(ids)))])


def absent(folder, read):
    """The counts by reason in the note on MMSE."""
    population = AnalysisRows(read_study(folder / "study.toml"), read, "MMSE", "all")
    y = population.resampler.y
    repeats = {
        "folds": np.arange(len(y))[None] % 2,
        "predicted": y[None] + np.cos(np.arange(len(y))),
        "inner": np.tile(y + np.sin(np.arange(len(y))), (1, 2, 1)),
    }
    note = conversion_of(SimpleNamespace(rows=population), repeats).attrs["note"]
    parts = re.search(r"not analysed: (.*?)\.", note)[1].split("; ")
    return {why: int(n) for n, why in (part.split(" ", 1) for part in parts)}


def test_each_absence_has_its_true_reason(tmp_path):
    table = people(30).assign(Use=["no"] * 5 + ["yes"] * 25, months=0, Fold=[1, 2] * 15)
    table.loc[9:11, "MMSE"], table.loc[12:13, "months"], table.loc[14, "Fold"] = None, 12, None
    read = cohort(
        tmp_path,
        table,
        participants='where = { Use = "yes" }',
        more=f'fold_column = "Fold"\n{CONVERSION}',
        measures=measures(table["ID"].drop(range(5, 9))),
        visits=history([*table["ID"], *"UVWXYZ"]),
    )
    assert absent(tmp_path, read) == {
        "not in the participants table": 6,
        "removed by the `where` setting": 5,
        "lacking a scan or another feature set": 4,
        "with no MMSE at baseline": 3,
        "with no usable scan within 3 months of baseline": 2,
        "lacking a column that places them in a fold": 1,
    }


def test_where_may_remove_a_baseline_scan_and_keep_a_later_one(tmp_path):
    table = people(30).assign(P=[f"p{i // 2}" for i in range(30)], months=[0, 36] * 15, QC="pass")
    table.loc[[0, 2, 4, 5], "QC"] = "fail"
    read = cohort(
        tmp_path,
        table,
        participants='person = "P"\nwhere = { QC = "pass" }',
        more=CONVERSION + 'person = "ID"',
        visits=history(table["P"].unique()),
    )
    assert absent(tmp_path, read) == {"removed by the `where` setting": 3}


def test_a_bad_time_in_a_row_that_where_removed_stops_nothing(tmp_path):
    table = people().assign(months=[0, "soon"] * 12)
    settings = {"participants": 'where = { Sex = "F" }', "more": CONVERSION}
    read = cohort(tmp_path, table, **settings, visits=history(table["ID"]))
    assert absent(tmp_path, read) == {"removed by the `where` setting": 12}


def test_the_historys_own_where_is_named_as_the_reason(tmp_path):
    visits = history(people()["ID"][1:])
    visits.loc[visits["ID"] == "S02", "DX"] = None
    more = CONVERSION + 'where = { ID = "!= S01" }'
    assert reasons(cohort(tmp_path, targets='"conversion"', more=more, visits=visits)) == {
        "S00": "no conversion label: not in visits.csv",
        "S01": "no conversion label: every visit removed by `where` under [conversion]",
        "S02": "no conversion label: no dated diagnosis in visits.csv",
    }


def test_the_report_counts_rows_that_lack_a_target_and_no_strays(tmp_path):
    def flow(read):
        study = read_study(tmp_path / "study.toml")
        sizes = {name: (int(read.table[name].count()),) * 2 for name in study.analysis.targets}
        return flow_rows(study, read.excluded, sizes).query("step == 'left out'")

    table = people().assign(MMSE=lambda t: t["MMSE"].mask(t.index < 5))
    with_stray = measures([*table["ID"], "X1"])
    out = flow(cohort(tmp_path, table, targets='"MMSE", "Age"', measures=with_stray))
    assert out[["target", "rows"]].to_numpy().tolist() == [["MMSE", 5]]
    assert flow(cohort(tmp_path, measures=with_stray)).empty
