"""Spelling, the further lexicons, switching, totals, letter rules and languages."""

from collections import Counter

import pytest

from cogvox.errors import InputError
from cogvox.fluency.entries import key
from cogvox.fluency.lexicon import _rows, built_in
from cogvox.storage.word_lists import prepare_word_lists
from cogvox.storage.word_lists.demographics import read_norms
from tests.fluency.lists import counts, says, settings

SPANISH = "perro, gato, caballo, vaca, cerdo, oveja, tigre, jirafa, conejo, pato"


def prepared(lists, **changes):
    spoken = {"p": {task: [text] for task, text in lists.items()}}
    return prepare_word_lists(spoken, settings(**{"scores": "raw"} | changes))


def correct(text, task="animals", **changes):
    items = prepared({task: text}, **changes).labelled["p"][task]
    return ", ".join(item.meaning.word for item in items if item.label == "correct")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("baer, huskie, pinguin, elephnat, squirral", "bear, husky, penguin, elephant, squirrel"),
        ("jelyfish, morning dove, batfish", "jellyfish, mourning dove, bat fish"),
        ("catdog, emu, lion zebra, owl, yak, elk", "cat, dog, emu, lion, zebra, owl, yak, elk"),
        ("tiger cub, emu, owl, yak, elk", "tiger cub, emu, owl, yak, elk"),
        ("emu, cantaloupe, carrot, beer, carpet, Donald, tabel, hot dog, xqzt", "emu"),
        ("emu, spiderman, apnea, tetris, Bihar", "emu"),
        ("emu, wisp, peony, awl, hoarse, api, Berta, spider man", "emu"),
        ("emu, minuttes, robbots, cerdentials", "emu"),
        ("fpx, mere cat, kenguru, wilderbeat", "fox, meerkat, kangaroo, wildebeest"),
        ("emu, onkey", "emu"),  # a monkey, or a donkey
        ("zebra, zebar", "zebra"),
        ("emu, gato, owl, perro, yak, Esel, elk", "emu, owl, yak, elk"),
    ],
)
def test_only_clear_misspellings_are_corrected(typed, meant):
    assert correct(typed) == meant


@pytest.mark.parametrize("earlier", [{"spelling": "listed"}, {"rules": "0.2"}])
def test_the_earlier_behaviour_is_an_option(earlier):
    assert correct("girafe, baer, catdog", **earlier) == "giraffe"


def test_each_correction_is_listed_and_can_be_overruled(read, tmp_path):
    text = "id,animals / a,emu; baer; catdog"
    assert read(text).review()[["typed", "scored_as", "reason"]].to_numpy().tolist() == [
        ["baer", "bear", "spelling corrected"],
        ["catdog", "cat", "run-on, split"],
        ["catdog", "dog", "run-on, split"],
    ]
    (tmp_path / "r.csv").write_text("typed,read_as,count_as\nbaer,boar,\ncatdog,,intrusion\n")
    items = read(text, overrules=f"{tmp_path}/r.csv").labelled["a"]["animals"]
    assert [(item.meaning.word, item.label) for item in items[1:]] == [
        ("boar", "correct"),
        ("catdog", "intrusion"),
    ]


@pytest.mark.parametrize(
    ("task", "typed", "meant"),
    [
        ("fruits", "apples, hammer, carrot, rasberry, apple", "apple, raspberry"),
        ("fruitsandvegetables", "pear, leek, bread", "pear, leek"),
        ("foods", "pear, leek, lentil soup, soap", "pear, leek, lentil soup"),
        ("supermarket", "pear, bread, tissu, giraffe", "pear, bread, tissue"),
        ("tools", "hammer, tile saw, pear, knives, knife", "hammer, tile saw, knives"),
        ("verbs", "run, ran, running, to eat, ponder, pondered, sofa", "run, eat, ponder"),
        ("verbs", "sit down, sitting down, sit, carton, wake up", "sit down, sit, wake up"),
    ],
)
def test_further_categories(task, typed, meant):
    assert correct(typed, task) == meant


def test_under_the_earlier_rules_they_have_no_lexicon():
    assert correct("apple, hammer", "fruits", rules="0.2") == "apple, hammer"


@pytest.mark.parametrize(
    "name", ["animals_further", "fruits", "foods", "supermarket", "tools", "furniture", "verbs"]
)
def test_no_name_is_listed_twice(name):
    members = "/".join(row[1].replace(", ", "/") for row in _rows(f"{name}.tsv"))
    names = Counter(map(key, members.split("/")))
    names.update(built_in("animals").meanings.keys() if name == "animals_further" else ())
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("task", ["switching", "Fruit/Furniture"])
def test_category_switching(read, task):
    lists = read(f"id,task,words / a,{task},apple; chair; pear; plum; dog; bed; apple; desk; fig")
    assert lists.scores().loc["a"].tolist() == [7, 1, 1, 4]


