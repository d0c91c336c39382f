"""Sample sheets."""

import os

import pandas as pd
from anndata import AnnData


def attach_samples(adata: AnnData, path: str | os.PathLike[str]) -> None:
    """Join a sample sheet to ``adata.obs`` by name."""
    sheet = pd.read_csv(path, sep="\t", index_col=0, converters={0: str})
    for name, column in sheet.reindex(adata.obs_names).items():
        adata.obs[name] = column
