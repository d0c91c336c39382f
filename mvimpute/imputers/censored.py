"""Random low values, as proteomics software draws them for gaps below a detection limit."""

import numpy as np
from scipy.special import ndtri

from mvimpute.errors import InputError
from mvimpute.imputers.base import Estimates
from mvimpute.numerics.incomplete import Incomplete


def minprob(data: Incomplete, *, quantile: float = 0.01, rng: np.random.Generator) -> Estimates:
    """Normal draws about a low quantile of the sample, as wide as a typical well-observed gene."""
    if not 0 <= quantile <= 1:
        raise InputError(f"quantile must lie between 0 and 1, not {quantile!r}.")
    centers = np.nanquantile(data.values, quantile, axis=0)
    well_observed = data.row_counts >= max(min(data.n_columns / 2, data.row_counts.max()), 2)
    spread = np.median(np.nanstd(data.values[well_observed], axis=1, ddof=1)) if well_observed.any() else 0.0
    return Estimates(rng.normal(centers[data.columns], spread))


def qrilc(data: Incomplete, *, rng: np.random.Generator) -> Estimates:
    """Draws from the missing lower tail of the normal distribution whose upper part is the sample."""
    lost = 1 - data.column_counts / data.n_rows
    means, spreads = np.empty(data.n_columns), np.empty(data.n_columns)
    places = np.linspace(0.005, 0.99, 100)
    for sample, values in enumerate(np.nanquantile(data.values, places, axis=0).T):
        spreads[sample], means[sample] = np.polyfit(
            ndtri(lost[sample] + (1 - lost[sample]) * places), values, 1
        )
    tail = ndtri(lost[data.columns] * (1 - rng.random(len(data.cells))))
    return Estimates(means[data.columns] + spreads[data.columns] * tail)
