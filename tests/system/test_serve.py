"""`cogvox serve`, used through its UI in Chromium. One story, since a server starts slowly."""

import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from cogvox.storage import open_results
from tests.flows.tables import table_study
from tests.system.rig import PATIENCE, metrics, stored_units, tool

pytestmark = pytest.mark.system

CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-3d-apis",  # without a graphics card, a run's timeline keeps a core busy
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
NIGHTLY = ("--cron", "0 2 29 2 *")  # so that no tick comes during the test
SPURIOUS = ("Traceback", "Crash detected", "storage")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=CHROMIUM)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000 / 5)
        expect.set_options(timeout=PATIENCE * 1000 / 5)
        yield page


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Served:
    held = None

    def __init__(self, machine, page, study, *options):
        self.machine, self.page, self.study, self.out = machine, page, study, machine.folder / "out"
        self.command = ("cogvox", "serve", study, "--out", self.out, "--port", 0, "--workers", 1)
        eager = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": 5}
        self.process = machine.start(*self.command, *options, env=eager)
        self.until(lambda: "Ctrl-C" in self.process.printed, "it served")
        self.site, self.password, self.deployment, self.form = (
            re.search(rf"{label}: +(\S+)", self.process.printed)[1]
            for label in ("Prefect UI", "Password", "The study", "More permutations")
        )
        page.goto(self.site)
        page.locator("input[type=password]").fill(self.password)
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Deployments").first).to_be_visible()

    def until(self, condition, what):
        return self.process.until(condition, what)

    def workers(self):
        """Without the run's own process, which is started in the same way."""
        runs = psutil.Process(self.process.pid).children()
        return [worker for worker in self.process.workers() if worker not in runs]

    def api(self, path, body=None):
        method, login = "GET" if body is None else "POST", tuple(self.password.split(":"))
        options = {"json": body, "auth": login, "trust_env": False, "timeout": PATIENCE}
        self.page.wait_for_timeout(300)  # spares the server, which is asked in loops
        return httpx.request(method, f"{self.site}/api/{path}", **options).json()

    def state(self, run):
        return self.api(f"flow_runs/{run}").get("state_name")

    def log(self, run):
        lines = self.api("logs/filter", {"logs": {"flow_run_id": {"any_": [run]}}})
        return "\n".join(line["message"] for line in lines)

    def artifacts(self, run):
        found = self.api("artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})
        return {artifact["key"]: artifact["data"] for artifact in found}

    def submit(self, form, number=None, strata="", name=None):
        page = self.page
        for _ in range(5):  # Prefect answers 503 while its SQLite database is busy
            page.goto(form)
            if name:
                page.get_by_role("textbox", name="Run Name").fill(name)
            if number:
                page.get_by_role("spinbutton").fill(str(number))
                page.get_by_role("textbox", name="strata").fill(strata)
            with page.expect_response("**/create_flow_run") as response:
                page.get_by_role("button", name="Submit").click()
            if response.value.status != 503:
                break
        assert response.value.ok, response.value.text()
        run = response.value.json()["id"]
        page.goto("about:blank")  # which does not poll the server
        return run

    def choose(self, run, item, button):
        self.page.goto(f"{self.site}/v2/runs/flow-run/{run}")
        self.page.get_by_role("button", name="Open menu").click()
        self.page.get_by_role("menuitem", name=item).click()
        with self.page.expect_response(lambda answer: re.search("set_state|resume", answer.url)):
            self.page.get_by_role("button", name=button, exact=True).click()
        self.page.goto("about:blank")

    def watch(self, run, state):
        """Wait for a state, which the page must show, with no worker left."""
        self.until(lambda: self.state(run) in (state, "Completed", "Failed", "Crashed"), state)
        assert self.state(run) == state, self.log(run)
        self.until(lambda: not self.workers(), "the workers had stopped")
        if self.held:
            with suppress(psutil.NoSuchProcess):
                self.held.resume()  # or it could not heed the signal to end
        self.page.goto(f"{self.site}/v2/runs/flow-run/{run}")
        expect(self.page.get_by_text(state, exact=True).first).to_be_visible()

    def hold_after_a_unit(self):
        """So that the run cannot end by itself."""
        done = stored_units(self.out)
        [worker] = self.until(self.workers, "it was at work")
        self.until(lambda: len(stored_units(self.out)) > len(done), "a unit was stored")
        worker.suspend()
        self.held = worker

    def picture(self, name):
        self.page.screenshot(path=self.machine.folder / f"{name}.png", full_page=True)


def test_a_study_is_served(machine, page, webhook):
    study = table_study(machine.folder / "study")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    served = Served(machine, page, study, *NIGHTLY)
    assert httpx.post(f"{served.site}/api/flows/filter", trust_env=False).status_code == 401

    stratified_permutations_show_their_p(served)
    assert all(url.startswith((served.site, "data:", "blob:")) for url in requests)
    a_failure_reaches_a_webhook(served, webhook)
    a_second_serve_is_refused(served)
    stopped_runs_stop_and_resume(served)
    served = schedules_outlive_a_kill(served)
    a_tick_says_what_a_new_row_voids(served)

    served.submit(served.form, 100_000)
    served.until(lambda: "100,000 units" in served.process.printed, "it was at work")
    served.process.press_ctrl_c()
    served.process.finish()
    machine.assert_nothing_left()
    assert not (machine.home / ".prefect").exists()


def stratified_permutations_show_their_p(served):
    page = served.page
    run = served.submit(served.form, 199, "site", name="for the reviewer")
    served.watch(run, "Completed")
    for name in ("for the reviewer", "Memory clinic A-B"):
        expect(page.get_by_text(name).first).to_be_visible()
    p = metrics(served.out).query("model == 'gaussian_process' and metric == 'r'").iloc[0]
    assert (p["p_value"], p["p_value_within_SITE"]) == (1 / 20, 1 / 200)
    for text in (
        served.process.printed,
        served.artifacts(run)["answers"],
        (served.out / "report.html").read_text(),
    ):
        assert "within SITE (40 people), p = 0.005, from 199 permutations" in text
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_role("link", name="Chance and uncertainty for Score.")).to_be_visible()
    served.picture("artifacts")
    page.get_by_role("link", name="TABLE metrics").click()
    expect(page.get_by_role("cell", name="0.005 (199 permutations)")).to_be_visible()
    served.picture("metrics")

    idle = served.submit(f"{served.deployment}/run")
    served.watch(idle, "Completed")
    assert "Nothing has changed" in served.process.printed
    assert served.artifacts(idle).keys() == served.artifacts(run).keys() - {None}


