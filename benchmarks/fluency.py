"""Scoring real word lists, beside SNAFU.

Needs the real test data in COGVOX_TEST_DATA, and `snafu` (Zemla et al. 2020) on the Python path.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import snafu

from benchmarks.measure import Row, cpu_seconds
from cogvox.fluency import entries, lexical, sounds
from cogvox.storage.word_lists import score_fluency

SHARED_SCORES = ("switching", "clustering", "intrusions", "repetitions")


def rows() -> Iterator[Row]:
    folder = Path(os.environ["COGVOX_TEST_DATA"]) / "fluency"
    sample, scheme, spellings = (
        str(folder / "snafu" / f"{name}.csv")
        for name in ("snafu_sample", "animals_snafu_scheme", "animals_snafu_spellfile")
    )
    lists = ["animals", *(f"animals_{number}" for number in range(2, 10))]

    def peer() -> None:
        said = snafu.load_fluency_data(
            sample, category="animals", spell=spellings, removeNonAlphaChars=True
        ).labeledlists
        snafu.clusterSwitch(said, scheme, "static")
        snafu.clusterSize(said, scheme, "static")
        snafu.intrusions(said, scheme)
        snafu.perseverations(said)

    def as_snafu() -> None:
        _forget_words()
        score_fluency(
            sample,
            scores=[f"{task}_{score}" for task in lists for score in SHARED_SCORES],
            schemes={"animals": scheme},
            spellings={"animals": spellings},
            snafu=True,
        )

    def everything() -> None:
        _forget_words()
        score_fluency(folder / "taler" / "long.csv")

    everything()  # compiles, loads the dictionaries and stores the word vectors
    peer_seconds = cpu_seconds(peer, runs=1)
    name = f"SNAFU {snafu.__version__}"
    yield Row(
        "Read SNAFU's animal lists; clusters, switches and errors",
        name,
        peer_seconds,
        cpu_seconds(as_snafu),
        target=50,
    )
    yield Row(
        "All 63 scores of the 1,090 Taler lists",
        f"{name}, the work above",
        peer_seconds,
        cpu_seconds(everything),
        target=1,
        remark="dictionaries loaded and word vectors stored by an earlier run",
    )


def _forget_words() -> None:
    for remembered in (entries.normalise, entries.key, lexical.frequency, sounds.pronounce):
        remembered.cache_clear()
