import pytest

from cogvox.storage.word_lists import read_word_lists
from cogvox.study.fluency import FluencyFeatures


@pytest.fixture
def read(tmp_path):
    """Reads a file's text, in which ` / ` ends a line."""

    def read(text, **settings):
        file = tmp_path / "lists.csv"
        file.write_text(text.replace(" / ", "\n") + "\n", "utf-8")
        return read_word_lists(FluencyFeatures(fluency=str(file), scores="raw", **settings))

    return read
