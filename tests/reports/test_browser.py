"""The pages in headless Chromium. Every test also checks for console errors and outside requests."""

import json
import os

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from autoresearch.journal import events as ev
from autoresearch.reports.compare import compare
from autoresearch.reports.formats import render
from support.browser import open_browser
from support.journals import Story, long_run, short_run

HOSTILE = """</script></template></pre>'"><script>window.ran = 1</script><img src=x onerror="window.ran = 1">"""
PAINTED = """
const { width, height } = arguments[0];
return arguments[0].getContext("2d").getImageData(0, 0, width, height).data.filter(Boolean).length
"""
PROGRESS = 'Chart.getChart(document.querySelector("#progress canvas"))'


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        self.run = driver.execute_script

    def open(self, markup):
        (path := self.folder / "page.html").write_text(markup, encoding="utf-8")
        self.driver.get(path.as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.wait(lambda: self.all(selector))[0]

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0])?.textContent ?? ''", selector)

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, poll_frequency=0.05).until(lambda _: condition())


@pytest.fixture(scope="module")
def driver():
    if not (driver := open_browser()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    yield driver
    driver.quit()


@pytest.fixture
def page(driver, site, tmp_path):
    driver.get("about:blank")
    driver.get_log("performance")
    yield Page(driver, tmp_path)
    driver.get("about:blank")
    assert driver.get_log("browser") == []
    messages = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    asked = [each["params"]["request"]["url"] for each in messages if each["method"] == "Network.requestWillBeSent"]
    assert asked
    assert all(
        address.startswith((tmp_path.as_uri(), site.address.partition("?")[0], "data:", "about:")) for address in asked
    ), asked


def test_the_charts_are_drawn_and_answer_to_clicks(page, tmp_path):
    story = long_run(tmp_path, 12)
    page.open(render(story.folder, story.state, "html"))
    assert [page.run(PAINTED, canvas) > 5000 for canvas in page.all("canvas")] == [True, True]

    page.one("[data-axis=dollars]").click()
    assert page.run(f"return {PROGRESS}.scales.x.max") == pytest.approx(story.state.cost_usd)
    page.one("[data-axis=hours]").click()
    assert page.run(f"return {PROGRESS}.scales.x.max") == pytest.approx(story.state.seconds / 3600, abs=1e-3)

    x, y = page.run(
        f"const c = {PROGRESS}, p = c.getDatasetMeta(0).data[1]; return [p.x - c.width / 2, p.y - c.height / 2]"
    )
    ActionChains(page.driver, duration=0).move_to_element_with_offset(
        page.one("#progress canvas"), x, y
    ).click().perform()
    assert "+setting_1 = 2" in page.one("#iteration-1[open] .diff .added").text
    assert "step 199" in page.text("#iteration-1 .log")
    assert page.run(PAINTED, page.one("#iteration-1 canvas")) > 1000

    link = page.one("#what-mattered a")
    link.click()
    assert "still rising" in page.one(f"#iteration-{link.text[1:]}[open] .text").text


@pytest.mark.parametrize("live", [False, True])
def test_markup_from_an_agent_a_log_or_a_config_stays_text(page, site, tmp_path, live):
    story = Story(tmp_path, task={"metric": HOSTILE}, config={"ladder": {"rungs": [HOSTILE]}}).baseline()
    curve = {"name": HOSTILE, "points": [(0, 1), (1, 2)], "count": 2}
    verdict = {"move": HOSTILE, "reason": HOSTILE}
    story.iterate("keep", 0.9, HOSTILE, log=HOSTILE, code=HOSTILE + "\n", result={"curve": curve}, verdict=verdict)
    story.tell(ev.Steered, id="note", text=HOSTILE)
    story.end(reason=HOSTILE, value=0.9, note=HOSTILE)
    page.driver.get(site.address.replace("/?", "/runs/jan02?")) if live else page.open(
        render(story.folder, story.state, "html")
    )
    page.one("#iteration-0 summary").click()
    page.one(".detail")
    for selector in (".detail .text", ".detail .log", ".detail .diff", "#whole-diff", "#what-mattered", ".trust"):
        assert HOSTILE in page.text(selector)
    assert page.all("main script, main img") == []
    assert page.run("return window.ran") is None


def test_a_live_update_arrives_and_keeps_what_the_reader_opened(page, site, tmp_path):
    story = short_run(tmp_path)
    number = story.propose("Still running")
    page.driver.get(site.address)
    page.one("a.run").click()
    page.one("[data-axis=dollars]").click()
    for opened in (0, number):
        page.one(f"#iteration-{opened} summary").click()
        page.one(f"#iteration-{opened} .detail")
    reading = page.one("#iteration-0 .text")

    story.evaluate("edit", 0.5, tree=story.state.iterations[number].tree, iteration=number, log="a late log")
    story.tell(ev.Judged, iteration=number, outcome="discard", value=0.5, streak=1, position={})
    story.iterate("keep", 0.97, "The newest idea").end(value=0.96)
    page.wait(lambda: "0.96" in page.text("#headline") and page.text("#iteration-4 .log") == "a late log")

    assert "The newest idea" in page.text("#iteration-5 summary")
    assert "discard" in page.text("#iteration-4[open] summary")
    assert "underfits" in reading.text, "the same element, still shown"
    assert page.run(f"return {PROGRESS}.scales.x.max") == pytest.approx(story.state.cost_usd)
    assert page.run("return Object.keys(Chart.instances).length") == len(page.all("canvas"))


def test_the_first_run_appears_in_an_open_list(page, site, tmp_path):
    page.driver.get(site.address)
    assert "no run here yet" in page.text("main")
    short_run(tmp_path, "first")
    assert "first" in page.one("a.run").text
    assert page.all("#empty") == []


def test_a_comparison_draws_a_line_for_each_run(page):
    runs = [long_run(None, 8, f"run-{seed}", seed, group=f"group-{seed % 2}").state for seed in range(4)]
    page.open(compare(runs, "html"))
    page.one("[data-axis=hours]").click()
    assert page.run(f"return {PROGRESS}.data.datasets.length") == 4
    assert page.run(PAINTED, page.one("canvas")) > 5000
    assert "the noise" in page.text(".finding")


def test_a_phone_does_not_scroll_sideways(page, tmp_path):
    story = long_run(tmp_path, 8)
    screen = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    page.open(render(story.folder, story.state, "html"))
    page.run("reveal('iteration-0')")
    page.one(".detail")
    width = page.run("return document.documentElement.scrollWidth")
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 380
