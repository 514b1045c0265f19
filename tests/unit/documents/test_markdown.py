"""Markdown, checked with another parser than the one that the product uses."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from stand_in import StandIn, swapping

from fairseq_dlsm.documents import prose_of, transfer_document

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
DOCS = sorted((Path(__file__).parents[3] / "docs").glob("*.md"))


def rewritten(document, model, **options):
    return transfer_document(model, document, "casual", format="markdown", **options)


def structure(document):
    tokens = [token for block in PARSER.parse(document) for token in [block, *(block.children or [])]]
    return [
        (token.type, token.tag, token.attrs, token.info, token.content)
        for token in tokens
        if token.type not in ("inline", "text", "softbreak")
    ]


def every_word(text):
    return re.sub(r"[^\W\d_]+", lambda word: f"{word[0]}x", text)


UNTOUCHED = """---
title: good
---
# good

good
----

    good

```good
good
```

<div>
good
</div>

`good` <http://good.org> ![good](good.png) <kbd>good</kbd> $good$ [good] [[good]] <!-- good --> :good:
https://a.org/good good@a.org {% good %} [good.md](good.md) [good too] [^good]

::: good

[good]: http://good.org "good"
"""
CHANGED = {
    "It is\ngood, and\r\ngood.": "It is\nvery fine, and\r\nvery fine.",
    "> 1. [ ] I\n>    good  \n>    good\\\n>    good": "> 1. [ ] I\n>    very fine  \n>    very fine\\\n>    very fine",
    "A **good** _good_ ~~good~~ <b>good</b>.": "A **very fine** _very fine_ ~~very fine~~ <b>very fine</b>.",
    '[a good one](good "good"), [good][r]\n\n[r]: u': '[a very fine one](good "good"), [very fine][r]\n\n[r]: u',
    "| good | `good` \\| good |\n|-|-|\n|good|": "| very fine | `good` \\| very fine |\n|-|-|\n|very fine|",
    "\\*good\\* &amp; {0} `x` é good": "\\*very fine\\* &amp; {0} `x` é very fine",
    "\ufeffgood[^1]\r\r[^1]: good\r": "\ufeffvery fine[^1]\r\r[^1]: very fine\r",
    "a\n\n---\ngood\n\n---\n": "a\n\n---\nvery fine\n\n---\n",
    "> [!NOTE]\n> good": "> [!NOTE]\n> very fine",
}


def test_what_is_not_prose_is_untouched():
    assert rewritten(UNTOUCHED, swapping(good="bad")) == UNTOUCHED


@pytest.mark.parametrize("source", CHANGED)
def test_prose_is_rewritten_within_its_markup(source):
    assert rewritten(source, swapping(good="very fine")) == CHANGED[source]


def test_headings_are_rewritten_when_asked():
    assert rewritten("# good {#good}\n", swapping(good="fine"), headings=True) == "# fine {#good}\n"


def test_a_model_reads_whole_sentences_without_markup():
    model = StandIn()
    rewritten("- Run `fit` on **your\n  own** [text](a.md). Then\n  rest.\n", model)
    assert model.calls[0][0] == ["Run {0} on your own text.", "Then rest."]


@pytest.mark.parametrize(
    ("source", "old", "new", "expected"),
    [
        ("It is **really very** good.", " very", "", "It is **really** good."),
        ("It is *good* food.", "is", "is truly", "It is truly *good* food."),
        ("It is *good* food.", "good", "good hot", "It is *good* hot food."),
        ("It is so\nvery good.", "so very", "", None),
        ("It is very\ngood food.", " very", "", "It is\ngood food."),
        ("See [this](a) now.", "this ", "", "See [this](a) now."),
        ("Use `a` now.", "{0}", "it", "Use `a` now."),
        ("It is good.", "good", "*a* | [b](c) <i>", r"It is \*a\* \| \[b\](c) \<i\>."),
        ("It is good.", "good", "at www.a.org", "It is good."),
        ("Well - good.", "Well ", "", "Well - good."),
        ("It is\nwell > good.", "well ", "", "It is\nwell > good."),
        ("It is good.", " good", "\n\ngood", "It is good."),
    ],
)
def test_markup_follows_its_words_or_the_rewrite_is_withheld(source, old, new, expected):
    found = rewritten(source, StandIn(lambda text: text.replace(old, new)))
    assert structure(found) == structure(source) and expected in (found, None)


def test_no_sentence_ends_inside_a_term():
    model = StandIn()
    rewritten("Try Yahoo!\nMail today. Go on.", model, keep=iter(["Yahoo! Mail"]))
    assert model.calls[0][0] == ["Try Yahoo! Mail today.", "Go on."] and model.calls[0][1]["keep"] == ["Yahoo! Mail"]


def test_one_misfit_does_not_hold_back_its_paragraph():
    model = StandIn(lambda text: text.replace("this ", "").replace("good", "fine"))
    assert rewritten("It is good. See [this](a) now. So good.", model) == "It is fine. See [this](a) now. So fine."


@pytest.mark.parametrize("path", DOCS[:4], ids=lambda path: path.name)
def test_our_own_docs_keep_their_structure(path):
    source = path.read_text(encoding="utf-8")
    found = rewritten(source, StandIn(every_word))
    assert structure(found) == structure(source) and found.count("thex ") > 0.9 * source.count(" the ") - 5


INLINE = ["tea", "is", "good.", "Né", "*a b*", "**c**", "_d_", "`e f`", "[g h](u)", "[i][r]", "[r]", "![j](v)", "\\*"]
INLINE += [
    "&amp;",
    "<b>k</b>",
    "<br>",
    "http://a.b/c",
    "1.",
    "-",
    ">",
    "#",
    "!",
    "(",
    "{0}",
    "~~l~~",
    "\n",
    "  \n",
    "\\|",
]
BLOCKS = [
    "{}",
    "# {}",
    "> {}",
    "- {}\n- {}",
    "1. {}\n\n   {}",
    "```\n{}\n```",
    "    {}",
    "| {} | b |\n|-|-|\n| {} | d |",
]


@st.composite
def documents(draw):
    prose = st.lists(st.sampled_from(INLINE), min_size=1, max_size=8).map(" ".join)
    blocks = []
    for block in draw(st.lists(st.sampled_from(BLOCKS), max_size=4)):
        filling = prose.map(lambda text: text.replace("\n", "")) if "|" in block else prose
        blocks.append(block.format(draw(filling), draw(filling)))
    return "\n\n".join([*blocks, "[r]: w\n"]).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def careless(seed):
    """It drops, swaps and adds words, and writes markup."""
    generator = random.Random(seed)
    marks = ["*", "_x_", "`", "[r]", "|", "<b>", "1.", "-", "#", "===", "\\", "!", "&lt;", "word", "two words", ""]
    return StandIn(lambda text: " ".join(generator.choice([word] * 30 + marks) for word in text.split(" ")))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(documents(), st.integers())
def test_any_document_keeps_its_bytes_or_its_structure(document, seed):
    assert rewritten(document, StandIn(), headings=True) == document
    for model in (StandIn(every_word), careless(seed)):
        assert structure(rewritten(document, model, headings=True)) == structure(document)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("ab \t\n\r*_`[]()<>!#-|\\&;$^:{}0é\0", max_size=40))
def test_no_byte_of_any_text_is_lost(document):
    assert rewritten(document, StandIn(), headings=True) == document


def test_prose_is_given_as_a_reader_sees_it(tmp_path):
    (tmp_path / "a.md").write_text("# Title\n\nRun `fit` on **your\ntext** ![x](y).\n\n    code\n\n- [So](a) good\n")
    assert list(prose_of(tmp_path / "a.md")) == ["Run fit on your text .", "So good"]
