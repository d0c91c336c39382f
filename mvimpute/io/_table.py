"""From a grid of text to a matrix with its annotation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from mvimpute.errors import InputError, name_some
from mvimpute.io import _columns
from mvimpute.io._annotation import annotation_frame
from mvimpute.io._cells import Numbers, is_call, is_value, read_calls, unescape_formula
from mvimpute.io._grid import Block, Grid, find_header, without_remarks
from mvimpute.io._options import Options
from mvimpute.io._rows import SEPARATOR, Row, peek
from mvimpute.numerics.limits import MAX_GENES, MAX_SAMPLES, check_size


@dataclass
class Matrix:
    """What a reader returns. ``values`` and ``layers`` are genes x samples."""

    values: np.ndarray
    var: pd.DataFrame
    obs: pd.DataFrame
    format: str = "table"
    scale: str | None = None
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """The columns that hold the rows' names, the data, calls and annotation (by default all the others)."""

    names: int | None
    data: Sequence[int]
    annotation: Sequence[int] | None = None
    calls: Sequence[int] = ()


def check_shape(rows: int, columns: int, options: Options) -> None:
    """Refuse a table past the limits. Reading holds the values twice at most."""
    check_size(*((columns, rows) if options.samples_in_rows else (rows, columns)), copies=2)


def table_grid(rows: Iterator[Row], delimiter: str, options: Options, *, calls: bool = False) -> Grid:
    """The grid of a table without a format of its own. One that we wrote is taken literally."""
    pad = delimiter == SEPARATOR
    if options.record:
        return Grid(next(rows, Row(1, "")).text.split(SEPARATOR), rows, delimiter, pad)
    fits = is_call if calls else is_value

    def is_data(cells: list[str]) -> bool:
        return any(map(fits, cells[1:]))

    head, rows = peek(rows)
    width = max((row.text.count(SEPARATOR) for row in head), default=0)
    if width > MAX_GENES or (width > 2 * MAX_SAMPLES and not (options.samples_in_rows or options.columns)):
        raise InputError(
            f"{width + 1:,} columns is past the limit of {MAX_SAMPLES:,} samples and {MAX_GENES:,} genes. "
            "If the rows are the samples, say --samples-in-rows."
        )
    header, rows = find_header(rows, is_data)
    return Grid(header, without_remarks(rows, header), delimiter, pad)


def read_table(grid: Grid, options: Options, *, calls: bool = False) -> Matrix:
    """Read a grid whose layout has to be worked out, of numbers or else of ``calls``."""
    blocks = grid.blocks()
    if (first := next(blocks, None)) is None:
        raise InputError("the table has a header and no rows.")
    header = grid.header
    if options.record:
        count = 1 + len(options.record.var)
        layout = Layout(0, _columns.narrowed(header, range(count, len(header)), options))
    elif calls:
        layout = _calls_layout(first)
    else:
        profile = _columns.Profile(first, options.missing)
        names = _columns.name_column(profile, options)
        layout = Layout(names, _columns.data_columns(profile, names, options))
        if layout.data:
            _columns.check_is_header(profile, list(layout.data), options)
    return read_grid(grid, layout, options, chain([first], blocks), read_calls if calls else None)


def _calls_layout(block: Block) -> Layout:
    columns = range(len(block.header))
    tops = [set(map(str.strip, block.take([column])[:50].to_pylist())) - {""} for column in columns]
    # Genes can be named NA or P, but not all of them.
    names = next((column for column in columns if not all(map(is_call, tops[column]))), 0)
    data = [column for column in columns if column != names and any(map(is_call, tops[column]))]
    return Layout(names, data, ())


def read_grid(
    grid: Grid,
    layout: Layout,
    options: Options,
    blocks: Iterable[Block] | None = None,
    converter: Callable[[pa.Array], np.ndarray] | None = None,
) -> Matrix:
    """Read a grid whose layout is known."""
    header = grid.header
    if not layout.data:
        raise InputError(f"found no column of numbers among {name_some(header)}.")
    described = layout.annotation
    if described is None:
        described = sorted(set(range(len(header))) - {layout.names, *layout.data, *layout.calls})
    text_columns = [*described, *([] if layout.names is None else [layout.names])]
    converter = converter or Numbers(options.missing, options.decimal, grid.delimiter)
    tidy = _tidier(grid, options)
    values, calls, count = [], [], 0
    texts: list[str] = []
    for block in blocks or grid.blocks():
        count += len(block.lines)
        check_shape(count, len(layout.data), options)
        values.append(block.convert(layout.data, converter))
        if layout.calls:
            calls.append(block.convert(layout.calls, read_calls))
        texts.extend(map(tidy, block.take(text_columns).to_pylist()))
    if not count:
        raise InputError("the table has a header and no rows.")

    by_column = {column: texts[start :: len(text_columns)] for start, column in enumerate(text_columns)}
    rows = annotation_frame(
        [str(number) for number in range(1, count + 1)] if layout.names is None else by_column[layout.names],
        [(tidy(header[c]), by_column[c]) for c in described if header[c] or any(by_column[c])],
        heading=None if layout.names is None else tidy(header[layout.names]),
        labels=options.samples_in_rows,
        kinds=options.record.var if options.record else None,
        decimal_comma=grid.delimiter == ";",
    )
    columns = annotation_frame([tidy(header[column]) for column in layout.data])
    layers = {"call": np.concatenate(calls)} if layout.calls else {}
    if options.samples_in_rows:
        return Matrix(_stacked(values, "C").T, columns, rows)
    return Matrix(_stacked(values, "F"), rows, columns, layers=layers)


def _tidier(grid: Grid, options: Options) -> Callable[[str], str]:
    if not options.record:
        return str.strip
    return str if grid.delimiter == SEPARATOR else unescape_formula


def _stacked(blocks: list[np.ndarray], order: Literal["C", "F"]) -> np.ndarray:
    """The blocks as one array, in the order that AnnData takes without a copy. They are freed as it fills."""
    stop = sum(map(len, blocks))
    whole = np.empty((stop, blocks[0].shape[1]), blocks[0].dtype, order=order)
    while blocks:
        block = blocks.pop()
        whole[stop - len(block) : stop] = block
        stop -= len(block)
    return whole
