"""By default all stays on this machine, behind a secret."""

import re
import signal
import socket
import ssl

import httpx
import psutil
import pytest
from distributed import Client, Security

from tests.system.rig import as_root, tool

pytestmark = pytest.mark.system


def test_listeners_are_on_loopback_and_refuse_a_client_without_the_secret(machine, study):
    run = machine.run(study, "out", "--workers", 1)
    run.until(lambda: list(machine.folder.glob("out/.cogvox/cubes/*")), "the cluster was at work")
    [worker] = run.workers()
    worker.send_signal(signal.SIGSTOP)  # holds the run where it is
    assert {address.ip for address in machine.listeners()} == {"127.0.0.1"}

    [server] = [p for p in machine.processes() if "cogvox.flows.server_process" in p.cmdline()]
    [port] = [s.laddr.port for s in server.net_connections() if s.status == psutil.CONN_LISTEN]
    api = f"http://127.0.0.1:{port}/api"
    with httpx.Client(trust_env=False, timeout=60) as stranger:
        assert stranger.post(f"{api}/flow_runs/filter").status_code == 401
        sockets = psutil.Process(run.pid).net_connections()
        ports = {s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN}
        [scheduler] = [port for port in ports if speaks_tls(port)]
        [web] = ports - {scheduler}
        assert stranger.get(f"http://127.0.0.1:{web}/json/identity.json").status_code == 404
    for protocol, security in (("tcp", None), ("tls", Security.temporary())):
        with pytest.raises((OSError, TimeoutError)):
            Client(f"{protocol}://127.0.0.1:{scheduler}", security=security, timeout=1)

    worker.send_signal(signal.SIGCONT)
    run.finish()
    assert not (machine.home / ".prefect").exists()


def speaks_tls(port):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        try:
            ssl.create_default_context().wrap_socket(connection, server_hostname="localhost")
        except OSError as error:
            return isinstance(error, ssl.SSLCertVerificationError)


def test_nothing_tries_to_reach_the_network(machine, study):
    """In a namespace with only loopback, so that an attempt is seen but goes nowhere."""
    as_root("unshare", "--net", tool("ip"), "link", "set", "lo", "up")
    trace = machine.folder / "trace"
    machine.start(
        *("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
        *(tool("strace"), "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg", "-s0"),
        *("-o", trace, "cogvox", "run", study, "--out", "out", "--quick"),
        env={"CI": "", "HTTP_PROXY": "http://127.0.0.2:1", "http_proxy": "http://127.0.0.2:1"},
    ).finish()
    calls = trace.read_text()
    assert set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls)) == {"127.0.0.1"}
    assert "htons(53)" not in calls
