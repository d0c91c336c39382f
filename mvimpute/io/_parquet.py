"""Parquet files with a column for each sample."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mvimpute.errors import InputError, name_some
from mvimpute.io._annotation import annotation_frame, column_texts, kinds_of
from mvimpute.io._columns import is_annotation_heading, narrowed
from mvimpute.io._grid import heads_names
from mvimpute.io._options import Options
from mvimpute.io._table import Matrix, check_shape


def read_parquet(path: Path, options: Options) -> Matrix:
    with pq.ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, 1, options)
        schema = file.schema_arrow
        header = schema.names
        is_whole = [pa.types.is_integer(kind) for kind in schema.types]
        is_number = [
            whole or pa.types.is_floating(kind) for whole, kind in zip(is_whole, schema.types, strict=True)
        ]
        stored = (schema.pandas_metadata or {}).get("index_columns", [])
        names = next((header.index(name) for name in stored if name in header), None)
        if names is None and header and (not is_number[0] or heads_names(header[0])):
            names = 0

        def is_data(column: int) -> bool:
            if options.record:
                return column > len(options.record.var)
            known = options.samples_in_rows or options.in_sample_sheet(header[column])
            return is_number[column] and (
                known or not is_annotation_heading(header[column], is_whole[column])
            )

        data = narrowed(header, [c for c in range(len(header)) if c != names and is_data(c)], options)
        if not data or not file.metadata.num_rows:
            raise InputError(f"found no numbers in the columns {name_some(header)}.")
        check_shape(file.metadata.num_rows, len(data), options)
        table = file.read()

    values = np.empty((len(table), len(data)), order="C" if options.samples_in_rows else "F")
    for position, column in enumerate(data):
        values[:, position] = table[column].cast(pa.float64(), safe=False).to_numpy()
    described = {c: table[c].to_pandas() for c in sorted(set(range(len(header))) - set(data))}
    index = pd.RangeIndex(1, len(table) + 1) if names is None else described.pop(names)
    rows = annotation_frame(
        column_texts(index),
        [(header[column], column_texts(series)) for column, series in described.items()],
        heading=None if names is None or header[names].startswith("__index") else header[names],
        labels=options.samples_in_rows,
        kinds=kinds_of(pd.DataFrame({header[column]: series for column, series in described.items()})),
    )
    columns = annotation_frame([header[column] for column in data])
    if options.samples_in_rows:
        return Matrix(values.T, columns, rows, "Parquet")
    return Matrix(values, rows, columns, "Parquet")


def write_parquet(path: Path, labels: pd.DataFrame, names: list[str], values: np.ndarray) -> None:
    """Write the columns of ``labels``, then ``values`` under ``names``."""
    arrays = [
        pa.array(column) if column.dtype.kind in "bfiu" else pa.array(column_texts(column), pa.string())
        for _, column in labels.items()
    ]
    arrays += [pa.array(column, from_pandas=True) for column in values.T]
    table = pa.Table.from_arrays(arrays, names=[*map(str, labels.columns), *names])
    pq.write_table(table, path, use_dictionary=False)
