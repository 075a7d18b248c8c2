from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from peerdrift.config.runtime import WebSettings
from peerdrift.web.report import write_report
from peerdrift.web.server import Dashboard
from tests.servers import require
from tests.web.sample import write_history

expect.set_options(timeout=60_000)  # no test is about speed


class Tab:
    """A browser's tab on one dashboard or report. Any error in its console fails the test."""

    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", lambda request: self.requests.append(request.url))
        self.main = page.locator("main")

    def open(self, url):
        self.page.goto(url)
        self.page.wait_for_selector("main[aria-busy=false]")
        return self

    def go(self, view):
        """The event is sent by hand, so that the page is busy before the wait for it begins."""
        script = "url => { history.pushState(null, '', url); dispatchEvent(new Event('hashchange')); }"
        self.page.evaluate(script, f"#/{view}")
        self.page.wait_for_selector("main[aria-busy=false]")
        return self.main

    def card(self, title):
        return self.main.locator(".card", has=self.page.get_by_role("heading", name=title))

    def rows(self, title):
        return self.card(title).locator("tbody tr")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium", "chromium"))


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        opened = Tab(context.new_page())
        yield opened
        assert not opened.errors


@pytest.fixture
def folder(tmp_path):
    return write_history(tmp_path)


@pytest.fixture
def serve(tab):
    """Opens a folder's dashboard in the tab."""
    with ExitStack() as stack:

        def start(folder, **settings):
            return tab.open(stack.enter_context(Dashboard(folder, WebSettings(**settings))).url)

        yield start
        tab.page.close()  # first, or it would miss its server


@pytest.fixture(params=["dashboard", "report"])
def show(request, tab, serve):
    """Each of the two ways to see a folder."""
    return serve if request.param == "dashboard" else lambda folder: tab.open(write_report(folder).as_uri())
