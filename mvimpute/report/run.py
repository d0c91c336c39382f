"""The report of ``mvimpute run``: whatever diagnose, compare, impute and de have left in an AnnData."""

import os
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from mvimpute import get, pl, slots
from mvimpute.pl._de import STABLE, hit_kinds
from mvimpute.report import methods, wording
from mvimpute.report.page import Page, Picture, Section, Table

_VERDICTS = {"measured": "measured", "stable": "stable", "fragile": "doubtful"}
_IMPACTS = {
    "blci_limma": (
        "Gene list kept",
        "How well the list of significant genes survives hiding and filling values; 1 is unchanged.",
    ),
    "youden_knn": (
        "Classification",
        "How well the groups can be told apart after filling; 1 is without error.",
    ),
    "ari_kmeans_10": (
        "Clusters kept",
        "How well clusters of genes survive hiding and filling; 1 is unchanged.",
    ),
}
_NAME_COLUMNS = (
    "symbol",
    "gene symbol",
    "gene_symbol",
    "gene names",
    "genes",
    "identifier",
    "name",
    "description",
)


def write_report(
    adata: AnnData, path: str | os.PathLike[str], *, source: str = "", command: str = ""
) -> None:
    """Write one self-contained HTML page about the gaps, the method chosen and the results to trust.

    Parameters
    ----------
    adata
        After ``tl.diagnose``. The results of ``tl.compare``, ``pp.impute`` and ``tl.de`` are shown if there.
    path
        The file to write.
    source
        The data's name, for the title.
    command
        The command that repeats the analysis.
    """
    slots.stored_record(adata, "missingness", "mv.tl.diagnose")
    sections = [_gaps(adata)]
    if "compare" in adata.uns:
        sections.append(_comparison(adata))
    if "de" in adata.uns:
        sections.append(_hits(adata))
    paragraph, references = methods.paragraph(adata)
    Page(
        title=f"Missing values in {source}" if source else "Missing values",
        subtitle=f"{wording.count(adata.n_vars, 'gene')}, {wording.count(adata.n_obs, 'sample')}",
        conclusion=wording.conclusion(adata),
        sections=sections,
        methods=[paragraph],
        references=references,
        command=command,
    ).write(path)


def _groupby(adata: AnnData) -> list[str] | None:
    named = adata.uns.get("de", {}).get(
        "groupby", adata.uns.get("compare", {}).get("params", {}).get("groupby")
    )
    return None if named is None else np.atleast_1d(named).tolist()


def _gaps(adata: AnnData) -> Section:
    found, groupby = adata.uns["missingness"], _groupby(adata)
    pictures, tables = [], []

    def draw(plot: partial, caption: str) -> None:
        pictures.append(Picture.draw(lambda ax: plot(ax=ax), caption))

    if found["n_missing"]:
        draw(
            partial(pl.gaps, adata, groupby, layer=found.get("layer")),
            "Where the gaps are. A dark column is a poor sample; a dark foot means that dim genes go "
            "missing.",
        )
        draw(
            partial(pl.gaps_by_intensity, adata),
            "Gaps against intensity. A flat line means that dim and bright genes go missing alike.",
        )
    if "imputed" in adata.layers:
        draw(
            partial(pl.distributions, adata),
            "Observed and imputed values. Under a detection limit, the imputed ones should lie lower."
            if found["n_missing"]
            else "The observed values.",
        )
    if "call" in adata.layers:
        draw(
            partial(pl.percent_present, adata, groupby),
            "The share of genes called present. A sample far below its group may have failed.",
        )
    if "by_group" in found and found["n_missing"]:
        groups = found["by_group"]
        frame = {
            "Group": groups.index,
            "Samples": groups["n_samples"].to_numpy(),
            "Missing (%)": 100 * groups["fraction_missing"].to_numpy(),
            "Genes with no value in the group": groups["n_absent_genes"].to_numpy(),
        }
        tables.append(Table(pd.DataFrame(frame), "Gaps in each group.", most_rows=200))
    return Section("What was missing", wording.gap_details(adata), pictures, tables)


