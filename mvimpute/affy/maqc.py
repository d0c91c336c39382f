"""The MAQC project's array names, and the ANOVA of percent present in Rao et al. 2013."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import special

from mvimpute.errors import InputError
from mvimpute.numerics.types import Floats, Ints

_ARRAY_NAME = re.compile(r"(?:^|[^A-Za-z0-9])[A-Z][A-Z0-9]{2}_(\d+)_([A-D])(\d+)(?![A-Za-z0-9])")


def labels_from_names(names: Iterable[str]) -> pd.DataFrame:
    """Site, pool and replicate from names such as AFX_1_A1. No columns unless every name is like that."""
    index = pd.Index(names)
    found = [match.groups() for name in index if (match := _ARRAY_NAME.search(name))]
    if len(found) < len(index):
        return pd.DataFrame(index=index)
    labels = pd.DataFrame(found, index=index, columns=["site", "pool", "replicate"])
    return labels.astype({"site": int, "pool": "category", "replicate": int})


def anova(response: Floats, factors: Mapping[str, Ints]) -> pd.DataFrame:
    """Main effects, each tested after all the others, so that their order does not matter."""
    indicators = {name: codes[:, None] == np.unique(codes)[1:] for name, codes in factors.items()}

    def residual(without: str | None) -> tuple[int, float]:
        terms = [columns for name, columns in indicators.items() if name != without]
        design = np.column_stack([np.ones(len(response)), *terms])
        coefficients, _, rank, _ = np.linalg.lstsq(design, response)
        return len(response) - int(rank), float(np.sum((response - design @ coefficients) ** 2))

    df, squares = residual(None)
    if df == 0:
        raise InputError("The ANOVA needs more arrays than groups, to measure the error with.")
    table = pd.DataFrame([residual(name) for name in factors], list(factors), ["df", "sum_sq"]) - [
        df,
        squares,
    ]
    table["F"] = (table["sum_sq"] / table["df"]).where(table["df"] > 0) / (squares / df)
    table["pvalue"] = special.fdtrc(table["df"], df, table["F"])
    table.loc["residual"] = [df, squares, np.nan, np.nan]
    return table.astype({"df": int})
