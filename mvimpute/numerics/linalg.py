"""Linear algebra on the many small matrices where a LAPACK call would cost more than the work."""

import numpy as np

from mvimpute.numerics.jit import simd_kernel
from mvimpute.numerics.types import Floats


@simd_kernel
def invert_small(matrix: Floats, size: int) -> None:
    """Invert the leading block of a positive definite matrix in place, by Gauss-Jordan."""
    for pivot in range(size):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for j in range(size):
            matrix[pivot, j] *= scale
        for i in range(size):
            if i != pivot:
                factor, matrix[i, pivot] = matrix[i, pivot], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[pivot, j]


@simd_kernel
def invert_by_fours(matrix: Floats, size: int, block: Floats, rows: Floats) -> None:
    """The same, four pivots at a time. ``size`` is a multiple of 4; ``block`` and ``rows`` are scratch."""
    for p in range(0, size, 4):
        for i in range(4):
            for j in range(4):
                block[i, j], matrix[p + i, p + j] = matrix[p + i, p + j], 1.0 * (i == j)
        invert_small(block, 4)
        for i in range(4):
            a, b, c, d = block[i, 0], block[i, 1], block[i, 2], block[i, 3]
            for j in range(size):
                rows[i, j] = (
                    a * matrix[p, j] + b * matrix[p + 1, j] + c * matrix[p + 2, j] + d * matrix[p + 3, j]
                )
        for i in range(size):
            a, b, c, d = matrix[i, p], matrix[i, p + 1], matrix[i, p + 2], matrix[i, p + 3]
            matrix[i, p] = matrix[i, p + 1] = matrix[i, p + 2] = matrix[i, p + 3] = 0.0
            for j in range(size):
                matrix[i, j] -= a * rows[0, j] + b * rows[1, j] + c * rows[2, j] + d * rows[3, j]
        for i in range(4):
            for j in range(size):
                matrix[p + i, j] = rows[i, j]


@simd_kernel
def solve(matrix: Floats, size: int, vector: Floats) -> float:
    """Overwrite ``vector`` with the solution, and the lower triangle of ``matrix`` with its Cholesky factor.

    Returns the smallest pivot over the largest diagonal entry; near 0 or NaN, the solution is unreliable.
    """
    smallest, largest = np.inf, 0.0
    for i in range(size):
        largest = max(largest, matrix[i, i])
        rest = size - (size - i) % 4
        for j in range(i, rest, 4):  # Four rows at a time share the loads and hide the latency.
            a = b = c = d = 0.0
            for k in range(i):
                x = matrix[i, k]
                a, b = a + matrix[j, k] * x, b + matrix[j + 1, k] * x
                c, d = c + matrix[j + 2, k] * x, d + matrix[j + 3, k] * x
            matrix[j, i] -= a
            matrix[j + 1, i] -= b
            matrix[j + 2, i] -= c
            matrix[j + 3, i] -= d
        for j in range(rest, size):
            total = matrix[j, i]
            for k in range(i):
                total -= matrix[j, k] * matrix[i, k]
            matrix[j, i] = total
        smallest = min(smallest, matrix[i, i])
        scale, total = 1 / np.sqrt(matrix[i, i]), vector[i]
        for j in range(i, size):
            matrix[j, i] *= scale
        for k in range(i):
            total -= matrix[i, k] * vector[k]
        vector[i] = total * scale
    for i in range(size - 1, -1, -1):
        value = vector[i] / matrix[i, i]
        vector[i] = value
        for k in range(i):
            vector[k] -= matrix[i, k] * value
    return smallest / largest


def principal_axes(matrix: Floats, count: int) -> tuple[Floats, float]:
    """Up to ``count`` leading right singular vectors, as columns, and their share of the sum of squares."""
    tall = matrix.shape[0] >= matrix.shape[1]
    eigenvalues, vectors = np.linalg.eigh(matrix.T @ matrix if tall else matrix @ matrix.T)
    kept = np.flatnonzero(eigenvalues > 1e-14 * eigenvalues[-1])[::-1][:count]
    axes = vectors[:, kept] if tall else matrix.T @ (vectors[:, kept] / np.sqrt(eigenvalues[kept]))
    return np.ascontiguousarray(axes), float(eigenvalues[kept].sum() / max(eigenvalues.sum(), 1e-300))


def symmetric_power(matrix: Floats, power: float) -> Floats:
    """A covariance matrix to a power. Eigenvalues are floored, so twin or constant samples do no harm."""
    eigenvalues, axes = np.linalg.eigh(matrix)
    floor = 1e-11 * eigenvalues[-1] if eigenvalues[-1] > 0 else 1.0
    return (axes * np.maximum(eigenvalues, floor) ** power) @ axes.T
