import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the extra `browser`")
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(programs, None)) is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def opened(browser):
    """Opens a page. It must log no error, ask for nothing, and lack only so many pictures."""

    @contextmanager
    def open_page(file, notes=0):
        page, errors, requests = browser.new_page(offline=True), [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path(file).absolute().as_uri())
        yield page
        assert page.locator("img").evaluate_all("all => all.every(one => one.naturalWidth)")
        assert page.get_by_role("note").count() == notes
        page.close()
        assert errors == []
        assert len([url for url in requests if not url.startswith("data:")]) == 1, address

    return open_page
