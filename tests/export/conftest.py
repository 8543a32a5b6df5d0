import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services import installed, require

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = require(installed, "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that fails its test if it logs an error. The browser knows the token `s3cret`."""
    credentials = {"username": "", "password": "s3cret"}
    with browser.new_context(http_credentials=credentials, has_touch=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type != "error" or errors.append(message.text))
        yield page
        assert [error for error in errors if "Failed to load resource" not in str(error)] == []
