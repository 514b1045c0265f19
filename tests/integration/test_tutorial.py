"""docs/tutorial.md, as it stands: its commands print what it says, and its review ends in the document shown."""

import shutil

import probes
import pytest
from playwright.sync_api import expect, sync_playwright
from review_page import open_file, press, tally
from shell import ROOT, blocks, run_shell
from stand_in import serving

import fairseq_dlsm

PAGE = "docs/tutorial.md"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The reader's folder, and what the commands printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "examples").symlink_to(ROOT / "examples")
    result = run_shell("".join(blocks(PAGE)), cwd=folder, before=probes.fork_trainers).ok()
    return folder / "my-tutorial", result.out


def test_the_commands_print_what_the_page_shows(followed):
    assert followed[1] == "".join(blocks(PAGE, "text"))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
def test_the_review_ends_in_the_document_that_the_page_shows(followed):
    with serving(fairseq_dlsm.load(followed[0] / "model", "cpu")) as address, sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.goto(address)
        page.select_option("#to", "formal")
        open_file(page, "notes.md", (followed[0] / "notes.md").read_bytes())
        tally(page, 3, 0, 0)
        for key, status in (("a", (2, 1, 0)), ("r", (1, 1, 1)), ("a", (0, 2, 1))):
            press(page, key, status)
        with page.expect_download() as event:
            page.keyboard.press("d")
        assert [event.value.path().read_text()] == blocks(PAGE, "markdown")
