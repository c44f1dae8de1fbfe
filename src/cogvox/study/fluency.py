"""The section of a study file that says how word lists are read and scored."""

from typing import Annotated, Literal

from pydantic import Field

from cogvox.study.section import FeatureSettings, Several, expecting


class FluencyFeatures(FeatureSettings):
    """How word lists are read and scored: the keys of a study file's set with `fluency`.

    Examples
    --------
    >>> from cogvox.study.fluency import FluencyFeatures
    >>> FluencyFeatures(fluency="lists.csv", tasks="animals", scores="raw").tasks
    ('animals',)
    """

    key = "fluency"
    paths = ("overrules", "model_folder")
    attached = ("schemes", "spellings")
    of_the_cohort = ("overrules",)

    fluency: str
    """A file of word lists; `*` matches several."""
    id: str | None = None
    """The column of IDs, if it has an unusual name."""
    word_columns: Several[str] = ()
    """The columns of words; `*` matches several. The default is to tell them by their headings."""
    task_column: str | None = None
    visit_columns: Several[str] = ()
    """The columns that tell a person's lists of one task apart."""
    position_column: str | None = None
    """The column that gives the spoken order."""
    ignore_columns: Several[str] = ()
    missing: Several[str] = ()
    """Further text that stands for no word, such as `leer`."""
    accents: Literal["words", "letters", "ignore"] = "words"
    """What accents tell apart: `får` from `far`, also the letter Å from A, or nothing."""
    tasks: Several[str] | None = Field(None, min_length=1)
    """Such as `animals` or `f`. The default is every task in the file."""
    scores: Annotated[
        Literal["raw", "novel"] | Several[str], expecting('"raw", "novel" or names of scores')
    ] = "novel"
    """The traditional scores, all scores, or columns by name, such as `animals_raw`."""
    overrules: str | None = None
    """A review file with decisions filled in."""
    schemes: dict[str, str] = Field(default_factory=dict)
    """By task, a file of `subcategory,word` lines that replaces the built-in lexicon."""
    spellings: dict[str, str] = Field(default_factory=dict)
    """By task, a file of `correct,as typed` lines."""
    model_folder: str | None = None
    """Holds `tokenizer.json` and `model.onnx`. The default is MiniLM from the Hugging Face hub."""
    clusters: Literal["static", "fluid"] = "static"
    """Whether a word shares a subcategory with its whole cluster, or with the word before."""
    linkage: Literal["neighbour", "all"] = "neighbour"
    """The same choice for clusters by similarity."""
    frequency_of: Literal["correct", "all"] = "correct"
    strict_letters: bool = False
    """In letter tasks, reject proper names and words that only change an ending."""
    snafu: bool = False
    """Count and cluster as SNAFU does."""

    @property
    def keeps_accents(self) -> bool:
        return self.accents != "ignore" and not self.snafu
