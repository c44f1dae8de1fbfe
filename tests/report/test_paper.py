"""What a paper needs: one primary answer, numbers that equal their files, and a safe export."""

import base64
import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from cogvox import open_results
from cogvox.errors import InputError
from cogvox.report.cohort_table import cohort_rows
from cogvox.report.names import Names
from cogvox.report.page import ReportFigure
from cogvox.report.run import Run
from cogvox.report.small_groups import hidden_groups
from cogvox.report.summary import answers
from cogvox.report.weights import weight_blocks
from cogvox.storage.run.export import export
from cogvox.study.analysis import LABELS
from cogvox.study.settings import Study
from tests.report.studies import MAPS, SCORE, SECRET, STAGE

NUMBER = re.compile(r"(?<![\w.])(< )?(-?\d[\d,]*\d|-?\d)(\.\d+)?(%?)(?![\w.]\w)")


@pytest.fixture(scope="module")
def page(private):
    return BeautifulSoup((private / "report.html").read_text(), "html.parser")


@pytest.fixture(scope="module")
def exported(private, tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "shared.zip"
    notes = export(private, file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}, " ".join(notes)


def csv(files, name):
    return pd.read_csv(io.BytesIO(files[f"{name}.csv"]))


def unmatched(text, *tables):
    """The numbers in a text that are no rounding of any in the tables."""
    values = np.concatenate([t.select_dtypes("number").to_numpy(float).ravel() for t in tables])
    lacking = []
    for below, whole, decimals, percent in NUMBER.findall(text):
        shown, scale = float((whole + decimals).replace(",", "")), 100 if percent else 1
        step = 10.0 ** -max(len(decimals) - 1, 0)
        found = values < shown if below else np.abs(scale * values - shown) <= 0.5001 * step
        lacking += [] if found.any() else [whole + decimals]
    return lacking


def rows_named(table, run, heading, title, cells):
    """Of a CSV file, only those that a row of the page names."""
    text = [title.rpartition(": ")[2], *cells]
    for column, label in (
        ("group", run.names.group),
        ("term", run.names.group),
        ("region", str),
        ("id", str),
        ("characteristic", str),
        ("feature_name", str),
    ):
        if column in table and (named := table[column].astype(str).map(label).isin(cells)).any():
            table = table[named]
    if "model" not in table:
        return table
    targets = [own for own in run.targets if heading.startswith(run.names.of(own))] or run.targets
    analyses = [own for own in run.analyses if own.target in targets]
    named = [own for own in analyses if run.label(own) in text[:2]] or analyses
    return table[table.set_index(list(LABELS)).index.isin([own.labels for own in named])]


def differing(folder, html):
    """Each table's numbers that its CSV files do not have in the rows that it names."""
    run, page, count = (
        Run(open_results(folder / "results.zarr")),
        BeautifulSoup(html, "html.parser"),
        0,
    )
    for block in page.select(".tabulated, details:not(.more)"):
        title = block.select_one(".table-title, summary").text
        sources = [pd.read_csv(folder / link["href"]) for link in block.select(".file")]
        heading = block.find_previous(["h2", "h3"])
        if title.startswith("Hazard ratios"):  # the score's is stored as its logarithm
            sources[1][["value", "ci_low", "ci_high"]] = np.exp(
                sources[1][["value", "ci_low", "ci_high"]].clip(upper=99)
            )
        if title.startswith("90% intervals"):
            sources[0]["its_width"] = sources[0].eval("diagnosis_high - diagnosis_low")
        if title.startswith("Repeatedly missed"):
            sources[0]["hazard"] = np.exp(sources[0]["predicted"])
        if title.startswith("Why each"):
            sources = [sources[0].groupby(["reason", "target"]).size().to_frame()]
        for row in block.select("tbody tr") if sources else ():
            names = [cell.text for cell in row.select("td:not(.number)")]
            numbers = " ".join(cell.text for cell in row.select("td.number"))
            own = [
                rows_named(t, run, heading.text if heading else "", title, names) for t in sources
            ]
            count += len(NUMBER.findall(numbers))
            if lacking := unmatched(numbers, *own):
                yield title, names, lacking
    assert count > 100


def test_every_number_in_a_table_equals_its_csv(private, finished):
    for folder in (private, finished.images.folder, finished.converters.folder):
        assert not list(differing(folder, (folder / "report.html").read_text()))


def test_that_check_notices_one_wrong_digit(private):
    html, r = (private / "report.html").read_text(), Run(open_results(private))
    value = r.metric(r.primary, "mae")["value"]
    assert list(differing(private, html.replace(f">{value:.2f} [", f">{value + 0.01:.2f} [")))


def test_the_numbers_of_the_answer_and_of_the_figures_equal_their_csv(private, page):
    metrics, comparisons = (pd.read_csv(private / f"{n}.csv") for n in ("metrics", "comparisons"))
    own = [
        table.query("target == @SCORE")
        for table in (metrics.query("group.str.contains('all|within')"), comparisons)
    ]
    answer = page.select_one(".answer").text
    assert len(NUMBER.findall(answer)) > 15 and not unmatched(answer, *own)
    lines = [text for text in page.select("figure svg text") if re.search(r"\[|AUC \d", text.text)]
    everyone = metrics.query("group == 'all'")[["value", "ci_low", "ci_high"]]
    lines = [
        text.text.rpartition("bootstraps:")[2]
        for text in lines
        if not text.find_parent("figure")["id"].startswith("roc__stage")
    ]
    assert len(lines) > 30 and not unmatched(" ".join(lines), everyone)
    flow = " ".join(text.text for text in page.select("#flow svg text"))
    assert not unmatched(flow, pd.read_csv(private / "flow.csv"))


def test_the_flow_accounts_for_everyone(private):
    flow = (
        pd.read_csv(private / "flow.csv").fillna("").set_index(["step", "target", "reason"])["rows"]
    )
    assert flow["considered", "", ""] == 140 and flow["left out", "", "lacks some features"] == 1
    assert flow["analysed", SCORE, ""] == 138 and flow["analysed", "dementia", ""] == 139


def test_the_primary_analysis_alone_heads_the_page(page):
    [answer] = page.select(".answer")
    assert answer.b.text.startswith(f"{SCORE} from {MAPS}")
    others = page.select_one("header table").select("tbody td:first-child")
    assert [cell.text for cell in others] == ["impaired", STAGE, "dementia"]
    assert "events are too few: 39 of 139" in page.header.text


def test_labels_and_units_replace_the_data_s_own(page):
    for note in page.find_all("p", string=re.compile("^Note:")):
        note.decompose()  # they are about the files
    assert "Telling impaired = yes from impaired = no" in page.text and "TRUE" not in page.text
    assert " words on average" in page.text and "Sex: women" in page.text
    assert "age at the scan" in page.text and not re.search(r"\bAge\b|Sex: F", page.text)


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"labels": {"MMSEE": "x"}}, "Did you mean 'MMSE'"),
        ({"units": {"Height": "cm"}}, r"\[units\] names 'Height'"),
        ({"value_labels": {"MMSE": {"1": "x", "2": "x"}}}, "gives 'x' to several"),
        (
            {"analysis": {"targets": "MMSE", "primary": {"features": "gm"}}},
            "primary.features names",
        ),
    ],
)
def test_a_slip_in_the_new_keys_is_refused(section, problem):
    study = dict(participants=dict(table="p.csv", id="ID"), features={"X": {"table": "x.csv"}})
    [found] = Study.model_validate(study | {"analysis": {"targets": "MMSE"}} | section).conflicts()
    assert re.search(problem, found)


