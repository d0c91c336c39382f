"""Seeded matrices for tests. Arrays are genes x samples."""

import numpy as np
import pandas as pd
from anndata import AnnData


def expression(genes=300, samples=16, seed=0, noise=0.3):
    """Log-like values: a level for each gene, three shared factors, and noise."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(genes, 3)) @ rng.normal(size=(3, samples))
    return rng.normal(8, 2, (genes, 1)) + 0.5 * factors + rng.normal(0, noise, (genes, samples))


def with_gaps(values, rate=0.1, seed=0):
    """A copy with random gaps, and at least one value left in every gene."""
    rng = np.random.default_rng(seed + 1000)
    gaps = rng.random(values.shape) < rate
    gaps[np.arange(len(values)), rng.integers(values.shape[1], size=len(values))] = False
    return np.where(gaps, np.nan, values)


def annotated(values):
    """An AnnData whose samples alternate between the classes "a" and "b"."""
    genes, samples = values.shape
    obs = pd.DataFrame({"class": np.resize(["a", "b"], samples)}, index=[f"s{i}" for i in range(samples)])
    return AnnData(values.T.copy(), obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(genes)]))
