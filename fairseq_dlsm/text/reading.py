"""Bytes into text and lines: every text file that a user brings comes through here."""

import codecs
import contextlib
import io
import itertools
import logging
import os
import re
import sys
import zlib
from collections.abc import Iterator

from fairseq_dlsm.errors import UserError

logger = logging.getLogger(__name__)

MAX_LINE_LENGTH = 1_000_000
"""The most characters in one line: about 170,000 English words."""
MAX_WHOLE = 1_000_000_000
"""The most bytes of a document, a table or a pipe, which are held in memory."""
MAX_PACKING = 200
"""How many times its own size a gzip file or an archive may unpack to. Prose gives about 3."""
FREELY_UNPACKED = 4_000_000
"""So many bytes may come out of a file of any size."""

_BLOCK = 1 << 16
_TELLING_LINES = 1000
_END_OF_FILE = "\x1a"  # Ctrl-Z, which DOS programs append
_GZIP = b"\x1f\x8b"
_LINE = re.compile(r"[^\r\n]*(?:\r{0,2}\n|\r)|[^\r\n]+")


class _Unreadable(Exception):
    """The text after the last line delivered cannot be read."""


def read_lines(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a file without their endings, each as soon as it has arrived.

    `-` is standard input. gzip is recognised by content, and so is the encoding, for which `encoding` stands in unless
    the file is in Unicode. Only LF or CRLF ends a line, except in a file that has CRs and no LF.

    Raises:
        UserError: the file is missing, not text, not in its encoding, or has a line over `MAX_LINE_LENGTH`.
    """
    count = 0
    try:
        for line in _split_lines(_decode(_unzip(_read_blocks(path)), encoding)):
            count += 1
            yield line
    except _Unreadable as problem:
        raise UserError(f"{display_name(path)}, line {count + 1}: {problem}") from None


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """All of a file, unpacked if it is gzip."""
    blocks, size = [], 0
    try:
        for block in _unzip(_read_blocks(path)):
            blocks.append(block)
            if (size := size + len(block)) > MAX_WHOLE:
                raise _Unreadable(f"over {MAX_WHOLE:,} bytes, the limit; split it")
    except _Unreadable as problem:
        raise UserError(f"{display_name(path)}: {problem}") from None
    return b"".join(blocks)


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text of the file `name`, with any byte order mark, and the encoding that gives the same bytes again."""
    parts = []
    try:
        codec = _encoding_of(data, encoding)
        for part in _decode_as(iter([data]), codec):
            parts.append(part)
    except _Unreadable as problem:
        line = 1 + sum(part.count("\n") for part in parts)
        raise UserError(f"{name}, line {line}: {problem}") from None
    if not codec.startswith("utf") and not encoding:
        logger.info("%s is read as %s; if that is wrong, give --encoding", name, codec)
    return "".join(parts), codec


def bare_lines(text: str) -> list[str]:
    """The lines of a whole text as `read_lines` gives them, but of any length."""
    *lines, last = map(_bare, text.split("\n" if "\n" in text else "\r"))
    return [*lines, *filter(None, [last.removesuffix(_END_OF_FILE)])]


def lines_of(text: str) -> Iterator[str]:
    """The lines of a text, with their endings as they are."""
    return (line[0] for line in _LINE.finditer(text))


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call the file."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def _read_blocks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    with contextlib.ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise UserError(f"cannot read {os.fspath(path)}: {error.strerror}; check the path") from None
        while block := stream.read1(_BLOCK):  # type: ignore[union-attr]
            yield block


def _unzip(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(blocks, b"")
    blocks = itertools.chain([head], blocks)
    if not head.startswith(_GZIP):
        yield from blocks
        return
    member, room = zlib.decompressobj(wbits=31), FREELY_UNPACKED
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


def _is_plain(data: bytes) -> bool:
    """Such bytes read alike in every encoding that could be guessed, and so say nothing of it."""
    return data.isascii() and b"\0" not in data


def _is_damaged_utf8(data: bytes) -> bool:
    """For one bad byte chardet names a code page, in which all the sound characters of such a file would be garbled."""
    text = data.decode(errors="replace")
    return 0 < 2 * text.count("\ufffd") < len(text) - len(text.encode("ascii", "ignore"))


def _encoding_of(data: bytes, named: str | None) -> str:
    """The codec for `data`. One `--encoding` covers all the files of a command, so it yields to those in Unicode."""
    try:
        "".encode(named or "utf-8")
    except LookupError:
        raise UserError(f"--encoding {named} is unknown; try utf-8, cp1252 or utf-16-le") from None
    guess = None
    if not _is_plain(data):
        import chardet

        # It weighs only the start of what it gets, so it gets the lines that tell, or whole units of UTF-16 or UTF-32.
        lines = itertools.islice(itertools.filterfalse(bytes.isascii, io.BytesIO(data)), _TELLING_LINES)
        sample = data[: min(_BLOCK, len(data) // 4 * 4)] if b"\0" in data else b"".join(lines)
        guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)["encoding"]
        guess = None if b"\0" not in data and _is_damaged_utf8(sample) else guess
    codec = codecs.lookup(guess if guess and (not named or guess.lower().startswith("utf")) else named or "utf-8").name
    if codec in ("utf-16", "utf-32"):  # With its byte order named, a codec leaves the mark in the text.
        return f"{codec}-be" if data.startswith("\ufeff".encode(f"{codec}-be")) else f"{codec}-le"
    return codec.removesuffix("-sig")


def _decode(blocks: Iterator[bytes], named: str | None) -> Iterator[str]:
    """A stream cannot be read ahead, so its first block that is not plain tells the encoding."""
    _encoding_of(b"", named)
    for block in blocks:
        if _is_plain(block):
            yield block.decode()
            continue
        block += b"" if block[-1:].isascii() else next(blocks, b"")  # It may end inside a character.
        yield from _decode_as(itertools.chain([block], blocks), _encoding_of(block, named))


def _decode_as(blocks: Iterator[bytes], codec: str) -> Iterator[str]:
    """Yield text up to the first fault, so that the caller knows on which line that lies."""
    decoder = codecs.getincrementaldecoder(codec)()
    for block in itertools.chain(blocks, [None]):
        fault = None
        try:
            text = decoder.decode(block or b"", final=block is None)
        except UnicodeDecodeError as error:
            text = error.object[: error.start].decode(codec, errors="replace")
            fault = (
                f"byte 0x{error.object[error.start]:02x} is not {codec.upper()}; "
                "save the file as UTF-8 text, or name its encoding with --encoding"
            )
        if "\0" in text or (fault and b"\0" in (block or b"") and not codec.startswith(("utf-16", "utf-32"))):
            text = text.partition("\0")[0]
            fault = "this is no text file, as it has NUL bytes; save it as CSV or plain text"
        yield text
        if fault:
            raise _Unreadable(fault)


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


def _bare(line: str) -> str:
    """Drop the ending and a byte order mark, which `cat` leaves inside a file too."""
    return line.strip("\n").rstrip("\r").lstrip("\ufeff")


def _trim(line: str) -> str:
    line = _bare(line)
    if len(line) > MAX_LINE_LENGTH:
        raise _Unreadable(f"longer than {MAX_LINE_LENGTH:,} characters; put each sentence or paragraph on its own line")
    return line
