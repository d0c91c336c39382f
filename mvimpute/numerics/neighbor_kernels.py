"""The compiled parts of the neighbour search.

Each query keeps its best candidates so far in a heap with the worst at the root. A higher score is
nearer, and ties go to the lower row. Only exact float64 scores ever enter a heap.
"""

import numpy as np
from numpy.typing import NDArray

from mvimpute.numerics.jit import kernel, simd_kernel
from mvimpute.numerics.types import Floats, Ints

EUCLIDEAN, CORRELATION, ABS_CORRELATION, DOT, ABS_DOT = range(5)


@kernel
def _sift(index: Ints, scores: Floats, slot: int, size: int, row: int, score: float) -> None:
    """Replace the root of a heap and restore its order."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        left, right = scores[slot, child], scores[slot, other]
        child += (right < left) | ((right == left) & (index[slot, other] > index[slot, child]))
        worst = scores[slot, child]
        if worst > score or (worst == score and index[slot, child] <= row):
            break
        index[slot, at], scores[slot, at] = index[slot, child], worst
        at = child
    index[slot, at], scores[slot, at] = row, score


@kernel
def _offer(index: Ints, scores: Floats, slot: int, row: int, score: float) -> None:
    if score > scores[slot, 0] or (score == scores[slot, 0] and row < index[slot, 0]):
        _sift(index, scores, slot, index.shape[1], row, score)


@kernel
def sort_heaps(index: Ints, scores: Floats) -> None:
    """Turn each heap into a list, nearest first."""
    for slot in range(len(index)):
        for size in range(index.shape[1] - 1, 0, -1):
            row, score = index[slot, size], scores[slot, size]
            index[slot, size], scores[slot, size] = index[slot, 0], scores[slot, 0]
            _sift(index, scores, slot, size, row, score)


@kernel
def _score_distances(values: Floats, hits: Ints, out: Floats) -> None:
    """Summed in order, as R does: in data of few decimals, rounding settles the ties."""
    for hit in range(0, len(out), 2):  # Two at a time, so that one sum need not wait for itself.
        other = min(hit + 1, len(out) - 1)
        a, b, c, d = hits[hit, 0], hits[hit, 1], hits[other, 0], hits[other, 1]
        first = second = 0.0
        for column in range(values.shape[1]):
            x, y = (values[a, column] - values[b, column]) ** 2, (values[c, column] - values[d, column]) ** 2
            first, second = first + (x if x > 0 else 0.0), second + (y if y > 0 else 0.0)
        out[hit], out[other] = -first / hits[hit, 4], -second / hits[other, 4]


@simd_kernel
def pair_moments(values: Floats, a: int, b: int) -> tuple[float, float, float, float, float]:
    """Two centred rows over their shared columns: means, sums of squares, and sum of products.

    A sum of squares that is only rounding error comes back as 0.
    """
    n = x = y = xx = yy = xy = 0.0
    for column in range(values.shape[1]):
        u, v = values[a, column], values[b, column]
        known = (u == u) & (v == v)
        u, v = (u if known else 0.0), (v if known else 0.0)
        n += 1.0 if known else 0.0
        x, y, xx, yy, xy = x + u, y + v, xx + u * u, yy + v * v, xy + u * v
    spread_x, spread_y = xx - x * x / n, yy - y * y / n
    spread_x, spread_y = spread_x * (spread_x > 1e-12 * xx), spread_y * (spread_y > 1e-12 * yy)
    return x / n, y / n, spread_x, spread_y, xy - x * y / n


@simd_kernel
def _score_correlations(values: Floats, hits: Ints, metric: int, out: Floats) -> None:
    for hit in range(len(out)):
        a, b, r = hits[hit, 0], hits[hit, 1], 0.0
        if metric >= DOT:
            for column in range(values.shape[1]):
                r += values[a, column] * values[b, column]
        else:
            _, _, spread_x, spread_y, product = pair_moments(values, a, b)
            if spread_x * spread_y == 0:
                out[hit] = -np.inf
                continue
            r = max(min(product / np.sqrt(spread_x * spread_y), 1.0), -1.0)
        out[hit] = r if metric in (CORRELATION, DOT) else abs(r)


@simd_kernel
def scan_tile(
    values: Floats,
    metric: int,
    min_shared: int,
    slack: float,
    products: Floats,
    panel: Floats,
    queries: Ints,
    gaps: Ints,
    required: Ints,
    candidates: Ints,
    index: Ints,
    scores: Floats,
    mirror_index: Ints,
    mirror_scores: Floats,
) -> None:
    """Offer a tile of candidates to a tile of queries, and the reverse if the mirror heaps have rows.

    ``products`` and ``panel`` are float32; see ``neighbors._Screen``. They bound each score from above,
    within ``slack``, and only a pair whose bound beats a heap's worst is scored exactly.
    """
    width, samples, mirrored = len(candidates), values.shape[1], len(mirror_index) > 0
    zero, error, fewest = np.float32(0), np.float32(slack), np.float32(min_shared)
    flags: NDArray[np.uint8] = np.zeros(-(-width // 8) * 8, np.uint8)
    words = flags.view(np.uint64)
    raised, picked = np.empty(len(words), np.int64), np.empty(len(flags) + 1, np.int64)
    # A hit is the two rows, their places in the tile, and the number of columns they share.
    hits, n_hits = np.empty((len(queries) * width, 5), np.int32), 0
    bars = np.full(width, np.inf, np.float32)
    count, total, square = (
        np.zeros(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    for c in range(len(mirror_index)):
        bars[c] = mirror_scores[c, 0]

    for q in range(len(queries)):
        gene, bar = queries[q], np.float32(scores[q, 0])
        if metric >= DOT:
            for c in range(width):
                product = products[0, q, c]
                flags[c] = (product if metric == DOT else abs(product)) + error >= min(bar, bars[c])
        else:
            # The candidates' sums over shared samples: their totals, less the query's few gaps.
            for c in range(width):
                count[c], total[c], square[c] = panel[1, samples, c], zero, panel[2, samples, c]
            for at in range(0, gaps.shape[1], 3):
                i, j, k = gaps[q, at], gaps[q, at + 1], gaps[q, at + 2]
                if i >= samples:
                    break
                for c in range(width):
                    count[c] -= panel[1, i, c] + panel[1, j, c] + panel[1, k, c]
                    square[c] -= panel[2, i, c] + panel[2, j, c] + panel[2, k, c]
                if metric != EUCLIDEAN:
                    for c in range(width):
                        total[c] -= panel[0, i, c] + panel[0, j, c] + panel[0, k, c]
            if required[q] >= 0:
                needed = np.uint64(required[q])
                for c in range(width):
                    count[c] *= panel[1, needed, c]
            if metric == EUCLIDEAN:
                for c in range(width):
                    bound = products[0, q, c] - square[c] + error * panel[2, samples, c]
                    flags[c] = (bound >= min(bar, bars[c]) * count[c]) & (count[c] >= fewest)
            else:
                for c in range(width):
                    n, x, y, lowest = count[c], products[1, q, c], total[c], min(bar, bars[c])
                    cross = n * products[0, q, c] - x * y
                    cross = (cross if metric == CORRELATION else abs(cross)) + error * n
                    spreads = max(n * (products[2, q, c] - error) - x * x, zero)
                    spreads *= max(n * (square[c] - error) - y * y, zero)
                    beats = (lowest <= zero) | (cross * abs(cross) >= lowest * lowest * spreads)
                    flags[c] = beats & (n >= fewest)

        n_words = n_picked = 0
        for word in range(len(words)):  # Listed without branches, which would be mispredicted.
            raised[n_words] = word
            n_words += words[word] != 0
        for at in range(n_words):
            for c in range(8 * raised[at], 8 * raised[at] + 8):
                picked[n_picked] = c
                n_picked += flags[c]
        for c in picked[:n_picked]:
            if candidates[c] != gene:
                hits[n_hits, 0], hits[n_hits, 1], hits[n_hits, 2], hits[n_hits, 3] = gene, candidates[c], q, c
                hits[n_hits, 4], n_hits = count[c], n_hits + 1

    exact = np.empty(n_hits)
    if metric == EUCLIDEAN:
        _score_distances(values, hits, exact)
    else:
        _score_correlations(values, hits, metric, exact)
    for hit in range(n_hits):
        _offer(index, scores, hits[hit, 2], hits[hit, 1], exact[hit])
        if mirrored:
            _offer(mirror_index, mirror_scores, hits[hit, 3], hits[hit, 0], exact[hit])


@kernel
def too_far(
    mean: Floats,
    spread: Floats,
    observed: Ints,
    gaps: Ints,
    a: Ints,
    a_scores: Floats,
    b: Ints,
    b_scores: Floats,
) -> bool:
    """True if no row of either tile can enter a heap of the other.

    A root mean squared difference is at least the difference of the means over the shared columns, and
    losing m of its n values moves a row's mean by at most its spread x sqrt(m / (n - m)).
    """
    lowest, highest = np.full((2, 2), np.inf), np.full((2, 2), -np.inf)
    for side in range(2):
        rows, others, scores = (a, b, a_scores) if side else (b, a, b_scores)
        lost = 0
        for row in others:
            lost = max(lost, gaps[row])
        for slot in range(len(rows)):
            row = rows[slot]
            reach = 1.001 * spread[row] * np.sqrt(lost / max(observed[row] - lost, 1))
            for wide in range(2):
                lowest[side, wide] = min(lowest[side, wide], mean[row] - reach)
                highest[side, wide] = max(highest[side, wide], mean[row] + reach)
                reach += 1.001 * np.sqrt(-scores[slot, 0])
    below = highest[0, 1] < lowest[1, 0] and highest[0, 0] < lowest[1, 1]
    return below or (highest[1, 1] < lowest[0, 0] and highest[1, 0] < lowest[0, 1])


@kernel
def sweep_column(
    values: Floats,
    queries: Ints,
    slots: Ints,
    group: Floats,
    rows: Ints,
    column: int,
    index: Ints,
    scores: Floats,
) -> None:
    """Offer a ``group`` with one gap pattern, sorted by a column that it shares with the queries.

    The difference in that column alone bounds the distance, so each query walks outwards from its own
    value until the bound passes its worst neighbour.
    """
    shared = np.empty(values.shape[1], np.uint64)
    middle = 0
    for slot in slots:  # They come sorted by the same column.
        gene, n = queries[slot], 0
        for sample in range(values.shape[1]):
            shared[n] = sample
            n += not np.isnan(values[gene, sample] + group[0, sample])
        while middle < len(rows) and group[middle, column] < values[gene, column]:
            middle += 1
        below, above = middle - 1, middle
        while below >= 0 or above < len(rows):
            limit = -scores[slot, 0] * n * (1 + 1e-12)
            if below >= 0 and (values[gene, column] - group[below, column]) ** 2 > limit:
                below = -1
            if above < len(rows) and (values[gene, column] - group[above, column]) ** 2 > limit:
                above = len(rows)
            for side in range(2):
                first = above if side else max(below - 7, 0)
                for at in range(first, min(above + 8, len(rows)) if side else below + 1):
                    total = 0.0
                    for j in range(n):
                        total += (values[gene, shared[j]] - group[np.uint64(at), shared[j]]) ** 2
                    if total <= limit and rows[at] != gene:
                        _offer(index, scores, slot, rows[at], -total / n)
            below, above = below - 8, above + 8


@kernel
def pick_observed(
    values: Floats, slots: Ints, columns: Ints, index: Ints, scores: Floats, kept: Ints, kept_scores: Floats
) -> None:
    """For each gap, keep the nearest of its gene's neighbours that are observed in its column."""
    for gap in range(len(slots)):
        found = 0
        for rank in range(index.shape[1]):
            row = index[slots[gap], rank]
            if row < 0 or found == kept.shape[1]:
                break
            if not np.isnan(values[row, columns[gap]]):
                kept[gap, found], kept_scores[gap, found] = row, scores[slots[gap], rank]
                found += 1
