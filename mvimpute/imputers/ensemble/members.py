"""The ensemble's members. Each gives an estimate by gap, valid in the rows of ``genes.queries``."""

from dataclasses import dataclass

import numpy as np

from mvimpute.imputers.ensemble.genes import Genes, Search, centered, unit_length
from mvimpute.imputers.ensemble.local import condition_locally, neighbor_products, weighted_rows
from mvimpute.numerics.gaussian import condition
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.linalg import symmetric_power
from mvimpute.numerics.types import Floats, Ints


@dataclass(frozen=True)
class Local:
    """The settings of a per-gene Gaussian conditional."""

    search: Search
    weight: float = 0.15
    """Of all the neighbours together, against the strata's covariance. Chance correlations keep it small."""
    sharpness: float = 2.0
    pull: float = 0.0
    """How far the prior mean moves towards the neighbours' average."""
    outlier_noise: float = 0.25
    outlier_above: float = 2.0
    neighbor_noise: float = 0.3
    level_noise: float = 0.0
    cleaning: float = 0.1

    def __call__(self, genes: Genes, _: object = None) -> Floats:
        data, queries = genes.data, genes.queries
        near = genes.neighborhood(self.search)
        votes = near.odds**self.sharpness
        totals = votes.sum(axis=1, keepdims=True)
        votes /= totals
        typical = np.median(totals[near.rows[:, 0] >= 0]) if (near.rows >= 0).any() else 1.0
        weights = self.weight * votes * np.minimum((totals / typical) ** (1.5 / self.sharpness), 100)
        profiles = genes.cleaned(self.cleaning) if self.cleaning else genes.profiles

        means, covariances = genes.strata_moments
        memberships = genes.strata[queries] / 2
        prior = memberships @ means
        if self.pull:
            agreement = np.vecdot(votes, near.correlations)[:, None] ** 2
            prior += self.pull * agreement * weighted_rows(profiles, near.rows, votes)
        # The gene's level is one more term of the covariance.
        level_variance = np.minimum(
            genes.levels.var() / genes.scales[queries] ** 2, 1e8 * genes.cell_variance.min()
        )
        covariances = np.concatenate([covariances, np.ones((1, data.n_columns, data.n_columns))])

        noise = self.outlier_noise * np.maximum(genes.z_squared[queries] - self.outlier_above, 0)
        if self.neighbor_noise:
            noise += self.neighbor_noise * weighted_rows(genes.z_squared, near.rows, votes)
        if self.level_noise:
            noise += self.level_noise * _noise_by_level(genes)[queries]
        targets = genes.residuals[queries] / genes.scales[queries] - prior
        fitted = condition_locally(
            data, queries, targets, np.hstack([memberships, level_variance]), covariances,
            profiles, near.rows, weights, noise * genes.cell_variance,
        )  # fmt: skip
        return genes.fit.mean[data.columns] + genes.fit.scales[data.rows] * (fitted + genes.by_gap(prior))


def _noise_by_level(genes: Genes) -> Floats:
    """Extra noise on the side of a gene's range, low or high, where its values scatter more."""
    expected = centered(genes.profiles - genes.surprises + genes.fit.mean / genes.scales)
    expected = unit_length(expected) * np.sqrt(genes.data.n_columns)
    own = np.mean(expected * (genes.z_squared - 1), axis=1)
    pooled = genes.strata @ (own @ genes.strata / np.maximum(genes.strata.sum(axis=0), 1)) / 2
    return np.maximum(expected * ((own + 2 * pooled) / 3)[:, None] + 0.1, 0)


def by_group(genes: Genes, labels: Ints) -> Floats:
    """Each group of genes with a normal model of its own, shrunk towards the global one."""
    data, fit = genes.data, genes.fit
    estimates, prior = np.empty(len(data.cells)), 2 * data.n_columns
    for label in np.unique(labels):
        rows = labels == label
        residuals, weights = genes.residuals[rows], 1 / (fit.scales[rows] ** 2 + 0.1)
        mean = weights @ residuals / (weights.sum() + 3)
        residuals -= mean
        covariance = ((residuals.T * weights) @ residuals + prior * fit.covariance) / (len(weights) + prior)
        group = Incomplete(data.values[rows])
        condition(residuals, group, symmetric_power(covariance, -1))
        estimates[rows[data.rows]] = residuals.take(group.cells) + (mean + fit.mean)[group.columns]
    return estimates


def clusters(genes: Genes, count: int, rng: np.random.Generator) -> Ints:
    """A few steps of spherical k-means on the profiles; rough groups are all that is needed."""
    directions = unit_length(genes.profiles)
    centers = directions[rng.permutation(len(directions))[:count]]
    for _ in range(6):
        labels = np.argmax(directions @ centers.T, axis=1)
        centers = unit_length(np.eye(len(centers))[labels].T @ directions)
    return labels


def simple_regressions(genes: Genes, search: Search, sharpness: float = 3.0) -> Floats:
    """A weighted mean of regressions on one neighbour each, over the neighbours observed at the gap."""
    data, near = genes.data, genes.neighborhood(search)
    values = centered(genes.residuals + genes.fit.mean)
    directions = unit_length(values)
    slopes = neighbor_products(directions, genes.queries, near.rows) * (near.rows >= 0)
    votes = (slopes**2 / (1.001 - slopes**2)) ** sharpness + 1e-100
    directions.ravel()[data.cells] = 0
    present = weighted_rows(genes.presence, near.rows, votes)
    shape = weighted_rows(directions, near.rows, votes * slopes) / np.maximum(present, 1e-200)
    lengths = np.sqrt(np.vecdot(values, values))
    return (genes.levels + genes.fit.mean.mean())[data.rows] + lengths[data.rows] * genes.by_gap(shape)
