"""Whether a data set has two classes to compare, from its sample sheet."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from mvimpute import slots
from mvimpute.errors import check_choice, name_some
from mvimpute.numerics.types import Bools

_CLASS_COLUMNS = ("class", "group", "condition")
_CONTROLS = ("normal", "control", "ctrl", "healthy")


@dataclass(frozen=True)
class Classes:
    """The samples to keep, which of those are in the second class (None without two classes), and why."""

    kept: Bools
    second: Bools | None
    reason: str


def find_classes(adata: AnnData, columns: list[str], reference: str | None) -> Classes:
    """Two classes if the labels have two values, or if a reference or a control stands against the rest.

    Without ``columns``, the labels are in a column with a usual name, or else in the first.
    """
    everyone = np.ones(adata.n_obs, dtype=bool)
    usual = [name for name in adata.obs if str(name).lower() in _CLASS_COLUMNS]
    columns = columns or (usual or list(adata.obs))[:1]
    if not columns:
        return Classes(everyone, None, "the samples have no labels")
    labels, column = slots.group_labels(adata, columns), name_some(columns)
    levels = list(labels.categories)
    if reference is not None:
        check_choice(f"class of {column}:", str(reference), levels)
    else:
        controls = [level for level in levels if level.lower() in _CONTROLS]
        if len(controls) != 1 and len(levels) != 2:
            remedy = "name another column with --groupby, or one class with --reference"
            return Classes(
                everyone, None, f"{column} has {len(levels)} values, not two; to compare classes, {remedy}"
            )
        reference = (controls or levels)[0]
    kept = labels.codes >= 0
    second = labels.codes[kept] != levels.index(str(reference))
    others = name_some(level for level in levels if level != str(reference))
    reason = f"{column}: {np.sum(~second)} {str(reference)!r} against {second.sum()} {others}"
    if min(second.sum(), np.sum(~second)) < 2:
        return Classes(everyone, None, f"{reason} is too few to compare")
    unlabelled = f"; {np.sum(~kept)} unlabelled left out" if not kept.all() else ""
    return Classes(kept, second, reason + unlabelled)
