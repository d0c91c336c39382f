"""Reading a file."""

import os
from pathlib import Path
from typing import Any

import anndata
import pandas as pd

from mvimpute import slots
from mvimpute.io._companions import companions_of
from mvimpute.io.samples import attach_samples


def read(path: str | os.PathLike[str], samples: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """Read a TSV or h5ad file, and its sample sheet."""
    path = Path(path)
    if path.suffix == ".h5ad":
        adata = anndata.read_h5ad(path)
    else:
        table = pd.read_csv(path, sep="\t", index_col=0, converters={0: str})
        numbers = table.select_dtypes("number")
        genes = table.drop(columns=numbers.columns)
        adata = slots.from_matrix(numbers.to_numpy(float), genes, pd.DataFrame(index=numbers.columns))
    if sheet := samples or companions_of(path).get("samples"):
        attach_samples(adata, sheet)
    return adata
