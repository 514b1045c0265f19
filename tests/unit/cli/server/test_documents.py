"""The requests of the review page, for each kind of document."""

import base64
import io
import zipfile

import httpx
import openpyxl
import pytest
from lxml import etree
from stand_in import serving, swapping

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.cli.server.carrying import carry
from fairseq_dlsm.cli.server.schemas import Decision, Prose

TEXTS = {
    "a.html": '<p class="bad">The tea was <b>bad</b>.</p><script>bad()</script>',
    "a.po": 'msgid "bad"\nmsgstr "The tea was bad."\n',
    "a.json": '{"bad": 1, "note": "The tea was bad."}',
    "a.mdx": "import Bad from './bad'\n\n<Bad bad />\n\nThe tea was *bad*.\n",
    "a.txt": "id\tnote\tmark\n1\tThe tea was bad.\tbad\n",
    "one.csv": "\ufeffreview\nThe tea, too, was bad.\n",
    "index.csv": "\ufeff,review\n0,The tea was bad.\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nThe tea was bad.\n",
}


@pytest.fixture(scope="module")
def model():
    return swapping(bad="good", Sum="=Sum")


@pytest.fixture(scope="module")
def post(model):
    with serving(model) as address, httpx.Client(base_url=f"{address}/document", trust_env=False, timeout=60) as client:
        yield lambda path, **body: client.post(path, json=body).json()


def opened(post, name, data):
    """With the column that the page would offer first."""
    request = {"name": name, "data": base64.b64encode(data).decode()}
    answer = post("open", **request)
    likeliest = [column["name"] for column in answer["columns"] if column["likeliest"]]
    return post("open", **request, column=likeliest[0]) if likeliest else answer


def accepted(post, name, data):
    document = opened(post, name, data)
    key, indices = document["key"], list(range(len(document["sentences"])))
    results = post("propose", key=key, sentences=indices, to="casual")["results"]
    written = post("write", key=key, edits=[{"index": i, "text": results[i]["text"]} for i in indices])
    return base64.b64decode(written["data"]), written["text"]


@pytest.mark.parametrize("name", TEXTS)
def test_only_the_prose_of_a_file_changes(post, name):
    start, _, rest = TEXTS[name].partition("The tea")
    expected = f"{start}The tea{rest.replace('bad', 'good', 1)}"
    assert accepted(post, name, TEXTS[name].encode()) == (expected.encode(), expected.removeprefix("\ufeff"))


def test_a_workbook_and_a_word_file_come_back_as_such(post):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["mark", "note"], ["bad", "The tea was bad."]):
        book.active.append(row)
    book.save(file)
    data, text = accepted(post, "a.xlsx", file.getvalue())
    assert list(openpyxl.load_workbook(io.BytesIO(data)).active.values)[1] == ("bad", "The tea was good.") and not text

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "_rels/.rels",
            '<Relationships><Relationship Id="r" Type="/officeDocument" Target="word/document.xml"/></Relationships>',
        )
        archive.writestr(
            "word/document.xml",
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p>'
            '<w:r><w:t xml:space="preserve">It was </w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>bad</w:t></w:r>'
            "</w:p></w:body></w:document>",
        )
    marks = opened(post, "a.docx", file.getvalue())["sentences"][0]["marks"]
    assert marks == [{"start": 7, "end": 10, "kind": "bold", "target": ""}]
    data, text = accepted(post, "a.docx", file.getvalue())
    body = etree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml"))
    assert ["".join(change.itertext()) for change in body.iter("{*}del", "{*}ins")] == ["bad", "good"] and not text


def test_a_sentence_goes_to_the_model_with_its_neighbours(post, model):
    key = post("open", content="Ann came. She ate. She left.")["key"]
    post("propose", key=key, sentences=[1], to="casual")
    assert [(text.before, text, text.after) for text in model.calls[-1][0]] == [("Ann came.", "She ate.", "She left.")]


def test_a_proposal_that_does_not_fit_is_withheld(post):
    key = opened(post, "a.csv", b"note\nSum it up.\n")["key"]
    (result,) = post("propose", key=key, sentences=[0], to="casual")["results"]
    assert (result["text"], result["withheld"], result["misfit"]) == ("Sum it up.", "=Sum it up.", True)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.py", b"print('bad')\n", "choose plain text under"),
        ("a.pdf", b"%PDF-1.7", "is a PDF, which this page cannot read. It reads plain text"),
        ("a.md.gz", b"\x1f\x8b", "Unpack it"),
        ("a.docx", b"It was bad.", "Choose its kind under"),
        ("a.jsonl", b"It was bad.", "a.jsonl, line 1"),
        ("a.md", b"bad " * 30, "over 100 characters of prose"),
    ],
)
def test_a_refusal_names_no_flag(post, monkeypatch, name, data, words):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 100)
    detail = post("open", name=name, data=base64.b64encode(data).decode())["detail"]
    assert words in detail and "--" not in detail


def test_a_bad_request_is_named(post, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_DOCUMENTS", 1)
    old, key = (post("open", content=text)["key"] for text in ("Tea.", "Pie."))
    assert post("write", key=old, edits=[])["field"] == "key"
    assert post("try", key=key, index=1, text="")["field"] == "index"
    assert post("open", data="é")["field"] == "data"
    assert post("open", content="Tea.", format="pdf")["field"] == "format"


def prose(*texts, **spellings):
    return [Prose(text=text, literals={f"{{{n[1:]}}}": (s, s) for n, s in spellings.items()}) for text in texts]


@pytest.mark.parametrize(
    ("old", "chosen", "new", "moved"),
    [
        (
            prose("It was not", "bad at all."),
            {0: "It is not", 1: "very bad."},
            prose("It was not bad at all."),
            {0: "It is not very bad."},
        ),
        (
            prose("Bad tea\tbad pie"),
            {0: "Good tea\tgood pie too"},
            prose("Bad tea", "bad pie"),
            {0: "Good tea", 1: "good pie too"},
        ),
        (
            prose("Run", "{0} now.", n0="`a`"),
            {1: "at once {0}."},
            prose("Run {3} now.", n3="`a`"),
            {0: "Run at once {3}."},
        ),
        (prose("A bad", "pie."), {1: "pie."}, prose("A bad pie."), {0: "A bad pie."}),
        (prose("x = bad", "Tea."), {0: "x = good"}, prose("Tea."), {}),
    ],
)
def test_decisions_follow_their_words_into_other_sentences(old, chosen, new, moved):
    carried = carry(old, new, [Decision(index=index, text=text, source="a", to="b") for index, text in chosen.items()])
    assert {decision.index: decision.text for decision in carried.moved} == moved
    assert carried.lost == ([] if moved else [0])
