"""Three hosts in network namespaces, with S3 from SeaweedFS and no folder in common.

The namespaces are joined only to each other, never to this machine's network.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from itertools import count
from uuid import uuid4

import pytest

import cogvox
from tests.system.rig import DEPLOY, Machine, as_root, assert_same_numbers, tool, unavailable

pytestmark = pytest.mark.system

HEAD = "198.18.0.1"
SCHEDULER = f"tls://{HEAD}:8786"
HIDDEN = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# SeaweedFS names sockets in /tmp after its ports, so two test sessions must not share them.
PORTS = dict(zip(("master", "volume", "filer", "s3"), count(10_000 + 4 * (os.getpid() % 2000))))
S3 = "import s3fs, sys; s3 = s3fs.S3FileSystem(); "
LOOPBACK = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{PORTS['s3']}"}
CONTAINER = ("unshare", "--pid", "--fork", "--mount-proc")
# Thirteen renewals take over a minute. Meanwhile another lock is renewed as fast as it is read.
WATCH_RENEWALS = """\
import time
from concurrent.futures import ThreadPoolExecutor
from upath import UPath
from cogvox.storage.run import lock

def renewals(count):
    seen = set()
    while len(seen) <= count:
        seen |= set(s3.cat(s3.ls("bucket/out/.cogvox/turns", refresh=True)).values())
        time.sleep(1)

def wait():
    with lock.OutputLock(UPath("s3://bucket/busy"), print) as second:
        assert second.waited

lock.RENEWAL_SECONDS, lock.SILENT_RENEWALS = 0.02, 10**6
with ThreadPoolExecutor() as pool, lock.OutputLock(UPath("s3://bucket/busy"), print):
    waiter = pool.submit(wait)
    renewals(1)
waiter.result()
renewals(12)
"""


class Hosts:
    def __init__(self, machine):
        self.machine = machine
        self.names = [f"cogvox-{uuid4().hex[:8]}" for _ in range(3)]
        self.private = machine.folder / "private"
        self.private.mkdir()

    def build(self):
        head = self.names[0]
        for name in self.names:
            as_root("ip", "netns", "add", name)
            as_root("ip", "-n", name, "link", "set", "lo", "up")
        commands = [(head, "link add hub up type bridge"), (head, f"addr add {HEAD}/24 dev hub")]
        for number, name in enumerate(self.names[1:], 2):
            commands += [
                (head, f"link add to{number} up master hub type veth peer name eth0 netns {name}"),
                (name, f"addr add 198.18.0.{number}/24 dev eth0"),
                (name, "link set eth0 up"),
            ]
        for name, command in commands:
            as_root("ip", "-n", name, *command.split())

        secret = uuid4().hex
        self.machine.start(DEPLOY / "make-secrets.sh").finish()
        settings = (DEPLOY / "dask.yaml").read_text()
        settings = settings.replace("/run/secrets", str(self.machine.folder))
        (self.machine.folder / "dask.yaml").write_text(settings)
        self.machine.environment |= {
            "DASK_CONFIG": str(self.machine.folder / "dask.yaml"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://{HEAD}:{PORTS['s3']}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secret,
            "no_proxy": "*",
        }
        keys = [{"accessKey": "test", "secretKey": secret}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
        (self.machine.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        (self.machine.folder / "weed").mkdir()
        self.start_store()
        self.on_head("dask", "scheduler", "--host", SCHEDULER, *HIDDEN)
        self.workers = [self.start_worker(host) for host in (1, 2)]
        self.wait_for_store()

    def start_store(self):
        self.store = self.on_head(
            *(tool("weed"), "server", "-dir=weed", f"-ip={HEAD}", "-s3", "-s3.config=s3.json"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=20", "-master.telemetry=false"),
            *(f"-{part}.port={port}" for part, port in PORTS.items()),
        )

    def wait_for_store(self):
        write = "s3.makedirs('bucket', exist_ok=True); s3.pipe('bucket/ready', b'yes' * 999)"
        self.store.until(lambda: self.s3(write).wait() == 0, "the store answered")

    def on_head(self, *command, **options):
        return self.machine.start("ip", "netns", "exec", self.names[0], *command, **options)

    def start_worker(self, host, **options):
        """It has its own empty folder in place of the driver's."""
        hide = f'mount -t tmpfs tmpfs {self.private} && exec "$@"'
        worker = self.machine.start(
            *("ip", "netns", "exec", self.names[host], "sh", "-c", hide, "sh", "dask", "worker"),
            *(SCHEDULER, "--interface", "eth0", "--nthreads", 1, "--no-nanny", *HIDDEN),
            **options,
        )
        worker.until(lambda: "Registered to" in worker.printed, "the worker joined")
        return worker

    def s3(self, statement):
        return self.on_head(sys.executable, "-c", S3 + statement, env=LOOPBACK)

    def run(self, study, out, within=()):
        command = ("cogvox", "run", study, "--out", out, "--cluster", SCHEDULER)
        return self.on_head(*within, *command, env=LOOPBACK)

    def fetch(self, folder):
        target = self.private / uuid4().hex
        self.s3(f"s3.get('bucket/{folder}/', '{target}', recursive=True)").finish()
        return target

    def close(self):
        self.machine.close()
        for name in self.names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory, study):
    try:
        import s3fs  # noqa: F401
    except ImportError:
        unavailable("s3fs is not installed")
    tool("ip")
    with closing(Hosts(Machine(tmp_path_factory.mktemp("hosts")))) as hosts:
        hosts.build()
        hosts.s3(f"s3.put('{study.parent}/', 'bucket/study', recursive=True)").finish()
        yield hosts


