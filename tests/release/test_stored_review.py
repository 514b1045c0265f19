"""Reviews that a browser stored under commit ef87082 open with all their decisions. See `make_examples.py`."""

import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from stand_in import serving, swapping

STORED = Path(__file__).with_name("ef87082") / "review"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
RESTORE = """async (stored) => {
  Object.assign(localStorage, stored.localStorage);
  const opening = indexedDB.open(stored.name, stored.version);
  opening.onupgradeneeded = () => {
    for (const [name, { keyPath, records }] of Object.entries(stored.stores)) {
      const store = opening.result.createObjectStore(name, { keyPath });
      for (const record of records) store.put(record);
    }
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
  opening.result.close();
}"""


def download(page, button):
    with page.expect_download() as event:
        page.get_by_role("button", name=button).click()
    return event.value.path().read_bytes()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
def test_stored_reviews_give_the_same_downloads_and_can_be_finished():
    model = swapping(awful="great")
    model.domains = ["glad", "sad"]
    with serving(model) as address, sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.goto(f"{address}/health")  # The page itself would make a database of today's version.
        page.evaluate(RESTORE, json.loads((STORED / "browser.json").read_text()))

        page.goto(address)
        page.get_by_role("link", name="notes.csv").click()
        expect(page.locator("#status")).to_contain_text("1 to review · 1 accepted · 0 rejected")
        assert download(page, "Download document") == (STORED / "notes.glad.csv").read_bytes()

        page.goto(address)
        page.get_by_role("link", name="menu.md").click()
        expect(page.locator("#status")).to_contain_text("1 to review · 3 accepted · 1 rejected")
        document = (STORED / "menu.glad.md").read_bytes()
        assert download(page, "Download document") == document
        pairs = [json.loads(line) for line in download(page, "Download pairs").splitlines()]
        assert all(json.loads(line) in pairs for line in (STORED / "menu.pairs.jsonl").read_text().splitlines())

        page.keyboard.press("a")
        expect(page.locator("#status")).to_contain_text("0 to review · 4 accepted")
        assert download(page, "Download document") == document.replace(b"cake was awful", b"cake was great")
