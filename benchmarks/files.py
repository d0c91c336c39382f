"""Reading, writing and plotting, beside pandas. With --large, also 850,000 x 100.

Each reader runs in a process of its own, so that its peak memory can be told.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import print_rows, seconds
from joblib.externals.loky import ProcessPoolExecutor

import mvimpute as mv
from mvimpute.report.page import Picture

SHAPES = [(500, 6), (5_000, 40), (54_675, 120), (300, 5_000)] + [(850_000, 100)] * ("--large" in sys.argv)


def dataset(genes: int, samples: int) -> AnnData:
    """Log-like values with four decimals, a tenth of them missing."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(samples, genes))
    values += rng.normal(8, 2, genes)
    values[1::2, ::20] += 2
    values[rng.random(values.shape, dtype=np.float32) < 0.1] = np.nan
    obs = pd.DataFrame({"class": np.resize(["a", "b"], samples)}, index=[f"s{i}" for i in range(samples)])
    return AnnData(values.round(4), obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(genes)]))


def timed_read(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Seconds, and the gigabytes that reading added to the peak."""
    before, start = resident_peak(), time.perf_counter()
    reader(path)
    return time.perf_counter() - start, resident_peak() - before


def resident_peak() -> float:
    # Unlike getrusage, this starts afresh in a new process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6


def read_alone(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as process:
        return process.submit(timed_read, reader, path).result()


def files(adata: AnnData, folder: Path) -> dict[str, object]:
    row: dict[str, object] = {}
    for ending in ("tsv", "parquet", "h5ad", *["xlsx"] * (adata.X.size <= 200_000)):
        row[f"write {ending}, s"] = seconds(partial(mv.write, adata, folder / f"a.{ending}"), 1)
        if ending != "tsv":
            row[f"read {ending}, s"] = seconds(partial(mv.read, folder / f"a.{ending}"), 1)
    # Under another name it is a stranger's table, whose layout has to be worked out.
    table = (folder / "a.tsv").rename(folder / "b.tsv")
    row["read tsv, s"], row["read tsv, GB"] = read_alone(mv.read, table)
    row["read_csv, s"], row["read_csv, GB"] = read_alone(partial(pd.read_csv, sep="\t", index_col=0), table)
    if adata.X.size < 1e7:
        row["to_csv, s"] = seconds(partial(adata.to_df().T.to_csv, table, sep="\t"), 1)
    return row


def plots(adata: AnnData, folder: Path) -> dict[str, object]:
    mv.tl.diagnose(adata)
    mv.tl.compare(adata, ["gene_mean", "sample_mean"], groupby="class", replicates=1, max_genes=100)
    mv.pp.impute(adata, "gene_mean")
    mv.tl.de(adata, "class")
    adata.layers["call"] = 2 * (adata.X > 7).astype(np.int8)

    def draw(name: str) -> None:
        Picture.draw(lambda ax: getattr(mv.pl, name)(adata, ax=ax), "")

    times = {name: seconds(partial(draw, name), 2) for name in mv.pl.__all__}
    slowest = max(times, key=times.get)
    return {
        "slowest plot": slowest,
        "plot, s": times[slowest],
        "report, s": seconds(partial(mv.report.write_report, adata, folder / "report.html"), 1),
        "report, MB": (folder / "report.html").stat().st_size / 1e6,
    }


if __name__ == "__main__":
    file_rows, plot_rows = [], []
    for genes, samples in SHAPES:
        data, shape = dataset(genes, samples), {"genes x samples": f"{genes:,} x {samples:,}"}
        with tempfile.TemporaryDirectory() as scratch:
            file_rows.append(shape | files(data, Path(scratch)))
            plot_rows.append(shape | plots(data, Path(scratch)))
    print_rows(file_rows)
    print()
    print_rows(plot_rows)
