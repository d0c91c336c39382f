"""What the members know of each gene: its profile, its strata, its unreliable cells and its neighbours."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mvimpute.imputers.ensemble.local import neighbor_products
from mvimpute.numerics.error_bars import quantiles
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.linalg import symmetric_power
from mvimpute.numerics.neighbors import nearest
from mvimpute.numerics.normal_fit import NormalFit
from mvimpute.numerics.types import Bools, Floats, Ints


class Search(NamedTuple):
    """A way to choose neighbours."""

    k: int
    whitening: float
    """0 correlates the profiles as they are; 0.5 gives every principal component the same say."""
    likeness: float
    """The weight of being alike in brightness, spread and noisiness."""


class Neighborhood(NamedTuple):
    """For each query, its neighbours and their correlations with it."""

    rows: Ints
    correlations: Floats

    @property
    def odds(self) -> Floats:
        """Explained over unexplained variance."""
        return self.correlations**2 / (1.001 - self.correlations**2)


def centered(matrix: Floats) -> Floats:
    return matrix - matrix.mean(axis=1, keepdims=True)


def unit_length(matrix: Floats) -> Floats:
    return matrix / np.maximum(np.sqrt(np.vecdot(matrix, matrix)), 1e-150)[:, None]


def soft_bins(places: Floats, count: int) -> Floats:
    """Memberships that sum to 1, each place shared between the two nearest of ``count`` knots."""
    return np.maximum(1 - np.abs(places[:, None] * (count - 1) - np.arange(count)), 0)


class Genes:
    """Built on a global fit and ``fill``, the best estimates so far. Estimates are wanted for ``queries``."""

    def __init__(self, fit: NormalFit, fill: Floats, queries: Ints) -> None:
        self.fit, self.data, self.fill, self.queries = fit, fit.data, fill, queries
        self.residuals = self.data.filled(fill) - fit.mean
        self.levels = self.residuals.mean(axis=1)
        self.scales = fit.scales[:, None]
        self.profiles = centered(self.residuals) / self.scales
        self.covariance = centered(centered(fit.covariance).T)
        self.cell_variance = 1 / np.diag(fit.precision)
        self.surprises = fit.surprises / self.scales
        self.z_squared = self.surprises**2 / self.cell_variance
        self.spreads = np.maximum(self.profiles.std(axis=1), 1e-9 * self.cell_variance.min() ** 0.5)
        self.brightness, self.noisiness = quantiles(self.levels), quantiles(fit.scales)
        self._neighborhoods: dict[Search, Neighborhood] = {}

    def by_gap(self, matrix: Floats) -> Floats:
        """From a matrix with a row for each query to a vector by gap, 0 outside the queries."""
        vector = np.zeros(len(self.data.cells))
        vector[self.wanted] = matrix[self.data.missing[self.queries]]
        return vector

    @cached_property
    def wanted(self) -> Bools:
        """By gap, whether it lies in a query."""
        return np.isin(self.data.rows, self.queries, kind="table")

    @cached_property
    def presence(self) -> Floats:
        return 1.0 - self.data.missing

    def cleaned(self, strength: float) -> Floats:
        """The profiles with their outlying cells drawn towards what the other cells predict."""
        excess = strength * np.maximum(self.z_squared - 2, 0)
        return centered(self.profiles - self.surprises * (excess / (1 + excess)))

    def neighborhood(self, search: Search) -> Neighborhood:
        if search not in self._neighborhoods:
            width = self.data.n_columns
            whitener = symmetric_power(
                self.covariance + np.trace(self.covariance) / width**2, -search.whitening
            )
            directions = unit_length(self.cleaned(0.2) @ whitener)
            # On a circle, a dot product measures closeness. Mirroring keeps the row's mean at 0.
            angles = 0.8 * ndtri(np.column_stack([self.brightness, self.noisiness, quantiles(self.spreads)]))
            traits = np.hstack([np.cos(angles), np.sin(angles)]) * search.likeness / np.sqrt(2)
            # The profile of a gene with few values is mostly fill, which would correlate with other fill.
            counts = self.data.row_counts
            embedded = np.hstack([directions, traits, -traits]) * (counts >= max(3, width / 5))[:, None]
            k = max(min(search.k, len(directions) - 1), 1)
            rows = nearest(Incomplete(embedded), k, "correlation", self.queries).rows
            directions *= np.sqrt(1 - (1 - counts / width) ** 2)[:, None]
            correlations = np.where(rows >= 0, neighbor_products(directions, self.queries, rows), 0)
            self._neighborhoods[search] = Neighborhood(rows, correlations.clip(1e-3, 0.9999))
        return self._neighborhoods[search]

    @cached_property
    def strata(self) -> Floats:
        """Each gene's membership of overlapping bands of noisiness and of brightness."""
        return np.hstack([soft_bins(self.noisiness, 6), soft_bins(self.brightness, 4)])

    @cached_property
    def strata_moments(self) -> tuple[Floats, Floats]:
        return self.moments(self.strata)

    def moments(self, memberships: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance of the profiles in each group, shrunk towards those of all genes."""
        data, width = self.data, self.data.n_columns
        sizes = memberships.sum(axis=0) + width
        covariances = np.empty((len(sizes), width, width))
        for group, shares in enumerate(memberships.T):
            rows = np.flatnonzero(shares)
            weighted = self.profiles[rows] * np.sqrt(shares[rows, None])
            # Filled cells vary less than real ones.
            unseen = np.bincount(data.columns, 2 * shares[data.rows] * self.fit.variances, width)
            covariances[group] = (weighted.T @ weighted + np.diag(unseen) + width * self.covariance) / sizes[
                group
            ]
        ridge = 4 * np.median(np.linalg.eigvalsh(self.fit.covariance)) * width / data.n_rows
        return memberships.T @ self.profiles / sizes[:, None], covariances + ridge * np.eye(width)
