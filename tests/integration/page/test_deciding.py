"""Deciding on edits, and what becomes of the decisions."""

from playwright.sync_api import expect
from review_page import DOCUMENT, correct, downloaded, open_menu, pairs_of, paste, press, tally
from stand_in import serving

from fairseq_dlsm import Corpus


def test_a_document_is_reviewed_by_keyboard_across_a_reload_and_downloaded_with_its_pairs(page, tmp_path):
    open_menu(page)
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
    open_menu(page)
    page.get_by_label("Doubtful first").check()
    expect(page.locator(".sentence")).to_contain_text(["rice", "pie", "tea", "soup"])
    page.get_by_label("Include withheld").check()
    expect(page.locator("#reason")).to_have_text("Withheld: it is doubtful.")
    press(page, "1", (4, 1, 0))
    page.get_by_label("Strength").fill("1")
    expect(page.locator("#text ins")).to_have_text(["fine", *["awesome"] * 4])
    assert downloaded(page, "Download document")[1] == DOCUMENT.replace("fish was good", "fish was fine")
    expect(page.locator("#notice")).to_contain_text("4 undecided sentences")


def test_each_domain_has_its_own_proposals_and_decisions_and_each_pair_its_direction(page):
    open_menu(page)
    press(page, "r", (3, 0, 1))
    press(page, "a", (2, 1, 1))
    page.get_by_label("Rewrite as").focus()
    page.get_by_label("Rewrite as").select_option("formal")
    expect(page.locator("#text ins")).to_have_text(["sound"] * 4)
    expect(page.locator("#remarks")).to_contain_text("2 decisions kept under casual")
    correct(page, "The soup was superb.")
    press(page, "Enter", (3, 1, 0))
    assert pairs_of(page) == [
        [("casual", "The soup was good."), ("formal", "The soup was superb.")],
        [("formal", "The good tea is hot."), ("casual", "The fine tea is hot.")],
    ]
    assert downloaded(page, "Download document") == ("menu.formal.md", DOCUMENT.replace("*good*", "*superb*"))

    page.get_by_label("Rewrite as").select_option("casual")
    page.get_by_label("Strength").fill("1")
    tally(page, 2, 1, 1)
    page.reload()
    page.locator(".sentence").first.click()
    press(page, "x", (3, 1, 0))
    expect(page.locator("#after")).to_have_text("The soup was awesome.", use_inner_text=True)


def test_two_tabs_share_their_decisions_and_lose_none(page):
    open_menu(page)
    other = page.context.new_page()
    other.goto(page.url)
    tally(other, 4, 0, 0)
    press(page, "a", (3, 1, 0))
    other.get_by_label("Strength").fill("1")
    expect(other.locator("#text ins")).to_have_text(["fine", *["awesome"] * 3])
    press(other, "r", (2, 1, 1))
    tally(page, 2, 1, 1)
    page.reload()
    tally(page, 2, 1, 1)


def test_a_double_click_or_a_held_key_is_one_decision(page):
    open_menu(page)
    page.dblclick("#accept")
    for _ in range(3):
        page.keyboard.down("r")
    page.keyboard.up("r")
    tally(page, 2, 1, 1)


def test_a_typed_correction_is_kept_however_it_is_left(page):
    open_menu(page)
    correct(page, "The soup was superb.")
    page.locator(".sentence").nth(2).click()
    tally(page, 3, 1, 0)
    correct(page, "Run it.")
    page.locator(".sentence").nth(3).click()
    expect(page.locator("#notice")).to_contain_text("line 6 is kept as a draft. Keep `good`")
    page.reload()
    expect(page.locator("#correction")).to_have_value("Run it.")
    page.fill("#correction", "Run `good`.")
    expected = DOCUMENT.replace("*good*", "*superb*").replace(" for a good pie", "")
    assert downloaded(page, "Download document")[1] == expected