def test_each_target_has_a_viewer_and_the_checklist_tells_what_ran(private, page):
    assert len(page.select("iframe")) == 4
    items = pd.read_csv(private / "tripod.csv").set_index("item")
    assert {int(item.rstrip("abcdefg")) for item in items.index} == set(range(1, 28))
    assert "3 folds and 2 repeats" in items.at["12a", "from_the_run"]
    assert "Sex and Site" in items.at["14", "from_the_run"]
    assert items.at["17", "status"] == "For the author"


def files_named(html):
    page = BeautifulSoup(html, "html.parser")
    links = {link["href"] for link in page.select("a[href]") if link["href"][0] != "#"}
    return links | set(re.findall(r"\w+\.csv", page.text)) - {"people.csv"}


def test_every_file_that_a_page_names_was_written(private, finished, exported):
    for folder in (private, finished.images.folder, finished.converters.folder):
        named = files_named((folder / "report.html").read_text())
        assert len(named) > 10 and all((folder / name).exists() for name in named)
    assert files_named(exported[0]["report.html"]) <= exported[0].keys()


def unpacked(content):
    """And all that is compressed or encoded within it."""
    yield (content := gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
    for code in re.findall(rb"base64,([\w+/=\s]+)", content):
        yield base64.b64decode(code + b"==")


def test_an_export_holds_no_id_label_or_path(private, exported):
    files, notes = exported
    assert {"report.html", "methods.txt", "metrics.csv", "figures/flow.svg"} <= files.keys()
    assert sum(name.startswith("maps/") for name in files) == len(list(private.glob("maps/*")))
    for name, content in files.items():
        for part in (name.encode(), *unpacked(content)):
            assert SECRET.lower().encode() not in part.lower(), name
            assert private.parent.name.encode() + b"/" not in part, name
    assert f"{SECRET}-site0 is 'site A'" in notes and "DX=AD" in notes and "Sex" not in notes
    assert SECRET in (private / "report.html").read_text()


def test_an_export_shows_no_person_and_no_small_group(private, exported):
    files, _ = exported
    assert not [n for n in files if re.search("scatter|montage|outliers|misses|predictions|npz", n)]
    counts = ["n", "people", "count", "at_risk"]
    for name in (name.removesuffix(".csv") for name in files if name.endswith(".csv")):
        table = csv(files, name)
        assert not {"id", "min", "max"} & set(table)
        sizes = table.filter(counts).to_numpy(float)
        assert not ((sizes > 0) & (sizes < 5)).any(), name
    assert "fewer than 5" in csv(files, "flow")["rows"].tolist()
    # Those of the rare diagnosis would follow by subtraction, if the next rarest were there.
    shown = csv(files, "metrics").groupby("group")["metric"].agg(set)
    assert "mae" in shown["DX=CN"] and "site D" not in " ".join(shown.index)
    assert shown["DX=AD"] <= {"r", "auc", "concordance", "auc_at_4"}
    compared = csv(files, "subgroups").groupby("column")["metric"].agg(set)
    assert "mae" in compared["Sex"] - compared["Site"] and "r" in compared["Site"]
    assert list(csv(files, "cohort")["group"].unique()) == [
        "Everyone",
        "CN",
        "MCI",
        "AD and others",
    ]
    ours, theirs = csv(files, "metrics"), pd.read_csv(private / "metrics.csv")
    np.testing.assert_array_equal(*(own.query("group == 'all'")["value"] for own in (ours, theirs)))


@pytest.mark.parametrize(
    ("sizes", "everyone", "hidden"),
    [([50, 5], 55, []), ([50, 30, 4], 84, [2, 1]), ([50, 3, 3], 56, [1, 2]), ([50, 30], 81, [1])],
)
def test_no_subtraction_gives_a_small_group(sizes, everyone, hidden):
    assert hidden_groups(pd.Series(sizes), everyone).tolist() == hidden


def test_an_export_replaces_no_file_of_the_user(private, tmp_path):
    (file := tmp_path / "mine.zip").write_bytes(b"mine")
    with pytest.raises(InputError, match="not as cogvox wrote it"):
        export(private, file)
    with pytest.raises(InputError, match="holds no results"):
        export(tmp_path, tmp_path / "new.zip")
    assert file.read_bytes() == b"mine"


def test_a_label_is_for_the_name_that_it_spells():
    study = dict(
        participants=dict(table="p.csv", id="ID", age="Age"), features={"X": {"table": "x"}}
    )
    study |= dict(analysis={"targets": "MMSE"}, corrections={"age": {"confounds": "Age"}})
    names = Names(Study.model_validate(study | {"labels": {"age": "ageing", "mmse": "score"}}))
    assert list(map(names.of, ["Age", "age", "MMSE"])) == ["Age", "ageing", "score"]
    assert (
        names.within("For MMSE, the correction age ran.") == "For score, the correction ageing ran."
    )


def test_a_corrected_primary_analysis_leads_the_figures(finished):
    results = finished.images.results.copy()
    results.attrs["study"] = results.attrs["study"].replace(
        '"correction":"none"', '"correction":"age"'
    )
    run = Run(results)
    assert "with Age removed" in next(answers(run))[0]
    maps = [
        own.name
        for own in weight_blocks(run, finished.images.spaces)
        if isinstance(own, ReportFigure)
    ]
    assert maps[0].endswith("__age__gaussian_process")


def test_many_scans_of_two_people_are_still_a_small_group(private):
    run = Run(open_results(private), is_shared=True)
    people = run.participants
    is_ad = people["diagnosis"] == "AD"
    people["person"] = np.where(is_ad, people["sex"], people.index)
    assert set(cohort_rows(run)["group"]) == {"Everyone", "CN", "MCI", "Others"}
