"""Running all the members on one matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mvimpute.imputers.ensemble import members
from mvimpute.imputers.ensemble.genes import Genes, Search
from mvimpute.imputers.ensemble.local import weighted_rows
from mvimpute.imputers.ensemble.members import Local
from mvimpute.imputers.lls import regress_on_neighbors
from mvimpute.numerics.error_bars import cell_features
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.normal_fit import HEAVY_TAILS, NormalFit, fit_normal
from mvimpute.numerics.types import Floats, Ints

_BALANCED = Search(k=40, whitening=0.35, likeness=0.25)
_WHITENED = Search(k=20, whitening=0.5, likeness=0.1)
_PLAIN = Search(k=30, whitening=0.05, likeness=0.3)

_FIRST_PASS = Local(_WHITENED, weight=0.15, pull=1)

Member = Callable[[Genes, np.random.Generator], Floats]

# The first member that runs is the anchor, which the others correct.
_PER_GENE: dict[str, Member] = {
    "local": Local(_BALANCED, pull=1, level_noise=1),
    "local_sharp": Local(_BALANCED, weight=0.3, sharpness=3, cleaning=0, neighbor_noise=0, outlier_noise=0),
    "local_broad": Local(_PLAIN, weight=0.3, sharpness=1, outlier_noise=1, outlier_above=1, cleaning=0.3),
    "first_pass": lambda genes, _: genes.fill,
}
_SHARED: dict[str, Member] = {
    "student": lambda genes, _: genes.fit.estimates,
    "normal": lambda genes, _: fit_normal(genes.data, start=genes.fit.estimates, max_iter=4).estimates,
    "by_noisiness": lambda genes, _: members.by_group(genes, (4 * genes.noisiness).astype(int)),
    "clusters_6": lambda genes, rng: members.by_group(genes, members.clusters(genes, 6, rng)),
    "clusters_16": lambda genes, rng: members.by_group(genes, members.clusters(genes, 16, rng)),
    "regressions": lambda genes, _: members.simple_regressions(genes, _PLAIN),
    "gene_mean": lambda genes, _: genes.data.row_means[genes.data.rows],
}
_IN_PLACE_OF_PER_GENE: dict[str, Member] = {
    "lls": lambda genes, _: regress_on_neighbors(genes.data, genes.queries, [50], "genes")[0],
}
# A local member factorises a samples x samples matrix for every gene.
_MOST_LOCAL_WORK = 3e11
_FEWEST_GENES = 30


class Opinions(NamedTuple):
    """By gap: the first member's estimate, a rough sd, the others' departures in that unit, and features."""

    anchor: Floats
    sd: Floats
    departures: Floats
    features: Floats

    def take(self, gaps: Ints) -> "Opinions":
        return Opinions(*(part[gaps] for part in self))


class FirstPass(NamedTuple):
    """The global fit, and a fill by gap good enough to find neighbours with."""

    fit: NormalFit
    fill: Floats


def members_for(data: Incomplete) -> dict[str, Member]:
    return _PER_GENE | _SHARED if _can_fit_each_gene(data) else _SHARED | _IN_PLACE_OF_PER_GENE


def _can_fit_each_gene(data: Incomplete) -> bool:
    return data.n_rows >= _FEWEST_GENES and data.n_rows * float(data.n_columns) ** 3 <= _MOST_LOCAL_WORK


def first_pass(data: Incomplete, slope: float, earlier: Floats | None = None) -> FirstPass:
    """``earlier`` is the fill of a first pass over nearly the same data, which saves most of the work."""
    fit = fit_normal(data, df=HEAVY_TAILS, start=earlier)
    if earlier is not None:
        return FirstPass(fit, earlier)
    fill = (
        _FIRST_PASS(Genes(fit, fit.estimates, data.incomplete_rows))
        if _can_fit_each_gene(data)
        else fit.estimates
    )
    # Under a detection limit a gap is lower than it looks, and its neighbours should know.
    return FirstPass(fit, fill - fit.sd * np.tanh(slope * fit.sd))


def consult(first: FirstPass, queries: Ints, slope: float, rng: np.random.Generator) -> Opinions:
    """The members' opinions, which hold in the rows ``queries``."""
    fit, genes = first.fit, Genes(*first, queries)
    estimates = (member(genes, rng) for member in members_for(fit.data).values())
    anchor, *others = (np.where(genes.wanted & np.isfinite(own), own, fit.estimates) for own in estimates)
    departures = [(own - anchor) / fit.sd for own in others]
    if slope:
        # For a normal error the correction is slope x variance; it levels off where gaps are the rule.
        departures += [-np.tanh(slope * fit.sd), np.full_like(anchor, -0.5)]
    features = cell_features(fit, anchor) + _neighbor_features(genes)
    stacked = (np.stack(parts, axis=1, dtype=np.float32) for parts in (departures, features))
    return Opinions(anchor, fit.sd, *stacked)


def _neighbor_features(genes: Genes) -> list[Floats]:
    near = genes.neighborhood(_BALANCED)
    odds = near.odds
    votes = odds**2 / np.vecdot(odds, odds)[:, None]
    shape = len(genes.queries), genes.data.n_columns
    matrices = (
        np.broadcast_to(np.tanh(np.log(odds.max(axis=1, keepdims=True)) / 2), shape),
        np.broadcast_to(np.tanh(np.log(odds.mean(axis=1, keepdims=True)) / 2 + 0.5), shape),
        2 * weighted_rows(genes.presence, near.rows, votes) - 1.8,
    )
    agitation = genes.by_gap(weighted_rows(genes.z_squared, near.rows, votes))
    return [*map(genes.by_gap, matrices), np.tanh(np.log(agitation + 0.3))]
