"""The formats of GenePattern (GCT, RES, CLS) and of Cluster (PCL, CDT)."""

import dataclasses
from collections.abc import Iterator
from itertools import islice

from mvimpute.errors import InputError
from mvimpute.io._annotation import annotation_frame
from mvimpute.io._columns import narrowed
from mvimpute.io._grid import Grid, heading_cells
from mvimpute.io._options import Options
from mvimpute.io._rows import SEPARATOR, Line, Row, peek
from mvimpute.io._table import Layout, Matrix, check_shape, read_grid

GCT_VERSIONS = ("#1.2", "#1.3")


def read_gct(rows: Iterator[Row], delimiter: str, options: Options) -> Matrix:
    """GCT 1.2, and 1.3 with its annotation of genes and samples."""
    top = list(islice(rows, 3))
    counts = _counts(top[1].text) if len(top) == 3 else []
    if len(counts) != (2 if top[0].first == "#1.2" else 4):
        raise InputError("line 2 must give the numbers of rows and columns, and line 3 the header.")
    genes, samples, gene_fields, sample_fields = [*counts, 1, 0][:4]
    check_shape(genes, samples, options)
    header = top[2].text.split(SEPARATOR) if options.record else heading_cells(top[2])
    if len(header) != 1 + gene_fields + samples:
        found = len(header) - 1 - gene_fields
        raise InputError(f"line {top[1].number} promises {samples:,} samples, and the header has {found:,}.")
    data = narrowed(header, range(1 + gene_fields, len(header)), options)
    described = list(islice(rows, min(sample_fields, 10_000)))
    matrix = read_grid(Grid(header, rows, delimiter), Layout(0, data), options)
    _check_rows(genes, matrix, top[1])
    _describe_samples(matrix, described, data)
    if options.record:
        matrix.var = matrix.var.iloc[:, : len(options.record.var)]
    return dataclasses.replace(matrix, format="GCT")


def read_res(rows: Iterator[Row], delimiter: str, options: Options) -> Matrix:
    """RES: a description and an accession, then a value and a call for each sample."""
    header = heading_cells(next(rows))
    head, rows = peek(rows)
    # The line of the samples' descriptions may be blank, and so gone.
    position = next((index for index, row in enumerate(head[:2]) if len(_counts(row.text)) == 1), None)
    if position is None:
        raise InputError("line 3 of a RES file must give the number of rows.")
    *described, counted = islice(rows, position + 1)
    header.append("")
    data = narrowed(header, range(2, len(header) - 1, 2), options)
    layout = Layout(1, data, [0], [column + 1 for column in data if column + 1 < len(header)])
    matrix = read_grid(Grid(header, rows, delimiter), layout, options)
    _check_rows(_counts(counted.text)[0], matrix, counted)
    for row in described:
        # Writers disagree on how many tabs lead this line.
        texts = [cell for cell in row.cells if cell]
        if len(texts) == len(matrix.obs):
            matrix.obs = annotation_frame(list(matrix.obs.index), [("description", texts)], labels=True)
    return dataclasses.replace(matrix, format="RES", scale="raw")


def is_cluster(header: list[str], head: list[Row]) -> bool:
    is_cdt = header[0] == "GID" and any(
        row.first.startswith("GENE") and row.first.endswith("X") for row in head
    )
    return is_cdt or "GWEIGHT" in map(str.upper, header) or any(row.first == "EWEIGHT" for row in head)


def read_cluster(grid: Grid, options: Options) -> Matrix:
    """PCL and CDT: columns up to GWEIGHT describe the genes, and rows up to EWEIGHT the samples."""
    header = grid.header
    names = int(header[0] == "GID")
    own = [c for c, name in enumerate(header) if name.upper() in ("NAME", "GWEIGHT", "GORDER")]
    start = max([names, *own]) + 1
    head, rows = peek(grid.rows)
    marks = [
        index for index, row in enumerate(head[:50]) if row.first.upper() in ("AID", "EWEIGHT", "EORDER")
    ]
    described = list(islice(rows, max(marks, default=-1) + 1))
    data = narrowed(header, range(start, len(header)), options)
    matrix = read_grid(dataclasses.replace(grid, rows=rows), Layout(names, data), options)
    _describe_samples(matrix, described, data)
    return dataclasses.replace(matrix, format="CDT" if names else "PCL")


def read_cls(lines: Iterator[Line]) -> tuple[str, list[str]]:
    """The name of a CLS file's label, and each sample's value in order."""
    words = list(islice((line.text.split() for line in lines if line.text.strip()), 100_000))
    if len(words) < 3:
        raise InputError("a CLS file has three lines: the counts, the names of the classes, and the labels.")
    names = " ".join(words[1]).removeprefix("#").split()
    if words[0] == ["#numeric"]:
        return " ".join(names), words[2]
    labels = [label for line in words[2:] for label in line]
    if _counts(" ".join(words[0]))[:2] != [len(labels), len(names)]:
        raise InputError(
            f"line 1 should give the counts that follow: {len(labels)} labels, {len(names)} classes."
        )
    seen = list(dict.fromkeys(labels))
    numbers = [str(number) for number in range(len(names) + 1)]
    for codes in (names, numbers[:-1], numbers[1:], seen):
        if len(codes) == len(names) and set(seen) <= set(codes):
            meaning = dict(zip(codes, names, strict=True))
            return "class", [meaning[label] for label in labels]
    raise InputError(f"line 2 names {len(names)} classes, and the labels have {len(seen)}.")


def _counts(text: str) -> list[int]:
    words = text.split()
    return [int(word) for word in words] if all(word.isdecimal() and len(word) < 16 for word in words) else []


def _check_rows(promised: int, matrix: Matrix, where: Row) -> None:
    if len(matrix.var) != promised:
        raise InputError(
            f"line {where.number} promises {promised:,} rows, and there are {len(matrix.var):,}. "
            "The file is cut short, or was edited and that line needs correcting."
        )


def _describe_samples(matrix: Matrix, described: list[Row], data: list[int]) -> None:
    columns = []
    for row in (row for row in described if row.first):
        cells = dict(enumerate(row.cells))
        columns.append((row.first, [cells.get(column, "") for column in data]))
    matrix.obs = annotation_frame(list(matrix.obs.index), columns, labels=True)
