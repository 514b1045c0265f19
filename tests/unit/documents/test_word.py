import itertools
import random
import re
import zipfile
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from office_files import NOTE, accepted, bold, link, paragraph, paragraphs, run, table, unzipped, word_file, zipped
from stand_in import StandIn, swapping

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import Counts, prose_of, transfer_document, transfer_file


def field(instruction, shown):
    begin, middle, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{middle}{run(shown)}{end}"


LISTED = '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
EARLIER = f'<w:ins w:id="1000" w:author="editor">{run("good")}</w:ins>'
STRUCK = '<w:del w:id="1001" w:author="editor"><w:r><w:delText>good</w:delText></w:r></w:del>'
IMAGE = '<w:r><w:drawing><inline descr="good"/></w:drawing></w:r>'
COMMENTED = f'<w:commentRangeStart w:id="0"/>{run("tea")}<w:commentRangeEnd w:id="0"/>'
FILE = word_file(
    paragraph("The ", bold("good"), " tea is go", run("od", '<w:lang w:val="en-GB"/>'), ".", NOTE, " It is hot."),
    paragraph(LISTED, "See ", link("our good menu"), "."),
    table(paragraph("A good cell.")),
    footnote=paragraph("A good note."),
    comment=paragraph("A good comment."),
)


def rewritten(data, model, **options):
    found = transfer_document(model, data, "casual", **options)
    assert paragraphs(found, accept=False) == paragraphs(data, accept=False) or not options.get("track_changes", True)
    return found


def changes(data):
    xml = unzipped(data)["word/document.xml"].decode()
    return [(kind, re.sub("<[^>]*>", "", inner)) for kind, inner in re.findall(r"<w:(ins|del) [^>]*>(.*?)</w:\1>", xml)]


def test_paragraphs_lists_cells_and_footnotes_get_tracked_changes():
    found = rewritten(FILE, model := swapping(good="very fine"))
    assert model.calls[0][0][:2] == ["The good tea is good.", "It is hot."]
    assert accepted(found) == [
        "The <b>very fine</b> tea is very fine.^ It is hot.",
        "^See <link>our very fine menu</link>.",
        "A very fine cell.",
        "A very fine note.",
    ]
    assert changes(found) == [("del", "good"), ("ins", "very fine")] * 4
    changed = [name for name, part in unzipped(FILE).items() if unzipped(found)[name] != part]
    assert changed == ["word/document.xml", "word/footnotes.xml"]


def test_changes_can_be_made_outright():
    found = rewritten(FILE, swapping(good="fine"), track_changes=False)
    assert not changes(found) and accepted(found) == accepted(rewritten(FILE, swapping(good="fine")))


def test_no_change_reaches_over_the_end_of_a_sentence():
    texts = {"Go now.": "Leave and eat soup.", "Then eat soup.": "Rest."}
    found = rewritten(word_file(paragraph("Go now. Then eat soup.")), StandIn(texts.get))
    assert changes(found) == [
        ("del", "Go now"),
        ("ins", "Leave and eat soup"),
        ("del", "Then eat soup"),
        ("ins", "Rest"),
    ]


def test_a_link_and_bold_words_move_with_their_words():
    data = word_file(paragraph(bold("Access"), " is subject to the ", link("terms"), ".", NOTE))
    found = rewritten(data, StandIn(lambda _: "The terms are short. They govern access."))
    assert accepted(found) == ["The <link>terms</link> are short. They govern <b>access</b>.^"]


@pytest.mark.parametrize(
    "kept", [field("REF good", "good"), EARLIER, STRUCK, IMAGE, run("good", "<w:vanish/>"), COMMENTED]
)
def test_fields_images_comments_and_earlier_changes_stay(kept):
    found = rewritten(word_file(paragraph("A good ", kept, " is good.")), swapping(good="fine"))
    expected = word_file(paragraph("A fine ", kept, " is fine."))
    assert unzipped(found)["word/document.xml"].count(b'w:id="1000"') == 1
    assert paragraphs(found, accept=True) == paragraphs(expected, accept=True)


