"""The bundled example."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData

LEUKEMIA = Path(__file__).with_name("leukemia.tsv.gz")


def leukemia() -> "AnnData":
    """79 B-cell leukaemias x their 2,000 most variable probe sets, with 5% of the values removed at random.

    The values are log2 RMA intensities. ``obs["class"]`` is "BCR/ABL" (37 samples) or "NEG" (42).
    The data are those of Chiaretti et al. (2004), Blood 103:2771, from Xiaochun Li's Bioconductor
    package ALL, under the Artistic License 2.0.
    """
    from mvimpute.io import read

    return read(LEUKEMIA)
