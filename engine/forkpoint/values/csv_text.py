"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from typing import Any


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in ("\t", "\r"))
    return f"'{cell}" if is_formula else cell


def csv_of(columns: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which no text can be taken for a spreadsheet formula. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator=os.linesep).writerows(map(_inert, row) for row in (columns, *rows))
    return text.getvalue()