def test_a_text_box_is_asked_about_once_and_changed_in_both_its_copies():
    box = f"<w:txbxContent>{paragraph('So good.')}</w:txbxContent>"
    both = f"<w:r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></w:r>"
    found = transfer_document(model := swapping(good="fine"), word_file(paragraph(both)), "casual")
    assert model.calls[0][0] == ["So good."] and accepted(found) == ["^", "So fine.", "So fine."]


def test_code_stays():
    code = run("good", '<w:rFonts w:ascii="Consolas"/>')
    data = word_file(paragraph('<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>', "good"), paragraph("A good ", code))
    assert accepted(rewritten(data, swapping(good="fine"))) == ["^good", "A fine <rFonts>good</rFonts>"]


def test_a_paragraph_that_is_all_an_earlier_change_is_counted(tmp_path):
    (path := tmp_path / "a.docx").write_bytes(data := word_file(paragraph(EARLIER)))
    assert transfer_file(swapping(good="fine"), path, path, "casual") == Counts(left=1) and path.read_bytes() == data


def test_a_word_file_is_training_text(tmp_path):
    (tmp_path / "a.docx").write_bytes(FILE)
    expected = ["The good tea is good. It is hot.", "See our good menu.", "A good cell.", "A good note."]
    assert list(prose_of(tmp_path / "a.docx")) == expected


PARTS = ["tea ", "is good. ", "Né & <so> ", "so", " ", "\xad", "{0}", "www.a.org ", bold("hot soup"), link("a menu")]
PARTS += [NOTE, IMAGE, EARLIER, COMMENTED, field("PAGE", "7"), "<w:r><w:tab/></w:r>", "<w:r><w:br/></w:r>"]
PARTS += [run("pie. Tart ", "<w:i/>"), '<w:bookmarkStart w:id="5" w:name="b"/>']


def careless(seed):
    generator = random.Random(seed)

    def change(text):
        words = [generator.choice([word] * 9 + ["", "new", "<&>", "Two. Words"]) for word in text.split(" ")]
        return " ".join(generator.sample(words, len(words)) if generator.random() < 0.3 else words)

    return StandIn(change)


def structure(data):
    """Of each paragraph, the elements and the runs of formatting that have words."""
    own = ([item for item in content if item[0].strip()] for content in paragraphs(data, accept=True))
    return [[key for key, _ in itertools.groupby(c, lambda item: (item[0][1:], item[1]))] for c in own]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=8), min_size=1, max_size=3), st.integers())
def test_any_file_keeps_its_bytes_or_its_structure(contents, seed):
    data = word_file(*(paragraph(*parts) for parts in contents))
    assert transfer_document(StandIn(), data, "casual") == data
    assert structure(rewritten(data, StandIn(str.upper))) == structure(data)
    for old, new in zip(structure(data), structure(rewritten(data, careless(seed))), strict=True):
        assert [key for key in old if key[0]] == [key for key in new if key[0]] and {*old} - {("", ())} <= {*new}


@pytest.mark.parametrize("folder", ["word", "xl"])
def test_an_archive_that_unpacks_past_the_limit_is_refused_unread(folder, monkeypatch):
    data = zipped({f"{folder}/a.xml": b" " * 10_000_000})
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("it was unpacked"))
    with pytest.raises(UserError, match="unpacks to 10,000,000 bytes, and the limit is 200 times its size"):
        transfer_document(StandIn(), data, "casual")


def understated(data):
    with zipfile.ZipFile(BytesIO(data)) as old, zipfile.ZipFile(saved := BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
        new.getinfo("word/document.xml").file_size = 10
    return saved.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FILE[:-40], "damaged"),
        (understated(FILE), "damaged"),
        (zipped(unzipped(FILE) | {"word/document.xml": "<w:document"}), "damaged"),
        (zipped(unzipped(FILE) | {"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}), "DOCTYPE"),
        (zipped({"content.xml": "<a/>"}), "is an archive"),
        (b"\xd0\xcf\x11\xe0", "an old or locked Office file"),
    ],
    ids=["cut", "wrong size", "bad XML", "entities", "odt", "doc"],
)
def test_a_file_that_cannot_be_read_names_the_cause(data, message):
    with pytest.raises(UserError, match=message):
        transfer_document(StandIn(), data, "casual")
