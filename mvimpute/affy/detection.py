"""MAS 5.0's detection p-values: a one-sided signed-rank test of each probe set, with affy's conventions."""

import numpy as np

from mvimpute.numerics.jit import kernel
from mvimpute.numerics.types import Floats, Ints

TAU = 0.015
_SATURATED = 46_000


def detection_pvalues(pm: Floats, mm: Floats, sizes: Ints, tau: float = TAU) -> Floats:
    """One p-value a probe set, from one array's raw intensities. The sets lie one after another."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (pm - mm) / (pm + mm) - tau
    return _upper_tail(_signed_rank_z(scores, mm > _SATURATED, np.asarray(sizes)))


def _upper_tail(z: Floats) -> Floats:
    """Abramowitz and Stegun's formula 26.2.17, rounded as in affy: the exact tail differs by up to 1e-7."""
    t = 1 / (1 + 0.2316419 * np.abs(z))
    series = np.polyval([1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0], t)
    tail = np.where(np.abs(z) > 6, 0, 0.3989423 * np.exp(-z * z / 2) * series)
    return np.where(z < 0, 1 - tail, tail)


@kernel
def _signed_rank_z(scores: Floats, saturated: np.ndarray, sizes: Ints) -> Floats:
    z, kept = np.empty(len(sizes)), np.empty(sizes.max())
    stop = 0
    for probe_set in range(len(sizes)):
        start, stop = stop, stop + sizes[probe_set]
        all_saturated = saturated[start:stop].all()
        n = 0
        for pair in range(start, stop):
            if (all_saturated or not saturated[pair]) and abs(scores[pair]) > 0:
                kept[n] = scores[pair]
                n += 1
        rank_sum, ties = 0.0, 0.0
        for i in range(n):
            below, level, same = 0, 0, 0
            for j in range(n):
                below += abs(kept[j]) < abs(kept[i])
                level += abs(kept[j]) == abs(kept[i])
                same += kept[j] == kept[i]
            if kept[i] > 0:
                rank_sum += below + (level + 1) / 2
            # affy counts a run of t ties as u^3 - u with u = t - 1. This is one member's share of it.
            ties += (same - 1) * (same - 2)
        z[probe_set] = (rank_sum - n * (n + 1) / 4) / np.sqrt(n * (n + 1) * (2 * n + 1) / 24 - ties / 48)
    return z
