import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import StandIn, swapping

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import prose_of, transfer_document


def rewritten(document, kind="csv", new="fine", column="text", **options):
    return transfer_document(swapping(good=new), document, "casual", format=kind, column=column, **options)


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("csv", 'id,text,note\n007,so %s,"good"\n\n8,"%s, ""he"" said\r\n\r\n%s",good\n9\n10,=good(),'),
        ("csv", "\ufeffsep=;\r\nMy good reviews;\r\nid; Text \r\n1,5;%s\r\nid; Text \r\n"),
        ("csv", 'id, text\r1, "%s, yes"\r'),
        ("csv", "text\n%s\n"),
        ("csv", "text\nid,text\ngood,%s\n"),
        ("tsv", 'id\ttext\n1\t"%s," he said\n2\t"so %s\n3\t%s 5"\n4\t"%s\nor not"\n'),
        ("jsonl", '{"id":1.50, "a":{"text":"good"},"text" : "\\u00e9 %s"}\r\n\n{"text": null}\n{"text":"é\\n%s"}'),
    ],
)
def test_only_the_column_changes(kind, table):
    assert rewritten(table.replace("%s", "good"), kind) == table.replace("%s", "fine")


def test_an_output_column_is_added_to_every_row():
    table = 'id,text,n\r\n1,"good, yes",2\r\n2,bad\r\n3,,\r\n4,- good,,\r\n'
    expected = 'id,text,n,new\r\n1,"good, yes",2,"fine, yes"\r\n2,bad,,bad\r\n3,,,\r\n4,- good,,- fine,\r\n'
    assert rewritten(table, output_column="new") == expected
    assert rewritten('{"text": "good", "n": 1 }\n', "jsonl", output_column="new") == (
        '{"text": "good", "n": 1, "new": "fine" }\n'
    )


@pytest.mark.parametrize("new", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_a_rewrite_makes_no_formula(new):
    assert rewritten("text\ngood\n", new=new) == "text\ngood\n"
    assert rewritten("text\ngood\n", new=new, output_column="b") == "text,b\ngood,good\n"


def test_a_rewrite_makes_no_cell():
    assert rewritten("a,text\n1,good\n", new='x, "y"') == 'a,text\n1,"x, ""y"""\n'
    assert rewritten("a\ttext\n1\tgood\n", "tsv", new="x\ty") == "a\ttext\n1\tgood\n"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("id;body\n1;a\n", {}, "no column 'text'; set --column to one of 'id', 'body'"),
        ("id,text\n1,a\n", {"column": None}, "is a table; set --column to one of 'id', 'text'"),
        ("text,text\na,b\n", {}, "2 columns named 'text'"),
        ("id,text\n1,a\n", {"output_column": "id"}, "already has a column 'id'"),
        ("id,text\n1,a\n2,b,c\n", {}, "line 3: 3 cells in a table of 2"),
        ('id,text\n1,"a\n2,b\n', {}, "line 2: a quoted cell does not end"),
        ('{"text": "a"}\n[1]\n', {"kind": "jsonl"}, "line 2: not a JSON object"),
        ('{"body": "a"}\n', {"kind": "jsonl"}, "one of 'body'"),
        ("a", {"kind": "markdown"}, "--column is for tables"),
        ("a", {"kind": "odt"}, "--format must be one of"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(UserError, match=message):
        rewritten(table, **options)


ROWS = st.lists(st.lists(st.text('ab ,;\t"\né', max_size=6).map("x{}".format), min_size=3, max_size=3), max_size=5)


def shouting(text):
    return text.replace("a", 'A,;"')


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(ROWS, st.sampled_from(",;"), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), st.booleans())
def test_any_table_keeps_its_bytes_or_its_cells(rows, delimiter, quoting, ascii_only):
    header, stream = ["id", "text", "note"], io.StringIO()
    expected = [[first, shouting(text), last] for first, text, last in rows]
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    records = "".join(f"{json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=ascii_only)}\n" for row in rows)
    found = {}
    for kind, document in (("csv", stream.getvalue()), ("jsonl", records)):
        assert transfer_document(StandIn(), document, "casual", format=kind, column="text") == document
        found[kind] = transfer_document(StandIn(shouting), document, "casual", format=kind, column="text")
    assert list(csv.reader(io.StringIO(found["csv"], newline=""), delimiter=delimiter)) == [header, *expected]
    assert [list(json.loads(line).values()) for line in found["jsonl"].splitlines()] == expected


def test_prose_comes_from_the_usual_or_the_named_column(tmp_path):
    (tmp_path / "a.csv").write_text("id,Review,reply\n1,Good tea.,Thanks.\n")
    assert list(prose_of(tmp_path / "a.csv")) == ["Good tea."]
    assert list(prose_of(tmp_path / "a.csv", column="reply")) == ["Thanks."]
    with pytest.raises(UserError, match="has the columns 'id', 'Review', 'reply'; choose one with --text-column"):
        list(prose_of(tmp_path / "a.csv", column="nope"))
