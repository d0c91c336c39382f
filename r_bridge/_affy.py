"""affyio, makecdfenv and affy: CEL files, chip layouts and MAS 5.0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from r_bridge._session import call


class ChipLayout(NamedTuple):
    """Which cells make each probe set. Cells count from 0, row by row; -1 is a probe that is lacking."""

    name: str
    """As the source records it, or ""."""
    shape: tuple[int, ...]
    """Columns and rows, or () where the source does not record them."""
    probe_sets: list[str]
    sizes: NDArray[np.intp]
    """Probe pairs in each set; ``pm`` and ``mm`` hold the sets one after another."""
    pm: NDArray[np.intp]
    mm: NDArray[np.intp]


class Mas5Result(NamedTuple):
    """Probe sets x arrays, in the layout's order."""

    signal: NDArray[np.float64]
    pvalues: NDArray[np.float64]
    calls: NDArray[np.int8]
    """0 absent, 1 marginal, 2 present."""
    calls_seconds: float
    signal_seconds: float


def cel_header(path: Path) -> tuple[str, tuple[int, ...]]:
    """A CEL file's chip type, and its columns and rows."""
    header = call("cel_header", packages=["affyio"], path=path)
    return header["chip"][0], tuple(map(int, header["shape"]))


def cel_intensities(path: Path) -> NDArray[np.float64]:
    """A CEL file's cell intensities, row by row. affyio does not notice every truncated file."""
    return call("cel_intensities", packages=["affyio"], path=path).ravel()


def read_layout(source: Path | str) -> ChipLayout:
    """From an uncompressed CDF file or an .rda file (a Path), or from an installed cdf package (its name).

    Probe sets come sorted by code point, where R's own order depends on the locale.
    """
    if isinstance(source, str):
        found = call("layout_from_package", packages=[source], package=source)
    elif source.suffix.lower() in (".rda", ".rdata"):
        found = call("layout_from_rda", path=source)
    else:
        found = call("layout_from_cdf", packages=["makecdfenv"], path=source)
    names, sizes = np.array(found["probe_sets"]), found["sizes"].astype(np.intp)
    order = np.argsort(names)
    probes = np.argsort(np.repeat(np.argsort(order), sizes), kind="stable")
    pm, mm = (np.nan_to_num(found[kind][probes]).astype(np.intp) - 1 for kind in ("pm", "mm"))
    return ChipLayout(
        found["name"][0], tuple(map(int, found["shape"])), names[order].tolist(), sizes[order], pm, mm
    )


def mas5(paths: Sequence[Path], layout: ChipLayout, *, target: float = 500, tau: float = 0.015) -> Mas5Result:
    """``mas5calls`` and ``mas5`` on ``ReadAffy(paths)``. R holds all the arrays, so pass a few at a time."""
    cells = {"sizes": layout.sizes, "pm": layout.pm + 1, "mm": layout.mm + 1}
    found = call("run_mas5", packages=["affy"], paths=list(paths), target=target, tau=tau, **cells)
    calls = found["calls"].reshape(found["signal"].shape, order="F").astype(np.int8)
    return Mas5Result(found["signal"], found["pvalues"], calls, *found["seconds"])


def detection_pvalues(pm: NDArray[Any], mm: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """``mas5calls`` on intensities (probes x arrays) of consecutive probe sets: sets x arrays."""
    return call("detection_pvalues", packages=["affy"], pm=pm, mm=mm, sizes=sizes)
