"""The one line reader: every text file that a user brings comes through here."""

import codecs
import contextlib
import io
import itertools
import os
import sys
import zlib
from collections.abc import Iterator

from fairseq_dlsm.errors import UserError

MAX_LINE_LENGTH = 1_000_000
"""The most characters in one line: about 170,000 English words."""

MAX_DOCUMENT_LINE = 20_000_000
"""Likewise in a document, where a line may hold an image."""
MAX_WHOLE = 1_000_000_000
"""The most characters of a table or a pipe, which are held in memory."""
MAX_PACKING = 200
"""How many times its own size a gzip file may unpack to. Prose gives about 3."""

_FREELY_UNPACKED = 4_000_000
_BLOCK = 1 << 16
_END_OF_FILE = "\x1a"  # Ctrl-Z, which DOS programs append
_GZIP = b"\x1f\x8b"
_BYTE_ORDER_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY = (
    "this is no text file, as it has NUL bytes; save it as CSV or plain text in UTF-8 "
    "(or, if it is UTF-16 without a byte order mark, use --encoding utf-16-le)"
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip, Excel or Word file; unpack it, or save it as CSV or plain text",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or plain text",
    b"PAR1\x15": "a Parquet file; save it as CSV or JSON Lines",
    b"%PDF-": "a PDF; save its text as plain text",
    b"{\\rtf": "rich text (RTF); save it as plain text",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
}


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a file without their endings, each as soon as it has arrived.

    `-` is standard input. gzip is recognised by content. A byte order mark decides the encoding; without one it is
    UTF-8, or `encoding` if the file is not. Only LF or CRLF ends a line, except in a file that has CRs and no LF.

    Raises:
        UserError: the file is missing, not text, in another encoding, or has a line over `MAX_LINE_LENGTH`.
    """
    yield from _placing_faults(path, _split_lines(_decode(_unzip(_read_blocks(path)), encoding)))


def read_exactly(path: str | os.PathLike[str], encoding: str | None = None) -> tuple[str, Iterator[str]]:
    """A file's encoding, and its lines with their endings and byte order mark, which encode to the same bytes."""
    try:
        head, blocks = _peek(_unzip(_read_blocks(path)))
        codec = _choose_encoding(head, encoding).removesuffix("-sig")
    except _Unreadable as problem:
        raise UserError(f"{display_name(path)}, line 1: {problem}") from None
    codec = "utf-8" if not codec.startswith("utf") and _is_utf8(head) else codec
    return codec, _placing_faults(path, _split_exactly(_decode(blocks, codec, settled=True)))


def _placing_faults(path: str | os.PathLike[str], lines: Iterator[str]) -> Iterator[str]:
    count = 0
    try:
        for line in lines:
            count += 1
            yield line
    except _Unreadable as problem:
        raise UserError(f"{display_name(path)}, line {count + 1}: {problem}") from None


def read_whole(path: str | os.PathLike[str], encoding: str | None = None) -> list[str]:
    """The lines of a file as `read_lines` gives them, but of any length, up to `MAX_WHOLE` characters in all."""
    parts, size = [], 0
    try:
        for part in _decode(_unzip(_read_blocks(path)), encoding):
            parts.append(part)
            if (size := size + len(part)) > MAX_WHOLE:
                raise _Unreadable(f"over {MAX_WHOLE:,} characters, the limit; give a plain text file for each domain")
    except _Unreadable as problem:
        line = 1 + sum(part.count("\n") for part in parts)
        raise UserError(f"{display_name(path)}, line {line}: {problem}") from None
    text = "".join(parts)
    *lines, last = map(_bare, text.split("\n" if "\n" in text else "\r"))
    return [*lines, *filter(None, [last.removesuffix(_END_OF_FILE)])]


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call the file."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


class _Unreadable(Exception):
    """The text after the last line delivered cannot be read."""


def _read_blocks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    with contextlib.ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise UserError(f"cannot read {os.fspath(path)}: {error.strerror}; check the path") from None
        while block := stream.read1(_BLOCK):  # type: ignore[union-attr]
            yield block


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough bytes to recognise the format, never waiting past a line's end, and then all the blocks again."""
    head = b""
    for block in blocks:
        head += block
        if len(head) >= 8 or b"\n" in head:
            return head, itertools.chain([head], blocks)
    return head, iter([head])


