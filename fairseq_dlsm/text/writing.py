"""Write users' text into tables."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)


def table_line(cells: Iterable[str]) -> str:
    """One row of TSV, without its line ending, that a CSV reader reads back whole and a spreadsheet does not compute.

    A cell such as `=1+1` or `-ish` gets an apostrophe before it, and so does one that looks as if it had got one.
    """
    line = io.StringIO()
    csv.writer(line, csv.excel_tab).writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n")
