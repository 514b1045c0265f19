"""Files as people and their programs save them. In a sample, `@@` is prose, and every `bad` must stay."""

import re

import pytest
from stand_in import StandIn, swapping

from fairseq_dlsm import Corpus, UserError
from fairseq_dlsm.documents import Counts, open_document, read_glossary, read_terms, transfer_document, transfer_file
from fairseq_dlsm.documents.passages import Passage
from fairseq_dlsm.text.pairs import read_pairs

CUE = "{0}\n00:00:0{0},000 --> 00:00:0{0},900\n".format
ROLLING = """WEBVTT

00:00.200 --> 00:02.500 align:start
\x20
the<00:00.600><c> tea</c><00:01.000><c> was</c><00:01.400><c> @@</c>

00:02.500 --> 00:02.510
the tea was @@
\x20

00:02.510 --> 00:05.000
the tea was @@
and<00:03.000><c> so</c><00:03.400><c> @@</c><00:03.800><c> too</c>
"""
SAMPLES = {
    "excel.txt": "id\ttext\tverdict\r\n1\tSo @@\tbad\r\n2\t\tbad\r\n3\t@@\t\r\n",
    "tabs.txt": "So @@.\t\t@@\t\n\t@@\n",
    "code.md": "So @@.\n\n{% highlight c %}\nbad\n\nbad\n{% endhighlight %}\n\n"
    "{{< highlight c >}}\nbad\n{{< /highlight >}}",
    "formulas.md": "So @@: \\( bad + bad \\), \\[ bad \\], $bad$ and {{ bad | bad }}, for $5 of @@ or $6. ++bad+x++\n",
    "code.txt": "So @@: \\( bad + bad \\), `bad`, ``bad``, ${bad} and C:\\bad\\n.\n```\nbad\n```\n@@\n",
    "icu.jsonl": '{"text": "{mood, select, bad {So @@.} other {# @@, {bad, number}.}}"}\n'
    '{"text": "The <b class=\\"bad\\">__bad__</b> is @@, %(bad)s."}\n',
    "rolling.vtt": ROLLING,
    "blank.srt": f"{CUE(1)}So @@.\n\nToo @@.\n\n{CUE(2)}\nVery @@.\n",
    "doubled.srt": f"{CUE(1)}So @@.\nToo @@.\n\n{CUE(2)}Very @@.\n".replace("\n", "\r\r\n"),
    "admonitions.md": '=== "bad"\n    So @@.\n\n=== "b"\n    ```\n    a\n\n    bad\n    ```\n\n'
    "!!! note\n\n    Too @@.\n\n!!! bad\n    Very @@.\n\n    All @@.\n",
    "escapes.csv": 'id,text\n1,So @@.\\n@@ tea\\t@@\\n\n2,"A ""@@"" tea\r\nis\u200b@@ and \u200e@@."\n',
    "semicolons.csv": '\ufeffid;text;price\r\n1;So @@, and @@.;1,50\r\n2;"So @@; yes";bad\r\n',
    "one-column.csv": "\ufefftext\r\nSo @@.\r\nThe tea, sadly, is @@.\r\n@@\r\n",
    "unnamed-index.csv": ",text\r\n0,So @@.\r\n1,@@\r\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_all_the_prose_changes_and_nothing_else(tmp_path, name):
    (path := tmp_path / name).write_bytes(data := SAMPLES[name].replace("@@", "bad").encode())
    column = open_document(data, name).columns().likeliest
    counts = transfer_file(swapping(bad="quite good"), path, path, "casual", column=column)
    assert path.read_bytes().decode() == SAMPLES[name].replace("@@", "quite good")
    assert column in (None, "text") and counts.withheld == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "bad: So bad"),
        ("a.py", "bad"),
        ("a.tex", "bad"),
        ("pasted", "en:\n  bad: So bad\n"),
        ("pasted", '<?xml version="1.0"?>\n<bad>So bad</bad>'),
        ("pasted", "[bad]\nkey = So bad\n"),
        ("pasted", "menu.bad=So bad\nmenu.good=So good\n"),
        ("pasted", '/* a */\n"bad" = "So bad";\n'),
        ("pasted", '{\n  // a\n  "bad": "So bad"\n}'),
        ("pasted", "def bad(a):\n    return a\n"),
        ("a.txt", "So bad.\n\n.. code-block:: c\n\n   bad\n"),
    ],
)
def test_another_structure_is_refused_unless_it_is_called_text(name, text):
    with pytest.raises(UserError, match=f"{name} is .* use --format text"):
        open_document(text, name)
    assert open_document(text, name, format="text").check()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("json", '{\n  "bad": "So bad."\n}'),
        ("jsonl", '{"a": "b"}\n{"a": "c"}\n'),
        ("html", '<p class="bad">So bad.</p>'),
        ("po", 'msgid "bad"\nmsgstr "So bad."\n'),
        ("mdx", "import A from 'a'\n\n<A />\n"),
        ("markdown", "So bad.\n\n```\nbad\n```\n"),
        ("tsv", "id\treview\n1\tSo bad.\n"),
        ("text", "Well, it is bad.\nYes, it is.\nNo, it is not.\n"),
        ("text", "anna: it is bad\nbob: it is\n"),
        ("text", "[laughs]\nIt is <unk> bad.\n"),
    ],
)
def test_text_without_a_name_is_read_as_what_it_is(kind, text):
    assert open_document(text).layout.format == kind


