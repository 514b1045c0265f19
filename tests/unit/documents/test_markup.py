"""HTML, gettext catalogues, JSON, MDX and R Markdown. In a sample, `@@` is prose, and every `good` must stay."""

import json
import re
from html.parser import HTMLParser

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import StandIn, swapping

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import prose_of, transfer_document, transfer_file

SAMPLES = {
    "a.html": """<!DOCTYPE html><title>So @@</title><style>.good{}</style><!-- good -->
<P class=good title='good'>The <a href="good">@@ tea</a>&nbsp;is
  <B>@@</B>, <code>good</code> <span translate="no">good</span><img alt="good"> {{ good }}.
<pre>good</pre><script>if (a<b) good("<p>good")</script><ul><li>@@<li translate=no>good<li>@@</ul>
<select><option>good<option value=good>@@</select><textarea>good</textarea><?php echo "<b>good</b>"; ?>""",
    "a.po": r"""msgid ""
msgstr "Project-Id-Version: good\n"

# good
#, c-format
msgctxt "good"
msgid "good %d"
msgid_plural "good %d"
msgstr[0] "So @@ %d"
msgstr[1] ""
"A \"@@\" tea "
"for %(good)s, {good} and <a href='good'>@@</a>\n"

msgid "good"
msgstr "&@@ %X, %.*s, %zu, %-5ld, %1 and %<PRIu64>"

#~ msgid "good"
#~ msgstr "good"
""",
    "a.json": '{"good":{ "a" :"So @@",\r\n\t"b": ["\\u00e9 @@\\n@@", 1.50, null]}, "c": "{good} is @@"}',
    "a.mdx": """---
title: good
---
import { good } from './good'
export const a = {
  good: "good",

  b: 1 }

<Tabs good={{ a: "good>" }}>
    <Tab label="good">

    It is @@ {good.a}, <Icon good /> and <Badge>@@</Badge>.

    </Tab>
</Tabs>

{/* good */}

:::tip good
So @@.
:::
""",
    "a.Rmd": """---
title: "good"
---

```{r good, echo=FALSE}
good <- 1

good
```

So @@: `r good` [@good], @good and \\@ref(fig:good) are $good$ and \\(good\\).

$$
good
$$

::: {.good}
Term
: It is @@.
:::
""",
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_prose_changes(tmp_path, name, ending):
    sample, path = re.sub("\r?\n", ending, SAMPLES[name]), tmp_path / name
    path.write_bytes(sample.replace("@@", "good").encode())
    transfer_file(swapping(good="very fine"), path, path, "casual", column="*" if name == "a.json" else None)
    assert path.read_bytes().decode() == sample.replace("@@", "very fine")


@pytest.mark.parametrize("name", SAMPLES)
def test_only_prose_is_training_text(tmp_path, name):
    (path := tmp_path / name).write_text(SAMPLES[name].replace("@@", "fine"))
    prose = " ".join(prose_of(path, column="*")).replace("%<PRIu64>", "")
    assert prose.count("fine") == SAMPLES[name].count("@@") and not re.search(r"[<>\\]|good[\"']|msg|import", prose)


def test_a_sentence_of_a_page_is_read_across_its_tags():
    model = StandIn(lambda _: "The soup & <pie> beat the tea.")
    found = transfer_document(model, '<p>The <a href="t">tea</a> is worse than the <b>soup</b>.</p>', "c")
    assert model.calls[0][0] == ["The tea is worse than the soup."]
    assert found == '<p>The <b>soup</b> &amp; &lt;pie&gt; beat the <a href="t">tea</a>.</p>'


def test_a_placeholder_that_touches_a_word_stays():
    catalogue = 'msgid "a"\nmsgstr "In %dms"\n'
    assert transfer_document(swapping(dms="soon"), catalogue, "casual") == catalogue


@pytest.mark.parametrize("new", ["100%", "%s", "{name}"])
def test_a_message_gains_no_placeholder(new):
    catalogue = 'msgid "a"\nmsgstr "good"\n'
    assert transfer_document(swapping(good=new), catalogue, "casual") == catalogue


@pytest.mark.parametrize(
    ("old", "new"), [("%s of %d", "%s of %d"), ("%1$s of %2$d", "%2$d of %1$s"), ("{a} of {b}", "{b} of {a}")]
)
def test_only_placeholders_that_have_names_may_change_places(old, new):
    found = transfer_document(StandIn(lambda _: "{1} of {0}"), f'msgid "a"\nmsgstr "{old}"\n', "casual")
    assert found == f'msgid "a"\nmsgstr "{new}"\n'


@pytest.mark.parametrize(
    ("column", "changed"),
    [("text", "ab"), ("rows.text", "ab"), ("errors", "cd"), ("errors.*.hint", "d"), ("*", "abcde")],
)
def test_a_column_selects_json_values(column, changed):
    document = '{"rows": [{"text": "a"}, {"text": "b"}], "errors": {"x": "c", "y": {"hint": "d"}}, "id": "e"}'
    expected = re.sub(f'"[{changed}]"', lambda value: value[0].upper(), document)
    assert transfer_document(StandIn(str.upper), document, "casual", column=column) == expected


@pytest.mark.parametrize(
    ("document", "kind", "message"),
    [
        ('{"a": "b"}', None, "set --column to one of '\\*', 'a'"),
        ('{"a": "b",\n}', None, "line 2"),
        ('msgid "a"\nmsgstr "b"\nc\n', None, "line 3"),
    ],
)
def test_mistakes_are_named(document, kind, message):
    with pytest.raises(UserError, match=message):
        transfer_document(StandIn(), document, "casual", format=kind)


def every_word(text):
    return re.sub(r"[^\W\d_]+", lambda word: f"{word[0]}Q", text).replace("IsQ", 'IsQ"')


def joined(parts, between=" "):
    return st.lists(st.sampled_from(parts), max_size=10).map(between.join)


def both(document, kind, **options):
    """The document after a model that changes every word, once one that changes none has given it back."""
    assert transfer_document(StandIn(), document, "casual", format=kind, **options) == document
    return transfer_document(StandIn(every_word), document, "casual", format=kind, **options)


def events(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = parser.handle_endtag = parser.handle_comment = lambda *event: found.append(event)
    parser.handle_data = lambda text: found.append(re.sub('Q"?', "", text))
    parser.feed(page)
    parser.close()
    return found


PAGE = [
    "tea",
    "Is good.",
    "né",
    "&amp;",
    "&#8217;",
    "\n",
    "<p>",
    "</p>",
    "<b>a b</b>",
    '<a href="u">c</a>',
    "<i>",
    "</i>",
]
PAGE += ["<br>", "<code>KEEP</code>", "<script>KEEP<b></script>", "<!-- KEEP -->", "<img alt=KEEP>", "<li>"]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(joined(PAGE))
def test_any_page_keeps_its_bytes_or_its_structure(page):
    found = both(page, "html")
    assert events(found) == events(page) and "KEEPQ" not in found and found.count("teaQ") == page.count("tea")


STRINGS = joined(["tea", "Is good.", "né", '"', "\\", "\n", "\t", "%d", "%(KEEP)s", "{KEEP}", "<b>a</b>", "😀"])


def is_rewrite(new, old):
    return re.sub('Q"?', "", new) == old and new.count("teaQ") == old.count("tea") and "KEEPQ" not in new


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(STRINGS, min_size=3, max_size=3), st.sampled_from([20, 78]))
def test_any_catalogue_keeps_its_bytes_or_its_entries(texts, width):
    catalogue = polib.POFile(wrapwidth=width)
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    catalogue.append(polib.POEntry(msgid=f"a {texts[0]}", msgstr=texts[0], comment="tea", flags=["fuzzy"]))
    catalogue.append(polib.POEntry(msgid="tea", msgid_plural="teas", msgstr_plural=dict(enumerate(texts[1:]))))
    found = polib.pofile(both(str(catalogue), "po"))
    assert all(map(is_rewrite, [found[0].msgstr, *found[1].msgstr_plural.values()], texts))
    found[0].msgstr, found[1].msgstr_plural, found.wrapwidth = texts[0], catalogue[1].msgstr_plural, width
    assert str(found) == str(catalogue)


TREES = st.recursive(
    STRINGS | st.none() | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["tea", 'a":', "é"]), inner),
    max_leaves=6,
)


