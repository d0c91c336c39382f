"""Cutting a very large matrix into parts of similar genes, which makes time and memory linear."""

import numpy as np

from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.linalg import principal_axes
from mvimpute.numerics.types import Floats, Ints

_MOST_GENES, _MOST_CELLS = 250_000, 13_000_000
# Cutting loses neighbours, so it is only worth it for the memory of really many genes.
_FEWEST_GENES = 60_000
_BLOCK = 8192


def most_genes_whole(samples: int) -> int:
    return max(min(_MOST_GENES, _MOST_CELLS // samples), _FEWEST_GENES)


def similar_parts(data: Incomplete) -> list[Ints]:
    """Halve the genes along their main axis of variation, again and again; neighbours stay together."""

    def directions(rows: Ints) -> Floats:
        profiles = np.nan_to_num(data.values[rows] - data.row_means[rows, None] - effects)
        return profiles / np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-150)

    def split(rows: Ints) -> list[Ints]:
        if len(rows) <= most_genes_whole(data.n_columns):
            return [np.sort(rows)]
        sample = directions(rows[:: len(rows) // _BLOCK + 1])
        axis = principal_axes(sample - sample.mean(axis=0), 1)[0].sum(axis=1)
        places = np.concatenate(
            [directions(block) @ axis for block in np.array_split(rows, len(rows) // _BLOCK + 1)]
        )
        return [part for half in np.array_split(rows[np.argsort(places)], 2) for part in split(half)]

    effects = data.column_means - data.column_means.mean()
    return split(np.arange(data.n_rows))