def test_rolling_captions_are_asked_about_and_learned_once(tmp_path):
    (path := tmp_path / "a.vtt").write_text(ROLLING.replace("@@", "bad"))
    transfer_file(model := StandIn(), path, path, "casual")
    lines = ["the tea was bad", "and so bad too"]
    assert model.calls[0][0] == list(Corpus.from_files({"a": path}).lines("train", "a")) == lines


def test_prose_that_is_not_rewritten_is_counted(tmp_path):
    (path := tmp_path / "a.md").write_text("<div>\nSo bad. Too bad.\n</div>\n")
    assert transfer_file(swapping(bad="good"), path, path, "casual") == Counts(left=2)


def test_a_link_to_a_heading_still_resolves():
    document = "[See](#so-bad) [it](#own)\n\n## So bad\n\n## Too bad {#own}\n\n## All bad\n"
    assert transfer_document(swapping(bad="good"), document, "casual", format="markdown", headings=True) == (
        '[See](#so-bad) [it](#own)\n\n## So good<a id="so-bad"></a>\n\n## Too good {#own}\n\n## All good\n'
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("The tea was not\nbad at all.\n", ["The tea was not bad at all."]),
        ("> The tea that we had was not\n> bad. We drank all of it with\n> Anna.\n", 2),
        ("The tea that we had was not\nbad at all.\n\na) some of the soup of the\nKing was bad; and\n", 3),
        ("The tea was bad.\nThe soup was not.\n", None),
        ("the tea was not\nbad at all\n", None),
        ("Things to buy for us:\n- some tea and a bag of\n- sugar.\n", None),
        ("No\nthe soup that we had there was bad\nok\nThat is all.\n", None),
    ],
)
def test_only_what_is_plainly_wrapped_is_read_by_the_paragraph(text, read):
    found = transfer_document(model := swapping(bad="quite good"), text, "casual")
    assert found == text.replace("bad", "quite good")
    assert (len(model.calls[0][0]) if isinstance(read, int) else model.calls[0][0]) == (read or text.splitlines())
    transfer_document(model, text, "casual", format="lines")
    assert model.calls[1][0] == text.splitlines()


def test_wrapped_text_is_learned_by_the_paragraph_and_without_asterisks(tmp_path):
    (tmp_path / "a.txt").write_text("**Extensions.** The tea was not\nbad at all.\n\nYes.\n")
    (tmp_path / "b.txt").write_text("**Extensions.** Ask us.\n")
    (tmp_path / "c.md").write_text("**Extensions.**Ask us.\n")
    corpus = Corpus.from_files({path.stem: path for path in tmp_path.iterdir()})
    assert [list(corpus.lines("train", domain)) for domain in "abc"] == [
        ["Extensions. The tea was not bad at all.", "Yes."],
        ["Extensions. Ask us."],
        ["Extensions.Ask us."],
    ]


