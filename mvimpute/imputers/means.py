"""Averages: the baselines that any other method should beat."""

from mvimpute.imputers.base import Estimates
from mvimpute.numerics.incomplete import Incomplete


def gene_mean(data: Incomplete) -> Estimates:
    return Estimates(data.row_means[data.rows])


def sample_mean(data: Incomplete) -> Estimates:
    return Estimates(data.column_means[data.columns])
