import importlib
import sys

import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cogvox.tasks.estimator_code import code_versions

SOURCES = {
    "own_model.py": "from own_lab.first import POWER\ndef step(X):\n    import own_late\n",
    "own_late.py": "",
    "own_lab/__init__.py": "",
    "own_lab/first.py": "from . import second\nPOWER = second.POWER\n",
    "own_lab/second.py": "import json, numpy\nPOWER = 2\n",
    "own_lab/unused.py": "",
}
SCRIPT = "def step(X):\n    from own_model import step\n    return step(X)\n"


@pytest.mark.parametrize("in_script", [False, True])
def test_an_edit_to_any_module_that_an_estimator_reaches_is_noticed(
    tmp_path, monkeypatch, in_script
):
    (tmp_path / "own_lab").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    exec(SCRIPT, script := {"__name__": "__main__"})
    step = script["step"] if in_script else importlib.import_module("own_model").step
    model = make_pipeline(FunctionTransformer(step), Ridge())
    before = code_versions(model)
    for name in [name for name in sys.modules if name.startswith(("own_model", "own_lab"))]:
        del sys.modules[name]

    assert before["sklearn"] == sklearn.__version__
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(f"{source}EDITED = True\n")
        after = code_versions(model)
        assert (after == before) == ("unused" in name), name
        before = after
    assert "own_late" not in sys.modules
