import csv
import datetime as dt
import io
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cogvox.errors import InputError
from cogvox.storage.tables import reading as tables
from cogvox.storage.tables.reading import read_table, require_columns

CLEAN = "ID,Name,Score\n007,Zoé,1234.5\n012,Bo,\n112,Cy,0.5\n"
EXPECTED = {
    "ID": ["007", "012", "112"],
    "Name": ["Zoé", "Bo", "Cy"],
    "Score": ["1234.5", "", "0.5"],
}
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").encode(),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "title": f"Memory clinic, 2020\n\n{CLEAN}".encode(),
    "separator line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "total": f"{CLEAN}Total,,1235\n".encode(),
    "header again": CLEAN.replace("012", "ID,Name,Score\n012").encode(),
    "decomposed accent": CLEAN.replace("é", "e\u0301").encode(),
    **{na: CLEAN.replace("Bo,", f"Bo,{na}").encode() for na in ("N/A", "n/a", "#N/A", "NA", ".")},
}


def read(folder, content, name="table.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, **options)


@pytest.mark.parametrize("expect", [(), ("id", "score")])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_read_alike(tmp_path, form, expect):
    assert read(tmp_path, SAVED[form], expect=expect).fillna("").to_dict("list") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("minus", "−–")
def test_signs_beyond_ascii_are_read_as_written(tmp_path, encoding, minus):
    lines = "".join(f"P{i:02},{minus}0.0{i},≥{i}\n" for i in range(14))
    table = read(tmp_path, f"ID,Aβ,ε4\n{lines}".encode(encoding))
    assert table.iloc[3].to_dict() == {"ID": "P03", "Aβ": "-0.03", "ε4": "≥3"}


def test_empty_last_cells_may_be_left_out_where_nothing_can_have_moved(tmp_path):
    notes = read(tmp_path, "ID,a,Note\nS1,1,seen twice\nS2,4\n")
    assert notes.fillna("").to_numpy().tolist()[1] == ["S2", "4", ""]
    scores = read(tmp_path, "ID,Sex,MMSE\nS1,F,29\nS2,F\n")
    assert scores.fillna("").to_numpy().tolist()[1] == ["S2", "F", ""]


def test_rows_that_are_passed_over_are_named(tmp_path):
    read(tmp_path, "ID,x\nS1,1\nID,x\nS2,2\nTotal,3\n", notes=(notes := []))
    assert "(2): row 3, 5." in notes[0]


def test_spss_and_stata_files_keep_their_declared_missing_codes(tmp_path):
    table = pd.DataFrame({"ID": ["007", "012", "112"], "Score": [1234.5, 99, 2]})
    pyreadstat.write_sav(table, tmp_path / "t.sav", missing_ranges={"Score": [99]})
    table.to_stata(tmp_path / "t.dta", write_index=False)
    dot_a = struct.pack("<Q", 0x7FE0010000000000)  # Stata's `.a`
    content = (tmp_path / "t.dta").read_bytes()
    (tmp_path / "t.dta").write_bytes(content.replace(struct.pack("<d", 99), dot_a))
    for name in ("t.sav", "t.dta"):
        found = read_table(tmp_path / name).fillna("").to_dict("list")
        assert found == {"ID": ["007", "012", "112"], "Score": ["1234.5", "", "2"]}


def test_an_old_excel_file(tmp_path):
    records = [(0x09, struct.pack("<HH", 2, 0x10))]  # BIFF2: a sheet starts
    for r, row in enumerate([["ID", "Score"], ["007", 29.0], ["012", 0.5]]):
        for c, cell in enumerate(row):
            place = struct.pack("<HH3x", r, c)
            if isinstance(cell, str):
                records.append((0x04, place + bytes([len(cell)]) + cell.encode()))
            else:
                records.append((0x03, place + struct.pack("<d", cell)))
    content = b"".join(struct.pack("<HH", k, len(v)) + v for k, v in [*records, (0x0A, b"")])
    found = read(tmp_path, content, "t.xls").to_dict("list")
    assert found == {"ID": ["007", "012"], "Score": ["29", "0.5"]}


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_the_sheet_with_the_expected_columns_is_read(tmp_path):
    data = [["Title"], [], ["ID", "Seen", "Score"], ["007", dt.datetime(2020, 2, 1), 29.0]]
    table = read(tmp_path, workbook([["Notes"], ["None"]], data), "t.XLSX", expect=["ID"])
    assert table.to_dict("index") == {4: {"ID": "007", "Seen": "2020-02-01", "Score": "29"}}


def test_r_row_names_and_repeated_headings_are_named_by_position(tmp_path):
    table = read(tmp_path, "x,x,y\nS1,1,2,0\nS2,3,4,0\n")
    assert list(table) == ["(column 1)", "x (column 2)", "x (column 3)", "y"]
    with pytest.raises(InputError, match="no column 'x'"):
        require_columns(table, ["x"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "ID,Score\n", "no rows"),
        ("t.csv", "ID,Score\nS1,2\nS2,2,5\nS3,1\n", "row 3: 3 cells under 2 headings"),
        ("t.csv", 'ID,Note\nS1,"open\nS2,fine\nS3,fine\n', "quote"),
        ("t.xlsx", "ID,Score\nS1,2\n", "not a readable workbook"),
        ("t.rds", "", "Save the table as .csv or .xlsx"),
        ("t.sav", "ID,Score\nS1,2\n", "not a readable SPSS file"),
        ("t.dta", "ID,Score\nS1,2\n", "not a readable Stata file"),
        ("t.xls", "ID,Score\nS1,2\n", "not a readable workbook"),
        ("t.csv", "ID,a,b\nS1,1,2\nS2,4\nS3,5,6\n", r"row 3 \('S2'\): 2 cells under 3 headings"),
        ("t.csv", "ID,a,b,Note\nS1,1,2,\nS2,4,\nS3,5,6,x\n", r"row 3 \('S2'\): 3 cells"),
    ],
)
def test_broken_files_are_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name, expect=["ID"])


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    read(tmp_path, CLEAN)
    with pytest.raises(InputError, match=r"Did you mean 'table\.csv'"):
        read_table(tmp_path / "tabel.csv")


