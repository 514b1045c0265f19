"""The review page in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from review_page import Known
from stand_in import serving

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def site():
    if not BROWSER:
        pytest.skip("needs Chromium on PATH")
    model = Known()
    with serving(model) as address, sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield model, address, playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def model(site):
    site[0].__init__()
    yield site[0]
    site[0].go.set()


@pytest.fixture
def page(site, model):
    _, address, browser = site
    context, faults, requests = browser.new_context(viewport={"width": 1280, "height": 720}), [], []
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("request", lambda request: requests.append(request.url))
    context.add_init_script(  # The page shows every error as a notice, so a slip of ours could pass for a message.
        "for (const type of ['error', 'unhandledrejection']) addEventListener(type, (event) =>"
        " (event.error ?? event.reason) instanceof TypeError && console.error((event.error ?? event.reason).stack))"
    )
    page = context.new_page()
    page.goto(address)
    expect(page.locator("#start")).to_be_visible()
    yield page
    context.close()
    assert not [fault for fault in faults if not fault.startswith("Failed to load resource")]
    assert all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url in requests)
