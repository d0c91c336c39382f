"""The table of differential expression."""

import pandas as pd
from anndata import AnnData

from mvimpute import slots


def de(adata: AnnData, key: str = "de") -> pd.DataFrame:
    """The result of `tl.de`, one row a gene in the order of ``var``. Untested genes have NaN.

    Returns
    -------
    ``logfc`` (on the working scale, against the reference), ``statistic``, ``pvalue`` (NaN for SAM),
    ``qvalue``, ``significant``, ``n_imputed`` (filled values among the compared samples) and ``stability``
    (the chance of being called had nothing been missing).
    """
    slots.stored_record(adata, key, "mv.tl.de")
    return adata.varm[key].copy()
