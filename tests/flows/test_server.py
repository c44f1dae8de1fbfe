"""The parts of serving that need no server. The rest is in tests/system/test_serve.py."""

import ast
import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cogvox.errors import CogvoxError
from cogvox.flows import database
from cogvox.flows.schedules import cron_schedule
from cogvox.flows.server import lasting_server
from cogvox.storage.run import lock
from cogvox.storage.run.output import Output
from cogvox.storage.run.serving import only_server

PUBLIC = {
    "prefect",
    "prefect.artifacts",
    "prefect.cache_policies",
    "prefect.client.schemas.actions",
    "prefect.client.schemas.filters",
    "prefect.client.schemas.objects",
    "prefect.client.schemas.schedules",
    "prefect.events",
    "prefect.events.actions",
    "prefect.events.schemas.automations",
    "prefect.exceptions",
    "prefect.runner",
    "prefect.runtime",
    "prefect.schedules",
    "prefect.states",
    "prefect.types.entrypoint",
}


def test_only_the_public_modules_of_prefect_are_imported():
    """import-linter cannot tell the modules of another package apart."""
    imported = set()
    for folder in ("cli", "flows", "storage", "tasks"):
        for file in (Path(__file__).parents[2] / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module)
                    private = (a.name for a in node.names if a.name.startswith(("_", "server")))
                    imported |= {f"{node.module}.{name}" for name in private}
    assert {name for name in imported if name.split(".")[0] == "prefect"} == PUBLIC


def test_the_cached_database_is_copied_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first, second, third = (tmp_path / name for name in "abc")
    for home in (first, second, third):
        home.mkdir()
    with closing(sqlite3.connect(first / database.NAME)) as server:
        server.executescript("PRAGMA journal_mode=WAL; CREATE TABLE flow (id)")
        database.save_to_cache(first)
    database.start_from_cache(second)
    with closing(sqlite3.connect(second / database.NAME)) as copy:
        assert copy.execute("SELECT name FROM sqlite_master").fetchall() == [("flow",)]

    [cached] = tmp_path.glob("cogvox/*")
    cached.write_bytes(b"damaged" * 100)
    database.start_from_cache(third)
    assert not cached.exists()
    assert not list(third.iterdir())


def test_a_folder_is_served_once_and_again_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.3)
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 6)
    output, said = Output(tmp_path), []
    with only_server(output, said.append) as leave_address:
        leave_address("http://127.0.0.1:1")
        claim = json.loads(next(tmp_path.glob(".cogvox/serving/*.json")).read_bytes())
        with pytest.raises(CogvoxError, match=":1, by process"), only_server(output, said.append):
            pass
    (tmp_path / ".cogvox/serving/killed.json").write_text(json.dumps(claim | {"host": "other"}))
    with only_server(output, said.append):
        assert len(said) == 1


def test_a_bad_cron_expression_and_a_taken_port(tmp_path, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    with pytest.raises(CogvoxError, match="not a cron expression"):
        cron_schedule("nightly")
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(CogvoxError, match="is not free"),
        lasting_server(tmp_path, taken.getsockname()[1]),
    ):
        pass
