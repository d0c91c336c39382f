"""A checked set of CEL files of one chip type, and MAS 5.0 over it in either engine."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

import r_bridge
from mvimpute.affy.detection import TAU, detection_pvalues
from mvimpute.affy.integrity import whole_cel
from mvimpute.affy.layout import load_layout, wrong_chip, wrong_size
from mvimpute.affy.signal import TARGET, SignalModel
from mvimpute.errors import InputError, name_some
from mvimpute.numerics.progress import progress
from mvimpute.numerics.threads import map_blocks
from mvimpute.numerics.types import Floats
from r_bridge import ChipLayout

_ARRAYS_IN_R_AT_ONCE = 4


@dataclass(frozen=True)
class CelBatch:
    paths: Sequence[Path]
    chip: str
    shape: tuple[int, ...]
    layout: ChipLayout

    def signal_model(self) -> SignalModel:
        return SignalModel(self.layout.pm, self.layout.mm, self.layout.sizes, self.shape[0])

    def pvalues(self, intensities: Floats, tau: float = TAU) -> Floats:
        return detection_pvalues(
            intensities[self.layout.pm], intensities[self.layout.mm], self.layout.sizes, tau
        )

    def mas5(self, engine: str = "python", target: float = TARGET, tau: float = TAU) -> tuple[Floats, Floats]:
        """Signal and detection p-values, probe sets x arrays. Only a few arrays are in memory at a time."""
        model = self.signal_model()
        signal, pvalues = np.empty((2, len(self.layout.sizes), len(self.paths)))

        def process(array: int, _stop: int) -> None:
            intensities = read_intensities(self.paths[array])
            signal[:, array], pvalues[:, array] = (
                model.signal(intensities, target),
                self.pvalues(intensities, tau),
            )

        if engine == "python":
            map_blocks(process, len(self.paths), 1, "MAS5")
        else:
            for start in progress(range(0, len(self.paths), _ARRAYS_IN_R_AT_ONCE), "MAS5 in R"):
                part = slice(start, start + _ARRAYS_IN_R_AT_ONCE)
                for path in self.paths[part]:
                    read_intensities(path)  # ReadAffy would pass over a damaged line.
                with _naming(*self.paths[part]):
                    found = r_bridge.mas5(self.paths[part], self.layout, target=target, tau=tau)
                signal[:, part], pvalues[:, part] = found.signal, found.pvalues
        if flat := list(compress(self.paths, np.isnan(signal).sum(axis=0))):
            raise InputError(
                f"MAS5 is undefined for {name_some(flat)}: the background has no noise. Is the scan blank?"
            )
        return signal, pvalues


def open_batch(
    paths: Sequence[Path], cdf: str | os.PathLike[str] | None, check_chip: bool = True
) -> CelBatch:
    """Check the files and the layout against each other, before the long work starts."""
    problems = [
        problem
        for problem in map_blocks(lambda i, _: _problem(paths[i]), len(paths), 1, "Checking")
        if problem
    ]
    if problems:
        raise InputError("\n".join(problems))
    by_chip = defaultdict(list)
    for path in paths:
        with _naming(path):
            by_chip[r_bridge.cel_header(path)].append(path.name)
    if len(by_chip) > 1:
        kinds = "; ".join(f"{_describe(*kind)}: {name_some(names)}" for kind, names in by_chip.items())
        raise InputError(f"The CEL files are of different chip types. Read each type by itself. {kinds}.")
    (((chip, shape), names),) = by_chip.items()
    files = name_some(names, most=4)
    if shape[0] != shape[1]:
        # makecdfenv numbers the cells of other chips wrongly.
        raise InputError(
            f"MAS5 needs a square chip with mismatch probes, and {files} are {_describe(chip, shape)}. "
            "Summarise them by another method, such as RMA."
        )
    layout = load_layout(cdf, chip)
    source = layout.name if cdf is None else os.fspath(cdf)
    mismatch = (
        f"{source} is the wrong CDF for {files}: the arrays are {_describe(chip, shape)}, "
        f"and it describes {_describe(layout.name or 'another chip', layout.shape)}."
    )
    if wrong_size(layout, shape):
        raise InputError(mismatch)
    if lacking := np.count_nonzero((layout.mm < 0) | (layout.pm < 0)):
        raise InputError(
            f"MAS5 needs a mismatch probe for every perfect match, and in {source} {lacking:,} of "
            f"{len(layout.pm):,} have none. Summarise {files} by another method, such as RMA."
        )
    if check_chip and wrong_chip(layout, source, chip, read_intensities(paths[0])):
        raise InputError(
            f"{mismatch} If it is a custom layout of this chip, pass check_chip=False (--no-check-chip)."
        )
    return CelBatch(paths, chip, shape, layout)


def read_intensities(path: Path) -> Floats:
    with _naming(path):
        intensities = r_bridge.cel_intensities(path)
    if not np.isfinite(intensities).all():
        raise InputError(f"{path} is damaged: some of its intensities are not numbers.")
    return intensities


def _problem(path: Path) -> str:
    try:
        whole_cel(path)
    except InputError as error:
        return str(error)
    return ""


def _describe(chip: str, shape: tuple[int, ...]) -> str:
    return f"{chip} ({shape[0]} x {shape[1]} cells)" if shape else chip


@contextmanager
def _naming(*paths: Path) -> Iterator[None]:
    try:
        yield
    except r_bridge.RError as error:
        raise r_bridge.RError(f"Cannot process {name_some(paths)}. {error}") from error
