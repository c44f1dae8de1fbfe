"""Scoring real word lists, beside SNAFU.

Needs the real test data in COGVOX_TEST_DATA, and `snafu` (Zemla et al. 2020) on the Python path.
"""

import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import snafu
from huggingface_hub import constants

from benchmarks.measure import Row, cpu_seconds
from cogvox.fluency import dictionary, entries, lexical, sounds, typos
from cogvox.storage.files import locate
from cogvox.storage.word_lists import prepare_word_lists, score_fluency
from cogvox.storage.word_lists.transcripts import Spoken, read_transcripts
from cogvox.study.fluency import FluencyFeatures

SHARED_SCORES = ("switching", "clustering", "intrusions", "repetitions")


def rows() -> Iterator[Row]:
    folder = Path(os.environ["COGVOX_TEST_DATA"]) / "fluency"
    sample, scheme, spellings = (
        str(folder / "snafu" / f"{name}.csv")
        for name in ("snafu_sample", "animals_snafu_scheme", "animals_snafu_spellfile")
    )
    lists = ["animals", *(f"animals_{number}" for number in range(2, 10))]
    settings = FluencyFeatures(
        fluency=sample,
        scores=tuple(f"{task}_{score}" for task in lists for score in SHARED_SCORES),
        schemes={"animals": scheme},
        spellings={"animals": spellings},
        snafu=True,
    )

    def peer_read() -> list[list[str]]:
        options = {"category": "animals", "spell": spellings, "removeNonAlphaChars": True}
        return snafu.load_fluency_data(sample, **options).labeledlists

    def our_read() -> Spoken:
        return read_transcripts([locate(sample)], settings).spoken

    said, spoken = peer_read(), our_read()

    def peer_score() -> None:
        snafu.clusterSwitch(said, scheme, "static")
        snafu.clusterSize(said, scheme, "static")
        snafu.intrusions(said, scheme)
        snafu.perseverations(said)

    def our_score() -> None:
        _forget_words()
        prepare_word_lists(spoken, settings).scores()

    def everything() -> None:
        _forget_words()
        score_fluency(folder / "taler" / "long.csv")

    logging.getLogger("cogvox").setLevel(logging.ERROR)  # each call would repeat its notes
    everything()  # compiles, loads the dictionaries and stores the word vectors
    theirs, ours = cpu_seconds(peer_score, runs=1), cpu_seconds(our_score)
    name = f"SNAFU {snafu.__version__}"
    yield Row(f"Clusters, switches and errors of {len(said)} animal lists", name, theirs, ours, 50)
    yield Row(
        "The same, with reading the file",
        name,
        theirs + cpu_seconds(peer_read),
        ours + cpu_seconds(our_read),
    )
    yield Row(
        "Reading the 1,090 Taler lists, and all their scores",
        f"{name}, scoring its {len(said)} lists",
        theirs,
        cpu_seconds(everything),
        target=1,
        remark="dictionaries loaded and word vectors stored by an earlier run",
    )
    usual = constants.HF_ASSETS_CACHE
    with tempfile.TemporaryDirectory() as constants.HF_ASSETS_CACHE:
        first_time = cpu_seconds(everything, runs=1)
    constants.HF_ASSETS_CACHE = usual
    yield Row("The same, with no word vectors stored", name, theirs, first_time)


def _forget_words() -> None:
    spelling = (dictionary.is_word, dictionary.is_name, typos.typo_cost)
    words = (entries.normalise, entries.key, lexical.frequency, sounds.pronounce)
    for remembered in (*words, *spelling):
        remembered.cache_clear()
