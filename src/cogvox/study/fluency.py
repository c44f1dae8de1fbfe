"""The section of a study file that says how word lists are read and scored."""

from typing import Annotated, Literal

from pydantic import Field

from cogvox.study.section import FeatureSettings, Several, expecting


class FluencyFeatures(FeatureSettings):
    """How word lists are read and scored: the keys of a study file's set with `fluency`.

    Each is a keyword argument. These are the main ones; the manual's Verbal fluency page has all.

    Attributes
    ----------
    fluency : str
        A file of word lists; `*` matches several. It alone is required.
    tasks : str or list of str or None
        Such as `animals` or `f`. The default is every task in the file.
    scores : str or list of str
        `"raw"` for the traditional scores, `"novel"` (the default) for Clark's, `"time"` for those
        of time, several of these, or columns by name.
    id : str or None
        The column of IDs, if it has an unusual name.
    language : str or None
        A code such as `es`. The default is English.
    schemes : dict
        By task, a file of `subcategory,word` lines that replaces the built-in lexicon.
    overrules : str or None
        A review file with decisions filled in.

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
    time_column: str | None = None
    """The column of the words' times, if it has an unusual name."""
    times: Literal["onsets", "intervals", "bins"] | None = None
    """What that column holds. The default is to tell by its heading and its values."""
    ignore_columns: Several[str] = ()
    missing: Several[str] = ()
    """Further text that stands for no word, such as `leer`."""
    language: str | None = Field(None, pattern="^[a-z]{2,3}$")
    """A code such as `es`. The default is English, and lists that seem not to be are refused."""
    accents: Literal["words", "letters", "ignore"] = "words"
    """What accents tell apart: `får` from `far`, also the letter Å from A, or nothing."""
    tasks: Several[str] | None = Field(None, min_length=1)
    """Such as `animals` or `f`. The default is every task in the file."""
    scores: Annotated[
        Literal["raw", "novel", "time"] | Several[str],
        expecting('"raw", "novel", "time" or names of scores'),
    ] = "novel"
    """The traditional scores, Clark's, those of time, several of these, or columns by name."""
    spelling: Literal["clear", "listed"] = "clear"
    """Correct every clear misspelling and run-on, or only those in a list of spellings."""
    letter_rules: bool = True
    """In letter tasks, reject names, numbers after the first, changed endings and non-words."""
    rules: Literal["current", "0.2"] = "current"
    """`0.2` scores as cogvox 0.2 did, whatever `spelling` and `letter_rules` say."""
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
    """In letter tasks, also reject every capitalised word, and endings such as -er and -ly."""
    snafu: bool = False
    """Count and cluster as SNAFU does."""

    @property
    def is_english(self) -> bool:
        return self.language in (None, "en")

    @property
    def as_before(self) -> bool:
        """Whether words are judged without a dictionary, and by the first two lexicons alone."""
        return self.rules == "0.2" or self.snafu

    @property
    def corrects_spelling(self) -> bool:
        return self.spelling == "clear" and not self.as_before

    @property
    def has_letter_rules(self) -> bool:
        return self.letter_rules and not self.as_before

    @property
    def keeps_accents(self) -> bool:
        return self.accents != "ignore" and not self.snafu