def test_work_waits_for_a_stopped_server_and_goes_on_when_it_is_back(page, model):
    with serving(model) as address:
        page.goto(address)
        expect(page.locator("#start")).to_be_visible()
    port = int(address.rpartition(":")[2])
    paste(page, "The soup was good.\n\nThe tea was good.")
    expect(page.locator("#offline")).to_be_visible()
    page.close()
    with serving(model, port):
        page = page.context.new_page()
        page.goto(address)
        expect(page.locator("#paste")).to_have_value("The soup was good.\n\nThe tea was good.")
        page.get_by_role("button", name="Rewrite", exact=True).click()
        tally(page, 2, 0, 0)
    page.keyboard.press("a")
    page.get_by_label("Strength").fill("1")
    expect(page.locator("#status")).to_have_text("Waiting for the server: 1 sentence to go")
    page.keyboard.press("j")
    page.keyboard.press("r")
    expect(page.locator("#offline")).to_be_visible()
    with serving(model, port):
        tally(page, 1, 0, 1)
        expect(page.locator("#offline")).to_be_hidden()


def test_a_failure_of_the_model_stays_in_view_until_it_is_tried_again(page, model):
    paste(page, "The soup was good.\n\n" * 3 + "The broken tea was good.")
    expect(page.locator("#status")).to_have_text("Stopped: 1 sentence to go")
    page.keyboard.press("a")
    expect(page.locator("#problem")).to_contain_text("it is out of memory")
    page.get_by_role("button", name="Accept the rest").click(trial=True)
    model.go.set()
    page.get_by_role("button", name="Try again").click()
    tally(page, 3, 1, 0)


def test_first_results_can_be_decided_early_and_the_most_doubtful_opens_first(page, model):
    text = "The soup was good.\n\nThe tea was good.\n\nThe pie was good.\n\nThe slow rice was good."
    paste(page, text)
    expect(page.locator("#status")).to_have_text("Rewriting: 1 sentence to go")
    page.keyboard.press("a")
    expect(page.locator("#remarks")).to_have_text("2 to review · 1 accepted · 0 rejected")
    page.get_by_label("Doubtful first").check()
    page.get_by_role("link", name="dlsm").click()
    model.go.set()
    paste(page, text)
    expect(page.locator("#before")).to_have_text("The slow rice was good.")


def test_withheld_edits_are_counted_and_offered(page):
    paste(page, "The fish was good.\n\nWe left.")
    expect(page.locator("#idle")).to_contain_text("withheld 1 edit")
    page.get_by_role("button", name="Review the withheld edits").click()
    press(page, "1", (0, 1, 0))


def test_decisions_are_taught_and_the_rest_is_proposed_again_and_copied(page, model):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 1280, "height": 560})
    open_menu(page)
    press(page, "a", (3, 1, 0))
    press(page, "r", (2, 1, 1))
    expect(page.get_by_role("button", name="Teach the model")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Teach the model").click()
    expect(page.locator("#text ins")).to_have_text(["fine", "tasty", "tasty"])
    expect(page.locator("#notice")).to_contain_text("2 new decisions")
    expect(page.locator("#accept")).to_be_in_viewport(ratio=0.99)
    assert model.taught == [
        {"formal": "The soup was good.", "casual": "The soup was fine."},
        {"formal": "The good tea is hot.", "casual": "The good tea is hot."},
    ]
    page.keyboard.press("c")
    expect(page.locator("#notice")).to_contain_text("Copied.")
    assert "The soup was **fine**. The [good tea](good.md)" in page.evaluate("navigator.clipboard.readText()")


def test_every_sentence_and_the_off_style_ones_are_reached_by_keyboard(page):
    paste(page, "The soup was good. We left. The bus was lousy. We slept. The bed was lousy.")
    expect(page.locator("#remarks")).to_have_text("2 still off-style")
    for key, words in [("ArrowDown", "We left"), ("o", "bus"), ("o", "bed"), ("Shift+K", "We slept"), ("o", "bed")]:
        page.keyboard.press(key)
        expect(page.locator("#before")).to_contain_text(words)
    correct(page, "The bed was soft.")
    press(page, "Enter", (1, 1, 0))
    expect(page.locator("#remarks")).to_have_text("1 still off-style")
