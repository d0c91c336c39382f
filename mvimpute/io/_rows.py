"""Text files as a stream of rows, whatever their delimiter and quoting."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa

from mvimpute.errors import InputError

SEPARATOR = "\x1f"
"""Joins the cells of a row. One string a row is far cheaper than one a cell."""

MAX_LINE_CHARACTERS = 64_000_000
_HEAD_ROWS, _HEAD_CHARACTERS = 400, 1_000_000
_MOST_LINES_IN_A_CELL = 30


class Line(NamedTuple):
    number: int
    text: str


class Row(Line):
    """A line whose cells are joined by ``SEPARATOR``."""

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split(SEPARATOR)]

    @property
    def first(self) -> str:
        return self.text.partition(SEPARATOR)[0].strip()

    @property
    def is_blank(self) -> bool:
        return not self.text or self.text.isspace()  # Python counts SEPARATOR as white space.


AnyLine = TypeVar("AnyLine", bound=Line)


def text_lines(path: Path, encoding: str) -> Iterator[Line]:
    """The lines of a file, decompressed by its ending."""
    with io.TextIOWrapper(pa.input_stream(path, buffer_size=1 << 20), encoding) as stream:
        for number, text in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(text) == MAX_LINE_CHARACTERS:
                raise InputError(f"line {number:,} is past the limit of {MAX_LINE_CHARACTERS:,} characters.")
            if "\0" in text:
                raise InputError(
                    f"line {number:,} is not {encoding} text. Save it as UTF-8, or name its encoding, "
                    "as in --encoding utf-16."
                )
            yield Line(number, text.removesuffix("\n").removeprefix("\ufeff"))


def peek(lines: Iterator[AnyLine]) -> tuple[list[AnyLine], Iterator[AnyLine]]:
    """The first lines, and all the lines."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line.text)
        if len(head) == _HEAD_ROWS or (size > _HEAD_CHARACTERS and len(head) >= 12):
            break
    return head, chain(head, lines)


def find_delimiter(head: Iterable[Line]) -> tuple[str, int]:
    """The delimiter that parts the lines most evenly, and how often a line holds it."""
    bare = [re.sub(r'"[^"]*"', "q", line.text) for line in head]
    bare = [text for text in bare if text.strip() and not text.startswith("#")] or [""]
    scored = []
    for delimiter in "\t;,| ":
        counts = Counter(
            len(text.split()) - 1 if delimiter == " " else text.count(delimiter) for text in bare
        )
        usual = max(counts, key=lambda count: (count > 0, counts[count], count))
        if delimiter == "\t" and counts[0] <= len(bare) / 2:
            return delimiter, usual
        # R's header is one field short.
        score = counts[usual] + (0.5 if usual > 1 and counts[usual - 1] else 0) if usual else 0
        scored.append((score, delimiter, usual))
    return max(scored, key=lambda entry: entry[0])[1:]


def split_rows(lines: Iterator[Line], delimiter: str, usual: int) -> Iterator[Row]:
    """The rows that are not blank. A quote that opens no quoted cell, as in 5" end, stays as text."""
    waiting: deque[Line] = deque()
    while line := waiting.popleft() if waiting else next(lines, None):
        text = _unquoted(line.text, delimiter) if '"' in line.text else _split(line.text, delimiter)
        if text is None:
            waiting.extend(islice(lines, _MOST_LINES_IN_A_CELL - len(waiting)))
            text = _continued(line.text, waiting, delimiter, usual) or _split(line.text, delimiter)
        if not (row := Row(line.number, text)).is_blank:
            yield row


def _split(text: str, delimiter: str) -> str:
    return SEPARATOR.join(text.split()) if delimiter == " " else text.replace(delimiter, SEPARATOR)


def _unquoted(text: str, delimiter: str) -> str | None:
    # Numbers follow the last quote, and need no parser.
    cut = text.find(delimiter, text.rfind('"'))
    quoted = text if cut < 0 else text[:cut]
    quoted = quoted.rstrip(" ")
    try:
        cells = next(csv.reader([quoted], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return SEPARATOR.join(cells if cut < 0 else [*cells, _split(text[cut + 1 :], delimiter)])


def _continued(text: str, waiting: deque[Line], delimiter: str, usual: int) -> str | None:
    """The row, if the next lines close its open cell. Those lines are then taken from ``waiting``."""
    is_whole = text.count(delimiter) >= usual
    for taken, line in enumerate(waiting, 1):
        if is_whole and line.text.count(delimiter) >= usual:
            break
        text += "\n" + line.text
        if '"' in line.text and (row := _unquoted(text, delimiter)) is not None:
            for _ in range(taken):
                waiting.popleft()
            return row
    return None
