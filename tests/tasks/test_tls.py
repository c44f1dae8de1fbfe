"""Without the fix this fails on OpenSSL 3.6, though not on 3.0. So Wine runs it too."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from distributed import Security

from cogvox.tasks.cluster.tls import isolate_tls_failures


def connection(security, sockets):
    server = security.get_listen_args("scheduler")["ssl_context"]
    client = security.get_connection_args("client")["ssl_context"]
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        far = pool.submit(lambda: server.wrap_socket(listener.accept()[0], server_side=True))
        near = client.wrap_socket(socket.create_connection(listener.getsockname()))
    return sockets.enter_context(near), sockets.enter_context(far.result())


def test_a_write_to_a_dead_peer_leaves_other_connections_alone():
    isolate_tls_failures()
    security = Security.temporary()
    with ExitStack() as sockets:
        (healthy, peer), (broken, dead) = (connection(security, sockets) for _ in range(2))
        peer.send(b"1")
        assert healthy.recv(1) == b"1"  # a first read ends the handshake, and empties the queue
        dead.close()
        with suppress(OSError):
            while True:
                broken.send(b"anyone there?")
        healthy.setblocking(False)
        try:
            outcome = healthy.recv(1)
        except OSError as error:
            outcome = error
        assert isinstance(outcome, ssl.SSLWantReadError)


if __name__ == "__main__":
    test_a_write_to_a_dead_peer_leaves_other_connections_alone()
