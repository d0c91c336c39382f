"""Running all the members on one matrix."""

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
_LOCAL = {
    "local": Local(_BALANCED, pull=1, level_noise=1),
    "sharp": Local(_BALANCED, weight=0.3, sharpness=3, cleaning=0, neighbor_noise=0, outlier_noise=0),
    "broad": Local(_PLAIN, weight=0.3, sharpness=1, outlier_noise=1, outlier_above=1, cleaning=0.3),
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


def can_fit_each_gene(data: Incomplete) -> bool:
    return data.n_rows >= _FEWEST_GENES and data.n_rows * float(data.n_columns) ** 3 <= _MOST_LOCAL_WORK


def first_pass(data: Incomplete, slope: float, earlier: Floats | None = None) -> FirstPass:
    """``earlier`` is the fill of a first pass over nearly the same data, which saves most of the work."""
    fit = fit_normal(data, df=HEAVY_TAILS, start=earlier)
    if earlier is not None:
        return FirstPass(fit, earlier)
    fill = (
        _FIRST_PASS(Genes(fit, fit.estimates, data.incomplete_rows))
        if can_fit_each_gene(data)
        else fit.estimates
    )
    # Under a detection limit a gap is lower than it looks, and its neighbours should know.
    return FirstPass(fit, fill - fit.sd * np.tanh(slope * fit.sd))


def consult(
    first: FirstPass, queries: Ints, slope: float, rng: np.random.Generator
) -> tuple[list[str], Opinions]:
    """The members' names and their opinions, which hold in the rows ``queries``."""
    fit, data = first.fit, first.fit.data
    genes = Genes(fit, first.fill, queries)
    if can_fit_each_gene(data):
        estimates = {name: member(genes) for name, member in _LOCAL.items()} | {"first_pass": first.fill}
        estimates["student"] = fit.estimates
    else:
        estimates = {"student": fit.estimates, "lls": regress_on_neighbors(data, queries, [50], "genes")[0]}
    estimates["normal"] = fit_normal(data, start=fit.estimates, max_iter=4).estimates
    estimates["by_noisiness"] = members.by_group(genes, (4 * genes.noisiness).astype(int))
    for count in (6, 16):
        estimates[f"clusters_{count}"] = members.by_group(genes, members.clusters(genes, count, rng))
    estimates["regressions"] = members.simple_regressions(genes, _PLAIN)
    estimates["gene_mean"] = data.row_means[data.rows]

    anchor, *others = (
        np.where(genes.wanted & np.isfinite(own), own, fit.estimates) for own in estimates.values()
    )
    departures = [(own - anchor) / fit.sd for own in others]
    if slope:
        # For a normal error the correction is slope x variance; it levels off where gaps are the rule.
        departures += [-np.tanh(slope * fit.sd), np.full_like(anchor, -0.5)]
    features = cell_features(fit, anchor) + _neighbor_features(genes)
    stacked = (np.stack(parts, axis=1, dtype=np.float32) for parts in (departures, features))
    return list(estimates), Opinions(anchor, fit.sd, *stacked)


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