def test_letter_totals_need_every_letter(read):
    text = "id,F,A,S,L / a,fun; fog,ant; art; air,sun; sea,log; lip / b,fig; fan,,sky; sit,leg; low"
    scores = read(text).scores()
    assert scores["fas_total"].fillna(-1).tolist() == [7, -1]
    assert scores["fl_total"].tolist() == [4, 4] and "cfl_total" not in scores
    named = prepared({"f": "fun, fog", "l": "log, lip, low"}, scores=["fl_total"]).scores()
    assert named.to_dict("list") == {"fl_total": [5]}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("fish, Frank, France, four, five, fishes, fzzq, fifty-five", "fish, four"),
        ("frank, france, friday, favour, fibre", "frank, friday, favour, fibre"),
        ("Fish, Frank, Fox, France", "fish, frank, fox"),
        ("fun, Fence, Fox", "fun, fence, fox"),
        ("fishing, fished, fast, faster, fly, flies", "fishing, fast, fly"),
        ("flow, flower, fee, feed, fat, fated", "flow, flower, fee, feed, fat, fated"),
        ("freind, friend, firetruck, farfel", "friend, firetruck, farfel"),
    ],
)
def test_letter_rules(typed, meant):
    assert correct(typed, "f") == meant


def test_letter_rules_can_be_turned_off():
    assert counts(prepared({"f": "fish, France, fishes, fzzq"}, letter_rules=False)) == {"p f": 4}


def test_one_list_in_another_language_is_refused(read):
    english = "dog; cat; emu; owl; yak; elk; pig; hen; cow; fox; bee; ant"
    text = f'id,animals / a,{english} / b,"{SPANISH}"'
    with pytest.raises(InputError, match=r"list of b seems not to be English.*--language es"):
        read(text)
    assert counts(read(text, language="en"))["a animals"] == 12


def test_a_short_list_in_another_language_is_refused_but_not_a_remark(read):
    with pytest.raises(InputError, match="not to be English"):
        read("id,animals / a,perro; gato")
    lists = read("id,word1,word2,task / a,dog,cat,animals / b,nicht gemacht,nicht gemacht,animals")
    assert counts(lists) == {"a animals": 2}


def test_a_plural_is_no_misspelling():
    review = prepared({"vegetables": "potatoes, tomatoe, leeks"}).review()
    assert review["typed"].tolist() == ["tomatoe"]


def test_bad_typing_is_no_other_language():
    assert counts(prepared({"animals": "gorila, pinguin, elephnat, squirral, zebar"})) == {
        "p animals": 5
    }


def test_another_language_with_a_scheme(tmp_path):
    (tmp_path / "s.csv").write_text("casa,perro\ncasa,gato\ngranja,caballo\ngranja,vaca\n")
    lists = prepared(
        {"animals": "perro, gatos, cabalo, vaca, mesa, pato", "p": "perro, pez, pato, Pedro"},
        language="es",
        schemes={"animals": f"{tmp_path}/s.csv"},
        scores="novel",
    )
    scores = lists.scores().loc["p"]
    assert scores[["animals_raw", "animals_switching", "p_raw"]].tolist() == [4, 3, 4]
    assert scores["animals_frequency_mean"] > 10 and scores["p_orthographic_radius"] > 0
    assert scores.filter(regex="phonological|semantic|syllables").isna().all()
    assert says(lists, "there are no pronunciations")


@pytest.mark.parametrize("task", ["animals", "animales"])
def test_an_unnamed_language_gets_no_english_scores(tmp_path, task):
    (tmp_path / "s.csv").write_text("".join(f"granja,{word}\n" for word in SPANISH.split(", ")))
    schemes = {"animals": f"{tmp_path}/s.csv"} if task == "animals" else {}
    lists = prepared({task: SPANISH}, schemes=schemes, scores="novel")
    scores = lists.scores().loc["p"]
    assert scores[f"{task}_raw"] == 10 and scores[f"{task}_orthographic_radius"] > 0
    assert scores.filter(regex="frequency|phonological|semantic|syllables").isna().all()
    assert says(lists, "seem not to be English")
    (tmp_path / "people.csv").write_text("id,age,sex,education\np,70,F,16\n")
    with pytest.raises(InputError, match="for English lists only"):
        read_norms(lists, tmp_path / "people.csv")
