import numpy as np
import pytest
from upath import UPath

from cogvox.storage.run.units import (
    DamagedUnits,
    Series,
    discard_damaged,
    prune_units,
    unit_folder,
)


def units(span):
    index = np.asarray(span)
    return {"index": index, "maps": index[:, None, None] * np.ones((1, 2, 5))}


@pytest.fixture
def series(tmp_path):
    series = Series(unit_folder(UPath(tmp_path), "abc") / "repeat")
    for span in (range(5), range(3, 10), range(4, 6), range(20, 22)):
        series.write(units(span))
    return series


def indices(series, count):
    return [index for block in series.blocks(count) for index in block["index"].tolist()]


def test_overlapping_files_give_each_unit_once(series):
    assert indices(series, 10) == [*range(10)]
    assert indices(series, 7) == [*range(7)]
    assert [maps.tolist() for maps in series.maps(6)] == [[[i] * 5] * 2 for i in range(6)]
    assert indices(series, 0) == []


def test_a_gap_is_not_passed_over(series):
    with pytest.raises(DamagedUnits, match="gone"):
        indices(series, 21)


def test_damage_anywhere_in_a_file_is_harmless_or_deletes_it(tmp_path):
    series = Series(UPath(tmp_path))
    series.write(units(range(2)))
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(len(whole))]
    for content in (b"", whole[:-30], *flipped):
        file.write_bytes(content)
        try:
            index, maps = np.array(indices(series, 2)), np.vstack([*series.maps(2)])
        except DamagedUnits:
            assert not file.exists()
        else:
            assert index.tolist() == [0, 1] and maps.tolist() == [[i // 2] * 5 for i in range(4)]


def test_all_damaged_files_can_be_discarded_at_once(series):
    for file in sorted(series.path.iterdir())[1:]:
        file.write_bytes(b"rot")
    discard_damaged(series.path.parent)
    assert series.spans() == [range(5)]


def test_pruning_spares_what_is_kept(series, tmp_path):
    Series(unit_folder(UPath(tmp_path), "stale") / "repeat").write(units(range(1)))
    prune_units(UPath(tmp_path), {"abc"})
    assert {path.name for path in (tmp_path / "units").iterdir()} == {"abc"}
