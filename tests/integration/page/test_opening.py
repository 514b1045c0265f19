"""Files, pasted text and stored reviews on their way into the page, and out again."""

import io
import textwrap

import openpyxl
from playwright.sync_api import expect
from review_page import correct, downloaded, open_file, pairs_of, paste, press, tally


def test_a_table_asks_for_its_column_and_takes_no_formula_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 360, "height": 700})
    open_file(page, "a.csv", b"id;body;cost\n1;So good.;1,50\n2;Also, good.;2\n")
    expect(page.locator("#column option")).to_have_text(["id", "body", "cost"])
    expect(page.locator("#column-sample")).to_have_text("So good.")
    page.get_by_role("button", name="Rewrite this column").click()
    expect(page.locator("#text ins")).to_have_count(2)
    page.click("#correct")
    page.fill("#correction", "=1+1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("would alter the document")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#cancel")
    page.get_by_role("button", name="Accept the rest").click()
    expect(page.get_by_role("button", name="Download", exact=True)).to_be_in_viewport(ratio=1)
    assert downloaded(page, "Download document")[1] == "id;body;cost\n1;So fine.;1,50\n2;Also, fine.;2\n"


def test_a_workbook_is_copied_as_text_and_downloaded_as_a_workbook(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["mark", "note"], ["good", "It was good. We left."], ["=A2", "The tea was good."]):
        book.active.append(row)
    book.save(file)
    open_file(page, "a.xlsx", file.getvalue())
    page.get_by_role("button", name="Rewrite this column").click()
    expect(page.locator("#place")).to_have_text("Row 2")
    press(page, "a", (1, 1, 0))
    page.keyboard.press("c")
    expect(page.locator("#notice")).to_contain_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == "It was fine. We left.\nThe tea was good."
    with page.expect_download() as event:
        page.keyboard.press("d")
    assert event.value.suggested_filename == "a.casual.xlsx"
    rows = list(openpyxl.load_workbook(io.BytesIO(event.value.path().read_bytes())).active.values)
    assert rows[1:] == [("good", "It was fine. We left."), ("=A2", "The tea was good.")]


def test_pasted_text_stays_text_and_is_listed_to_go_on_with(page):
    text = "<img src=x> is good <script> {0} & constructor."
    page.get_by_label("Rewrite as").select_option("formal")
    page.get_by_label("Read as").select_option("text")
    paste(page, text)
    expect(page.locator("#text ins")).to_have_count(1)
    press(page, "a", (0, 1, 0))
    page.get_by_role("link", name="dlsm").click()
    page.get_by_role("link", name="<img src=x>").click()
    expect(page.locator("#text")).to_have_text(text.replace("good", "sound"), use_inner_text=True)
    assert page.locator("img, body script").count() == 0
    words = text.removeprefix("<img src=x> ")
    assert pairs_of(page) == [[("casual", words), ("formal", words.replace("good", "sound"))]]


def test_pasted_markdown_keeps_its_code_and_links_follow_their_words_visibly(page):
    text = "🍕 The [pizza](pizza.html) was good and the [soup](soup.html) was **cold**.\n\n```\ngood\n```\n"
    paste(page, text)
    tally(page, 1, 0, 0)
    expect(page.locator("#kind")).to_have_text("Markdown")
    expect(page.locator("#after .link")).to_have_text(["pizza", "soup"])
    correct(page, "🍕 The soup was cold and the pizza was great.")
    expect(page.locator("#preview")).to_contain_text("soupsoup.html was cold and the pizzapizza.html")
    expect(page.locator("#preview .bold")).to_have_text("cold")
    press(page, "Enter", (0, 1, 0))
    expected = "🍕 The [soup](soup.html) was **cold** and the [pizza](pizza.html) was great.\n\n```\ngood\n```\n"
    assert downloaded(page, "Download document") == ("pasted.casual.md", expected)


def test_a_refusal_names_the_pages_controls_and_goes_when_a_file_opens(page):
    page.evaluate("""() => {
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(25_000_001)], "big.txt"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer: files }));
    }""")
    expect(page.locator("#notice")).to_contain_text("big.txt is over 25 MB")
    open_file(page, "a.yaml", "note: Zoë’s café is good.\n".encode("cp1252"))
    expect(page.locator("#notice")).to_contain_text("choose plain text under “Read as”")
    held = []
    page.route("**/document/open", lambda route: held.append(route), times=1)
    page.get_by_label("Read as").select_option("text")
    expect(page.locator("#reading")).to_have_text("Reading a.yaml")
    expect(page.locator("#notice")).to_be_hidden()
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    tally(page, 1, 0, 0)
    expect(page.locator("#kind")).to_have_text("plain text, cp1252")
    page.keyboard.press("a")
    with page.expect_download() as event:
        page.keyboard.press("d")
    assert event.value.path().read_bytes() == "note: Zoë’s café is fine.\n".encode("cp1252")


def test_a_review_of_version_1_keeps_its_decisions_where_lines_are_now_joined(page, site):
    lines = textwrap.wrap("The " + "soup that we had on the trip to the coast was good, and the " * 7 + "tea good.")
    settings = {"source": "formal", "to": "casual"}
    file = {"id": 1, "title": "a.txt", "request": {"name": "a.txt", "content": "\n".join(lines), "format": None}}
    file |= {"settings": settings | {"strength": 0.5}, "length": len(lines)}
    sentences = [
        {"id": 1, "index": n, "passage": n, "line": n + 1, "text": line, "literals": {}, **settings}
        for n, line in enumerate(lines)
    ]
    for index in (0, -1):
        sentences[index] |= {"decision": "accepted", "chosen": lines[index].replace("good", "nice")}
    page.goto(f"{site[1]}/health")
    page.evaluate(
        """async ([file, sentences]) => {
            indexedDB.deleteDatabase("dlsm");
            const opening = indexedDB.open("dlsm", 1);
            opening.onupgradeneeded = () => {
                opening.result.createObjectStore("documents", { keyPath: "id" }).put(file);
                const store = opening.result.createObjectStore("sentences", { keyPath: ["id", "index"] });
                for (const sentence of sentences) store.put(sentence);
            };
            await new Promise((resolve) => (opening.onsuccess = resolve));
            opening.result.close();
        }""",
        [file, sentences],
    )
    page.goto(f"{site[1]}/#1")
    tally(page, 0, 1, 0)
    assert downloaded(page, "Download document")[1] == "\n".join(s.get("chosen", s["text"]) for s in sentences)
