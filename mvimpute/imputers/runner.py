"""Runs any imputer, and keeps the promises that they all make."""

from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import numpy as np

from mvimpute.errors import InputError, check_choice, name_some
from mvimpute.imputers.base import Estimates
from mvimpute.imputers.registry import REGISTRY
from mvimpute.numerics.incomplete import Incomplete
from mvimpute.numerics.limits import check_size
from mvimpute.numerics.threads import serial_blas
from mvimpute.numerics.types import Floats, Seed


@dataclass(frozen=True)
class Fit:
    """A filled matrix, genes x samples. Genes and samples with nothing observed stay NaN."""

    values: Floats
    sd: Floats | None
    """Each filled value's standard deviation, and 0 elsewhere."""
    params: dict[str, Any]
    fallbacks: dict[str, int]


def impute(
    values: Floats,
    method: str = "auto",
    *,
    sd: bool = False,
    engine: str = "python",
    rng: Seed = 0,
    **params: Any,
) -> Fit:
    """Fill the NaNs of a genes x samples matrix, on the scale it has."""
    check_parameters(method, params)
    params = REGISTRY[method].parameters | params
    values = np.asarray(values, dtype=np.float64)
    missing = np.isnan(values)
    check_size(*values.shape, copies=4 + 20 * np.count_nonzero(missing) / max(missing.size, 1))
    genes, samples = ~missing.all(axis=1), ~missing.all(axis=0)
    whole = genes.all() and samples.all()
    data = Incomplete(values if whole else values[np.ix_(genes, samples)])
    if not data.cells.size:
        return Fit(values.copy(), None, params, {})

    estimates = _estimate(data, method, params, np.random.default_rng(rng))
    cells = data.cells if whole else np.flatnonzero(missing & genes[:, None] & samples)
    filled, sd = values.copy(), None
    filled.ravel()[cells] = estimates.values
    if estimates.sd is not None:
        sd = np.zeros(values.shape)
        sd.ravel()[cells] = estimates.sd
    return Fit(filled, sd, params | estimates.resolved, estimates.fallbacks)


def check_parameters(method: str, params: dict[str, Any]) -> None:
    """Refuse an unknown method or parameter, and a value that its annotation rules out."""
    check_choice("method", method, REGISTRY)
    for name, value in params.items():
        if name not in REGISTRY[method].parameters:
            known = name_some(REGISTRY[method].parameters) or "none"
            raise InputError(f"{method!r} has no parameter {name!r}. Its parameters: {known}.")
        kind = REGISTRY[method].signature[name].annotation
        if get_origin(kind) is Literal:
            check_choice(name, value, get_args(kind))
        elif kind is bool and not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}.")
        elif kind is int or (kind == int | None and value is not None):
            if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
                raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")


def _estimate(data: Incomplete, method: str, params: dict[str, Any], rng: np.random.Generator) -> Estimates:
    """The method's estimates, with the gene's mean wherever it gave none or a wild one."""
    seed = {"rng": rng} if "rng" in REGISTRY[method].signature else {}
    # Undefined results become NaN, and are counted below.
    with serial_blas(), np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        raw = REGISTRY[method].function(data, **params, **seed)
    lowest, highest = np.fmin.reduce(data.values, axis=None), np.fmax.reduce(data.values, axis=None)
    # Wild is this many ranges beyond the data's own. To equal R takes more patience.
    margin = (3 if params.get("like_r") else 0.5) * (highest - lowest) + 1e-9 * abs(highest)
    undefined = ~np.isfinite(raw.values)
    wild = ~undefined & ((raw.values < lowest - margin) | (raw.values > highest + margin))
    values = np.where(undefined | wild, data.row_means[data.rows], raw.values)
    counts = raw.fallbacks | {"gene_mean": int(undefined.sum()), "wild_to_gene_mean": int(wild.sum())}
    return Estimates(values, raw.sd, raw.resolved, {rule: count for rule, count in counts.items() if count})
