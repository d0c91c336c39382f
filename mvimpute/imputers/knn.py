"""Averages over the nearest genes."""

import numpy as np

from mvimpute.imputers.base import Estimates
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.neighbors import nearest, nearest_by_gap, unit_rows
from mvimpute.numerics.types import Floats


def knn(data: Incomplete, *, k: int = 10, like_r: bool = False) -> Estimates:
    k = min(k, data.n_rows)
    if like_r:
        return _knn_like_r(data, k)
    rows, scores = nearest_by_gap(data, k, "euclidean")
    return Estimates(_weighted_mean(data.values[rows, data.columns[:, None]], np.sqrt(-scores)))


def knn_cor(data: Incomplete, *, k: int = 10) -> Estimates:
    # Two shared samples always correlate perfectly.
    rows, correlations = nearest_by_gap(data, min(k, data.n_rows), "correlation", min_shared=3)
    z_scores, lengths = unit_rows(data)
    root_df = np.sqrt(np.maximum(data.row_counts - 1, 1))
    z_scores *= root_df[:, None]
    distances = np.where(correlations > 1 - 1e-13, 0, 1 - correlations)
    average = _weighted_mean(z_scores[rows, data.columns[:, None]], distances)
    return Estimates(data.row_means[data.rows] + (lengths / root_df)[data.rows] * average)


def _weighted_mean(values: Floats, distances: Floats) -> Floats:
    """Weights are 1 / distance; a distance of 0 counts as half the smallest positive one."""
    smallest = np.min(distances, axis=1, where=distances > 0, initial=np.inf, keepdims=True)
    weights = 1 / np.maximum(distances, np.where(np.isfinite(smallest), smallest / 2, 1))
    return np.einsum("ij,ij->i", weights, np.where(weights > 0, values, 0)) / weights.sum(axis=1)


def _knn_like_r(data: Incomplete, k: int) -> Estimates:
    """One set of neighbours a gene, unweighted. Genes more than half missing take no part."""
    retained = data.n_columns - data.row_counts <= data.n_columns // 2
    kept = data if retained.all() else Incomplete(data.values[retained])
    estimates = np.full(len(data.cells), np.nan)
    if kept.cells.size:
        rows, scores = nearest(kept, k + 1, "euclidean", kept.incomplete_rows)
        # R ranks the gene among its neighbours and drops the first, which may be an earlier duplicate.
        ahead = np.count_nonzero((scores == 0) & (rows < kept.incomplete_rows[:, None]), axis=1)
        rows[:, 0] = np.select([ahead == 0, ahead <= k], [rows[:, 0], -1], rows[:, k])
        rows = rows[np.searchsorted(kept.incomplete_rows, kept.rows), :k]
        values = np.where(rows >= 0, kept.values[rows, kept.columns[:, None]], np.nan)
        estimates[retained[data.rows]] = np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1)
    unfilled = np.isnan(estimates)
    sample_means = np.where(kept.column_counts > 0, kept.column_means, data.column_means)
    estimates[unfilled] = sample_means[data.columns[unfilled]]
    return Estimates(estimates, fallbacks={"sample_mean": int(unfilled.sum())})
