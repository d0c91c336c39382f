"""The methods paragraph of a run's report."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from mvimpute import __version__
from mvimpute.imputers import REGISTRY
from mvimpute.report.wording import count, described, percent, trial

_BROCK = (
    "Brock GN et al. (2008). Which missing value imputation method to use in expression profiles: a "
    "comparative study and two selection schemes. BMC Bioinformatics 9:12."
)
_OH = (
    "Oh S, Kang DD, Brock GN, Tseng GC (2011). Biological impact of missing-value imputation on downstream "
    "analyses of gene expression profiles. Bioinformatics 27:78."
)
_BENJAMINI = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. JRSS B 57:289."
)
_SMYTH = (
    "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3."
)
_TUSHER = (
    "Tusher VG et al. (2001). Significance analysis of microarrays applied to the ionizing radiation "
    "response. PNAS 98:5116."
)
_ADJUSTED = "with p-values adjusted as in Benjamini and Hochberg (1995)"
_TESTS = {
    "limma": (f"limma's moderated t-test (Smyth 2004), {_ADJUSTED}", [_SMYTH, _BENJAMINI]),
    "sam": ("SAM (Tusher et al. 2001)", [_TUSHER]),
    "ttest": (f"Welch's t-test, {_ADJUSTED}", [_BENJAMINI]),
    "student": (f"Student's t-test, {_ADJUSTED}", [_BENJAMINI]),
}

Cited = tuple[str, list[str]]
"""Sentences, and their references."""


def paragraph(adata: AnnData) -> Cited:
    """What was done, for a paper."""
    found = adata.uns["missingness"]
    parts: list[Cited] = [
        (
            f"The data ({count(adata.n_vars, 'gene')}, {count(adata.n_obs, 'sample')}; "
            f"{percent(found['fraction_missing'])} of values missing) were analysed {_scale(found)} with "
            f"mvimpute {__version__}.",
            [],
        )
    ]
    if "compare" in adata.uns:
        parts.append(_comparison(adata))
    if adata.uns.get("imputed", {}).get("n_imputed"):
        parts.append(_imputation(adata))
    if "de" in adata.uns:
        parts.append(_test(adata))
    references = {reference for _, cited in parts for reference in cited if reference}
    return " ".join(text for text, _ in parts), sorted(references)


def _scale(record: Mapping[str, Any]) -> str:
    return {"none": "without transformation", "log2": "after log2 transformation"}.get(
        record["transform"], f"after the transformation asinh(x / {record['cofactor']:.4g}) / ln 2"
    )


def _departures(adata: AnnData, record: Mapping[str, Any]) -> str:
    """How a step differed from the scale already stated, and from the default engine."""
    scale = "" if _scale(record) == _scale(adata.uns["missingness"]) else f", {_scale(record)}"
    return scale + (", using the original R package" if record["engine"] == "r" else "")


def _comparison(adata: AnnData) -> Cited:
    record = adata.uns["compare"]
    said = (
        f"Imputation methods ({', '.join(record['ranking'].index)}) were ranked by self-training "
        f"selection (Brock et al. 2008). {trial(record, *adata.shape)}"
    )
    if "groups" not in record:
        return said, [_BROCK]
    return f"{said} Each method's downstream impact was measured following Oh et al. (2011).", [_BROCK, _OH]


def _imputation(adata: AnnData) -> Cited:
    record = adata.uns["imputed"]
    method, params, limit = record["method"], {**record["params"], "seed": record["seed"]}, ""
    if method == "auto":
        method, slope = "ensemble", params.pop("slope")
        del params["slope_z"]
        params.pop("detection_limit", None)
        if params.pop("corrected"):
            limit = (
                " The estimates were corrected for a detection limit, under which the log odds of a gap "
                f"rise by {slope:.2g} for each unit that a value is lower."
            )
    settings = [
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in params.items()
        if isinstance(value, str | int | float | np.number | np.bool_) and (name != "like_r" or value)
    ]
    citation = REGISTRY[method].citation if method in REGISTRY else ""
    authors = re.match(r".*?\(\d{4}\)", citation)
    source = f"; see {authors[0]}" if authors else ""
    said = f"Missing values were imputed with {described(method)}, with {', '.join(settings)}"
    return f"{said}{_departures(adata, record)}{source}.{limit}", [citation]


def _test(adata: AnnData) -> Cited:
    record = adata.uns["de"]
    params = record["params"]
    is_student = record["method"] == "ttest" and (params["equal_var"] or params.get("pair"))
    test, references = _TESTS["student" if is_student else record["method"]]
    design = f", adjusting for {', '.join(params['covariates'])}" if len(params["covariates"]) else ""
    design += f", paired by {params['pair']}" if params.get("pair") else ""
    said = [
        f"Differential expression between {' and '.join(f'“{name}”' for name in record['groups'])} was "
        f"tested by {test}{design}{_departures(adata, record)}, at a false discovery rate of "
        f"{percent(params['fdr'])}."
    ]
    if "call" in adata.layers and params.get("present") in ("either", "both"):
        where = "at least one group" if params["present"] == "either" else "each group"
        said.append(f"Only genes called present in every replicate of {where} were tested.")
    if params["uncertainty"]:
        said.append(
            "Imputed values were not counted as measurements: effects were re-estimated to allow for their "
            "uncertainty, and residual variances came from the observed values."
            if len(record["groups"]) == 2
            else "Differences between the groups were discounted for the uncertainty of the imputed values."
        )
        said.append(
            "A gene's stability is the share of plausible complete matrices, drawn from the imputation's "
            "error distribution, in which it was significant."
        )
    elif adata.varm["de"]["n_imputed"].to_numpy()[adata.varm["de"]["qvalue"].notna()].any():
        said.append("Imputed values were treated as if they had been measured.")
    return " ".join(said), references
