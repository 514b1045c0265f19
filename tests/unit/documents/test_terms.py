"""Lists of terms and glossaries, as people lay them out in a spreadsheet."""

import pytest
from office_files import workbook

from fairseq_dlsm.documents import read_glossary, read_terms
from fairseq_dlsm.documents.terms import read_lists


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def save(table):
        rows = [row.split(",") for row in table.split("|")]
        content = workbook(rows) if request.param == "xlsx" else table.replace("|", "\r\n").encode()
        (path := tmp_path / f"terms.{request.param}").write_bytes(content)
        return path

    return save


@pytest.mark.parametrize(
    "table",
    [
        "prior to,before|old,new",
        ",prior to,before,a note|,old,new",
        "Replacement,Term|before,prior to|new,old",
        "Source,Use,Instead of|legal,before,prior to|,new,old",
        "Our glossary|,|Term,Replace_with|prior to,before|old,new",
        "replace,with|prior to,before|old,new",
    ],
)
def test_a_glossary_goes_by_its_header_or_else_by_its_first_columns(saved, table):
    assert read_glossary(saved(table)) == {"prior to": "before", "old": "new"}


@pytest.mark.parametrize(
    "table",
    [
        "prior to|word",
        "Term|prior to|word",
        "Why,Avoid|stuffy,prior to|vague,word|a note,",
        "Our jargon|,|term,replacement|prior to,before|word,",
    ],
)
def test_a_header_and_notes_are_no_terms_to_avoid(saved, table):
    assert read_terms(saved(table), header=True) == ["prior to", "word"]


def test_every_cell_is_a_term_to_keep(tmp_path):
    for name in ("keep", "avoid"):
        (tmp_path / f"{name}.csv").write_text("Word,Excel\nOutlook,Teams\n")
    assert read_lists(tmp_path)[:2] == (("Word", "Excel", "Outlook", "Teams"), ("Outlook",))
