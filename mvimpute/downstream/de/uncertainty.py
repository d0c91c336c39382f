"""Testing filled values without mistaking them for measurements.

An imputer does not know the groups. It repeats part of a gene's chance difference between them (an
echo, which makes false positives) and loses part of a true one. So the effect is estimated afresh:

1. A Gaussian model, in which each gene has a free coefficient for every term of the design, predicts the
   gaps. That effect is unbiased, and more precise than the observed values' own where samples covary.
2. What the imputer's fill says beyond that, its echo removed, is added with a weight that falls as the
   fill gets noisier.
3. The residual variance and degrees of freedom come from the observed values alone.

The result is a matrix on which any plain test gives that statistic.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mvimpute.downstream.de.linear import GeneFits, fit_linear
from mvimpute.numerics.error_bars import draw_errors
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.normal_fit import HEAVY_TAILS, fit_normal
from mvimpute.numerics.progress import progress
from mvimpute.numerics.threads import serial_blas
from mvimpute.numerics.types import Bools, Floats, Ints

# Genes below this |t| stand in for null genes in measuring the echo and the fill's noise.
_QUIET = 2.5
# A fill whose noise is below this share of a measurement's gets full weight.
_TRUSTED_NOISE = 0.05
_PRIOR_DF = 4


class Adjusted(NamedTuple):
    values: Floats
    effect: Floats


class _Design:
    """The design matrix, whose last column is the group."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        others, group = matrix[:, :-1], matrix[:, -1]
        self.direction = group - others @ np.linalg.lstsq(others, group)[0]
        self.unscaled_variance = 1 / float(self.direction @ self.direction)
        self.contrast = self.direction * self.unscaled_variance
        left, singular, _ = np.linalg.svd(
            matrix / np.linalg.norm(matrix, axis=0).clip(1e-300), full_matrices=False
        )
        self.basis = left[:, singular > 1e-9]


def adjust(
    values: Floats, sd: Floats, filled: Bools, design_matrix: Floats, *, keep_complete: bool, trust_fill: bool
) -> Adjusted:
    """The matrix to test in place of ``values``, and each gene's effect. Genes without a fill are unchanged.

    It has gaps at the filled cells, unless ``keep_complete``. ``trust_fill`` gives the fill full weight,
    for when the gaps themselves are evidence, as under a detection limit.
    """
    with serial_blas(), np.errstate(divide="ignore", invalid="ignore"):
        design, observed = _Design(design_matrix), np.where(filled, np.nan, values)
        own, whole = fit_linear(observed, design.matrix), fit_linear(values, design.matrix)
        variance = _steadied(own.variance, own.df)
        effect, unscaled = _model_effect(observed, own, design)
        share: Floats = np.dot(filled, design.contrast * design.direction)
        extra, extra_unscaled = _beyond_echo(whole.effect, effect, unscaled, share, variance)
        weight = (
            1.0
            if trust_fill
            else _TRUSTED_NOISE / max(extra_unscaled / design.unscaled_variance, _TRUSTED_NOISE)
        )
        effect = effect + weight * extra
        standardized = effect / np.sqrt(unscaled + weight**2 * share * extra_unscaled)

        # A group with nothing observed leaves only the fill, which counts as Rubin's rules have it.
        blind = np.isnan(own.effect)
        spread = np.where(own.df > 0, own.variance, variance)
        doubt = np.sqrt(design.unscaled_variance + (sd**2 @ design.contrast**2) / spread)
        effect, standardized = (
            np.where(blind, whole.effect, effect),
            np.where(blind, whole.effect / doubt, standardized),
        )

        adjusted, changed = values.copy(), filled.any(axis=1) & np.isfinite(standardized)
        rows = changed & (blind | keep_complete) & ~np.isnan(values).any(axis=1)
        residuals = values[rows] - values[rows] @ design.basis @ design.basis.T
        stretch = np.nan_to_num(np.sqrt(spread / whole.variance)[rows], nan=1, posinf=1)
        target = standardized * np.sqrt(design.unscaled_variance)
        adjusted[rows] += (stretch[:, None] - 1) * residuals + np.outer(
            (target - whole.effect)[rows], design.direction
        )
        rows = changed & ~rows
        adjusted[rows] = observed[rows] + np.outer(
            (standardized * own.unscaled_se - own.effect)[rows], design.direction
        )
    return Adjusted(adjusted, np.where(changed, effect, whole.effect))


