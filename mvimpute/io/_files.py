"""Opening an input, and naming it in whatever goes wrong."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from anndata import AnnData

from mvimpute.errors import InputError
from mvimpute.io._companions import ending
from mvimpute.io._rows import SEPARATOR, Row, find_delimiter, peek, split_rows, text_lines

PathLike = str | os.PathLike[str]

SOURCE = "mvimpute_source"
"""The ``uns`` key of what was read."""

_OTHER_FORMATS = {
    ".xls": "Save it as xlsx or CSV.",
    ".ods": "Save it as xlsx or CSV.",
    ".zip": "Unpack it first.",
    ".tar": "Unpack it first.",
    ".cel": "Use mvimpute mas5, or mv.read_cel.",
    ".rds": "Export the matrix from R with write.csv.",
    ".rda": "Export the matrix from R with write.csv.",
    ".rdata": "Export the matrix from R with write.csv.",
}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Within the block, errors name ``path``."""
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if ending(path) in _OTHER_FORMATS:
        raise InputError(f"{path}: {ending(path)} files are not read here. {_OTHER_FORMATS[ending(path)]}")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: the text does not decode ({error}). Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or utf-16."
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read ({error}).") from error


def open_rows(
    path: Path, encoding: str, sheet: str | None = None, ours: bool = False
) -> tuple[Iterator[Row], str]:
    """The rows of a text file or workbook, and their delimiter: ``SEPARATOR`` for a workbook."""
    if ending(path) in (".xlsx", ".xlsm"):
        from mvimpute.io._xlsx import workbook_rows

        return workbook_rows(path, sheet), SEPARATOR
    head, lines = peek(text_lines(path, "utf-8" if ours else encoding))
    if ours:  # Our quotes are never stray, so an open cell always continues.
        delimiter, usual = "," if ending(path) == ".csv" else "\t", sys.maxsize
    else:
        delimiter, usual = find_delimiter(head)
    return split_rows(lines, delimiter, usual), delimiter


def note_input(adata: AnnData, path: Path) -> None:
    """Remember that ``adata`` came from this file, so that ``write`` never replaces it."""
    source = adata.uns.setdefault(SOURCE, {})
    source["inputs"] = " ".join([*source.get("inputs", "").split(), _fingerprint(path)])


def is_input(adata: AnnData, path: Path) -> bool:
    return path.exists() and _fingerprint(path) in adata.uns.get(SOURCE, {}).get("inputs", "").split()


def _fingerprint(path: Path) -> str:
    """Tells a file from any other, under any of its names, without giving away where it lies."""
    status = path.stat()
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
