"""GEO's series matrix, and its SOFT files of data sets (GDS), series (GSE) and samples (GSM)."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from mvimpute.errors import InputError, name_some, warn
from mvimpute.io._annotation import annotation_frame
from mvimpute.io._columns import narrowed
from mvimpute.io._grid import Grid, heading_cells
from mvimpute.io._options import Options
from mvimpute.io._rows import SEPARATOR, Line, Row, peek
from mvimpute.io._table import Layout, Matrix, check_shape, read_grid

Fields = list[tuple[str, str]]

# Addresses and protocols say nothing about how samples differ.
_BOILERPLATE = re.compile(r"contact_|.*protocol|status|.*_date|data_row_count|supplementary_file|relation")


def read_series_matrix(rows: Iterator[Row], delimiter: str, options: Options) -> Matrix:
    described, supplements = [], []
    for row in rows:
        if row.first == "!series_matrix_table_begin":
            break
        if row.first.startswith("!Sample_"):
            described.append(row.cells)
        elif row.first == "!Series_supplementary_file":
            supplements.append(heading_cells(row)[-1].rpartition("/")[2])
    head, body = peek(_until_end(rows))
    if len(head) < 2:
        where = f": {name_some(supplements)}" if supplements else ""
        raise InputError(
            "the series has no rows of values. For sequencing series, GEO keeps them in supplementary "
            f"files{where}. Download one and read that."
        )
    header = heading_cells(next(body))
    data = narrowed(header, range(1, len(header)), options)
    matrix = read_grid(Grid(header, body, delimiter), Layout(0, data), options)
    fields = [[(cells[0][1:], cells[c]) for cells in described if c < len(cells)] for c in data]
    return dataclasses.replace(
        matrix, obs=_sample_frame(matrix.obs.index, fields), format="GEO series matrix"
    )


def _until_end(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if row.text.startswith("!") and row.first.lower().endswith("_table_end"):
            return
        yield row
    raise InputError("the line that ends the table is missing: the file is cut short. Download it again.")


def _sample_frame(names: Iterable[str], samples: list[Fields]) -> pd.DataFrame:
    """A column for each field, and for each "key: value" among the characteristics."""
    columns: dict[str, dict[int, list[str]]] = {}
    for sample, fields in enumerate(samples):
        for key, value in fields:
            key = key.removeprefix("Sample_")
            if key.startswith("characteristics") and ":" in value:
                name, _, value = value.partition(":")
                key = name.strip() + ("_ch2" if key.endswith("ch2") else "")
            elif _BOILERPLATE.match(key):
                continue
            if value.strip():
                columns.setdefault(key, {}).setdefault(sample, []).append(value.strip())
    texts = [
        (key, ["; ".join(values.get(sample, ())) for sample in range(len(samples))])
        for key, values in columns.items()
    ]
    return annotation_frame(list(names), texts, labels=True)


@dataclass
class _Entity:
    """What follows a line such as ``^SAMPLE = GSM1``."""

    kind: str
    name: str
    fields: Fields = field(default_factory=list)
    matrix: Matrix | None = None
    annotation: pd.DataFrame | None = None

    def get(self, key: str) -> str:
        return next((value for name, value in self.fields if name.lower() == key), "")


def read_soft(lines: Iterator[Line], options: Options) -> Matrix:
    entities = _entities(lines, options)
    datasets = [entity for entity in entities if entity.kind == "DATASET" and entity.matrix]
    return _dataset(datasets[0], entities) if datasets else _samples(entities, options)


def _entities(lines: Iterator[Line], options: Options) -> list[_Entity]:
    entities = [_Entity("", "")]
    last: Matrix | None = None
    tables = 0
    for line in lines:
        key, _, value = (part.strip() for part in line.text.partition("="))
        entity = entities[-1]
        if key.startswith("^"):
            entities.append(_Entity(key[1:].upper(), value))
        elif key.startswith("!") and key.lower().endswith("_table_begin"):
            rows = _until_end(Row(n, text.replace("\t", SEPARATOR)) for n, text in lines if text.strip())
            _read_table(entity, rows, options)
            if entity.matrix:
                tables += 1
                check_shape(len(entity.matrix.var), tables, options)
                # Samples nearly always list the same probes, which are then held once.
                if last and last.var.index.equals(entity.matrix.var.index):
                    entity.matrix.var = last.var
                last = entity.matrix
        elif key.startswith(("!", "#")):
            entity.fields.append((key.removeprefix("!"), value))
    return entities


def _read_table(entity: _Entity, rows: Iterator[Row], options: Options) -> None:
    head, rows = peek(rows)
    if len(head) >= 2:
        header = heading_cells(next(rows))
        grid = Grid(header, rows, pad=True)
        if entity.kind == "DATASET":
            data = [column for column, name in enumerate(header) if re.fullmatch(r"GSM\d+", name)]
            entity.matrix = read_grid(grid, Layout(0, narrowed(header, data, options)), options)
        elif entity.kind == "SAMPLE":
            entity.matrix = _sample_table(entity.name, grid, options)
        elif entity.kind == "PLATFORM":
            cells = pa.chunked_array([block.cells for block in grid.blocks()]).to_pylist()
            (_, names), *columns = [(name, cells[c :: len(header)]) for c, name in enumerate(header)]
            entity.annotation = annotation_frame(names, columns)
    for _ in rows:
        pass


def _sample_table(name: str, grid: Grid, options: Options) -> Matrix:
    headings = [re.sub("[^A-Z]", "", heading.upper()) for heading in grid.header]
    if "VALUE" not in headings:
        raise InputError(f"the table of {name} has no VALUE column.")
    pvalues = [c for c, heading in enumerate(headings) if heading in ("DETECTIONPVALUE", "DETECTIONPVAL")][:1]
    calls = [c for c, heading in enumerate(headings) if heading == "ABSCALL"][:1]
    matrix = read_grid(grid, Layout(0, [headings.index("VALUE"), *pvalues], (), calls), options)
    if pvalues:
        matrix.values, matrix.layers["detection_p"] = matrix.values[:, :1], matrix.values[:, 1:]
    return matrix


def _dataset(dataset: _Entity, entities: list[_Entity]) -> Matrix:
    assert dataset.matrix
    names = dataset.matrix.obs.index
    fields: dict[str, Fields] = {name: [] for name in names}
    for key, value in dataset.fields:
        if key[1:] in fields:
            fields[key[1:]].append(("description", value.removeprefix(f"Value for {key[1:]}: ")))
    for subset in entities:
        for name in subset.get("subset_sample_id").replace(",", " ").split():
            fields.get(name, []).append((subset.get("subset_type"), subset.get("subset_description")))
    value_type = "".join(entity.get("dataset_value_type") for entity in entities)
    return dataclasses.replace(
        dataset.matrix,
        obs=_sample_frame(names, [fields[name] for name in names]),
        format="GEO data set",
        scale="raw" if value_type == "count" else "log" if "log" in value_type else None,
    )


def _samples(entities: list[_Entity], options: Options) -> Matrix:
    samples = [entity for entity in entities if entity.kind == "SAMPLE"]
    platforms = sorted({sample.get("sample_platform_id") for sample in samples if sample.matrix})
    if not platforms:
        raise InputError("no sample has rows of values. GEO keeps sequencing data in supplementary files.")
    platform = options.table or platforms[0]
    if platform not in platforms or (len(platforms) > 1 and not options.table):
        raise InputError(f"its platforms are {name_some(platforms)}. Choose one with --table.")
    samples = [sample for sample in samples if sample.get("sample_platform_id") == platform]
    if empty := [sample.name for sample in samples if not sample.matrix]:
        warn(f"Left out, having no table of values: {name_some(empty)}.")
    samples = [sample for sample in samples if sample.matrix]
    tables = [sample.matrix for sample in samples if sample.matrix]

    genes = tables[0].var.index
    for sample, table in zip(samples, tables, strict=True):
        if not table.var.index.equals(genes):
            if genes.has_duplicates or table.var.index.has_duplicates:
                raise InputError(f"{sample.name} lists other probes than the rest, and some names repeat.")
            genes = genes.union(table.var.index, sort=False)
    check_shape(len(genes), len(tables), options)

    def joined(parts: list[np.ndarray], absent: float) -> np.ndarray:
        whole = np.full((len(genes), len(parts)), absent, parts[0].dtype, order="F")
        for column, (part, table) in enumerate(zip(parts, tables, strict=True)):
            own = table.var.index
            whole[slice(None) if own.equals(genes) else genes.get_indexer(own), column] = part[:, 0]
        return whole

    layers = {
        key: joined([table.layers[key] for table in tables], absent)
        for key, absent in (("call", 0), ("detection_p", np.nan))
        if all(key in table.layers for table in tables)
    }
    obs = _sample_frame(
        [sample.name for sample in samples],
        [[entry for entry in sample.fields if not entry[0].startswith("#")] for sample in samples],
    )
    values = joined([table.values for table in tables], np.nan)
    scale = "raw" if "call" in layers else None
    return Matrix(values, _probes(genes, platform, entities), obs, "GEO SOFT", scale, layers)


def _probes(genes: pd.Index, platform: str, entities: list[_Entity]) -> pd.DataFrame:
    for entity in entities:
        if entity.name == platform and entity.annotation is not None:
            probes = entity.annotation[~entity.annotation.index.duplicated()].reindex(genes.rename(None))
            return probes.fillna({name: "" for name in probes if probes[name].dtype.kind == "O"})
    return pd.DataFrame(index=genes)
