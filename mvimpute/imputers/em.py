"""Genes as draws from one multivariate normal distribution over the samples, fitted by EM."""

import numpy as np

from mvimpute.imputers.base import Estimates, along_shorter_side
from mvimpute.numerics.gaussian import condition, has_settled, precision_of, sampling_ridge
from mvimpute.numerics.incomplete import Incomplete


def em(data: Incomplete, *, max_iter: int = 100) -> Estimates:
    return along_shorter_side(data, lambda tall: _em(tall, max_iter))


def _em(data: Incomplete, max_iter: int) -> Estimates:
    estimates = data.additive_fill()
    residuals = data.filled(estimates)
    means = residuals.mean(axis=0)
    residuals -= means
    covariance = residuals.T @ residuals / data.n_rows
    ridge = sampling_ridge(covariance, data) * np.eye(data.n_columns)
    for step in range(1, max_iter + 1):  # noqa: B007
        variances, scatter = condition(residuals, data, precision_of(covariance + ridge))
        previous, estimates = estimates, residuals.take(data.cells) + means[data.columns]
        if has_settled(previous, estimates, variances):
            break
        shift = np.einsum("ij->j", residuals) / data.n_rows
        residuals -= shift
        means, covariance = means + shift, scatter - np.outer(shift, shift)
    return Estimates(estimates, resolved={"n_iter": step})
