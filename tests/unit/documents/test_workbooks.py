import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from office_files import cells, opened, unzipped, workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from stand_in import StandIn, swapping

from fairseq_dlsm import Corpus, UserError
from fairseq_dlsm.documents import read_glossary, read_terms, transfer_document
from fairseq_dlsm.text.pairs import read_pairs

DAY = datetime.datetime(2024, 3, 1)
ROWS = [["My good reviews"], [], ["id", "text", "note"], [1, "good tea", "good tea"], [2, '=C4&"good"', DAY], [3, 4.5]]


def decorate(book):
    book.active["B4"].font = Font(italic=True)
    (chart := BarChart()).add_data(Reference(book.active, 1, 4, 1, 6))
    book.active.add_chart(chart)
    for row in (["reply"], ["good"]):
        (book["Other"] if "Other" in book else book.create_sheet("Other")).append(row)


BOOK = workbook(ROWS, decorate)


def rewritten(data=BOOK, new="fine", column="text", **options):
    return transfer_document(swapping(good=new), data, "casual", column=column, **options)


def test_only_the_text_of_the_column_changes():
    found, expected = rewritten(), cells(BOOK)
    expected[3][1] = "fine tea"
    assert cells(found) == expected and opened(found).active["B4"].font.italic
    assert [name for name, part in unzipped(BOOK).items() if unzipped(found)[name] != part] == [
        "xl/worksheets/sheet1.xml"
    ]


def test_a_new_column_has_the_format_of_the_old_one():
    found = rewritten(output_column="casual")
    assert [row[:3] for row in cells(found)] == cells(BOOK) and opened(found).active["D4"].font.italic
    assert [row[3] for row in cells(found)] == [None, None, "casual", "fine tea", None, None]


@pytest.mark.parametrize("column", ["reply", "Other!reply"])
def test_the_column_is_found_on_any_sheet(column):
    found = rewritten(column=column)
    assert opened(found)["Other"]["A2"].value == "fine" and cells(found) == cells(BOOK)


def test_bold_words_in_a_cell_stay_bold():
    def rich(word):
        return CellRichText("The ", TextBlock(InlineFont(b=True), word), " tea.")

    assert cells(rewritten(workbook([["text"], [rich("good")]]), "very fine"))[1] == [rich("very fine")]


def test_a_rewrite_makes_no_formula():
    assert rewritten(new="=1+") == BOOK


@pytest.mark.parametrize(
    ("options", "message"),
    [({"column": None}, "one of 'id', 'text', 'note', 'Other!reply'"), ({"output_column": "id"}, "already has")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        rewritten(**options)


VALUES = st.one_of(st.none(), st.integers(0, 9), st.just("=A1"), st.text('ab <&"\né', max_size=6).map("x{}".format))


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.just("a"), VALUES, VALUES), max_size=5))
def test_any_workbook_keeps_its_bytes_or_its_cells(rows):
    data = workbook([["id", "text", "note"], *rows])
    assert transfer_document(StandIn(), data, "casual", column="text") == data
    found = transfer_document(StandIn(lambda text: text.replace("x", "X&").replace("a", "A")), data, "c", column="text")
    expected = [[a, b.replace("x", "X&").replace("a", "A") if isinstance(b, str) else b, c] for a, b, c in rows]
    assert cells(found)[1:] == expected


def test_a_workbook_is_a_corpus_a_domain_pairs_terms_and_a_glossary(tmp_path):
    def saved(*rows):
        (path := tmp_path / "a.xlsx").write_bytes(workbook(rows))
        return path

    labelled = saved(["Reviews"], ["text", "label"], ["Good tea.", "pos"], ["Bad\ntea.", "neg"])
    assert list(Corpus.open(labelled).lines("train", "neg")) == ["Bad tea."]
    assert list(Corpus.from_files({"a": labelled}).lines("train", "a")) == ["Good tea.", "Bad tea."]
    assert read_pairs(saved(["pos", "neg"], ["Good.", "Bad."]))["train"] == [{"pos": "Good.", "neg": "Bad."}]
    assert read_terms(saved(["prior to"], [None], [365])) == ["prior to", "365"]
    assert read_glossary(saved(["term", "replacement"], ["prior to", "before"])) == {"prior to": "before"}
