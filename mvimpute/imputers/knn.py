"""Averages over the nearest genes."""

import numpy as np

from mvimpute.imputers.base import Estimates
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.jit import kernel
from mvimpute.numerics.neighbors import nearest, nearest_by_gap, unit_rows
from mvimpute.numerics.types import Floats, Ints


def knn(data: Incomplete, *, k: int = 10, like_r: bool = False) -> Estimates:
    k = min(k, data.n_rows)
    if like_r:
        return _knn_like_r(data, k)
    rows, scores = nearest_by_gap(data, k, "euclidean")
    return Estimates(
        _weighted_means(data.values, rows, data.columns, np.sqrt(np.abs(scores, out=scores), out=scores))
    )


def knn_cor(data: Incomplete, *, k: int = 10) -> Estimates:
    # Two shared samples always correlate perfectly.
    rows, correlations = nearest_by_gap(data, min(k, data.n_rows), "correlation", min_shared=3)
    z_scores, lengths = unit_rows(data)
    root_df = np.sqrt(np.maximum(data.row_counts - 1, 1))
    z_scores *= root_df[:, None]
    distances = np.subtract(1, correlations, out=correlations)
    distances[distances < 1e-13] = 0
    average = _weighted_means(z_scores, rows, data.columns, distances)
    return Estimates(data.row_means[data.rows] + (lengths / root_df)[data.rows] * average)


@kernel
def _weighted_means(values: Floats, neighbors: Ints, columns: Ints, distances: Floats) -> Floats:
    """Weights are 1 / distance; a distance of 0 counts as half the smallest positive one."""
    means = np.empty(len(columns))
    for gap in range(len(columns)):
        floor, total, total_weight = 1.0, 0.0, 0.0
        for rank in range(neighbors.shape[1] - 1, -1, -1):  # Farthest first.
            if neighbors[gap, rank] >= 0:
                distance = distances[gap, rank]
                floor = distance / 2 if distance > 0 else floor
                weight = 1 / max(distance, floor)
                total, total_weight = (
                    total + weight * values[neighbors[gap, rank], columns[gap]],
                    total_weight + weight,
                )
        means[gap] = total / total_weight
    return means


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
