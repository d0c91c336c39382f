"""What the benchmarks share: the data, a timer and the output table."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from mvimpute.numerics.types import Floats

DATA = Path(os.environ.get("MVIMPUTE_DATA", "../shared/data"))


def load(name: str) -> Floats:
    """A real matrix, genes x samples, by its path under the data folder without the ending."""
    return pd.read_csv(DATA / f"{name}.tsv.gz", sep="\t", index_col=0).to_numpy(float)


def real_matrix(genes: int, samples: int) -> Floats:
    """The first complete genes of van 't Veer's log ratios; at most 22,000 x 78."""
    values = load("oh2011/vantveer")
    values = values[:, np.sort(np.argsort(np.isnan(values).sum(axis=0), kind="stable")[:samples])]
    return np.ascontiguousarray(values[~np.isnan(values).any(axis=1)][:genes])


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of some runs. With more than one run, the first warms the caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_rows(rows: list[dict[str, object]]) -> None:
    """Print a Markdown table, as the docs hold it."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    for line in [columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in rows)]:
        print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in line), "|")
