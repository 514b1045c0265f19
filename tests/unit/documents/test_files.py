import csv
import gzip
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import StandIn, swapping

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import Counts, read_terms, transfer_document, transfer_file, word_diff
from fairseq_dlsm.documents.edits import find_edits
from fairseq_dlsm.documents.formats import Layout
from fairseq_dlsm.documents.transferring import batches

TEXT = "  Zoë is good.\r\n\r\nSo\ngood"
MARKED = ("utf-8", "utf-8-sig", "utf-16")


@pytest.mark.parametrize("name", ["a.txt", "a.MD"])
@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_file_is_rewritten_in_place_as_it_was_saved(tmp_path, name, saved):
    path = tmp_path / name
    path.write_bytes(TEXT.encode(saved))
    path.chmod(0o600)
    counts = transfer_file(swapping(good="fine"), path, path, "casual")
    assert path.read_bytes() == TEXT.replace("good", "fine").encode(saved) and counts.changed == 2
    assert path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("saved", "named"), [("utf-16-be", "utf-16"), ("utf-8", "cp1252")])
def test_a_byte_order_mark_outweighs_the_flag(tmp_path, saved, named):
    (path := tmp_path / "a.md").write_bytes(f"\ufeff{TEXT}".encode(saved))
    transfer_file(swapping(Zoë="Léa"), path, path, "casual", encoding=named)
    assert path.read_bytes().decode(saved) == "\ufeff" + TEXT.replace("Zoë", "Léa")


def test_a_workbook_is_named(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"PK\x03\x04\x14\x00\xff\xfe")
    with pytest.raises(UserError, match="Excel"):
        transfer_file(StandIn(), tmp_path / "a.csv", tmp_path / "out", "casual", column="text")


def test_a_cell_that_names_its_column_is_no_header():
    table = "text\ngood\nfoo; text\ngood tea\n"
    found = transfer_document(swapping(good="fine"), table, "casual", format="csv", column="text")
    assert found == table.replace("good", "fine")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.from_regex(r'[aé][a, "]{0,3}b', fullmatch=True), min_size=1, max_size=4), st.sampled_from(MARKED))
def test_terms_come_back_from_a_list_or_a_spreadsheet(tmp_path_factory, terms, saved):
    listed, sheet = (tmp_path_factory.getbasetemp() / name for name in ("terms.txt", "terms.csv"))
    listed.write_bytes("\r\n".join(terms).encode(saved))
    with sheet.open("w", encoding=saved, newline="") as file:
        csv.writer(file).writerows([term, ""] for term in terms)
    assert read_terms(listed) == read_terms(sheet) == terms


def test_gzip_files_go_by_their_inner_suffix(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"good,b\ngood,good\n"))
    transfer_file(swapping(good="fine"), tmp_path / "a.csv.gz", tmp_path / "b.csv.gz", "casual", column="b")
    assert gzip.decompress((tmp_path / "b.csv.gz").read_bytes()) == b"good,b\ngood,fine\n"


def test_a_rewrite_that_the_encoding_cannot_spell_is_withheld(tmp_path):
    path, seen = tmp_path / "a.md", []
    path.write_text("Tea.\n\nUse `x`, it is good.\n")
    options = {"encoding": "cp1252", "on_result": lambda *result: seen.append(result)}
    assert transfer_file(swapping(good="良"), path, path, "casual", **options) == Counts(left=1, withheld=1)
    line, result = seen[1]
    assert (line, result.text, result.withheld) == (3, "Use `x`, it is good.", "Use `x`, it is 良.")


@pytest.mark.parametrize(("fault", "message"), [(b"1,2,3\n", "line 9002"), (b"\0\n", "no text file")])
def test_a_late_fault_leaves_the_output_as_it_was(tmp_path, fault, message):
    (tmp_path / "a.csv").write_bytes(b"id,text\n" + b"1,good\n" * 9000 + fault)
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(UserError, match=message):
        transfer_file(StandIn(), tmp_path / "a.csv", tmp_path / "out", "casual", column="text")
    assert (tmp_path / "out").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("out", "message"), [(".", "is a folder"), ("no/a", "does not exist")])
def test_an_output_that_cannot_be_a_file_is_refused(tmp_path, out, message):
    with pytest.raises(UserError, match=message):
        transfer_file(StandIn(), __file__, tmp_path / out, "casual", format="text")


@pytest.mark.parametrize(
    ("layout", "lines"),
    [
        (Layout(), ["a\n"]),
        (Layout("csv", "a"), ["a\n", "b\n"]),
        (Layout("jsonl", "a"), ['{"a": "b"}\n']),
        (Layout("srt"), ["0:00:01 --> 0:00:02\n", "and so on\n", "0:00:02 --> 0:00:03\n", "and on\n"]),
    ],
)
def test_an_endless_document_gives_its_first_batch(layout, lines):
    assert 500 <= len(next(batches(layout.read(itertools.cycle(lines), "endless")))) < 3000


def test_a_diff_marks_words_and_spells_control_characters():
    assert word_diff("The tea was\x1b very good.", "The pie was\x1b good!") == (
        "The [-tea-]{+pie+} was\\x1b [-very -]good[-.-]{+!+}"
    )
    assert word_diff("a b", "a c", colour=True) == "a \x1b[31;9mb\x1b[0m\x1b[32;1mc\x1b[0m"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("ab .\t好", max_size=12), st.text("ab .\t好", max_size=12))
def test_the_edits_turn_the_source_into_the_text(source, text):
    edited = source
    for removed, added in reversed(list(find_edits(source, text))):
        edited = edited[: removed.start] + text[added] + edited[removed.stop :]
    assert edited == text
