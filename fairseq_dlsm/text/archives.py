"""Word files and workbooks are zip archives. This opens them within a limit, and reads a workbook's cells."""

import contextlib
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.reading import FREELY_UNPACKED, MAX_PACKING, MAX_WHOLE

ZIP = b"PK\x03\x04"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
"""How `.doc` and `.xls` files start, and newer ones that have a password."""


@contextlib.contextmanager
def open_archive(data: bytes, name: str) -> Iterator[zipfile.ZipFile]:
    """The archive, unless it would unpack past the limit. What goes wrong in reading it becomes a `UserError`."""
    if data.startswith(OLD_OFFICE):
        raise UserError(f"{name} is an old Office file, or has a password; save it as .docx or .xlsx without one")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            limit = min(MAX_WHOLE, FREELY_UNPACKED + MAX_PACKING * len(data))
            if (size := sum(member.file_size for member in archive.infolist())) > limit:
                raise UserError(
                    f"{name} unpacks to {size:,} bytes, and the limit is {MAX_PACKING} times its size "
                    f"or {MAX_WHOLE:,} bytes; split it"
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, RuntimeError) as error:
        raise UserError(f"{name} is damaged, or is no Word or Excel file ({error}); save it again") from None


def workbook_sheets(data: bytes, name: str) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The title and the rows of each visible sheet. A formula gives the value that was saved with it."""
    import openpyxl

    def rows(sheet: "openpyxl.worksheet._read_only.ReadOnlyWorksheet") -> Iterator[list[str]]:
        sheet.reset_dimensions()  # Some programs state a wrong size.
        with open_archive(data, name):
            yield from ([_shown(value) for value in row] for row in sheet.iter_rows(values_only=True))

    with open_archive(data, name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of what openpyxl could not save again
        try:
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        except (OSError, ValueError, TypeError):
            raise UserError(f"{name} is an archive, but no workbook that can be read; save it as .xlsx") from None
    return ((sheet.title, rows(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible")


def _shown(value: object) -> str:
    from openpyxl.utils.escape import unescape

    return "" if value is None else unescape(value) if isinstance(value, str) else str(value)
