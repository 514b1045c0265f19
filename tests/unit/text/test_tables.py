"""Tables as people save them: the clean file's result, or a refusal that says what was seen."""

import gzip
import json
import logging
import random

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.corpus import Corpus

ROWS = [(f"review number {n}", ("neg", "pos")[n % 2]) for n in range(400)]
BODY = "".join(f"{text},{label}\n" for text, label in ROWS)
CLEAN = {domain: [text for text, label in ROWS if label == domain] for domain in ("neg", "pos")}


@pytest.fixture
def read(tmp_path, caplog):
    def read(data, **options):
        caplog.set_level(logging.INFO, "fairseq_dlsm")
        (tmp_path / "t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        corpus = Corpus.open(tmp_path / "t.csv", **options)
        return {domain: list(corpus.lines("train", domain)) for domain in corpus.domains}

    return read


def with_column(name, values):
    return f"text,{name}\n" + "".join(f"{text},{values(n)},{label}\n" for n, (text, label) in enumerate(ROWS))


def test_the_columns_domains_and_counts_are_printed(read, caplog):
    assert read(f"Review,mood\n{BODY}") == CLEAN
    assert "text from column 'Review', domains from column 'mood'; rows: neg 200, pos 200" in caplog.text


@pytest.mark.parametrize("label, count", [("400", 1), ("NaN", 1), ("poss", 1), ("poss", 9), ("#N/A", 90), ("?", 30)])
def test_a_stray_label_is_skipped_with_its_line(read, caplog, label, count):
    assert read(f"text,label\n{BODY}" + f"Total,{label}\n" * count) == CLEAN
    assert "line 402" in caplog.text and f"stray label {label!r}" in caplog.text


def test_a_small_domain_is_kept_from_ten_rows_or_when_it_is_named(read):
    assert len(read(f"text,label\n{BODY}" + "so so,none\n" * 10)["none"]) == 10
    table = f"text,label\n{BODY}so so,neutral\n"
    assert read(table, only_domains=["pos", "Neutral"]) == {"neutral": ["so so"], "pos": CLEAN["pos"]}
    with pytest.raises(UserError, match="no label 'neutrl'.*'neutral'"):
        read(table, only_domains=["pos", "neutrl"])


def test_na_beside_two_labels_is_a_domain_only_when_it_is_named(read):
    table = f"text,label\n{BODY}" + "so so,NA\n" * 50
    with pytest.raises(UserError, match="line 402: the label NA may mean that there is none.*--only-domains"):
        read(table)
    assert read(table, only_domains=["neg", "pos"]) == CLEAN
    assert sorted(read("text,label\n" + BODY.replace("neg", "NA"))) == ["NA", "pos"]


def test_a_stray_label_is_never_the_second_domain(read):
    with pytest.raises(UserError, match=r"'400' 1 \(from line 402\).*--only-domains"):
        read("text,label\n" + BODY.replace("neg", "pos") + "Total,400\n")


def test_two_plausible_label_columns_are_both_named(read, caplog):
    table = with_column("category,sentiment", lambda n: f"shop{n % 3}")
    with pytest.raises(UserError, match="'category', 'sentiment' could be the label; choose one with --label-column"):
        read(table)
    assert read(table, label_column="sentiment") == CLEAN
    assert read(table.replace("sentiment", "label")) == CLEAN and "'category', 'label' could be" in caplog.text
    with pytest.raises(UserError, match="2 columns called 'label'"):
        read(with_column("label,label", lambda n: n % 3), label_column="label")


@pytest.mark.parametrize("values", [lambda n: "food", lambda n: "", lambda n: n])
def test_a_column_that_cannot_hold_the_domains_raises_no_doubt(read, values):
    assert read(with_column("category,sentiment", values)) == CLEAN


def test_two_plausible_text_columns_are_both_named(read):
    with pytest.raises(UserError, match="'review', 'comment' could be the text; choose one with --text-column"):
        read(with_column("comment,label", lambda n: f"note {n}").replace("text", "review", 1))


@pytest.mark.parametrize("title", ["My reviews,2026\n", "My reviews\n\n", "Exported,today\nBy,me\n"])
@pytest.mark.parametrize("header", ["comment,mood", "text,label", "Satz,Stil"])
def test_a_title_does_not_turn_the_header_into_a_domain(read, title, header):
    assert read(f"{title}{header}\n{BODY}") == CLEAN


@pytest.mark.parametrize("first", [0, 1, 2])
def test_numbered_columns_without_a_header_lose_no_row(read, first):
    table = "".join(f"{n},{text},{label}\n" for n, (text, label) in enumerate(ROWS, first))
    assert read(table, text_column=2, label_column=3) == CLEAN


def test_a_long_json_array_on_one_line_is_read(read):
    records = [{"text": text, "label": label, "notes": "x" * 3000} for text, label in ROWS]
    assert read(json.dumps([*records, {"text": "no label", "label": float("nan")}]) + "\n") == CLEAN


@pytest.mark.parametrize("start", [b"", b"\x89PNG\r\n\x1a\n", b"SQLite format 3\0"])
@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_a_binary_file_is_called_no_text_file(read, start, encoding):
    with pytest.raises(UserError, match="no text file.*save it as CSV") as refusal:
        read(start + random.Random(0).randbytes(5000), encoding=encoding)
    assert "cp1252" not in str(refusal.value)


def test_gzip_that_unpacks_to_gigabytes_is_refused_at_the_limit(read):
    with pytest.raises(UserError, match="over 200 times its size"):
        read(gzip.compress(b"good,pos\n" * 1_000_000) * 500)
    assert read(gzip.compress(f"text,label\n{BODY}".encode())) == CLEAN


@pytest.mark.parametrize("seed", range(3))
def test_no_damage_to_a_table_gives_a_traceback(read, seed):
    rng = random.Random(seed)
    tables = [f"text,label\n{BODY[:300]}", BODY[:300], json.dumps([{"text": t, "label": d} for t, d in ROWS[:9]])]
    outcomes = set()
    for _ in range(150):
        data = bytearray(rng.choice(tables).encode())
        for _ in range(rng.randrange(1, 6)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 40])] = rng.choice([b"", b'"', b",", b"\t", b"\n", b"\r", b"{", b"\xff"])
        try:
            outcomes.add(bool(read(bytes(data))))
        except UserError as error:
            assert "t.csv" in str(error) and "\n" not in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}
