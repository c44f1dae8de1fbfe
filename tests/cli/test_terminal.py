from types import SimpleNamespace

import pandas as pd

from cogvox.cli import terminal


def test_a_log_file_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    clock = iter([0, 1, 60])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with terminal.Terminal() as screen:
        for done in (0, 1, 25):
            screen.progress("Fitting", done, 100)
    assert capsys.readouterr().out == "Fitting...\nFitting: 25%, 0:03:04 left\n"


def test_text_and_numbers_are_printed_as_they_are(capsys):
    cells = {f"column {n}": ["[bold] 0.512 [0.401, 0.603]"] for n in range(9)}
    terminal.Terminal().table(pd.DataFrame(cells))
    assert capsys.readouterr().out.count("[bold] 0.512 [0.401, 0.603]") == 9
