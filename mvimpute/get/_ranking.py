"""The result of ``tl.compare``."""

import pandas as pd
from anndata import AnnData

from mvimpute import slots


def ranking(adata: AnnData) -> pd.DataFrame:
    """The methods that ``tl.compare`` tried, indexed by name, best first.

    ``lrmse`` is the mean over replicates of the RMSE on the working scale, within the 95% interval
    ``lrmse_low`` to ``lrmse_high``. ``tied_with_best`` is True where a paired t-test cannot tell a method
    from the ``recommended`` one, and its error is within 10% of that one's. ``seconds`` is the median time
    of a run. Raw data add ``rmse`` and ``rae`` on the input's scale; ``groupby`` adds impacts such as
    ``blci_limma``, ``youden_knn`` and ``ari_kmeans_10``, where higher is better. A method that failed comes
    last, with its ``error``.
    """
    return slots.stored_record(adata, "compare", "mv.tl.compare")["ranking"].copy()
