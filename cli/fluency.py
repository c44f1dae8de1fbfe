"""`cogvox fluency`: score word lists."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cogvox.errors import InputError

Several = list[str] | None


class Accents(StrEnum):
    words = "words"
    letters = "letters"
    ignore = "ignore"


class Spelling(StrEnum):
    clear = "clear"
    listed = "listed"


class Rules(StrEnum):
    current = "current"
    before = "0.2"


class Times(StrEnum):
    onsets = "onsets"
    intervals = "intervals"
    bins = "bins"


def _for_norms(help: str) -> Any:
    return Option(help=help, rich_help_panel="Norms")


def fluency(
    lists: Annotated[list[str], Argument(help="Files of word lists: csv, tsv or xlsx.")],
    out: Annotated[str, Option(help="The table of scores. Its review file is written beside it.")],
    task: Annotated[Several, Option(help="Score only this task. Repeat for several.")] = None,
    scores: Annotated[str, Option(help="raw, novel, time, or column names with commas.")] = "novel",
    id: Annotated[str | None, Option(help="The column of IDs, if its name is unusual.")] = None,
    word_column: Annotated[
        Several, Option(help="A column of words; * matches several. Repeat for more.")
    ] = None,
    task_column: Annotated[str | None, Option(help="The column that names the task.")] = None,
    visit_column: Annotated[
        Several, Option(help="A column that tells a person's lists of one task apart.")
    ] = None,
    position_column: Annotated[str | None, Option(help="The column of the spoken order.")] = None,
    time_column: Annotated[str | None, Option(help="The column of the words' times.")] = None,
    times: Annotated[Times | None, Option(help="What the column of times holds.")] = None,
    ignore_column: Annotated[Several, Option(help="A column to leave unread.")] = None,
    missing: Annotated[Several, Option(help="Further text that stands for no word.")] = None,
    language: Annotated[str | None, Option(help="The lists' language, such as es.")] = None,
    spelling: Annotated[
        Spelling, Option(help="Correct all clear misspellings and run-ons, or only listed ones.")
    ] = Spelling.clear,
    letter_rules: Annotated[
        bool, Option(help="Reject names, further numbers, changed endings and non-words.")
    ] = True,
    rules: Annotated[Rules, Option(help="0.2 scores as cogvox 0.2 did.")] = Rules.current,
    accents: Annotated[
        Accents,
        Option(help="What accents tell apart: words, first letters too, or nothing."),
    ] = Accents.words,
    overrules: Annotated[str | None, Option(help="A review file with your decisions.")] = None,
    scheme: Annotated[Several, Option(help="TASK=FILE of `subcategory,word` lines.")] = None,
    spellings: Annotated[Several, Option(help="TASK=FILE of `correct,as typed` lines.")] = None,
    reference: Annotated[Several, Option(help="Learn thresholds and ICA from these lists.")] = None,
    model_folder: Annotated[str | None, Option(help="A local copy of the language model.")] = None,
    fluid: Annotated[bool, Option("--fluid", help="Cluster by the word before alone.")] = False,
    strict_letters: Annotated[
        bool, Option("--strict-letters", help="Also reject any capitalised word, -er and -ly.")
    ] = False,
    snafu: Annotated[bool, Option("--snafu", help="Count and cluster as SNAFU does.")] = False,
    participants: Annotated[
        str | None, _for_norms("A table with age, sex and education, or a study file.")
    ] = None,
    age: Annotated[str | None, _for_norms("Its column of ages.")] = None,
    sex: Annotated[str | None, _for_norms("Its column of sexes.")] = None,
    female: Annotated[str | None, _for_norms("The code for female, such as 2.")] = None,
    education: Annotated[str | None, _for_norms("Its column of years of education.")] = None,
    controls: Annotated[str | None, _for_norms("COLUMN=LABEL of your own controls.")] = None,
    pages: Annotated[str | None, Option(help="A folder for a page on each person.")] = None,
) -> None:
    """Score verbal-fluency word lists, one row a person."""
    from cogvox.fluency.columns import lists_needed
    from cogvox.fluency.scorer import FluencyScorer
    from cogvox.report.wording import counted
    from cogvox.storage.files import csv_bytes, locate
    from cogvox.storage.own_files import is_own, refuse_others_files, set_aside, write_own_files
    from cogvox.storage.word_lists import read_word_lists
    from cogvox.storage.word_lists.demographics import read_norms
    from cogvox.storage.word_lists.review import read_decisions
    from cogvox.study.fluency import FluencyFeatures

    if language and not re.fullmatch("[a-z]{2,3}", language):
        raise InputError(f"--language is '{language}'; expected a code such as en, es or de.")
    is_group = scores in ("raw", "novel", "time")
    settings = FluencyFeatures.model_validate(
        {
            "fluency": lists[0],
            "id": id,
            "word_columns": word_column or (),
            "task_column": task_column,
            "visit_columns": visit_column or (),
            "position_column": position_column,
            "ignore_columns": ignore_column or (),
            "missing": [code for code in missing or () if code.strip()],
            "time_column": time_column,
            "times": times and times.value,
            "language": language,
            "spelling": spelling.value,
            "letter_rules": letter_rules,
            "rules": rules.value,
            "accents": accents.value,
            "tasks": task or None,
            "scores": scores if is_group else scores.replace(",", " ").split(),
            "overrules": overrules,
            "schemes": _by_task(scheme),
            "spellings": _by_task(spellings),
            "model_folder": model_folder,
            "clusters": "fluid" if fluid else "static",
            "strict_letters": strict_letters,
            "snafu": snafu,
        }
    )
    table = locate(out)
    if table.suffix.lower() != ".csv":
        raise InputError(f"--out is {out}; expected the name of a .csv file.")
    review = table.with_name(f"{table.stem}_review.csv")
    inputs = [*lists, *(reference or ()), *settings.schemes.values(), *settings.spellings.values()]
    inputs += [participants] if participants else []
    if {table, review} & set(map(locate, inputs)) or (overrules and locate(overrules) == table):
        raise InputError(f"Writing {table} would replace an input. Choose another --out.")
    is_applied = review == locate(overrules or out)
    if review.is_file() and not is_applied and len(read_decisions(review)):
        raise InputError(
            f"{review} holds decisions, which this run would lose. Apply them with "
            f"--overrules {review}, or move the file away."
        )
    refuse_others_files(table.parent, [table.name] if is_applied else [table.name, review.name])

    read = read_word_lists(settings, more=lists[1:])
    scorer, notes = None, list(read.notes)
    if reference:
        others = settings.model_copy(update={"fluency": reference[0]})
        cohort = read_word_lists(others, more=reference[1:], borrowed=True)
        notes += [f"In the reference: {note}" for note in cohort.notes]
        scorer = FluencyScorer(settings).fit(list(cohort.people.values()))
        tasks = {task for person in read.people.values() for task in person.lists}
        if lacking := tasks - lists_needed(scorer.wanted_).keys():
            raise InputError(
                f"The reference has no lists of {', '.join(sorted(lacking))}. "
                "Add some, or choose the other tasks with --task."
            )
    normed = read_norms(
        read, participants, female=female, controls=controls, age=age, sex=sex, education=education
    )
    notes += normed.notes
    result, doubts = normed.added_to(read.scores(scorer)), read.review()
    if pages:
        from cogvox.storage.word_lists.pages import person_pages

        write_own_files(locate(pages), person_pages(read, normed))
    if is_applied and not is_own(review):  # the new one has its decisions, but no other edit
        kept = set_aside(review.parent, [review.name]) / review.name
        notes.append(f"The review file is written anew, with your decisions. Yours is now {kept}.")
    tables = {review.name: doubts, table.name: result.convert_dtypes().reset_index()}
    write_own_files(table.parent, {name: csv_bytes(rows) for name, rows in tables.items()})
    for note in notes:
        typer.echo(note, err=True)
    people = "1 person" if len(result) == 1 else f"each of {len(result)} people"
    typer.echo(f"{counted(result.shape[1], 'score')} for {people}: {table}")
    if pages:
        typer.echo(f"{counted(len(read.people), 'page')}: {locate(pages)}")
    typer.echo(f"{counted(len(doubts), 'entry', 'entries')} to review: {review}")
    typer.echo("To overrule one, fill in its read_as or count_as, and add --overrules.")


def _by_task(options: Several) -> dict[str, str]:
    if odd := [option for option in options or () if "=" not in option]:
        raise InputError(f"Found '{odd[0]}'; expected a task and a file, as in animals={odd[0]}.")
    return dict(option.split("=", 1) for option in options or ())
