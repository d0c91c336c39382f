"""Writing TSV, CSV and GCT."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mvimpute.io._annotation import column_texts
from mvimpute.io._cells import escape_formula
from mvimpute.io._companions import ending
from mvimpute.io._rows import SEPARATOR

_BLOCK_CELLS = 500_000


def write_delimited(path: Path, labels: pd.DataFrame, names: list[str], values: np.ndarray) -> None:
    """Write the columns of ``labels``, then ``values`` under ``names``, with every digit that they have."""
    delimiter = "," if ending(path) == ".csv" else "\t"
    needs_quotes = re.compile(f'[{delimiter}"\r\n]|^ ')

    def quoted(text: str) -> str:
        text = escape_formula(text.replace(SEPARATOR, "\ufffd").replace("\0", "\ufffd"))
        return '"' + text.replace('"', '""') + '"' if needs_quotes.search(text) else text

    top, gap = "", "NA"
    if ending(path) == ".gct":
        if labels.shape[1] == 1:
            labels = labels.assign(Description="na")
        shape, gap = f"{len(values)}\t{len(names)}", ""
        is_plain = list(labels.columns[1:]) == ["Description"]
        top = f"#1.2\n{shape}\n" if is_plain else f"#1.3\n{shape}\t{labels.shape[1] - 1}\t0\n"
    top += delimiter.join(quoted(str(name)) for name in (*labels.columns, *names)) + "\n"

    step = max(_BLOCK_CELLS // (labels.shape[1] + len(names)), 1)
    with gzip.open(path, "wb", compresslevel=1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(top.encode(errors="replace"))
        for start in range(0, len(values), step):
            parts = [
                _number_texts(column)
                if column.dtype.kind == "f"
                else pa.array(map(quoted, column_texts(column)))
                for _, column in labels.iloc[start : start + step].items()
            ]
            if names:
                cells = _number_texts(values[start : start + step].ravel(), gap)
                rows = pa.ListArray.from_arrays(np.arange(0, len(cells) + 1, len(names)), cells)
                parts.append(pc.binary_join(rows, delimiter))
            lines = pc.binary_join_element_wise(*parts, delimiter)
            file.write(("\n".join(lines.to_pylist()) + "\n").encode())


def _number_texts(numbers: np.ndarray | pd.Series, gap: str = "NA") -> pa.Array:
    array = pa.array(numbers, from_pandas=True)
    if pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
    return array.cast(pa.string()).fill_null(gap)
