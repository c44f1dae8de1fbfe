import numpy as np
import pandas as pd
import pytest

from cogvox.clinical.conversion import baseline_months, label_conversion
from cogvox.errors import InputError

CODES = {"N": "CN", "M": "MCI", "D": "dementia", "?": np.nan}


def history(text, person="a"):
    """Visits from text like `M0 D12`: a diagnosis and a month each."""
    rows = [(person, float(visit[1:]), CODES[visit[0]]) for visit in text.split()]
    return pd.DataFrame(rows, columns=["person", "months", "diagnosis"])


CASES = [
    ("M0 M12 D24 D36", "progressive", "within", 24, True),
    ("M0 D36", "progressive", "within", 36, True),
    ("M0 ?12 D24 ?36", "progressive", "within", 24, True),
    ("M0 N12 D24", "progressive", "within", 24, True),
    ("?0 M28.4 D64.4", "progressive", "within", 36, True),
    ("M0 M0 M36", "stable", "throughout", 36, False),
    ("M0 ?12 ?36 M60", "stable", "throughout", 60, False),
    ("M0 M24 D48", "unknown", "after", 48, True),
    ("M0 M36 D48", "unknown", "after", 48, True),
    ("M0 D12 D36 M96", "unknown", "reverted from dementia", 96, False),
    ("M0 D12 M18 D24", "unknown", "reverted from dementia", 24, True),
    ("M0 N12 M48", "unknown", "reverted to normal", 48, False),
    ("M0 M35.9", "unknown", "less than", 35.9, False),
    ("M0 M24 ?48", "unknown", "less than", 24, False),
    ("M0", "unknown", "less than", 0, False),
    ("M0 M12 D12", "unknown", "two diagnoses", 12, True),
    ("M0 N0 M48", "unknown", "two diagnoses", 48, False),
]


@pytest.mark.parametrize(("text", "status", "reason", "months", "event"), CASES)
def test_history(text, status, reason, months, event):
    label = label_conversion(history(text)).loc["a"]
    assert (label["status"], label["months"], label["event"]) == (status, months, event)
    assert reason in label["reason"]


def test_row_order_and_other_people_do_not_matter():
    visits = pd.concat(history(case[0], f"p{i:02}") for i, case in enumerate(CASES))
    labels = label_conversion(visits.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(labels, label_conversion(visits))
    assert list(labels["status"]) == [case[1] for case in CASES]


@pytest.mark.parametrize("text", ["N0 M12 D24", "D0 M12", "?0 ?12"])
def test_only_people_who_start_as_mci_are_labelled(text):
    labels = label_conversion(history(text))
    assert labels.empty
    assert list(labels.columns) == ["status", "reason", "months", "event"]


def test_horizon_and_baseline():
    assert label_conversion(history("M0 M24"), horizon=24).loc["a", "status"] == "stable"
    assert baseline_months(history("M12 ?0 M6"))["a"] == 6


def test_all_problems_are_named():
    visits = history("M0 Mnan D24").replace("dementia", "AD")
    with pytest.raises(InputError, match=r"(?s)'AD'.*'a' has a diagnosis but no time"):
        label_conversion(visits)


def test_oasis2(real_data):
    table = pd.read_csv(real_data / "oasis2" / "oasis_longitudinal.csv")
    table = table.assign(
        person=table["Subject ID"],
        months=table["MR Delay"] / (365.25 / 12),
        diagnosis=table["CDR"].map({0: "CN", 0.5: "MCI", 1: "dementia", 2: "dementia"}),
    )
    labels = label_conversion(table)
    assert len(labels) == 52
    for person, status in labels["status"].items():
        cdr = table[table["person"] == person].set_index("MR Delay")["CDR"]
        converted = (cdr.loc[:1095] >= 1).any() and (cdr >= 1).is_monotonic_increasing
        stayed = (cdr == 0.5).all() and cdr.index.max() > 1095
        assert (status == "progressive", status == "stable") == (converted, stayed)
    assert labels["status"].nunique() == 3
