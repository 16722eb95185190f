import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.wexp_api.page.visitor import PATIENCE_MILLISECONDS, Visitor

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Chromium itself logs every refused request, whatever the page makes of it.
REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")


# Not for the session: Playwright keeps an event loop running, which other tests cannot share.
@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a tab on a server. The test fails on a console error or a request to another host."""
    # Without a graphics card, a turning spinner keeps a core busy.
    clipboard = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(permissions=clipboard, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    visitors = []

    def open_tab(service):
        visitors.append(Visitor(context.new_page(), service.url))
        return visitors[-1]

    yield open_tab
    context.close()
    for visitor in visitors:
        statuses = [int(match[1]) for match in map(REFUSAL.match, visitor.errors) if match]
        assert [error for error in visitor.errors if not REFUSAL.match(error)] == []
        assert set(statuses) == visitor.expected_refusals
        ours = (f"{visitor.url}/", f"blob:{visitor.url}/")
        assert [url for url in visitor.requests if not url.startswith(ours)] == []


@pytest.fixture
def user(visit, api_service, api):
    return visit(api_service)