def is_rewritten_tree(new, old):
    if isinstance(old, dict):
        return list(new) == list(old) and all(map(is_rewritten_tree, new.values(), old.values()))
    if isinstance(old, list):
        return len(new) == len(old) and all(map(is_rewritten_tree, new, old))
    return is_rewrite(new, old) if isinstance(old, str) else new == old


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(TREES, st.sampled_from([None, 2]), st.booleans())
def test_any_json_keeps_its_bytes_or_its_structure(tree, indent, ascii_only):
    found = both(json.dumps({"a": tree}, indent=indent, ensure_ascii=ascii_only), "json", column="*")
    assert is_rewritten_tree(json.loads(found), {"a": tree})
    assert found == json.dumps(json.loads(found), indent=indent, ensure_ascii=ascii_only)


PROSE = ["The tea is *hot*.", "- a [tea](KEEP)\n- `KEEP` tea", "> tea $KEEP$", "```KEEP\nKEEP\n\nKEEP\n```", "# KEEP"]
BLOCKS = {
    "mdx": ["import KEEP from 'KEEP'", '<A b="KEEP">\n  tea {KEEP}\n</A>', "A <B KEEP /> tea", "{/* KEEP */}"],
    "markdown": ["```{r KEEP}\nKEEP\n```", "tea `r KEEP` [@KEEP]", "$$\nKEEP\n$$", "::: KEEP\ntea\n:::"],
}


@pytest.mark.parametrize("kind", BLOCKS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_mdx_or_r_markdown_keeps_its_bytes_or_its_structure(kind, data):
    document = data.draw(joined(PROSE + BLOCKS[kind], "\n\n"))
    assert is_rewrite(both(document, kind), document)
