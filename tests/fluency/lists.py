"""Small word lists, for the tests of every layer."""

from cogvox.fluency.categories import lexicon_of
from cogvox.fluency.columns import wanted_scores
from cogvox.fluency.labels import label_list
from cogvox.fluency.lists import prepare_lists
from cogvox.study.fluency import FluencyFeatures


def settings(**changes):
    return FluencyFeatures(fluency="lists.csv", **changes)


def label(text, task="animals", *, overrules=None, **changes):
    rules = settings(**changes)
    return label_list([text], task, lexicon_of(task, rules), rules, person="p", overrules=overrules)


def list_scores(text, task="animals", *, lexicon=None, **changes):
    """The scores of one list that need neither other people nor a language model."""
    rules = settings(**changes)
    lexicon = lexicon or lexicon_of(task, rules)
    labelled = {"p": {task: label_list(text.split(), task, lexicon, rules)}}
    wanted = wanted_scores(rules, [task])
    return (
        prepare_lists(labelled, wanted, {task: lexicon}, rules, lambda texts: {})["p"]
        .lists[task]
        .scores
    )


def counts(lists, score="raw"):
    """One score of each list that was given, by `ID task`."""
    return {
        f"{person} {task}": given.scores[score]
        for person, own in lists.people.items()
        for task, given in own.lists.items()
        if given
    }


def long_file(header, lists):
    """A row for each word, from lists by the cells that come before it."""
    rows = (f"{start},{word}" for start, words in lists.items() for word in words.split())
    return " / ".join([header, *rows])


def says(lists, text):
    return any(text in note for note in lists.notes)
