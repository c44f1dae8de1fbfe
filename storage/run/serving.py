"""Only one `cogvox serve` may serve an output folder, from whichever machine or account."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from upath import UPath

from cogvox.errors import CogvoxError
from cogvox.storage.files import write_atomic
from cogvox.storage.run import lock
from cogvox.storage.run.output import Output


@contextmanager
def only_server(output: Output, announce: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Refuse a folder that is being served. Yields a function that tells later comers where."""
    folder = output.store / "serving"
    address = folder / "address.txt"

    def refuse_if_alive(holder: str) -> None:
        if _is_renewed(folder):
            where = f", at {address.read_text()}" if address.exists() else ""
            raise CogvoxError(
                f"{output.folder} is being served already{where}, by {holder}. Use or stop that."
            )
        announce(f"Waiting to be sure that an earlier `cogvox serve` has ended: {holder}.")

    with ExitStack() as held:
        with output.explained():
            held.enter_context(lock.OutputLock(folder, refuse_if_alive))
        yield lambda text: write_atomic(address, text.encode())


def _is_renewed(folder: UPath) -> bool:
    """A killed server's claim stays behind, but only a living one's changes."""
    first: dict[str, bytes] = {}
    deadline = time.monotonic() + 4 * lock.RENEWAL_SECONDS
    while time.monotonic() < deadline:
        folder.fs.invalidate_cache()
        with suppress(OSError):  # a claim may be replaced while it is read
            for claim in folder.glob("*.json"):
                content = claim.fs.cat_file(claim.path)
                if first.setdefault(claim.name, content) != content:
                    return True
        time.sleep(lock.RENEWAL_SECONDS / 10)
    return False
