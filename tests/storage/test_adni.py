"""Synthetic tables in the layout of ADNI's downloads, and visit histories."""

import numpy as np
import pandas as pd
import pytest

from cogvox.study.scores import gives_away, known_score
from tests.storage.lab import cohort, measures, reasons, refusal

COURSES = {
    2: ["MCI", "MCI", "Dementia"],
    3: ["MCI", None, "MCI"],
    41: ["CN", "MCI", "Dementia"],
    512: ["MCI", "MCI"],
    6001: [None, "Dementia", "Dementia"],
    10002: ["MCI", "MCI", "MCI"],
}
VISITS = [("bl", 0, "2010-01-20"), ("m12", 12, "2011-01-25"), ("m36", 36, "2012-12-28")]
BASELINE = 'where = { VISCODE = "bl" }\n'
JOIN = '[[participants.join]]\ntable = "NEUROBAT.csv"\n'
LABELS = {"2": "progressive", "3": "stable", "6001": "progressive", "10002": "stable"}


def adnimerge():
    return pd.DataFrame(
        {
            "RID": rid,
            "PTID": f"011_S_{rid:04}",
            "VISCODE": code,
            "EXAMDATE": date,
            "DX_bl": "CN" if course[0] == "CN" else "LMCI",
            "DX": diagnosis,
            "AGE": 70.5 + i,
            "MMSE": 29 - i - month // 12,
            "RAVLT.learning": [-1, -4, 3, 5, 2, 0][i],
            "ABETA": [">1700", "741.5", "<200", "900", "1100", "650"][i],
            "Month": month,
        }
        for i, (rid, course) in enumerate(COURSES.items())
        for (code, month, date), diagnosis in zip(VISITS, course, strict=False)
    )


def neurobat():
    trials = [*(f"AVTOT{n}" for n in range(1, 6)), "AVDEL30MIN"]
    rows = [
        (2, "sc", "2010-01-19", None, *[-4] * 6),
        (2, "bl", None, "2010-02-01", 6, 7, 8, 9, 5, 9),
        (2, "y1", "2011-01-20", None, 1, 1, 1, 1, 1, 1),
        (3, "bl", "2010-01-20", None, 4, 5, -1, 7, 8, 2),
        (41, "m0", "2010-01-20", None, 1, 1, 1, 1, 0, 0),
        (41, "nv", -4, None, 9, 9, 9, 9, 9, 9),
        (10002, "bl", "2010-01-20", None, 5, 6, 7, 8, 10, 5),
    ]
    table = pd.DataFrame(rows, columns=["RID", "VISCODE2", "EXAMDATE", "VISDATE", *trials])
    return table.assign(VISCODE="v03", USERDATE="2015-05-25", ID=range(7))


def test_adnimerge_as_downloaded(tmp_path):
    assert "several rows for" in refusal(tmp_path, adnimerge(), ids='"RID"')
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='"PTID"',
        participants=BASELINE,
        features='table = "people.csv"\ncolumns = "ABETA"',
        targets='"RAVLT_learning"',
    )
    assert list(read.table["RAVLT_learning"]) == [-1, -4, 3, 5, 0, 2]
    assert list(read.tables["set"]["ABETA"][:3]) == [1700, 741.5, 200]
    assert read.excluded.empty


def test_age_is_the_age_at_the_visit(tmp_path):
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='["RID", "VISCODE"]',
        participants='person = "RID"\nage = "AGE"',
        features='table = "people.csv"\ncolumns = "ABETA"',
    )
    assert list(read.table.loc[["2_bl", "2_m12", "2_m36"], "AGE"]) == [70.5, 71.5, 73.5]


@pytest.mark.parametrize("by", [JOIN, f'date = "EXAMDATE"\n{JOIN}date = "EXAMDATE"'])
def test_ravlt_summaries_come_from_neurobat(tmp_path, by):
    names = ["RAVLT_immediate", "RAVLT_learning", "RAVLT_forgetting", "RAVLT_perc_forgetting"]
    read = cohort(
        tmp_path,
        adnimerge().drop(columns="RAVLT.learning"),
        ids='"RID"',
        participants=BASELINE + by,
        targets=str(names)[1:-1],
        NEUROBAT=neurobat(),
    )
    np.testing.assert_array_equal(
        read.table.loc[["2", "3", "41", "10002"], names],
        [[35, -1, -4, -80], [np.nan, 4, 6, 75], [4, -1, 0, np.nan], [36, 5, 5, 50]],
    )


