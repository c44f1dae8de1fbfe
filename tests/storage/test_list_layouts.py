import openpyxl
import pytest

from cogvox.errors import InputError
from cogvox.fluency.entries import key, split_entries
from cogvox.storage.files import locate
from cogvox.storage.word_lists.transcripts import read_transcripts
from cogvox.study.fluency import FluencyFeatures

ANIMALS = {"P1": {"animals": "dog polarbear cat"}, "P2": {"animals": "cow pig"}}
BOTH = {"P1": {"animals": "dog cat", "f": "fun false"}, "P2": {"f": "fig"}}


def spoken(file, **settings):
    people = read_transcripts([locate(file)], FluencyFeatures(fluency="-", **settings)).spoken
    return {
        person: {task: " ".join(map(key, split_entries(cells))) for task, cells in lists.items()}
        for person, lists in people.items()
    }


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "lists.csv").write_text(text.replace(" / ", "\n") + "\n")
        return spoken(tmp_path / "lists.csv", **settings)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "id,item / P1,dog / P1,polar bear / P1,cat / P2,cow / P2,pig",
        "P1\tdog / P1\tpolar bear / P1\tcat / P2\tcow / P2\tpig",
        "```tsv / P1\tdog / P1\tpolar bear / P1\tcat / P2\tcow / P2\tpig / ```",
        "```csv / id,word1,time1,word2,time2,word3,time3 / P1,dog,1,polar bear,2,cat,4"
        " / P2,cow,1,pig,3,, / ```",
        "SID\tentry / P1\tdog / P1\tpolarbear / P1\tcat / P2\tcow / P2\tpig",
        "Word,Order,Subject / cat,10,P1 / pig,2,P2 / dog,1,P1 / cow,1,P2 / polar bear,2,P1",
        "id,task,item / P1,animals,dog / ,,polar bear / ,,cat / P2,Animal,cow / ,,pig",
        "Participant,Group,,, / P1,MCI,Dog ,polar-bear,cat. / P2,CN,cow,pig,",
        "Fluency, 2024 /  / Participant;;; / P1;dog;polar bear;cat / P2;cow;pig",
        "id,sex,word1,word2,word3,total / P1,F,dog,polar bear,cat,3 / P2,M,cow,pig,NA,2",
        "code,V1,V2,V3 / P1,dog,polar bear,cat / P2,cow,pig, / Total,,,",
        "Report,Animals,,, / Participant,Group,,, / P1,1,dog,polar bear,cat / P2,1,cow,pig",
        "Participant,,, / First visit,,, /  / P1,dog,polar bear,cat / P2,cow,pig / Typed in May",
        "id,item / P1,dog / p1,polar bear / P1,cat / P2,cow / P2,pig",
        "P1,dog,polar bear,cat / P2,cow,pig",
        'id,words,notes / P1,"dog, polar bear, cat",tired / P2,cow; pig,',
        "id,animals / P1,dog,polar bear,cat / P2,cow,pig",
        "id,list / P1,dog;polar bear;cat / P2,cow;pig",
    ],
)
def test_one_task(read, text):
    assert read(text) == ANIMALS


@pytest.mark.parametrize(
    "text",
    [
        "# by hand / id,listnum,category,item,rt / P1,0,animals,dog,5 / #P1,0,animals,rat,1"
        " / P1,0,animals,cat,9 / P1,1,F,fun,1 / P1,1,F,FALSE,2 / P2,0,F,fig,3",
        "id,task,1,2 / P1,Animals,dog,cat / P1,Letter F,fun,false / P2,f,fig, / P2,animals,NA,NA",
        'id,Animal fluency,F words,animals_total / P1,"dog, cat","fun, false",2 / P2,,fig,',
        "id,animal_1,animal_2,F1,F2 / P1,dog,cat,fun,false / P2,,,fig,",
        "id,task,letter,word / P1,semantic,,dog / P1,semantic,,cat / P1,phonemic,F,fun"
        " / P1,phonemic,F,false / P2,phonemic,F,fig",
        "P1,animals,dog,cat / P1,f,fun,false / P2,f,fig",
    ],
)
def test_several_tasks(read, text):
    assert read(text) == BOTH


def test_a_sheet_for_each_task(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Typed from the record forms"])
    for title, rows in {
        "Animals": [["P1", "dog", "cat"]],
        "F": [["P1", "fun", False], ["P2", "fig"]],
    }.items():
        sheet = book.create_sheet(title)
        for row in [["ID"], *rows]:
            sheet.append(row)
    book.save(tmp_path / "lists.xlsx")
    assert spoken(tmp_path / "lists.xlsx") == BOTH


def test_an_empty_list_is_not_a_missing_one(read):
    found = read("id,task,item / P1,f, / P1,n,nan / P1,n,null / P2,n,none / P2,f,NA")
    assert found == {"P1": {"f": "", "n": "nan null"}, "P2": {"n": "none"}}


def test_words_are_not_taken_for_headings(read):
    assert read("P1,sun,subject,session / P2,study,sad")["P1"] == {"s": "sun subject session"}


def test_repeated_lists_are_numbered_in_order(read):
    found = read("id,visit,task,item / P1,10,f,fog / P1,9,f,fun / P1,9,f,fat")
    assert found == {"P1": {"f": "fun fat", "f_2": "fog"}}


def test_settings_name_what_the_file_does_not(read):
    found = read("site,Kennung,, / X,anna,saw,drill", id="Kennung", tasks=["tools"])
    assert found == {"anna": {"tools": "saw drill"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,, / P1,dog,cat / P1,cow,pig", "row 2: the animals list of P1 is given twice"),
        ("id,item / P1,dog / P2,cat / P1,cow", "given twice"),
        ("id,position,item / P1,1,dog / P1,1,cat", "given twice"),
        ("id,position,item / P1,1,dog / P1,x,cat", "not a number"),
        ("id,, / P1,dog,cat / ,cow,pig", "given twice"),
        ("id,item / ,dog", "row 2: words without an ID"),
        ("id,item / P1,hammer / P1,saw", "no task is named"),
        ("id,age / P1,70", r"no column of words among \(id, age\)"),
        ("Kennung,Gruppe,, / P1,1,dog,cat", "heading of the IDs"),
        ("P1,P2 / dog,cow / cat,pig", "heading of the IDs"),
        ("dog,P1 / cat,P1", "heading of the IDs"),
        ("id,task,item", "no rows of words"),
        ("id,task,item / P1,f," + "fun " * 501, "the limit is 500"),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "visits", [("Pre", "Post"), ("sc", "bl"), ("screening", "12 months"), ("V9", "V10")]
)
def test_the_earlier_visit_is_the_first_list(tmp_path, visits):
    first, second = visits
    file = tmp_path / "lists.csv"
    file.write_text(f"id,visit,task,item\nP1,{second},animals,cow\nP1,{first},animals,dog\n")
    assert spoken(file) == {"P1": {"animals": "dog", "animals_2": "cow"}}
