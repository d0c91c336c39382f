"""Writing a file."""

import os
from pathlib import Path

import pandas as pd
from anndata import AnnData

from mvimpute import slots
from mvimpute.errors import check_choice
from mvimpute.io._companions import ending
from mvimpute.io.atomic import atomic_path


def check_format(path: str | os.PathLike[str], *, table: bool = False) -> None:
    """Refuse, before any work, a name that ``write`` (or with ``table``, ``write_table``) cannot write."""
    check_choice("output format", ending(Path(path)), (".tsv", ".csv") if table else (".tsv", ".csv", ".h5ad"))


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table of results, with its index as the first column."""
    with atomic_path(Path(path)) as partial:
        table.to_csv(partial, sep="," if ending(partial) == ".csv" else "\t")


def write(adata: AnnData, path: str | os.PathLike[str], layer: str | None = "auto") -> None:
    """Write h5ad, or one layer as a table."""
    if ending(Path(path)) == ".h5ad":
        with atomic_path(Path(path)) as partial:
            adata.write_h5ad(partial)
        return
    if layer == "auto":
        layer = "imputed" if "imputed" in adata.layers else None
    write_table(pd.DataFrame(slots.read_layer(adata, layer), adata.var_names, adata.obs_names), path)
