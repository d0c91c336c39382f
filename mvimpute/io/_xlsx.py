"""Excel workbooks."""

import datetime
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.styles import PatternFill

from mvimpute.errors import InputError, name_some, warn
from mvimpute.io._rows import SEPARATOR, Row
from mvimpute.numerics.types import Bools

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_048_576, 16_384, 10_000_000
_FILLED = PatternFill("solid", fgColor="FFE8B3")


def workbook_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    """The rows of the named sheet, or of the first that holds a table of numbers."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError("it unpacks to over 1 GB, the limit for a workbook. Save it as CSV.")
        with path.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            yield from _rows(_choose(book, sheet))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(f"not a readable xlsx workbook ({error}).") from error


def _choose(book: Any, name: str | None) -> Any:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Many writers state them wrongly, and rows would be lost.
    if name is not None:
        if name not in book.sheetnames:
            raise InputError(f"there is no sheet {name!r}. Sheets: {name_some(book.sheetnames)}.")
        return book[name]
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if len(shown) == 1:
        return shown[0]
    heads = [list(islice(sheet.iter_rows(values_only=True), 50)) for sheet in shown]
    for least in (2, 0):
        tables = [
            sheet
            for sheet, head in zip(shown, heads, strict=True)
            if sum(len(row) > 1 and sum(isinstance(v, int | float) for v in row) >= least for row in head) > 1
        ]
        if len(tables) > 1:
            others = name_some(sheet.title for sheet in tables[1:])
            warn(f"Read the sheet {tables[0].title!r}, and not {others}. Choose another with --table.")
        if tables:
            return tables[0]
    return shown[0]


def _rows(sheet: Any) -> Iterator[Row]:
    dates = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MAX_ROWS:
            raise InputError(f"it has more rows than Excel's {MAX_ROWS:,}.")
        row = Row(number, SEPARATOR.join(map(_text, values)))
        if not row.is_blank:
            if isinstance(values[0], datetime.date):
                dates.append(number)
            yield row
    if dates:
        warn(f"Excel has turned the names in rows {name_some(dates)} into dates, as it does to MARCH1.")


def _text(value: object) -> str:
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def write_workbook(
    path: Path, labels: pd.DataFrame, names: list[str], values: np.ndarray, filled: Bools | None
) -> None:
    """Write the columns of ``labels``, then ``values`` under ``names``, with the ``filled`` cells shaded."""
    rows, columns = len(values) + 1, labels.shape[1] + len(names)
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows x {columns:,} columns is past the limit for xlsx: {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Write TSV, Parquet or h5ad."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("values")
    sheet.freeze_panes = "B2"

    def cell(value: Any, is_filled: bool = False) -> Any:
        if pd.isna(value):
            return None
        # openpyxl would round a float to 16 digits, and take text such as =1+1 for a formula.
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        made.data_type = "n" if type(value) in (int, float) and abs(value) != np.inf else "s"
        if is_filled:
            made.fill = _FILLED
        return made

    sheet.append([cell(str(name)) for name in (*labels.columns, *names)])
    shaded = np.zeros(values.shape, dtype=bool) if filled is None else filled
    for described, numbers, marks in zip(
        labels.itertuples(index=False, name=None), values, shaded, strict=True
    ):
        sheet.append([*map(cell, described), *map(cell, numbers.tolist(), marks.tolist())])
    book.save(path)
