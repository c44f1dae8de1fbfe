"""The files in deploy/, as far as they can be run without Docker or Kubernetes."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest
import yaml

from tests.system.rig import DEPLOY, assert_same_numbers, free_port, listening, tool

pytestmark = pytest.mark.system


@pytest.fixture
def deploy(machine):
    return shutil.copytree(
        DEPLOY, machine.folder / "deploy", ignore=lambda *_: [".env", "dask.pem"]
    )


def compose_services(machine, deploy):
    machine.start("./make-secrets.sh", cwd=deploy).finish()
    command = (tool("docker-compose"), "config", "--format", "json")
    config = machine.start(*command, cwd=deploy, env={"STUDY_FOLDER": machine.folder})
    return json.loads(config.finish())["services"]


def test_compose_has_no_default_password_and_publishes_only_on_loopback(machine, deploy):
    config = (tool("docker-compose"), "config")
    assert "make-secrets" in machine.start(*config, cwd=deploy, env={"STUDY_FOLDER": "."}).finish(1)
    services = compose_services(machine, deploy).values()
    assert [port["host_ip"] for s in services for port in s.get("ports", [])] == ["127.0.0.1"]


def test_kubernetes_runs_the_same_commands_as_compose(machine, deploy):
    folder = deploy / "kubernetes"
    machine.start("../make-secrets.sh", cwd=folder).finish()
    (folder / "store.env").write_text("AWS_ACCESS_KEY_ID=test\n")
    manifests = yaml.safe_load_all(machine.start(tool("kubectl"), "kustomize", folder).finish())
    commands = {
        manifest["metadata"]["name"]: manifest["spec"]["template"]["spec"]["containers"][0][
            "command"
        ]
        for manifest in manifests
        if manifest["kind"] == "Deployment"
    }
    study = {"$(STUDY)": "/study/study.toml", "$(OUT)": "/study/out", "$(CRON)": "0 2 * * *"}
    assert {name: [study.get(w, w) for w in words] for name, words in commands.items()} == {
        name: service["command"]
        for name, service in compose_services(machine, deploy).items()
        if name != "database"
    }


@pytest.fixture
def postgres(machine):
    """Starts PostgreSQL, which refuses to run as root, given a password and a port."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        user = {"cwd": folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})

        def start(password, port):
            Path(folder, "password").write_text(password)
            create = ("-U", "prefect", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
            assert machine.start(tool("initdb"), "-D", "data", *create, **user).wait() == 0
            where = ("-h", "127.0.0.1", "-p", str(port))
            server = machine.start(tool("postgres"), "-D", "data", "-k", folder, *where, **user)
            server.until(lambda: "ready to accept" in server.printed, "it was ready")
            command = [tool("createdb"), *where, "-U", "prefect", "prefect"]
            subprocess.run(command, env={"PGPASSWORD": password}, check=True)

        yield start
        machine.close()


def test_the_compose_services_started_by_hand(machine, deploy, postgres, study, reference):
    """And, on their PostgreSQL server, the deployments of prefect.yaml."""
    database, prefect, dask = free_port(), free_port(), free_port()
    text = json.dumps(compose_services(machine, deploy))
    out = machine.folder / "out"
    for there, here in {
        "database:5432": f"127.0.0.1:{database}",
        "prefect:4200": f"127.0.0.1:{prefect}",
        '"4200"': f'"{prefect}"',
        "scheduler:8786": f"127.0.0.1:{dask}",
        "0.0.0.0:8786": f"127.0.0.1:{dask}",
        "0.0.0.0": "127.0.0.1",
        "/study/study.toml": str(study),
        "/study/out": str(out),
    }.items():
        text = text.replace(there, here)
    services = json.loads(text)
    settings = deploy / "dask.yaml"
    settings.write_text(settings.read_text().replace("/run/secrets", str(deploy)))
    machine.environment |= {
        "DASK_CONFIG": str(settings),
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(machine.folder / "ui"),
    }

    def start(name):
        return machine.start(*services[name]["command"], env=services[name].get("environment", {}))

    postgres(services["database"]["environment"]["POSTGRES_PASSWORD"], database)
    server, _, _ = start("prefect"), start("scheduler"), start("worker")
    server.until(lambda: listening(prefect), "it listened")
    runner = start("runner")
    runner.until(lambda: "Ctrl-C" in runner.printed, "it served")

    client = services["runner"]["environment"]
    api, login = client["PREFECT_API_URL"], tuple(client["PREFECT_API_AUTH_STRING"].split(":"))
    assert httpx.post(f"{api}/flows/filter", trust_env=False).status_code == 401
    with httpx.Client(base_url=api, auth=login, trust_env=False, timeout=60) as http:

        def submit(deployment):
            return http.post(f"/deployments/{deployment}/create_flow_run", json={}).json()["id"]

        def state(run):
            return http.get(f"/flow_runs/{run}").json()["state_name"]

        run = submit(runner.printed.split("/deployment/")[1].split()[0])
        runner.until(lambda: state(run) in ("Completed", "Failed", "Crashed"), "the run ended")
        assert state(run) == "Completed", runner.printed
        assert_same_numbers(out, reference)
        assert not (machine.home / ".prefect/prefect.db").exists()

        http.post("/work_pools/", json={"name": "cogvox", "type": "process"}).raise_for_status()
        files = client | {"STUDY": study, "OUT": out}
        deploying = machine.start(
            "prefect", "--no-prompt", "deploy", "--all", cwd=deploy, env=files
        )
        assert deploying.wait() == 0, deploying.printed
        assert http.get("/deployments/name/cogvox permutations/on-request").is_success
        run = submit(http.get("/deployments/name/cogvox study/nightly").json()["id"])
        work = ("prefect", "worker", "start", "--pool", "cogvox", "--run-once")
        worker = machine.start(*work, env=client | {"DASK_CONFIG": machine.scratch})
        worker.wait()
        assert state(run) == "Completed", worker.printed
        assert "Nothing has changed" in worker.printed
