import os
import shutil

import pytest

from tests.support.server import Server

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    # Imported here, as the quick run loads this file and has no Playwright.
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    chromium = os.environ.get("LAKEMARK_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("needs Chromium, on the PATH or named by LAKEMARK_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_OFFLINE, "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Opens a tab on a server. The test fails if a console shows an error that it has not taken out of `errors`."""
    tabs = []

    def open_tab(server, path="/", **options):
        tab = browser.new_context(
            base_url=server.url, **{"viewport": {"width": 1360, "height": 850}, **options}
        ).new_page()
        tab.errors = []
        tab.on("console", lambda message: message.type == "error" and tab.errors.append(message.text))
        tab.on("pageerror", lambda error: tab.errors.append(str(error)))
        tab.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else tab.errors.append("an alert"))
        tabs.append(tab)
        tab.goto(path)
        return tab

    yield open_tab
    for tab in tabs:
        tab.context.close()
    assert [error for tab in tabs for error in tab.errors] == []


@pytest.fixture
def demo(tmp_path):
    with Server(tmp_path, "--demo") as server:
        yield server
