"""The review page in a real browser, on a stand-in model whose proposals are known."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from stand_in import StandIn, serving

from fairseq_dlsm import Corpus
from fairseq_dlsm.rewriting.result import Result

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")

DOCUMENT = (
    "\ufeff# The good menu\r\n\r\nThe soup was **good**. The [good tea](good.md) is\r\nhot.\r\n\r\n"
    "- Run `good` for a good pie.\r\n- The rice was good.\r\n- The fish was good.\r\n- We left.\r\n"
)
CONFIDENCE = {"soup": 0.9, "tea": 0.8, "pie": 0.7, "rice": 0.4, "fish": 0.1}


class Known(StandIn):
    def result(self, source, /, strength, **_):
        text = source.replace("good", "awesome" if strength > 0.9 else "fine")
        confidence = next((value for word, value in CONFIDENCE.items() if word in source), 1.0)
        if confidence < 0.2:
            return Result(source, source, False, confidence, "it is doubtful", text)
        others = tuple(source.replace("good", word) for word in ("nice", "neat") if text != source)
        return Result(source, text, text != source, confidence, alternatives=others)


@pytest.fixture(scope="module")
def site():
    with serving(Known()) as address, sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield address, playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(site):
    address, browser = site
    page, faults, requests = browser.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.locator("#start")).to_be_visible()
    yield page
    page.close()
    assert not faults and all(url.removeprefix("blob:").startswith(address) for url in requests)


def open_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded(page, button):
    with page.expect_download() as event:
        page.get_by_role("button", name=button).click()
    return event.value.suggested_filename, event.value.path().read_bytes().decode()


def press(page, key, status):
    page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("{} to review · {} accepted · {} rejected".format(*status))


def test_a_document_is_reviewed_by_keyboard_across_a_reload_and_downloaded_with_its_pairs(page, tmp_path):
    open_file(page, "menu.md", DOCUMENT.encode())
    expect(page.locator("#text ins")).to_have_text(["fine"] * 4)
    press(page, "a", (3, 1, 0))
    press(page, "2", (2, 2, 0))
    page.reload()
    expect(page.locator("#before")).to_contain_text("pie")
    page.keyboard.press("e")
    expect(page.locator("#correction")).to_have_value("Run `good` for a fine pie.")
    page.fill("#correction", "Run it for a pie.")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Keep `good` in the sentence")
    page.fill("#correction", "Run `good` for a *real* pie.")
    press(page, "Enter", (1, 3, 0))
    press(page, "a", (0, 4, 0))
    press(page, "u", (1, 3, 0))
    press(page, "r", (0, 3, 1))

    expected = DOCUMENT.replace("*good*", "*fine*").replace("[good", "[neat").replace("a good", r"a \*real\*")
    assert downloaded(page, "Download document") == ("menu.casual.md", expected)
    name, pairs = downloaded(page, "Download pairs")
    (tmp_path / name).write_text(pairs, encoding="utf-8")
    assert list(Corpus.from_pairs(tmp_path / name).pairs) == [
        {"formal": "The soup was good.", "casual": "The soup was fine."},
        {"formal": "The good tea is hot.", "casual": "The neat tea is hot."},
        {"formal": "Run good for a good pie.", "casual": "Run good for a *real* pie."},
    ]


def test_doubtful_edits_come_first_and_a_new_strength_spares_decisions(page):
    open_file(page, "menu.md", DOCUMENT.encode())
    page.get_by_label("Doubtful first").check()
    expect(page.locator(".sentence")).to_contain_text(["rice", "pie", "tea", "soup"])
    page.get_by_label("Include withheld").check()
    expect(page.locator("#reason")).to_have_text("Withheld: it is doubtful.")
    press(page, "1", (4, 1, 0))
    page.get_by_label("Strength").fill("1")
    expect(page.locator("#text ins")).to_have_text(["fine", *["awesome"] * 4])
    assert downloaded(page, "Download document")[1] == DOCUMENT.replace("fish was good", "fish was fine")
    expect(page.locator("#notice")).to_contain_text("4 undecided sentences")


def test_a_table_asks_for_its_column_and_takes_no_formula_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 360, "height": 700})
    open_file(page, "a.csv", b"id;body\n1;So good.\n2;Also good.\n")
    page.get_by_label("Which column").select_option("body")
    page.get_by_role("button", name="Rewrite this column").click()
    expect(page.locator("#text ins")).to_have_count(2)
    page.click("#correct")
    page.fill("#correction", "=1+1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("would alter the document")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#dismiss")
    page.get_by_role("button", name="Accept the rest").click()
    assert downloaded(page, "Download document")[1] == "id;body\n1;So fine.\n2;Also fine.\n"


def test_pasted_text_stays_text_and_is_listed_to_go_on_with(page):
    text = "<img src=x> <b>good</b> {0} & constructor."
    page.get_by_label("Rewrite as").select_option("formal")
    page.fill("#paste", text)
    page.get_by_role("button", name="Rewrite", exact=True).click()
    expect(page.locator("#text ins")).to_have_count(1)
    press(page, "a", (0, 1, 0))
    page.get_by_role("link", name="dlsm").click()
    page.get_by_role("link", name="<img src=x>").click()
    expect(page.locator("#text")).to_have_text(text.replace("good", "fine"), use_inner_text=True)
    assert page.locator("img, b").count() == 0
    assert json.loads(downloaded(page, "Download pairs")[1]) == {"casual": text, "formal": text.replace("good", "fine")}


def test_a_file_that_is_not_utf8_is_named(page):
    open_file(page, "old.txt", "Zoë is good.".encode("cp1252"))
    expect(page.locator("#notice")).to_contain_text("old.txt is not UTF-8 text")
