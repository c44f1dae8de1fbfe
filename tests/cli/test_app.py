import io
import sys

import pytest

from cogvox.cli import app


def failure(monkeypatch, error):
    """What the command writes of an error, redirected to a file on Western European Windows."""

    def fail(**options):
        raise error

    monkeypatch.setattr(app, "app", fail)
    monkeypatch.setattr(app.gc, "set_threshold", lambda count: None)
    monkeypatch.setattr(app.gc, "freeze", lambda: None)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit):
        app.main()
    return written.getvalue().decode()


def test_redirected_output_is_utf_8(monkeypatch):
    assert failure(monkeypatch, OSError("Aβ ≥ 2²")) == "Error: Aβ ≥ 2²\n"


@pytest.mark.parametrize(("root", "depth"), [("C:", 40), ("C:", 60), (r"\\lab\share", 60)])
def test_a_path_too_long_for_windows_is_called_so(monkeypatch, root, depth):
    error = FileNotFoundError(2, "No such file or directory", root + r"\deep" * depth)
    assert ("too long" in failure(monkeypatch, error)) == (depth == 60)
