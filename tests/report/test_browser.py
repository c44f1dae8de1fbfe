import base64
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright
from selenium import webdriver

from cogvox.tasks.prediction import predict
from tests.report.studies import MAPS, SCORE, STAGE

pytestmark = pytest.mark.system

COLOURED_PIXELS = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 == 0 && red > data[at + 2] + 60).length;
}"""

CUT_OFF = """() => {
    const found = [], page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) found.push(`the page is ${page.scrollWidth} px wide`);
    if (!document.querySelector("nav a").offsetHeight) found.push("the contents");
    for (const text of document.querySelectorAll("figure svg text")) {
        const own = text.getBoundingClientRect(), all = text.closest("svg").getBoundingClientRect();
        const beyond = [all.left - own.left, own.right - all.right];
        beyond.push(all.top - own.top, own.bottom - all.bottom);
        if (Math.max(...beyond) > 1 || text.textContent.includes("…")) found.push(text.textContent);
    }
    return found;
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


def test_each_viewer_draws_its_map_and_follows_a_click(browser, private):
    page, events = opened(browser, private / "report.html")
    for frame in page.locator("iframe").all():
        frame.scroll_into_view_if_needed()
        canvas = frame.content_frame.locator("canvas")
        for _ in range(100):  # it draws once its pictures are decoded, and its frame has a size
            if coloured := canvas.evaluate(COLOURED_PIXELS):
                break
            page.wait_for_timeout(200)
        assert coloured > 100
        before = canvas.screenshot()
        canvas.click(position={"x": 100, "y": 120})
        assert canvas.screenshot() != before
    assert events == []


def assert_printed_whole(pdf):
    """The last column of a wide table, and a table that is folded on screen."""
    text = subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True).stdout
    letters = "".join(text.decode().split())
    assert all(own in letters for own in (SCORE, STAGE, MAPS, "Holm'sp", "Conflictsofinterest"))


def test_no_label_is_cut_off_in_chromium(browser, private):
    page, _ = opened(browser, private / "report.html")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_OFF) == []
    assert_printed_whole(page.pdf(format="A4"))
    page.set_viewport_size({"width": 680, "height": 800})  # A4 less its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_no_label_is_cut_off_in_firefox(private):
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.binary_location, options.enable_bidi = shutil.which("firefox-esr"), True
    options.set_preference("network.manage-offline-status", False)
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as fox:
        fox.get((private / "report.html").as_uri())
        for width in (1280, 390):
            size = {"width": width, "height": 800}
            fox.browsing_context.set_viewport(context=fox.current_window_handle, viewport=size)
            assert fox.execute_script("return innerWidth") == width
            assert fox.execute_script(f"return ({CUT_OFF})()") == []
        assert_printed_whole(base64.b64decode(fox.print_page()))