@pytest.mark.parametrize("cell", ["@anna it is bad", "-5", "+1 for bad"])
def test_a_cell_that_began_like_a_formula_is_written_as_it_began(cell):
    layout = {"format": "csv", "column": "text", "output_column": "new"}
    found = transfer_document(swapping(bad="good"), f"id,text\n1,{cell}\n", "casual", **layout)
    assert found == f"id,text,new\n1,{cell},{cell.replace('bad', 'good')}\n"


@pytest.mark.parametrize("saved", ["cp1252", "utf-8-sig", "utf-16"])
def test_what_excel_saves_is_read_by_every_route(tmp_path, saved):
    line = "Our café’s tea was bad."
    (path := tmp_path / "a.csv").write_bytes(f"text,label\r\n{line},neg\r\nGood.,pos\r\n".encode(saved))
    assert list(Corpus.open(path).lines("train", "neg")) == [line]
    assert next(Corpus.from_files({"a": path}).lines("train", "a")) == line
    assert read_pairs(path)["train"][0]["text"] == line
    assert line in read_terms(path) and line in read_glossary(path)
    before = path.read_bytes().decode(saved)
    transfer_file(model := swapping(bad="good"), path, path, "casual", column="text")
    assert model.calls[0][0][0] == line and path.read_bytes() == before.replace("bad", "good").encode(saved)


@pytest.mark.parametrize(("fault", "message"), [(b"\xff", "byte 0xff is not UTF-8"), (b"\0", "no text file")])
def test_a_late_bad_byte_is_found_before_the_work_starts(tmp_path, fault, message):
    (path := tmp_path / "a.txt").write_bytes("The café’s tea.\n".encode() * 520 + b"So" + fault + b" bad.\n")
    with pytest.raises(UserError, match=f"line 521: .*{message}"):
        transfer_file(model := StandIn(), path, tmp_path / "out", "casual")
    assert not model.calls


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("**foo**bar is bad.", "foobar is good.", "**foo**bar is good."),
        ("**foo**bar is bad.", "foobaz is bad.", "**foo**baz is bad."),
        ("Use `a` or `b`.", "Use {1} or {0}.", "Use `b` or `a`."),
        ("The [tea](t) was cold and the [pie](p) hot.", None, "The [pie](p) was hot and the [tea](t) cold."),
        ("Access is subject to the [terms of use](u).", None, "The [terms of use](u) govern access."),
        ("We may **terminate** it, and will tell [you](u).", None, "We may **end** it. We will tell [you](u)."),
        ("It must be approved by [a manager](u).", None, "[A manager](u) must approve it."),
        ("Users are [required to authenticate](u) before access.", None, "Users [must sign in](u) before they enter."),
        ("Read the [documentation](u) for details.", None, "For details, the [docs](u) are the place."),
        ("It is due upon *receipt* of the bill.", None, "When you *receive* the bill, it is due."),
        ("One form is the [form](u) here.", None, "Two forms are the [forms](u) here."),
        ("**Either party may terminate.**", None, "**Both sides can end it. It is easy.**"),
        ("I *would* *not* recommend it.", "I recommend it.", "I *would* *not* recommend it."),
    ],
)
def test_links_and_emphasis_follow_their_words_or_the_rewrite_is_withheld(source, text, expected):
    model = StandIn(lambda _: text or re.sub(r"\]\(\w\)|[\[*]", "", expected))
    assert transfer_document(model, source, "casual", format="markdown") == expected


def test_a_misfit_does_not_have_its_paragraph_checked_again_for_each_sentence(monkeypatch):
    checked, keeps_shape = [], Passage._keeps_shape
    monkeypatch.setattr(Passage, "_keeps_shape", lambda *given: checked.append(len(given[2])) or keeps_shape(*given))
    model = StandIn(lambda text: text.replace("bad", "good").replace("Well ", ""))
    document = "Well - so. " + "The *tea* is bad. " * 200 + "Yes."
    assert transfer_document(model, document, "casual", format="markdown") == document.replace("bad", "good")
    assert sum(checked) < 6 * len(document)
