"""Verbal-fluency word lists as features. They are scored anew in each training fold."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from cogvox.imaging.space import VoxelSpace
from cogvox.prediction.model import Arrays, SavedSet
from cogvox.report.wording import counted, listed
from cogvox.results.record import FeatureRecord
from cogvox.storage.features.kind import FeatureKind, Participation
from cogvox.storage.input_log import InputLog
from cogvox.study.fluency import FluencyFeatures

if TYPE_CHECKING:
    from cogvox.preprocessing.predictors import Extractor

_USUAL_WIDTH = 300
_SUBSTITUTES = {
    "frequency": "word frequencies from wordfreq",
    "proximity": "the inverse distance between words as their proximity",
    "orthographic": "the edit distance of letters",
    "phonological": "the edit distance of phonemes",
    "semantic": "the cosine of a language model's word vectors",
}


class WordLists(FeatureKind[FluencyFeatures]):
    form = given_as = "word_lists"
    learned_with = (
        *("tasks", "scores", "schemes", "spellings", "clusters", "linkage"),
        *("frequency_of", "strict_letters", "snafu", "accents"),
        *("language", "spelling", "letter_rules", "rules"),
    )

    def read(self, name: str, of: Participation, log: InputLog) -> Mapping[str, Any]:
        from cogvox.storage.word_lists.rows import match_word_lists

        return match_word_lists(name, self.settings, of.rows, of.people, log)

    def extractor(self) -> Callable[[], "Extractor"]:
        from cogvox.fluency.scorer import FluencyScorer

        return partial(FluencyScorer, self.settings)

    def restored_extractor(self, state: Arrays) -> "Extractor":
        from cogvox.fluency.scorer import FluencyScorer

        return FluencyScorer.from_state(self.settings, state)

    def asking_for(self, saved: SavedSet) -> Mapping[str, Any]:
        tasks = saved.arrays["extractor/tasks"].tolist()
        return {"tasks": tuple(task for task in tasks if task.rpartition("_")[0] not in tasks)}

    def width(self, stored: int) -> int:
        return _USUAL_WIDTH

    @property
    def meaning(self) -> dict[str, Any]:
        """What the files hold is in each person's lists."""
        return self.settings.model_dump(exclude={"id", *self.settings.paths})

    def describe(self, name: str, ran: FeatureRecord, space: VoxelSpace | None) -> Iterable[str]:
        from cogvox.fluency.categories import lexicon_of
        from cogvox.fluency.columns import ICA_SCORES, lists_needed, measures_of, wanted_scores
        from cogvox.fluency.lexical import FREQUENCY_SCORES
        from cogvox.fluency.tasks import cue, in_order, task_name
        from cogvox.fluency.timing import TIME_SCORES

        wanted = wanted_scores(self.settings.model_copy(update={"scores": ran.extracted}), ())
        tasks = in_order(map(cue, lists_needed(wanted)))
        named = [f"letter {task.upper()}" if len(task) == 1 else task for task in tasks]
        yield (
            f"Word lists ({name}) for {listed(named)} gave {counted(len(ran.extracted), 'score')}, "
            "after those of Clark et al. 2016."
        )
        scores = {score for own in wanted.values() for score in own}
        kinds = {"frequency": FREQUENCY_SCORES, "proximity": ICA_SCORES}
        substitutes = [kind for kind, names in kinds.items() if scores.intersection(names)]
        measures = [
            m for m in measures_of(scores) if self.settings.is_english or m == "orthographic"
        ]
        if used := [_SUBSTITUTES[kind] for kind in (*substitutes, *measures)]:
            yield (
                f"As substitutes for that paper's resources we used {listed(used)}, so the values "
                "are not comparable with its own."
            )
        with_scheme = [task for task in tasks if task in map(task_name, self.settings.schemes)]
        known = [task for task in tasks if lexicon_of(task, self.settings).meanings]
        if built_in := [task for task in known if task not in with_scheme]:
            yield (
                f"Words for {listed(built_in)} were judged by cogvox's lexicon, which is "
                "model-labelled and is not a published scheme."
            )
        if with_scheme:
            yield f"Words for {listed(with_scheme)} were judged by the study's own scheme."
        letters = self.settings.is_english and any(len(task) == 1 for task in tasks)
        if self.settings.corrects_spelling and (built_in or letters):
            yield "Unambiguous misspellings were corrected automatically."
        if self.settings.has_letter_rules and letters:
            yield (
                "In letter tasks, names, numbers after the first, changed endings and non-words "
                "were intrusions."
            )
        if scores.intersection(TIME_SCORES):
            yield "The scores include ones of time, which are not among that paper's."
