"""Detection calls: their codes, and the rule that makes them from p-values."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mvimpute.errors import InputError

ABSENT, MARGINAL, PRESENT = 0, 1, 2


def calls_from_pvalues(p: ArrayLike, alpha1: float = 0.04, alpha2: float = 0.06) -> NDArray[np.int8]:
    """Present (2) below ``alpha1``, marginal (1) below ``alpha2``, and otherwise or if missing absent (0)."""
    if not 0 < alpha1 <= alpha2 <= 1:
        raise InputError(f"Expected 0 < alpha1 <= alpha2 <= 1, not {alpha1!r} and {alpha2!r}.")
    p = np.asarray(p, dtype=np.float64)
    outside = (p < 0) | (p > 1)
    if outside.any():
        raise InputError(f"Detection p-values must lie between 0 and 1, but one is {p[outside][0]:g}.")
    return (p < alpha1).astype(np.int8) + (p < alpha2)
