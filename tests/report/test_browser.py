import shutil

import pytest
from playwright.sync_api import sync_playwright

from cogvox.tasks.prediction import predict

pytestmark = pytest.mark.system

COLOURED_PIXELS = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 == 0 && red > data[at + 2] + 60).length;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, file):
    page, events = browser.new_page(offline=True), []
    address = file.as_uri()
    page.on("request", lambda request: request.url == address or events.append(request.url))
    page.on("console", lambda message: message.type == "error" and events.append(message))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda happened: events.append(happened))
    page.goto(address)
    return page, events


@pytest.mark.parametrize("study", ["images", "converters"])
def test_the_page_asks_for_nothing_and_prints_whole(browser, finished, study):
    page, events = opened(browser, getattr(finished, study).folder / "report.html")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    folded = page.locator("details table").first
    assert not folded.is_visible()
    page.emulate_media(media="print")
    assert folded.evaluate("table => table.checkVisibility()")
    assert page.pdf().startswith(b"%PDF")
    assert events == []


def test_a_persons_page_fits_a_phone_and_one_sheet(browser, finished, tmp_path):
    schedule = finished.images.schedule
    analysis = schedule.workload.analyses[0]
    scan = schedule.cohort.scans[analysis.sets[0]][0]
    predict(finished.images.folder / "models" / analysis.name, scan.path, pages=tmp_path)
    page, events = opened(browser, next(tmp_path.glob("*.html")))
    assert page.locator(".map svg").is_visible() and page.locator("#moves tr").count() > 3
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert events == []


def test_the_viewer_draws_the_map_and_follows_a_click(browser, finished):
    page, events = opened(browser, finished.images.folder / "report.html")
    page.locator("iframe").scroll_into_view_if_needed()
    canvas = page.frame_locator("iframe").locator("canvas")
    before = canvas.screenshot()
    assert canvas.evaluate(COLOURED_PIXELS) > 100
    canvas.click(position={"x": 100, "y": 120})
    assert canvas.screenshot() != before
    assert events == []
