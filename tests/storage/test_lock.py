"""Who may be evicted from an output folder. Renewals are a hundred times as fast as in use."""

import json
import os
import pathlib
import subprocess
import sys
from uuid import uuid4

import psutil
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from upath import UPath

from cogvox.storage.files import write_atomic
from cogvox.storage.run import lock
from cogvox.storage.run.lock import OutputLock


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 1000)
    return UPath(tmp_path)


@pytest.fixture(scope="module")
def ended_pid():
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as process:
        return process.pid


def leave_claim(folder, **changes):
    """The claim of this process with some changes, which nobody renews."""
    with OutputLock(folder, pytest.fail):
        [path] = folder.glob("*.json")
        claim = json.loads(path.read_bytes())
    path.write_text(json.dumps(claim | changes))
    return path


def waits(folder):
    def give_up(holder):
        raise TimeoutError

    try:
        with OutputLock(folder, give_up):
            return False
    except TimeoutError:
        return True


def test_a_process_that_has_provably_ended_is_not_waited_for(folder, ended_pid):
    claim = leave_claim(folder, pid=ended_pid)
    assert not waits(folder)
    assert not claim.exists()


@pytest.mark.parametrize(
    "elsewhere",
    [{"host": "other"}, {"booted": 1}, {"pid_namespace": "other"}, {"pid_namespace": None}],
    ids=["another host", "a host of the same name", "a container", "unknown"],
)
def test_a_pid_from_elsewhere_proves_nothing(folder, ended_pid, monkeypatch, elsewhere):
    claim = leave_claim(folder, pid=ended_pid, **elsewhere)
    assert waits(folder)
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 2)
    with OutputLock(folder, print):
        assert not claim.exists()


def test_a_process_that_is_hidden_keeps_its_lock(folder, monkeypatch):
    def hidden(pid=None):
        raise psutil.NoSuchProcess(pid)

    with OutputLock(folder, pytest.fail) as first:
        monkeypatch.setattr(psutil, "Process", hidden)
        assert waits(folder)
        first.confirm()


def test_renewals_keep_a_lock_and_so_does_being_suspended(folder, monkeypatch):
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 3)
    process = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)
    path = leave_claim(folder, pid=process.pid)
    claim, looks, read = json.loads(path.read_bytes()), [], LocalFileSystem.cat_file

    def renew_then_suspend_then_kill(self, name):
        looks.append(name)
        if len(looks) < 100:
            write_atomic(path, json.dumps(claim | {"renewal": uuid4().hex}).encode())
        elif len(looks) == 100:
            psutil.Process(process.pid).suspend()
        elif len(looks) == 200:
            process.kill()
            process.wait()
        return read(self, name)

    monkeypatch.setattr(LocalFileSystem, "cat_file", renew_then_suspend_then_kill)
    with process, OutputLock(folder, print):
        assert len(looks) == 200


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"host": "h", "pid": 1, "started": 1.5, "renewal": "of 0.2.0"}']
)
def test_a_claim_that_is_cut_short_or_old_dies_of_silence(folder, monkeypatch, content):
    (folder / "claim.json").write_bytes(content)
    assert waits(folder)
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 2)
    with OutputLock(folder, print):
        assert not (folder / "claim.json").exists()


def test_the_twin_files_of_macos_are_ignored(folder):
    twin = folder / f"._{uuid4().hex}.json"
    twin.write_bytes(b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X")
    assert not waits(folder)
    assert twin.exists()


def test_a_claim_is_read_in_one_request(folder, monkeypatch):
    def expired(*args, **kwargs):
        raise OSError(16, "The remote file no longer exists")

    def stop(holder):
        raise TimeoutError(holder)

    bucket = UPath(f"memory://{uuid4().hex}")
    leave_claim(bucket)
    monkeypatch.setattr(MemoryFileSystem, "open", expired)
    with pytest.raises(TimeoutError, match=f"process {os.getpid()}"), OutputLock(bucket, stop):
        pass


def test_files_that_are_busy_as_on_windows(folder, ended_pid, monkeypatch):
    def busy_twice(owner, name):
        calls, action = [], getattr(owner, name)

        def attempt(*args, **kwargs):
            if not os.path.basename(args[-1]).endswith(".draft"):
                calls.append(args)
                if len(calls) % 3:
                    raise PermissionError(13, "The file is being used by another process")
            return action(*args, **kwargs)

        monkeypatch.setattr(owner, name, attempt)

    leave_claim(folder, pid=ended_pid)
    busy_twice(os, "replace")
    busy_twice(pathlib.Path, "unlink")
    busy_twice(LocalFileSystem, "cat_file")
    with OutputLock(folder, print) as held:
        held.confirm()
    assert not list(folder.iterdir())


def test_a_claim_that_can_never_be_read_is_an_error_and_stays(folder, monkeypatch):
    def refuse(self, name):
        raise PermissionError(13, "Permission denied", name)

    claim = leave_claim(folder)
    monkeypatch.setattr(lock, "SILENT_RENEWALS", 2)
    monkeypatch.setattr(LocalFileSystem, "cat_file", refuse)
    with pytest.raises(PermissionError), OutputLock(folder, print):
        pass
    assert claim.exists()