def test_a_list_of_scans_joins_by_ptid_and_screening_visit(tmp_path):
    scans = pd.DataFrame({"PTID": ["011_S_0002", "011_S_10002"], "VISCODE2": "scmri"})
    settings = {"ids": '"PTID"', "targets": '"RAVLT_immediate"', "NEUROBAT": neurobat()}
    read = cohort(tmp_path, scans, participants=JOIN, **settings)
    assert list(read.table["RAVLT_immediate"]) == [35, 36]
    typed_in = f'date = "Scanned"\n{JOIN}date = "USERDATE"'
    scans["Scanned"] = "2015-05-25"
    assert "USERDATE is when" in refusal(tmp_path, scans, participants=typed_in, **settings)


def dxsum(column):
    table = adnimerge().assign(
        DX=lambda t: t["DX"].mask((t["RID"] == 6001) & t["DX"].isna(), "MCI")
    )
    codes = table["DX"].map({"CN": 1, "MCI": 2, "Dementia": 3}).fillna(-4)
    if column == "DXCHANGE":
        before = codes.groupby(table["RID"]).shift()
        codes = codes.mask((before == 1) & (codes == 2), 4).mask((before == 2) & (codes == 3), 5)
    return pd.DataFrame({"RID": table["RID"], "VISCODE2": table["VISCODE"], column: codes})


@pytest.mark.parametrize("column", [None, "DIAGNOSIS", "DXCURREN", "DXCHANGE"])
def test_conversion_comes_from_the_whole_history(tmp_path, column):
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='"RID"',
        participants=BASELINE,
        targets='"conversion"',
        more='[conversion]\nvisits = "visits.csv"',
        visits=(dxsum(column) if column else adnimerge())[::-1],
    )
    assert read.classes == {"conversion": ("stable", "progressive")}
    assert read.labels("conversion").to_dict() == LABELS
    assert reasons(read) == {
        "41": "no conversion label: not MCI at baseline",
        "512": "no conversion label: followed for less than 36 months",
    }
    history = read.visits[read.visits["person"] == "2"]
    assert list(history["months"]) == [0, 12, 36]
    assert list(history["diagnosis"]) == ["MCI", "MCI", "dementia"]


def test_only_the_baseline_row_is_labelled(tmp_path):
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='["PTID", "VISCODE"]',
        participants='person = "PTID"',
        features='table = "people.csv"\ncolumns = "ABETA"',
        more='[conversion]\nvisits = "people.csv"',
    )
    labelled = read.table["conversion"].dropna().to_dict()
    assert labelled == {f"011_S_{int(rid):04}_bl": label for rid, label in LABELS.items()}
    assert list(read.visits.loc[read.visits["person"] == "011_S_0002", "MMSE"]) == [29, 28, 26]


def test_a_history_in_a_clinics_own_words(tmp_path):
    visits = pd.DataFrame(
        {
            "Patient": ["a", "a", "b", "b"],
            "Seen": ["15.01.2015", "15.01.2016", "01.02.2015", "01.03.2018"],
            "State": ["aMCI", "Alzheimer", "aMCI", "amci"],
        }
    )
    settings = '[conversion]\nvisits = "visits.csv"\nperson = "Patient"\ndate = "Seen"\n'
    settings += 'diagnosis = "State"\nmci = "aMCI"\n'
    table = pd.DataFrame({"ID": ["A", "B"]})
    files = {"visits": visits, "measures": measures("AB"), "targets": '"conversion"'}
    assert "what 'Alzheimer'" in refusal(tmp_path, table, more=settings, **files)
    read = cohort(tmp_path, table, more=settings + 'dementia = "Alzheimer"', **files)
    assert read.table["conversion"].to_dict() == {"A": 1, "B": 0}
    np.testing.assert_allclose(read.visits["months"], [0, 12, 0, 37], atol=0.1)


