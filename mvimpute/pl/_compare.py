"""The results of ``tl.compare``."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from mvimpute import slots
from mvimpute.errors import InputError, check_choice
from mvimpute.pl import _style

_ERROR = "Error on hidden values (LRMSE; lower is better)"
_IMPACTS = {
    "blci": "Gene list kept (BLCI, {})",
    "youden": "Classification (Youden, {})",
    "ari": "Clusters kept (ARI, {})",
}


def _ranked(adata: AnnData) -> pd.DataFrame:
    return slots.stored_record(adata, "compare", "mv.tl.compare")["ranking"].dropna(subset="lrmse")


def _kinds(table: pd.DataFrame) -> list[tuple[np.ndarray, dict[str, str]]]:
    """The rows that are best, tied and worse, each with its look."""
    best = table["recommended"].to_numpy(bool)
    tied = table["tied_with_best"].to_numpy(bool) & ~best
    kinds = [
        (best, {"label": "Best", "color": _style.RED, "marker": "D"}),
        (tied, {"label": "Tied with the best", "color": _style.ORANGE, "marker": "s"}),
        (~best & ~tied, {"label": "Others", "color": _style.BLUE, "marker": "o"}),
    ]
    return [(rows, look) for rows, look in kinds if rows.any()]


def _error_axis(ax: Axes, errors: pd.Series) -> None:
    ax.set_xlabel(_ERROR)
    # The naive methods can be so far behind that the good ones would fall on one spot.
    if 0 < 2.5 * errors.min() < errors.max():
        ax.set_xscale("log")
        is_wide = errors.max() > 12 * errors.min()
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_wide else (1, 1.5, 2, 3, 5, 7)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())


def ranking(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Each method's error with its 95% interval, best at the top. Needs ``tl.compare``."""
    table = _ranked(adata)
    ax = _style.axes(ax)
    margin = (table["lrmse_high"] - table["lrmse"]).fillna(0)
    for rows, look in _kinds(table):
        ax.errorbar(
            table["lrmse"][rows], np.flatnonzero(rows), xerr=margin[rows], ls="", ms=5, capsize=2, **look
        )
    ax.set_yticks(range(len(table)), map(_style.plain, table.index), fontsize="small")
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="y", color="#eeeeee")
    _error_axis(ax, table["lrmse"])
    _style.legend_above(ax, 3)
    return ax


def imputed_vs_true(adata: AnnData, method: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Hidden values against what ``method`` (by default the best) put in their place. Needs ``tl.compare``."""
    record = slots.stored_record(adata, "compare", "mv.tl.compare")
    method = record["recommended"] if method is None else method
    examples = record["examples"]
    check_choice("method", method, list(examples["method"].unique()))
    own = examples[examples["method"] == method]
    ax = _style.axes(ax)
    label = f"{len(own):,} hidden values, {_style.plain(method)}"
    ax.plot(own["true"], own["imputed"], "o", color=_style.BLUE, ms=3.5, alpha=0.45, mew=0, label=label)
    ends = own[["true", "imputed"]].min(axis=None), own[["true", "imputed"]].max(axis=None)
    ax.plot(ends, ends, color="#333333", linewidth=0.8, linestyle="--", label="No error")
    value = _style.value_label(record)
    ax.set(xlabel=f"True {value}", ylabel=f"Imputed {value}")
    _style.legend_above(ax)
    return ax


def impact(adata: AnnData, measure: str = "blci_limma", *, ax: Axes | None = None) -> Axes:
    """Each method's error against its downstream ``measure``. Needs ``tl.compare`` with ``groupby``."""
    table = _ranked(adata)
    measures = [name for name in table if name.partition("_")[0] in _IMPACTS]
    if not measures:
        raise InputError("There are no measures of impact yet. Run mv.tl.compare with groupby first.")
    check_choice("measure", measure, measures)
    table = table.dropna(subset=measure)
    family, _, analysis = measure.partition("_")
    ax = _style.axes(ax)
    ax.set_ylabel(_IMPACTS[family].format(analysis.replace("_", " ")))
    if table.empty:
        return _style.say(ax, "Not defined for these data")
    for rows, look in reversed(_kinds(table)):
        ax.plot(table["lrmse"][rows], table[measure][rows], linestyle="", markersize=6, **look)
    _error_axis(ax, table["lrmse"])
    ax.margins(0.12)
    _style.legend_above(ax, 3)
    _style.label_points(ax, zip(table.index, table["lrmse"], table[measure], strict=True))
    return ax
