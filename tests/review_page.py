"""A stand-in model whose proposals are known, and what a user does on the review page."""

import json
import threading

from playwright.sync_api import expect
from stand_in import StandIn

from fairseq_dlsm import UserError
from fairseq_dlsm.rewriting.result import Result

DOCUMENT = (
    "\ufeff# The good menu\r\n\r\nThe soup was **good**. The [good tea](good.md) is\r\nhot.\r\n\r\n"
    "- Run `good` for a good pie.\r\n- The rice was good.\r\n- The fish was good.\r\n- We left.\r\n"
)
CONFIDENCE = {"soup": 0.9, "tea": 0.8, "pie": 0.7, "rice": 0.4, "fish": 0.1}


class Known(StandIn):
    """It has other words for `good`. A text with `slow` waits for `go`, and one with `broken` fails until then."""

    def __init__(self):
        super().__init__()
        self.go = threading.Event()

    def rewrite(self, texts, to, **options):
        if any("broken" in text for text in texts) and not self.go.is_set():
            raise UserError("it is out of memory")
        assert not any("slow" in text for text in texts) or self.go.wait(60)
        self.word = "tasty" if self.taught else "sound" if to == "formal" else "fine"
        return super().rewrite(texts, to, **options)

    def result(self, source, /, strength, **_):
        text = source.replace("good", "awesome" if strength > 0.9 else self.word)
        confidence = next((value for word, value in CONFIDENCE.items() if word in source), 1.0)
        if confidence < 0.2:
            return Result(source, source, False, confidence, "it is doubtful", text)
        others = tuple(source.replace("good", word) for word in ("nice", "neat") if text != source)
        return Result(source, text, text != source, confidence, alternatives=others, off_style="lousy" in text)


def open_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded(page, button):
    with page.expect_download() as event:
        page.get_by_role("button", name=button).click()
    return event.value.suggested_filename, event.value.path().read_bytes().decode()


def pairs_of(page):
    return [list(json.loads(line).items()) for line in downloaded(page, "Download pairs")[1].splitlines()]


def tally(page, *status):
    expect(page.locator("#status")).to_have_text("{} to review · {} accepted · {} rejected".format(*status))


def press(page, key, status):
    page.keyboard.press(key)
    tally(page, *status)


def open_menu(page):
    open_file(page, "menu.md", DOCUMENT.encode())
    tally(page, 4, 0, 0)


def paste(page, text):
    page.fill("#paste", text)
    page.get_by_role("button", name="Rewrite", exact=True).click()


def correct(page, text):
    page.keyboard.press("e")
    page.fill("#correction", text)
