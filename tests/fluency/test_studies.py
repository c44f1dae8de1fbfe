"""Word lists in a study with a row for each event, and in its saved model."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from cogvox.cli.app import app
from cogvox.errors import InputError
from cogvox.prediction.schema import upgraded
from cogvox.storage.cohort.reading import read_cohort
from cogvox.storage.study.file import read_study
from cogvox.tasks.prediction import predict
from tests.prediction.clinic import train

ANIMALS = ["emu", "owl", "yak", "eel", "bee", "fox", "rat", "ant", "cod", "elk", "pig", "hen"]
ROWS = pd.DataFrame(
    [
        (f"P{person}", event, f"scan{person}{number}", 3 + (3 * person + 4 * number) % 10)
        for person in range(12)
        for number, event in enumerate(["baseline_arm_1", "year_1_arm_1"])
    ],
    columns=["record_id", "redcap_event_name", "scan", "said"],
)
BY_EVENT = '["record_id", "redcap_event_name"]'
# The first person has no baseline list, so that the numbering of lists cannot match the rows.
LISTS = pd.DataFrame(
    [(row[1], row[2], "animals", w) for row in ROWS[1:].itertuples() for w in ANIMALS[: row.said]],
    columns=["record_id", "redcap_event_name", "task", "item"],
)
JOINED = LISTS["record_id"] + "_" + LISTS["redcap_event_name"]


def write_study(folder, lists, *, ids=BY_EVENT, keys=""):
    ROWS.assign(MMSE=16 + ROWS["said"]).to_csv(folder / "people.csv", index=False)
    lists.to_csv(folder / "lists.csv", index=False)
    (folder / "study.toml").write_text(
        f'[participants]\ntable = "people.csv"\nid = {ids}\nperson = "record_id"\n'
        f'[features.words]\nfluency = "lists.csv"\nscores = "raw"\n{keys}\n'
        '[analysis]\ntargets = ["MMSE"]\nmodels = ["gaussian_process"]\n'
        "folds = 2\nrepeats = 1\npermutations = 0\nbootstraps = 0\n"
    )
    return folder / "study.toml"


def surplus(study):
    """Each row's count of animals, less the number that was said at its event."""
    cohort = read_cohort(read_study(study))
    assert all(list(row.lists) == ["animals"] for row in cohort.word_lists["words"])
    raw = [row.lists["animals"].scores["raw"] for row in cohort.word_lists["words"]]
    return raw - (cohort.table["MMSE"].astype(float) - 16)


@pytest.mark.parametrize(
    ("ids", "lists"),
    [
        (BY_EVENT, LISTS),
        ('["redcap_event_name", "record_id"]', LISTS),
        (BY_EVENT, LISTS.rename(columns={"record_id": "id", "redcap_event_name": "visit"})),
        (BY_EVENT, LISTS.assign(record_id=JOINED)),
        (BY_EVENT, pd.DataFrame({"id": JOINED, "session": "am", "item": LISTS["item"]})),
        ('"scan"', LISTS),
    ],
)
def test_each_row_gets_its_own_events_lists(tmp_path, ids, lists):
    assert surplus(write_study(tmp_path, lists, ids=ids)).tolist() == [0] * 23


def test_a_list_number_is_not_taken_for_an_event(tmp_path):
    lists = LISTS.rename(columns={"redcap_event_name": "listnum"})
    with pytest.raises(InputError, match="No participant is found"):
        surplus(write_study(tmp_path, lists))
    assert not surplus(write_study(tmp_path, lists, keys='visit_columns = "listnum"')).any()


def test_a_review_file_of_the_command_reaches_the_rows(tmp_path):
    (tmp_path / "review.csv").write_text("id,task,typed,count_as\nP1,animals_2,emu,ignored\n")
    found = surplus(write_study(tmp_path, LISTS, keys='overrules = "review.csv"'))
    assert found[found != 0].to_dict() == {"P1_year_1_arm_1": -1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a study whose lists have headings of their own, and its model."""
    folder = tmp_path_factory.mktemp("events")
    lists = LISTS.set_axis(["Proband", "Messung", "Aufgabe", "Wort"], axis=1)
    keys = (
        'id = "Proband"\nvisit_columns = "Messung"\ntask_column = "Aufgabe"\nword_columns = "Wort"'
    )
    train(write_study(folder, lists, keys=keys), folder / "out").file("words").rename(
        folder / "model.npz"
    )
    return folder


def test_a_model_reads_lists_as_its_study_did_or_by_the_usual_headings(folder, tmp_path):
    LISTS.to_csv(tmp_path / "usual.csv", index=False)
    expected = (16 + ROWS["said"]).set_axis(ROWS["record_id"] + "_" + ROWS["redcap_event_name"])
    for inputs in (folder / "lists.csv", folder / "study.toml", tmp_path / "usual.csv"):
        found = predict(folder / "model.npz", inputs).set_index("id")["predicted"]
        assert found.to_dict() == pytest.approx(expected[1:].to_dict(), abs=0.3)


def test_the_command_has_the_same_options(folder, tmp_path):
    options = "--id Proband --visit-column Messung --task-column Aufgabe --word-column Wort"
    arguments = [str(folder / "lists.csv"), "--out", str(tmp_path / "s.csv"), "--scores", "raw"]
    CliRunner().invoke(app, ["fluency", *arguments, *options.split()], catch_exceptions=False)
    scores = pd.read_csv(tmp_path / "s.csv", index_col="id")
    assert scores.loc["P1", ["animals_raw", "animals_2_raw"]].tolist() == [6, 10]


def test_a_model_of_format_1_names_no_rule_for_accents_and_ignores_them():
    fields = dict.fromkeys(["margin", "demographics", "estimator_takes_demographics", "cuts"])
    fields |= dict.fromkeys(["classes", "limits", "logistic", "intercept"])
    card, _ = upgraded(fields | {"format": 1, "sets": [{"kind": "fluency", "settings": {}}]}, {})
    assert card["sets"][0]["settings"] == {"accents": "ignore", "rules": "0.2"}
