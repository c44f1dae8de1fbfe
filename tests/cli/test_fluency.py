import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.errors import CogvoxError, InputError

LISTS = """id,task,words
007,animals,"dog, girafe, dear, carrot, dogs"
007,f,
008,animals,"cat, dear, lion, tiger"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists.csv").write_text(LISTS)
    return tmp_path


def run(options="--scores raw", *, lists="lists.csv", out="scores.csv"):
    arguments = ["fluency", lists, "--out", out, *options.split()]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return table(out).set_index("id"), result.output


def table(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def test_scores_and_review():
    scores, _ = run("")
    assert scores.shape == (2, 126)
    assert scores.loc["007", "animals_raw":"animals_repetitions"].tolist() == ["2", "2", "1"]
    assert scores["f_raw"].tolist() == ["0", ""]
    review = table("scores_review.csv").query("id == '007'")
    assert review[["typed", "scored_as", "label", "suggestion"]].to_numpy().tolist() == [
        ["girafe", "giraffe", "correct", ""],
        ["dear", "dear", "intrusion", "deer"],
        ["carrot", "carrot", "intrusion", "parrot"],
        ["dogs", "dog", "repetition", ""],
    ]


def test_decisions_are_applied_and_never_lost(folder):
    run()
    review = table("scores_review.csv").assign(comment="")
    review.loc[review["typed"] == "girafe", ["count_as", "comment"]] = ["intrusion", "unclear"]
    review.loc[len(review)] = pd.Series({"typed": "dear", "read_as": "deer"})
    review.to_csv("scores_review.csv", index=False, sep=";")
    with pytest.raises(InputError, match="holds decisions"):
        run()
    for _ in range(2):
        scores, _ = run("--scores raw --overrules scores_review.csv")
        assert scores["animals_raw"].tolist() == ["2", "4"]
    assert "unclear" in table("scores_review.csv")["comment"].tolist()
    assert [file.name for file in folder.glob("edited*/*")] == ["scores_review.csv"]
    assert ";" in (folder / "edited/scores_review.csv").read_text()


@pytest.mark.parametrize("name", ["scores.csv", "scores_review.csv"])
def test_only_its_own_unchanged_files_are_replaced(folder, name):
    run()
    run()
    (folder / name).write_text(edited := (folder / name).read_text() + "my note\n")
    with pytest.raises(InputError, match=f"already holds '{name}'"):
        run()
    assert (folder / name).read_text() == edited


def test_faulty_and_stale_decisions_are_reported(folder):
    run()
    with pytest.raises(InputError, match="holds no decisions"):
        run("--overrules scores_review.csv")
    (folder / "own.csv").write_text("id,typed,count_as\n007,dear,corect\n")
    with pytest.raises(InputError, match=r"row 2.*Did you mean 'correct'"):
        run("--overrules own.csv")
    (folder / "own.csv").write_text("id,typed,count_as\n007,dear,correct\n7,dear,correct\n")
    scores, output = run("--scores raw --overrules own.csv")
    assert scores["animals_raw"].tolist() == ["3", "3"] and "1 overrules match no entry" in output


def test_a_scheme_and_spellings_of_ones_own(folder):
    (folder / "scheme.csv").write_text("# mine\nBig,lion\nBig,tiger\nShy,deer\nShy,cat\n")
    (folder / "spell.csv").write_text("deer,dear\n")
    scores, _ = run("--scheme animals=scheme.csv --spellings animals=spell.csv --task animals")
    assert scores.loc["008", ["animals_raw", "animals_switching"]].tolist() == ["4", "1"]


def test_a_reference_fixes_a_persons_scores(folder):
    (folder / "one.csv").write_text("\n".join(LISTS.splitlines()[::3]))
    everyone, _ = run("--task animals")
    alone, _ = run("--task animals --reference lists.csv", lists="one.csv")
    assert alone.loc["008"].tolist() == everyone.loc["008"].tolist()


def test_a_missing_extra_gives_the_install_line_and_spares_the_raw_scores(monkeypatch):
    for package in ("gruut_lang_en", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(CogvoxError, match=r'pip install "\.\[fluency\]"'):
        run("")
    assert run()[0]["animals_raw"].tolist() == ["2", "3"]


def test_an_unreachable_hub_spares_the_other_scores(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    scores, output = run("")
    assert "could not be fetched" in output and "--model-folder" in output
    assert scores.at["008", "animals_semantic_radius"] == ""
    assert float(scores.at["008", "animals_orthographic_radius"]) > 0


@pytest.mark.parametrize(
    ("options", "out", "message"),
    [
        ("", "lists.csv", "would replace an input"),
        ("", "scores.xlsx", "expected the name of a .csv"),
        ("--task vegetables", "scores.csv", "no task 'vegetables'; they have animals, f"),
        ("--scheme scheme.csv", "scores.csv", "animals=scheme.csv"),
    ],
)
def test_bad_options(options, out, message):
    with pytest.raises(InputError, match=message):
        run(options, out=out)


def test_norms_and_pages(folder):
    (folder / "people.csv").write_text("ID,Age,Sex,Educ\n007,70,2,16\n008,45,1,12\n")
    options = "--scores raw --participants people.csv --pages pages"
    with pytest.raises(InputError, match="Say which is female"):
        run(options)
    scores, _ = run(f"{options} --female 2")
    assert float(scores.at["007", "animals_z"]) == pytest.approx((2 - 21.657) / 5.24)
    assert scores["norms_flags"].tolist() == ["", "age outside 60 to 90 years"]
    page = (folder / "pages/007.html").read_text("utf-8")
    assert "spelling corrected: “girafe”" in page and "−3.75" in page
    assert "age outside" in (folder / "pages/008.html").read_text("utf-8")


def test_norms_from_ones_own_controls(folder):
    animals = ["emu", "owl", "yak", "eel", "bee"]
    lists = [f"P{n},{';'.join(animals[: 3 + n % 3])}" for n in range(15)]
    (folder / "lists.csv").write_text("\n".join(["id,animals", *lists, "X1,emu;owl"]))
    people = [f"P{n},CN" for n in range(15)]
    (folder / "people.csv").write_text("\n".join(["id,group", *people, "X1,MCI"]))
    scores, _ = run("--scores raw --participants people.csv --controls group=CN")
    assert float(scores.at["X1", "animals_control_centile"]) == pytest.approx(1.9, abs=0.05)
    with pytest.raises(InputError, match="at least 15 controls"):
        run("--scores raw --participants people.csv --controls group=MCI")
    with pytest.raises(InputError, match="need age, sex and years of education"):
        run("--scores raw --participants people.csv")
