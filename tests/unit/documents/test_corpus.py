"""A domain's text from documents and folders."""

import pytest
from office_files import paragraph, word_file, workbook

from fairseq_dlsm.documents.corpus import Corpus
from fairseq_dlsm.errors import UserError


def prose(path, **options):
    return list(Corpus.from_files({"a": path}, **options).lines("train", "a"))


def test_a_folder_gives_the_prose_of_its_documents(tmp_path, caplog):
    files = {
        "a.md": "# Title\n\nIt is *very*\nwell wrapped.\n\n```\ncode\n```\n",
        "b/c.SRT": "1\n00:00:01,000 --> 00:00:02,000\nGood\nevening.\n",
        "d.txt": "Plain.\n\n",
        "e.csv": "id,text\n1,A cell.\n",
        "figures.csv": "x,y\n1,2\n",
        "main.py": "print(1)\n",
        ".git/notes.txt": "Hidden.\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert prose(tmp_path) == ["It is very well wrapped.", "Good evening.", "Plain.", "A cell."]
    assert "figures.csv has the columns" in caplog.text
    assert prose(tmp_path / "a.md") == ["It is very well wrapped."]


def test_a_table_gives_its_column_of_text(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,words\n1,One.\n")
    assert prose(path, text_column="words") == ["One."]
    with pytest.raises(UserError, match="--text-column"):
        prose(path)
    path.write_text('One.\n"Two, three."\n')
    assert prose(path) == ["One.", "Two, three."]


def test_sentences_in_a_file_called_csv_are_plain_text(tmp_path):
    lines = ["The soup was awful, sadly.", "Our tea is awful.", "Bad food."]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    assert prose(path) == lines


def test_two_plausible_columns_are_not_guessed_between(tmp_path):
    (path := tmp_path / "t.csv").write_text("content,body\ntext/html,One.\n")
    with pytest.raises(UserError, match="'content', 'body'; choose one with --text-column"):
        prose(path)


def test_what_has_no_prose_is_named(tmp_path):
    (tmp_path / "code.md").write_text("```\nx\n```\n")
    for path in (tmp_path, tmp_path / "code.md"):
        with pytest.raises(UserError, match=f"{path} has no prose"):
            prose(path)


def test_a_folder_names_the_files_that_it_skipped(tmp_path, caplog):
    caplog.set_level("WARNING")
    files = {
        "a.docx": word_file(paragraph("One.")),
        "b.html": b"<p>Two.</p>",
        "c.xlsx": workbook([["text"], ["Three."]]),
    }
    files |= {"d.pdf": b"%PDF-", "e.txt": b"en:\n  a: b\n", "f.json": b'{"a": "b"}', "~$a.docx": b"lock"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert prose(tmp_path) == ["One.", "Two.", "Three."]
    assert [name for name in files if name in caplog.text] == ["d.pdf", "e.txt", "f.json"]