def a_failure_reaches_a_webhook(served, webhook):
    """By the steps in docs/ui.md."""
    page = served.page
    page.goto(f"{served.site}/v2/blocks/catalog/custom-webhook/create")
    for field in range(2):
        page.get_by_role("textbox", name="Name").nth(field).fill("failures")
    page.get_by_role("textbox", name="Webhook URL").fill(f"http://127.0.0.1:{webhook.server_port}")
    page.get_by_role("tab", name="str").click()
    page.get_by_role("tabpanel", name="str").get_by_role("textbox").fill("{{subject}}: {{body}}")
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/blocks/block/*")

    page.goto(f"{served.site}/v2/automations/create")
    page.get_by_role("combobox", name="Trigger Template").click()
    page.get_by_role("option", name="Flow run state").click()
    page.get_by_role("button", name="Any state").click()
    for state in ("Failed", "Crashed"):
        page.get_by_role("option", name=state, exact=True).click()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("combobox", name="select action").click()
    page.get_by_role("option", name="Send a notification").click()
    page.get_by_role("button", name="Select notification block").click()
    page.get_by_role("option", name="failures").click()
    page.get_by_role("textbox", name="Subject").fill("{{ flow_run.name }}")
    page.get_by_role("textbox", name="Body").fill("{{ flow_run.state.message }}")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("textbox", name="Name").fill("failures")
    with page.expect_response(lambda answer: answer.status == 201):
        page.get_by_role("button", name="Save").click()

    run = served.submit(served.form, 10, "weight", name="by weight")
    served.watch(run, "Failed")
    [body] = served.until(lambda: webhook.bodies, "the webhook was called")
    assert body.startswith("by weight: The strata: shuffling Score within Weight leaves almost")
    served.until(lambda: "Finished in state Failed" in served.log(run), "its log had come")
    page.reload()
    expect(page.get_by_text("almost nobody").filter(visible=True).first).to_be_visible()
    served.picture("failed")
    for words in (*SPURIOUS, "rows are in the study"):  # which a run says once it has its turn
        assert words not in served.log(run)


def a_second_serve_is_refused(served):
    elsewhere = {"HOME": served.machine.scratch, "PREFECT_API_URL": f"{served.site}/api"}
    served.page.goto("about:blank")
    printed = served.machine.start(*served.command, env=elsewhere).finish(1)
    assert f"is being served already, at {served.site}" in printed


def stopped_runs_stop_and_resume(served):
    run = served.submit(served.form, 3500)
    served.hold_after_a_unit()
    assert {address.ip for address in served.machine.listeners()} == {"127.0.0.1"}
    served.choose(run, "Pause", "Pause Flow Run")
    served.watch(run, "Suspended")
    served.choose(run, "Resume", "Resume")
    served.hold_after_a_unit()
    served.choose(run, "Cancel", "Cancel Flow Run")
    served.watch(run, "Cancelled")
    assert open_results(served.out)["permutations"].max() == 199

    done = stored_units(served.out)
    served.choose(run, "Retry", "Retry")
    served.watch(run, "Completed")
    assert open_results(served.out)["permutations"].max() == 3519
    assert done.items() <= stored_units(served.out).items()
    missing = re.findall(r"([\d,]+) units to compute", served.process.printed)[-3:]
    first, resumed, retried = (int(number.replace(",", "")) for number in missing)
    assert 3500 == first > resumed > retried
    assert not [words for words in SPURIOUS if words in served.log(run)]
    assert "Traceback" not in served.process.printed


def schedules_outlive_a_kill(served):
    page = served.page
    page.goto(served.deployment)
    with page.expect_response("**/schedules/*"):
        page.get_by_role("switch", name="02:00").click()
    page.get_by_role("button", name="Schedule", exact=True).click()
    with page.expect_response("**/schedules"):
        page.get_by_role("button", name="Save").click()  # hourly, as the dialog offers

    run = served.submit(served.form, 100_000)
    served.until(served.workers, "it was at work")
    served.process.kill()
    served.machine.assert_nothing_left()
    restarted = Served(served.machine, page, served.study, *NIGHTLY)
    assert restarted.password == served.password
    assert restarted.state(run) == "Crashed"
    hourly, nightly = sorted(re.findall("Schedule: +(.*)", restarted.process.printed))[::-1]
    assert hourly == "every 1:00:00"
    assert re.fullmatch(r"'0 2 29 2 \*' \(.*\), switched off in the UI", nightly)
    page.goto(restarted.deployment)
    expect(page.get_by_role("switch", name="02:00")).not_to_be_checked()
    expect(page.get_by_role("switch", name="hour")).to_be_checked()
    restarted.picture("schedules")
    page.goto("about:blank")
    return restarted


def a_tick_says_what_a_new_row_voids(served):
    table_study(served.study.parent, people=41)
    deployment = served.deployment.rpartition("/")[2]
    often = [{"schedule": {"interval": 15}}]
    served.api(f"deployments/{deployment}/schedules", often)
    served.until(served.workers, "the schedule had ticked")
    served.api(f"deployments/{deployment}/pause_deployment", {})
    served.until(lambda: "The report is" in served.process.printed, "it had finished")
    assert metrics(served.out)["n"].max() == 41
    completed = {"state": {"name": {"any_": ["Completed"]}}, "tags": {"all_": ["auto-scheduled"]}}
    ticked = {"flow_runs": completed, "sort": "START_TIME_ASC"}
    served.until(lambda: served.api("flow_runs/filter", ticked), "it had completed")
    run = served.api("flow_runs/filter", ticked)[0]["id"]
    served.watch(run, "Completed")
    for text in (
        served.process.printed,
        served.log(run),
        served.artifacts(run)["answers"],
        (served.out / "report.html").read_text(),
    ):
        assert "lack the earlier request for 199 more permutations of Score within SITE" in text
