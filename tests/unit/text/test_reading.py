import codecs
import gzip
import io
import os
import random
import sys
import types

import pytest

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text import reading
from fairseq_dlsm.text.reading import MAX_LINE_LENGTH, read_lines

ALPHABET = "ab .\té€我😀\u2028\u2029\x85\x0b\x0c\u00a0\u0a0d"
MARKED = [(b"", "utf-8")] + [("\ufeff".encode(e), e) for e in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")]


@pytest.fixture
def read(tmp_path):
    def read(data, encoding=None):
        (tmp_path / "in.txt").write_bytes(data)
        return list(read_lines(tmp_path / "in.txt", encoding))

    return read


@pytest.mark.parametrize("seed", range(10))
def test_every_way_of_saving_gives_the_same_lines(read, monkeypatch, seed):
    rng = random.Random(seed)
    for _ in range(40):
        monkeypatch.setattr(reading, "_BLOCK", rng.choice([64, 4096]))
        lines = ["".join(rng.choices(ALPHABET, k=rng.randrange(6))) for _ in range(rng.randrange(8))]
        ending = rng.choice(["\n", "\r\n", "\r"])
        text = "".join(line + ending for line in lines)
        if lines and lines[-1] and rng.random() < 0.5:
            text = text.removesuffix(ending)
        mark, encoding = rng.choice(MARKED)
        data = mark + text.encode(encoding)
        if rng.random() < 0.5:
            middle = rng.randint(min(8, len(data)), len(data))
            data = gzip.compress(data[:middle]) + gzip.compress(data[middle:])
        assert read(data) == lines


def test_only_lf_ends_a_line(read):
    assert read("a\rb\u2028c\r\n\nd".encode()) == ["a\rb\u2028c", "", "d"]


def test_marks_left_by_joining_files_are_dropped(read):
    assert read((codecs.BOM_UTF8 + b"a\n") * 2) == ["a", "a"]


WINDOWS = [
    ("cp1252", "café"),
    ("cp1252", "It’s “fine” – for £5…"),
    ("cp1252", "Können Sie mir die Größe sagen?"),
    ("cp1252", "El niño comió mañana."),
    ("cp1251", "Привет, как дела? Еда была ужасной."),
    ("cp932", "この店の料理はとてもまずかったです。"),
    ("utf-16", "Zoë\tgood"),
    ("utf-16-le", "It is good."),
]


@pytest.mark.parametrize(("saved", "line"), WINDOWS)
@pytest.mark.parametrize("before", [0, 20_000])
def test_what_windows_saves_is_read_without_a_flag(read, saved, line, before):
    text = "plain\r\n" * before + f"{line}\r\n"
    assert read(text.encode(saved))[-1] == line
    found, encoding = reading.decode(text.encode(saved), "a.txt")
    assert found.lstrip("\ufeff") == text and found.encode(encoding) == text.encode(saved)


def test_a_named_encoding_mends_a_wrong_guess(read):
    assert read("café".encode("mac-roman"), "mac-roman") == ["café"]
    with pytest.raises(UserError, match=r"in\.txt, line 3: byte 0xe9 is not UTF-8"):
        read("fine\nfine\ncafé au lait\n".encode("cp1252"), "utf-8")


@pytest.mark.parametrize("block", [4, 4096])
def test_a_named_encoding_does_not_garble_utf8(read, monkeypatch, block):
    monkeypatch.setattr(reading, "_BLOCK", block)
    assert read("a long\n café\n".encode(), "cp1252") == ["a long", " café"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"line\n" * 100)[:-6], "cut off"),
        (gzip.compress(b"line\n") + b"rubbish", "damaged"),
        (b"PK\x03\x04\x14\x00", "no text file"),
        ("\ufeffé".encode()[:-1], "not UTF-8"),
    ],
    ids=["cut", "damaged", "xlsx", "half a character"],
)
def test_unreadable_files_name_their_cause(read, data, cause):
    with pytest.raises(UserError, match=cause):
        read(data)


def test_missing_file_and_unknown_encoding(read, tmp_path):
    with pytest.raises(UserError, match="absent"):
        list(read_lines(tmp_path / "absent"))
    for encoding in ("nonsense", "base64"):
        with pytest.raises(UserError, match=encoding):
            read(b"a", encoding)


def test_a_line_past_the_limit_is_refused_before_its_end(read, monkeypatch):
    assert read(b"x" * MAX_LINE_LENGTH + b"\r\n") == ["x" * MAX_LINE_LENGTH]
    stream = io.BytesIO(b"short\n" + b"x" * (5 * MAX_LINE_LENGTH))
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=stream))
    with pytest.raises(UserError, match="standard input, line 2: longer than 1,000,000"):
        list(read_lines("-"))
    assert stream.tell() < 2 * MAX_LINE_LENGTH


def test_a_large_file_of_cr_lines_is_not_one_long_line(read):
    assert read((b"x" * 999 + b"\r") * 1500) == ["x" * 999] * 1500


def test_standard_input_yields_each_line_on_arrival(monkeypatch):
    source, sink = os.pipe()
    os.set_blocking(source, False)  # Reading ahead would end the input instead of hanging the test.
    with open(source, "rb") as stream, open(sink, "wb", buffering=0) as typed:
        monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=stream))
        lines = read_lines("-")
        for line in ("", "a", "é"):
            typed.write(f"{line}\n".encode())
            assert next(lines) == line