def test_baseline_overrules_screening_and_the_first_of_two_sittings_counts(tmp_path):
    screening = pd.DataFrame({"RID": [2], "VISCODE2": "sc", "DIAGNOSIS": 1})
    again = neurobat()[-1:].assign(EXAMDATE="2010-03-01", AVTOT1=15)
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='"RID"',
        participants=BASELINE + JOIN,
        targets='"RAVLT_immediate"',
        more='[conversion]\nvisits = "visits.csv"',
        visits=pd.concat([screening, dxsum("DIAGNOSIS")]),
        NEUROBAT=pd.concat([again, neurobat()]),
    )
    assert read.table.loc["2", "conversion"] == "progressive"
    assert read.table.loc["10002", "RAVLT_immediate"] == 36


def segmentations():
    table = measures(list(COURSES), ["ST24TA", "ST29SV", "ST10CV"], id_column="RID")
    archive = {"LONIUID": range(80, 86), "LONISID": range(20, 26), "SITEID": 11, "HAS_QC_ERROR": 0}
    return table.assign(
        VISCODE2="sc", OVERALLQC=["Fail", "Fail", "Partial", *["Pass"] * 3], **archive
    )


def test_freesurfer_tables_lose_their_archive_ids_and_failed_scans(tmp_path):
    again = segmentations()[:1].assign(OVERALLQC="Pass", ST24TA=3.21)
    files = {"ids": '"PTID"', "participants": BASELINE}
    read = cohort(tmp_path, adnimerge(), measures=pd.concat([segmentations(), again]), **files)
    assert list(read.tables["set"]) == ["ST24TA", "ST29SV"]
    assert read.tables["set"].loc["011_S_0002", "ST24TA"] == 3.21
    assert reasons(read) == {"011_S_0003": "OVERALLQC is Fail in measures.csv"}
    wanted = 'table = "measures.csv"\nwhere = { OVERALLQC = ["Pass", "Partial", "Fail"] }'
    assert (
        len(cohort(tmp_path, adnimerge(), features=wanted, measures=segmentations(), **files).table)
        == 6
    )


def test_demographics_hold_at_every_visit_but_scores_do_not(tmp_path):
    entry = pd.DataFrame({"RID": list(COURSES), "VISCODE2": "sc", "VISDATE": "2010-01-05"})
    form = entry.assign(PTEDUCAT=range(10, 16), USERDATE="2015-05-25")
    joins = JOIN + JOIN.replace("NEUROBAT", "PTDEMOG")
    later_phase = form[:1].assign(VISCODE2="m36", VISDATE="2013-01-05", PTEDUCAT=20)
    read = cohort(
        tmp_path,
        adnimerge(),
        ids='["RID", "VISCODE"]',
        participants=f'person = "RID"\neducation = "PTEDUCAT"\n{joins}',
        features='table = "people.csv"\ncolumns = "ABETA"',
        PTDEMOG=pd.concat([later_phase, form]),
        NEUROBAT=entry.assign(AVTOT1=5),
    )
    assert list(read.table.loc[["2_bl", "2_m36", "3_m12"], "PTEDUCAT"]) == [10, 10, 11]
    assert read.table["AVTOT1"].count() == 6


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("DIAGNOSIS", {1: "CN", 2: "MCI", 3: "Dementia"}),
        ("DIAGNOSIS", {1: "CN", 2: "MCI", 3: "DEM"}),
        (
            "DXCHANGE",
            {
                1: "Stable: NL",
                2: "Stable: MCI to MCI",
                3: "Stable: Dementia",
                4: "Conversion: NL to MCI",
                5: "Conversion: MCI to Dementia",
            },
        ),
    ],
)
def test_diagnoses_in_words(tmp_path, column, words):
    visits = dxsum(column)
    visits[column] = visits[column].map(words)
    study = {"targets": '"conversion"', "more": '[conversion]\nvisits = "visits.csv"'}
    read = cohort(tmp_path, adnimerge(), ids='"RID"', participants=BASELINE, visits=visits, **study)
    assert read.labels("conversion").to_dict() == LABELS


def test_totscore_is_adas11():
    assert known_score("TOTSCORE").name == "ADAS11" and gives_away("TOTSCORE", "TOTAL13")
    assert known_score("tot_score") is None
