"""limma, samr and t.test. Matrices are genes x samples, NaN where missing."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from r_bridge._session import call

Array: TypeAlias = NDArray[Any]
FourColumns: TypeAlias = tuple[Array, Array, Array, Array]


def limma(values: Array, design: Array) -> FourColumns:
    """``topTable(eBayes(lmFit(values, design)))`` for the last term: logFC, t, p and adjusted p."""
    return tuple(call("run_limma", packages=["limma"], values=values, design=design))


def t_test(
    values: Array, in_second_group: Array, *, pairs: Array | None = None, equal_var: bool = False
) -> FourColumns:
    """``t.test`` of the second group against the first: difference, t, p and BH-adjusted p."""
    order = np.arange(values.shape[1]) if pairs is None else np.argsort(pairs)
    first, second = (values[:, order[side[order]]] for side in (~in_second_group, in_second_group))
    return tuple(
        call("run_t_test", first=first, second=second, paired=pairs is not None, equal_var=equal_var)
    )


def samr(values: Array, labels: Array, kind: str, n_permutations: int = 100, seed: int = 0) -> FourColumns:
    """Each gene's statistic, then the delta table's lower cuts, upper cuts and median FDRs.

    ``kind`` is samr's ``resp.type``, and ``labels`` are coded as that asks.
    """
    if np.isnan(values).any():
        raise ValueError("samr would silently impute the missing values. Impute them first.")
    return tuple(
        call(
            "run_samr",
            packages=["samr"],
            values=values,
            labels=labels,
            kind=kind,
            permutations=n_permutations,
            seed=seed,
        )
    )