def repacked(edit):
    original = zipfile.ZipFile(io.BytesIO(workbook([["ID", "x"], ["S1", 1]])))
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name in original.namelist():
            part = original.read(name)
            packed.writestr(name, edit(part) if name.endswith("sheet1.xml") else part)
    return content.getvalue()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda xml: xml + b" " * 20_000_000, "unpacks to"),
        (lambda xml: xml.replace(b'<row r="2"', b'<row r="2000000000"'), "over the limit"),
        (lambda xml: b'<!DOCTYPE w [<!ENTITY a "aaaa">]>' + xml, "not a readable workbook"),
    ],
)
def test_workbook_bombs_are_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, repacked(edit), "t.xlsx")


def test_oversized_tables_are_refused_before_they_are_built(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as sparse:
        sparse.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="the limit is"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, "a,b\n" * (tables.MAX_ROWS + 1))
    with pytest.raises(InputError, match="over the limit"):  # short rows would be padded
        read(tmp_path, ",".join(f"c{i}" for i in range(5000)) + "\n1,2" * 5000)


TEXT = st.text('abcXYZ09éøß漢я,;|\t"=<>@ ', max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("ID", "Note"), *rows])
    table = read(tmp_path_factory.getbasetemp(), text.getvalue(), expect=["ID", "Note"])
    assert list(map(tuple, table.to_numpy())) == rows


@given(st.lists(st.floats(-1e7, 1e7), min_size=1, max_size=6), st.booleans())
def test_decimal_commas_give_the_same_numbers(tmp_path_factory, values, grouped):
    written = [format(value, ",.2f" if grouped else ".2f") for value in values]
    cells = [cell.translate(str.maketrans(",.", ".,")) for cell in written]
    table = read(tmp_path_factory.getbasetemp(), "ID;x\n" + "".join(f"S;{c}\n" for c in cells))
    np.testing.assert_allclose(table["x"].astype(float), values, atol=0.0051)


@given(st.binary(max_size=200) | st.text('a1,;"\n\r\t\x00 ', max_size=60))
@example("NA\nNA\n")
def test_anything_gives_a_table_or_a_plain_refusal(tmp_path_factory, content):
    try:
        table = read(tmp_path_factory.getbasetemp(), content)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert isinstance(table, pd.DataFrame) and table.columns.is_unique
