"""`cogvox serve`, used through its UI in Chromium."""

import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from cogvox.report.summary import headline_table
from cogvox.storage import open_results
from tests.system.rig import PATIENCE, metrics, stored_units, tiny_study, tool

pytestmark = pytest.mark.system

CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Served:
    def __init__(self, machine, study, out, *options):
        command = ("cogvox", "serve", study, "--out", out, "--port", 0, "--workers", 1, *options)
        self.process = machine.start(*command)
        self.until_said("Ctrl-C")
        self.site, self.password, self.form = (
            re.search(rf"{label}: +(\S+)", self.process.printed)[1]
            for label in ("Prefect UI", "Password", "More permutations")
        )

    def until_said(self, words, times=1):
        self.process.until(lambda: self.process.printed.count(words) >= times, f"it said {words}")

    def state(self, run):
        login = tuple(self.password.split(":"))
        answer = httpx.get(f"{self.site}/api/flow_runs/{run}", auth=login, trust_env=False)
        return answer.json()["state_name"]

    def log_in(self, page):
        page.goto(self.site)
        page.locator("input[type=password]").fill(self.password)
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="Deployments").first).to_be_visible()

    def permute(self, page, number, strata=""):
        for _ in range(5):  # Prefect answers 503 while its SQLite database is busy
            page.goto(self.form)
            page.get_by_role("spinbutton").fill(str(number))
            page.get_by_role("textbox", name="strata").fill(strata)
            with page.expect_response("**/create_flow_run") as response:
                page.get_by_role("button", name="Submit").click()
            if response.value.status != 503:
                break
        assert response.value.ok, response.value.text()
        run = response.value.json()["id"]
        page.goto(f"{self.site}/v2/runs/flow-run/{run}")
        return run

    def watch(self, page, run, state):
        self.process.until(lambda: self.state(run) == state, f"the run was {state}")
        page.reload()
        expect(page.get_by_text(state, exact=True).first).to_be_visible()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=CHROMIUM)
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000 / 5)
        expect.set_options(timeout=PATIENCE * 1000 / 5)
        yield page


def largest_null(out):
    return open_results(out)["permutations"].max()


def test_permutations_from_the_form(machine, study, reference, page):
    out = shutil.copytree(reference, machine.folder / "out", symlinks=True)
    served = Served(machine, study, out)
    assert httpx.post(f"{served.site}/api/flows/filter", trust_env=False).status_code == 401
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    served.log_in(page)

    assert largest_null(out) == 499
    served.watch(page, served.permute(page, 500), "Completed")
    assert not metrics(out)["p_value"].equals(metrics(reference)["p_value"])
    assert largest_null(out) == 999
    page.get_by_role("tab", name="Artifacts").click()
    for kind in ("PROGRESS", "IMAGE"):
        expect(page.get_by_role("link", name=kind).first).to_be_visible()
    page.get_by_role("link", name="TABLE metrics").click()
    new_p = headline_table(open_results(out))["p"].iloc[0]
    expect(page.get_by_role("cell", name=new_p, exact=True).first).to_be_visible()

    served.watch(page, served.permute(page, 10, strata="Sight"), "Failed")
    expect(page.get_by_text("Sight").filter(visible=True).first).to_be_visible()
    assert "'Sight'" in served.process.printed
    assert "Traceback" not in served.process.printed
    assert all(url.startswith((served.site, "data:", "blob:")) for url in requests)


def test_a_cancelled_run_and_a_killed_server(machine, study, reference, page):
    out = shutil.copytree(reference, machine.folder / "out", symlinks=True)
    served = Served(machine, study, out)
    served.log_in(page)
    done = stored_units(out)
    run = served.permute(page, 100_000)
    served.process.until(lambda: len(stored_units(out)) > len(done), "a unit was stored")
    assert {address.ip for address in machine.listeners()} == {"127.0.0.1"}
    done = stored_units(out)
    page.reload()
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("button", name="Cancel Flow Run").click()
    served.watch(page, run, "Cancelled")
    served.process.until(lambda: not served.process.workers(), "the workers had stopped")
    assert done.items() <= stored_units(out).items()
    assert largest_null(out) == 499
    assert "Traceback" not in served.process.printed

    run = served.permute(page, 100_000)
    served.process.until(served.process.workers, "it was at work")
    served.process.kill()
    machine.assert_nothing_left()
    restarted = Served(machine, study, out)
    assert restarted.password == served.password
    assert restarted.state(run) == "Crashed"
    restarted.log_in(page)
    restarted.permute(page, 100_000)
    restarted.process.until(restarted.process.workers, "it was at work")
    restarted.process.press_ctrl_c()
    restarted.process.finish()
    machine.assert_nothing_left()


def test_a_cron_tick_picks_up_a_changed_table(machine, study, reference):
    out = shutil.copytree(reference, machine.folder / "out", symlinks=True)
    changed = tiny_study(machine.folder / "study")
    served = Served(machine, changed, out, "--cron", "* * * * *", "--keep", 1)
    table = changed.with_name("participants.csv")
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    served.until_said("The report is")
    assert metrics(out)["n"].max() == metrics(reference)["n"].max() - 1
    assert len(list(out.glob(".cogvox/runs/*"))) == len(list(out.glob(".cogvox/cubes/*.zarr"))) == 1
    assert not {path.split("units")[1] for path in stored_units(out)} & {
        path.split("units")[1] for path in stored_units(reference)
    }
    served.process.terminate()
    served.process.finish()
    machine.assert_nothing_left()


def test_a_bad_cron_expression(machine, study):
    serve = machine.start("cogvox", "serve", study, "--out", "out", "--cron", "nightly")
    assert "not a cron expression" in serve.finish(1)