def _unzip(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head, blocks = _peek(blocks)
    if not head.startswith(_GZIP):
        yield from blocks
        return
    member, room = zlib.decompressobj(wbits=31), _FREELY_UNPACKED
    try:
        for block in blocks:
            while block := (block.lstrip(b"\0") if member.eof else block):
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                unpacked = member.decompress(block, _BLOCK)
                rest = member.unused_data if member.eof else member.unconsumed_tail
                room += MAX_PACKING * (len(block) - len(rest)) - len(unpacked)
                if room < 0:
                    raise _Unreadable(
                        f"the gzip data unpacks to over {MAX_PACKING} times its size, the limit; "
                        "if it is real text, unpack it first"
                    )
                yield unpacked
                block = rest
        yield member.flush()
    except zlib.error:
        raise _Unreadable("the gzip data is damaged; copy or compress the file again") from None
    if not member.eof:
        raise _Unreadable("the gzip data is cut off; copy or compress the file again")


def _choose_encoding(head: bytes, encoding: str | None) -> str:
    for magic, description in _NOT_TEXT.items():
        if head.startswith(magic):
            raise _Unreadable(f"this is {description}")
    for mark, marked in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return marked
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown; try utf-8, cp1252 or utf-16-le") from None
    name = codecs.lookup(encoding or "utf-8").name
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def _decode(blocks: Iterator[bytes], encoding: str | None, settled: bool = False) -> Iterator[str]:
    """Yield text up to the first fault, so that the caller knows on which line that lies."""
    head, blocks = _peek(blocks)
    encoding = _choose_encoding(head, encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    may_be_utf8 = not settled and not encoding.startswith("utf")
    for block in itertools.chain(blocks, [None]):
        if may_be_utf8 and block and not block.isascii():
            may_be_utf8 = False
            block += b"" if block[-1:].isascii() else next(blocks, b"")
            if _is_utf8(block):  # One --encoding covers every file of a corpus, and must not garble those in UTF-8.
                encoding, decoder = "utf-8", codecs.getincrementaldecoder("utf-8")()
        fault = None
        try:
            text = decoder.decode(block or b"", final=block is None)
        except UnicodeDecodeError as error:
            text = error.object[: error.start].decode(encoding, errors="replace")
            fault = (
                f"byte 0x{error.object[error.start]:02x} is not {encoding.upper()}; save the file as UTF-8, "
                "or name its encoding (--encoding cp1252 for Western European Windows)"
            )
        if "\0" in text or (fault and b"\0" in (block or b"") and not encoding.startswith(("utf-16", "utf-32"))):
            text, fault = text.partition("\0")[0], _BINARY
        yield text
        if fault:
            raise _Unreadable(fault)


def _is_utf8(block: bytes) -> bool:
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(block).isascii()
    except UnicodeDecodeError:
        return False


def _split_lines(texts: Iterator[str]) -> Iterator[str]:
    pending, ending = "", None
    for text in texts:
        pending += text
        if ending is None and "\n" in text:
            ending = "\n"
        elif ending is None and len(pending) > MAX_LINE_LENGTH:
            ending = "\r"
        if ending is not None:
            *lines, pending = pending.split(ending)
            yield from map(_trim, lines)
            _trim(pending)
    *lines, pending = pending.split(ending or "\r")
    yield from map(_trim, lines)
    if last := _trim(pending).removesuffix(_END_OF_FILE):
        yield last


def _split_exactly(texts: Iterator[str]) -> Iterator[str]:
    pending = ""
    for text in texts:
        pending += text
        if "\n" in text or "\r" in text:
            lines = io.StringIO(pending, newline="").readlines()
            pending = "" if pending.endswith("\n") else lines.pop()
            yield from lines
        if len(pending) > MAX_DOCUMENT_LINE:
            raise _Unreadable(f"longer than {MAX_DOCUMENT_LINE:,} characters; split it")
    yield from io.StringIO(pending, newline="")


def _bare(line: str) -> str:
    """Drop the ending and a byte order mark, which `cat` leaves inside a file too."""
    return line.strip("\n").rstrip("\r").lstrip("\ufeff")


def _trim(line: str) -> str:
    line = _bare(line)
    if len(line) > MAX_LINE_LENGTH:
        raise _Unreadable(f"longer than {MAX_LINE_LENGTH:,} characters; put each sentence or paragraph on its own line")
    return line
