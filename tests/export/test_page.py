"""The page in a real Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.config.http import HttpConfig
from monitor.config.service import Address
from monitor.core.times import NEVER
from monitor.export.reports import open_report
from monitor.export.server import serve
from tests.export.snapshots import model, snapshot
from tests.services import installed, require

ANY_PORT = Address("127.0.0.1", 0)
MARKUP = '</script><!--<img src=x onerror="document.title=1"><b id=made>$style&amp;'
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = require(installed, "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails its test if it logs an error. The browser knows the token `s3cret`."""
    with browser.new_context(http_credentials={"username": "", "password": "s3cret"}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        yield page
        assert [error for error in errors if "ERR_CONNECTION" not in str(error)] == []


def open_saved(page, path, *models):
    with path.open("w") as out:
        report = open_report("html", out, every=None)
        report.add(models, None)
        report.close()
    page.goto(path.as_uri())


def assert_drawn_with_markup_as_text(page):
    for title in ("Versions", "Worst slices", "Confusion matrix", "ROC", "Drift", "Recent rejects"):
        card = page.locator("section", has=page.locator("h3", has_text=title))
        expect(card).to_contain_text(MARKUP)
    expect(page.locator("h2")).to_contain_text(MARKUP)
    expect(page.locator("canvas")).to_have_count(5)
    expect(page.locator("img, #made")).to_have_count(0)
    # Each plot has coloured pixels, where axes alone would be grey.
    assert page.evaluate(
        """[...document.querySelectorAll("canvas")].every((it) => {
            const { data } = it.getContext("2d").getImageData(0, 0, it.width, it.height);
            const coloured = (red, i) => i % 4 == 0 && Math.abs(data[i + 2] - red) > 100;
            return data.filter(coloured).length > 30;
        })"""
    )


def test_the_live_page_works_behind_a_token_and_shows_markup_as_text(page):
    current = snapshot(model(), model(MARKUP, MARKUP, degraded=1))
    with serve(ANY_PORT, HttpConfig(token="s3cret"), lambda: current) as address:
        page.goto(f"http://127.0.0.1:{address.port}/")
        expect(page.locator(".badge")).to_have_text(["no alerts", "degraded"])
        page.locator(".glance").last.click()
        assert_drawn_with_markup_as_text(page)
        page.get_by_role("link", name="7d", exact=True).click()
        expect(page.locator("h2")).to_contain_text("3,600 pairs")


def test_the_live_page_follows_the_monitor_and_says_when_it_is_gone(page):
    empty = replace(model(), watermark=NEVER, samples=[], sliced=[], views=dict, rejects=[])
    snapshots = [snapshot(empty, problems=["no broker answers"])]
    with serve(ANY_PORT, HttpConfig(), lambda: snapshots[-1]) as address:
        page.goto(f"http://127.0.0.1:{address.port}/")
        expect(page.locator("#problems")).to_have_text("no broker answers")
        expect(page.locator(".badge")).to_have_text("no pairs yet")
        snapshots.append(snapshot(model(accuracy=0.625)))
        expect(page.locator(".glance")).to_contain_text("0.625")
    expect(page.locator("#problems")).to_contain_text("not current")


def test_the_saved_page_is_one_file_that_fits_a_phone(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    open_saved(page, tmp_path / "report.html", model(MARKUP, MARKUP, degraded=1))
    assert_drawn_with_markup_as_text(page)
    assert requests == [(tmp_path / "report.html").as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):
    with browser.new_context() as context:
        page = context.new_page()
        open_saved(page, tmp_path / "report.html", model())
        with page.expect_console_message(lambda message: "Content Security" in message.text):
            page.evaluate(
                """document.body.append(Object.assign(
                    document.createElement("script"), { text: "document.title = 'ran'" }))"""
            )
        assert page.title() == "Model monitor"
