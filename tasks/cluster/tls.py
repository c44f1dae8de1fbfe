"""Keeping one broken TLS connection from breaking the others.

With recent OpenSSL, a write that fails leaves its error in a queue that Python does not empty
(python/cpython#148594). Every later read in that thread then fails with it, so one closed
connection would cost the scheduler all its workers and its client.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _Socket(ssl.SSLSocket):
    def send(self, *args: Any, **kwargs: Any) -> int:
        with _forgetting_failure():
            return super().send(*args, **kwargs)

    def read(self, *args: Any, **kwargs: Any) -> bytes:
        with _forgetting_failure():  # a read may write an alert
            return super().read(*args, **kwargs)

    def do_handshake(self, block: bool = False) -> None:
        with _forgetting_failure():
            super().do_handshake(block)


@contextmanager
def _forgetting_failure() -> Iterator[None]:
    try:
        yield
    except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
        raise
    except OSError:
        with suppress(ssl.SSLError):  # Python empties the queue when it refuses a list of ciphers
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
        raise


def isolate_tls_failures() -> None:
    """For the whole process, because Dask makes its own contexts."""
    if ssl.SSLContext.sslsocket_class is ssl.SSLSocket:
        ssl.SSLContext.sslsocket_class = _Socket
