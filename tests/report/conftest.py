"""Recordings of each kind, and a browser to open their pages in."""

import shutil

import pytest

pytest.register_assert_rewrite("report_runs")

from report_runs import Recorder  # noqa: E402


@pytest.fixture(scope="session")
def recorder(gpuvet, toy, build, tmp_path_factory):
    return Recorder(gpuvet, toy, build, tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. The page must raise no error, open no dialog and ask for nothing else."""
    context = browser.new_context(viewport={"width": 1200, "height": 900}, offline=True)
    troubles = []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda it: it.url == path.as_uri() or troubles.append(it.url))
        page.goto(path.as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return page

    yield open_page
    context.close()
    assert troubles == []