def _comparison(adata: AnnData) -> Section:
    record, ranking = adata.uns["compare"], get.ranking(adata)
    pictures = [
        Picture.draw(
            lambda ax: pl.ranking(adata, ax=ax),
            "Each method's error on the hidden values, with its 95% interval. All saw the same hidden "
            "values, so one can be reliably better than another although their intervals overlap."
            if record["params"]["replicates"] > 1
            else "Each method's error on the hidden values. One trial gives no interval.",
        ),
        Picture.draw(
            lambda ax: pl.imputed_vs_true(adata, ax=ax),
            "What the best method put in place of values that were hidden from it.",
        ),
    ]
    table = pd.DataFrame(
        {
            "Method": ranking.index,
            "Error (LRMSE)": ranking["lrmse"],
            "95% from": ranking["lrmse_low"],
            "95% to": ranking["lrmse_high"],
        }
    )
    for measure, (heading, caption) in _IMPACTS.items():
        if measure in ranking and ranking[measure].notna().any():
            table[heading] = ranking[measure]
            if ranking[measure].nunique() > 1 and len(pictures) < 4:
                pictures.append(Picture.draw(partial(_draw_impact, adata, measure), caption))
    table = table.dropna(axis="columns", how="all")
    notes = ranking["tied_with_best"].map({True: "tied", False: ""})
    table["Seconds"] = ranking["seconds"]
    table["Note"] = notes.mask(ranking["recommended"], "best").mask(ranking["error"] != "", ranking["error"])
    caption = " ".join(
        f"{heading}: {text[0].lower()}{text[1:]}" for heading, text in _IMPACTS.values() if heading in table
    )
    if "groups" in record:
        caption += " These are measured on “{}” and “{}”.".format(*record["groups"])
    return Section(
        "How the methods compare",
        [wording.trial(record, *adata.shape)],
        pictures,
        [Table(table, f"The methods, best first. {caption}")],
    )


def _draw_impact(adata: AnnData, measure: str, ax: Axes) -> None:
    pl.impact(adata, measure, ax=ax)


def _hits(adata: AnnData) -> Section:
    record, table = adata.uns["de"], get.de(adata)
    said, pictures = wording.hit_count(adata), []
    if len(record["groups"]) == 2:
        caption = "Each point is a gene; higher is more significant." + (
            " Orange triangles are hits that might not be hits had nothing been missing."
            if (hit_kinds(table) == "fragile").any()
            else ""
        )
        pictures.append(
            Picture.draw(lambda ax: pl.volcano(adata, n_labels=12, ax=ax), caption, height=4.6, wide=True)
        )
        said += f" A positive fold change means higher in “{record['groups'][1]}”."
    shown = pd.DataFrame({"Gene": table.index})
    for name in [name for wanted in _NAME_COLUMNS for name in adata.var if str(name).lower() == wanted][:1]:
        shown[str(name).capitalize()] = adata.var[name].to_numpy()
    for heading, column in (
        ("Log fold change", "logfc"),
        ("p-value", "pvalue"),
        ("q-value", "qvalue"),
        ("Imputed values", "n_imputed"),
        ("Stability", "stability"),
    ):
        if table[column].notna().any():
            shown[heading] = table[column].to_numpy()
    shown["Verdict"] = hit_kinds(table).map(_VERDICTS).to_numpy()
    shown.loc[wording.on_off_hits(adata), "Verdict"] += ", on/off"
    order = np.lexsort((-table["statistic"].abs(), table["qvalue"]))
    hits = shown.iloc[order[table["significant"].to_numpy()[order]]]
    caption = (
        "The hits, strongest first; click a heading to sort. Stability estimates the chance that the gene "
        "would be a hit had nothing been missing. A measured hit has no imputed value; one with some is "
        f"stable from {STABLE:g}, and doubtful below. On/off: nothing was measured in one group."
    )
    tables = [Table(hits, caption)] if len(hits) else []
    return Section("Which genes differ", [said], pictures, tables)