def test_two_runs_take_turns_on_workers_without_a_shared_folder(hosts, reference):
    """The second run shares the first's host name, but cannot see its process."""
    for worker in hosts.workers:
        worker.send_signal(signal.SIGSTOP)  # holds the first run where it is
    try:
        first = hosts.run("s3://bucket/study/study.toml", "s3://bucket/out")
        first.until(lambda: "Waiting for a worker" in first.printed, "it had its turn")
        second = hosts.run("s3://bucket/study/study.toml", "s3://bucket/out", within=CONTAINER)
        second.until(lambda: f"process {first.pid}" in second.printed, "it waited")
        hosts.s3(WATCH_RENEWALS).finish()
    finally:
        for worker in hosts.workers:
            worker.send_signal(signal.SIGCONT)
    assert "s3://bucket/out/report.html" in first.finish()
    assert "Nothing has changed" in second.finish()
    out = hosts.fetch("out")
    assert_same_numbers(out, reference)
    for store in ("cube.zarr", "results.zarr"):
        assert (out / store / "zarr.json").exists()


def test_a_store_that_goes_away_for_a_while(hosts, reference):
    run = hosts.run("s3://bucket/study/study.toml", "s3://bucket/away")
    units = "s3.find('bucket/away/.cogvox/units')"
    watcher = hosts.s3(f"import time\nwhile not {units}: s3.invalidate_cache(); time.sleep(0.1)")
    run.until(lambda: watcher.poll() == 0, "a unit was stored")
    hosts.store.kill()
    assert "run the same command again" in run.finish(1)
    hosts.start_store()
    hosts.wait_for_store()
    hosts.run("s3://bucket/study/study.toml", "s3://bucket/away").finish()
    assert_same_numbers(hosts.fetch("away"), reference)


def test_workers_that_cannot_see_the_store_are_reported_first(hosts):
    printed = hosts.run("s3://bucket/study/study.toml", hosts.private / "out").finish(1)
    assert "2 of 2 workers cannot use" in printed


def test_a_worker_with_another_version_is_reported_first(hosts):
    older = hosts.machine.folder / "older"
    (older / "cogvox").mkdir(parents=True)
    (older / "cogvox/__init__.py").write_text(
        f'__version__ = "0.0.1"\n__path__ = {list(cogvox.__path__)}'
    )
    worker = hosts.start_worker(1, env={"PYTHONPATH": older})
    assert "has 0.0.1" in hosts.run("s3://bucket/study/study.toml", "s3://bucket/no").finish(1)
    worker.kill()
