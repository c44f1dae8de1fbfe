import pandas as pd

from cogvox.preprocessing.coding import Coding


def test_a_rare_label_is_no_reference_for_hazard_ratios():
    table = pd.DataFrame({"APOE": ["22", *["33"] * 7, "34", "34"], "Sex": [*"FFFMMMMMMM"]})
    coding = Coding.of(table, table.columns).with_sound_references(table)
    assert coding.names == ["APOE=22", "APOE=34", "Sex=M"]
