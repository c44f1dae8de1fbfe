"""Predict cognitive scores and conversion to dementia from MRI and verbal fluency.

| name | does |
|---|---|
| `evaluate` | cross-validates models on arrays or DataFrames, with a study's tests and intervals |
| `run_study` | runs a study file, and writes its report, tables, maps and models |
| `open_results` | opens the results of a run; `results.cogvox.metrics` is their main table |
| `load_model` | opens a saved model, whose `predict` serves new people |
| `score_fluency` | scores verbal-fluency word lists |
"""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cogvox.evaluation import evaluate
    from cogvox.flows import run_study
    from cogvox.storage import open_results
    from cogvox.storage.models import load_model
    from cogvox.storage.word_lists import score_fluency

__version__ = version("cogvox")
__all__ = ["evaluate", "load_model", "open_results", "run_study", "score_fluency"]

# Imported on first use, so that `import cogvox` and every command start at once.
_HOMES = {
    "evaluate": "cogvox.evaluation",
    "load_model": "cogvox.storage.models",
    "open_results": "cogvox.storage",
    "run_study": "cogvox.flows",
    "score_fluency": "cogvox.storage.word_lists",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