def shrink_group_means(values: Floats, sd: Floats, groups: Ints) -> Floats:
    """For a test among several groups: their differences discounted as if the echo were complete."""
    means = np.column_stack([values[:, groups == group].mean(axis=1) for group in range(groups.max() + 1)])[
        :, groups
    ]
    within, unseen = (values - means).var(axis=1), 2 * np.mean(sd**2, axis=1)
    kept = np.sqrt(np.divide(within, within + unseen, out=np.ones_like(within), where=unseen > 0))
    return values - (1 - kept[:, None]) * (means - values.mean(axis=1, keepdims=True))


def _steadied(variance: Floats, df: Floats) -> Floats:
    """Each value drawn towards the typical one, the more so the fewer its degrees of freedom."""
    known = (df > 0) & np.isfinite(variance)
    typical = np.median(variance[known]) if known.any() else 1.0
    return (np.where(known, df * variance, 0) + _PRIOR_DF * typical) / (np.where(known, df, 0) + _PRIOR_DF)


def _model_effect(observed: Floats, own: GeneFits, design: _Design) -> tuple[Floats, Floats]:
    """Step 1: the effect, and its variance in units of the gene's own."""
    usable, samples = ~np.isnan(own.effect), ~np.isnan(observed).all(axis=0)
    if usable.sum() < 3 * observed.shape[1] or not samples.all() or not np.isnan(observed[usable]).any():
        return own.effect, own.unscaled_se**2
    data = Incomplete(observed[usable])
    fit = fit_normal(data, df=HEAVY_TAILS, max_iter=10).with_free(design.basis)
    residuals, precision = fit.residuals, fit.precision
    # The share of a value's variance that the other samples leave open. A model flatters its own genes.
    open_share = np.full(len(observed), np.nan)
    scale = np.vecdot(residuals @ precision, residuals) / own.df[usable]
    open_share[usable] = (
        scale
        * np.mean((1 - np.vecdot(design.basis, design.basis)) / np.diag(precision))
        / own.variance[usable]
    )
    open_share = np.minimum(_steadied(open_share, own.df) / (1 - data.n_columns / data.n_rows) ** 2, 1)
    effect = own.effect.copy()
    effect[usable] = (residuals + fit.mean) @ design.contrast
    return effect, design.unscaled_variance + open_share * (own.unscaled_se**2 - design.unscaled_variance)


def _beyond_echo(
    filled_effect: Floats, effect: Floats, unscaled: Floats, share: Floats, variance: Floats
) -> tuple[Floats, float]:
    """Step 2: the part of the fill's effect that ``effect`` does not explain, and its variance per share."""
    from_fill, expected = filled_effect - (1 - share) * effect, share * effect
    quiet = (share > 0) & (effect**2 < _QUIET**2 * unscaled * variance)
    if quiet.sum() < 30:
        return np.zeros_like(effect), 0.0
    weights = 1 / (share * variance)[quiet]
    echo = np.sum(weights * (from_fill * expected)[quiet]) / np.sum(weights * expected[quiet] ** 2)
    extra = from_fill - echo * expected
    return extra, float(np.mean(weights * extra[quiet] ** 2))


def stability(
    centers: Floats, sd: Floats, call: Callable[[Floats], Bools], draws: int, rng: np.random.Generator
) -> Floats:
    """The share of plausible complete matrices in which ``call`` picks each gene."""
    cells, drawn, called = np.flatnonzero(sd), centers.copy(), np.zeros(len(centers))
    means, spreads = centers.take(cells), sd.take(cells)
    for _ in progress(range(draws), "Stability"):
        drawn.ravel()[cells] = means + draw_errors(spreads, rng)
        called += call(drawn)
    return called / draws
