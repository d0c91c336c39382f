"""Small seeded Affymetrix chips, written in each file format."""

import gzip
import struct
from dataclasses import dataclass

import numpy as np

PAIRS = 8


@dataclass
class Chip:
    name: str = "Tiny-1"
    columns: int = 48
    rows: int = 48
    seed: int = 0

    def __post_init__(self):
        # Each mismatch lies below its perfect match. The first two rows hold no probe set.
        spots = [
            row * self.columns + column
            for row in range(2, self.rows - 1, 2)
            for column in range(self.columns)
        ]
        sets = len(spots) // PAIRS
        self.pm = np.random.default_rng(self.seed).permutation(spots)[: sets * PAIRS]
        self.mm = self.pm + self.columns
        self.sizes = np.full(sets, PAIRS)
        self.probe_sets = [f"set{index:03}_at" for index in range(sets)]

    def scan(self, seed):
        """Whole numbers, which every format holds exactly. Some pairs tie, and some are saturated."""
        rng = np.random.default_rng(seed)
        sets = np.random.default_rng(self.seed)
        level = np.repeat(2 ** sets.normal(7, 3, len(self.sizes)), PAIRS) * rng.lognormal(
            0, 0.4, len(self.pm)
        )
        cells = (
            60
            + np.arange(self.columns * self.rows) % self.columns
            + rng.gamma(4, 12, self.columns * self.rows)
        )
        cells[self.pm] += level
        cells[self.mm] += 0.3 * level
        tied = rng.random(len(self.pm)) < 0.15
        cells[self.mm[tied]] = cells[self.pm[tied]]
        cells[self.mm[rng.random(len(self.pm)) < 0.02]] = 46_100
        return np.minimum(cells.round(), 65_000)

    def write_cdf(self, path, mismatches=True):
        sets = len(self.sizes)
        lines = ["[CDF]", "Version=GC3.0", "", "[Chip]", f"Name={self.name}", f"Rows={self.rows}"]
        lines += [
            f"Cols={self.columns}",
            f"NumberOfUnits={sets}",
            f"MaxUnit={sets}",
            "NumQCUnits=0",
            "ChipReference=",
            "",
        ]
        kinds = [(self.pm, "TGCA"), (self.mm, "ACGT")][: 1 + mismatches]
        counts = [f"NumAtoms={PAIRS}", f"NumCells={PAIRS * len(kinds)}"]
        header = "X Y PROBE FEAT QUAL EXPOS POS CBASE PBASE TBASE ATOM INDEX CODONIND CODON REGIONTYPE REGION"
        for unit, name in enumerate(self.probe_sets, 1):
            lines += [
                f"[Unit{unit}]",
                "Name=NONE",
                "Direction=1",
                *counts,
                f"UnitNumber={unit}",
                "UnitType=3",
            ]
            lines += ["NumberBlocks=1", "", f"[Unit{unit}_Block1]", f"Name={name}", "BlockNumber=1", *counts]
            lines += [
                "StartPosition=0",
                f"StopPosition={PAIRS - 1}",
                "CellHeader=" + "\t".join(header.split()),
            ]
            probes = [
                (atom, cells[(unit - 1) * PAIRS + atom], base)
                for atom in range(PAIRS)
                for cells, base in kinds
            ]
            for number, (atom, cell, bases) in enumerate(probes, 1):
                y, x = divmod(cell, self.columns)
                target, probe = "ACGT"[atom % 4], bases[atom % 4]
                fields = [
                    x,
                    y,
                    "N",
                    "control",
                    name,
                    atom,
                    13,
                    target,
                    probe,
                    target,
                    atom,
                    cell,
                    -1,
                    -1,
                    99,
                    "",
                ]
                lines.append(f"Cell{number}=" + "\t".join(map(str, fields)))
            lines.append("")
        return _save(path, "\r\n".join(lines).encode())

    def write_cel(self, path, cells, kind="text"):
        return _save(path, getattr(self, f"_{kind}")(cells))

    def _dat_header(self):
        scan = "[0..65000]  scan:CLS=100 RWS=100 XIN=3  YIN=3  VE=17 2.0 01/02/03 04:05:06"
        return f"{scan} \x14 \x14 {self.name}.1sq \x14 \x14 6"

    def _header(self):
        lines = [f"Cols={self.columns}", f"Rows={self.rows}", f"TotalX={self.columns}", f"TotalY={self.rows}"]
        lines += [
            "OffsetX=0",
            "OffsetY=0",
            *(f"GridCorner{corner}=1 1" for corner in ("UL", "UR", "LR", "LL")),
        ]
        lines += ["Axis-invertX=0", "AxisInvertY=0", "swapXY=0", f"DatHeader={self._dat_header()}"]
        return "\n".join([*lines, "Algorithm=Percentile", "AlgorithmParameters=Percentile:75", ""])

    def _text(self, cells):
        lines = [
            "[CEL]",
            "Version=3",
            "",
            "[HEADER]",
            self._header(),
            "[INTENSITY]",
            f"NumberCells={len(cells)}",
        ]
        lines += ["CellHeader=X\tY\tMEAN\tSTDV\tNPIXELS"]
        lines += [
            f"{i % self.columns:3}\t{i // self.columns:3}\t{value:.1f}\t1.0\t 16"
            for i, value in enumerate(cells)
        ]
        for section in ("MASKS", "OUTLIERS", "MODIFIED"):
            lines += ["", f"[{section}]", "NumberCells=0", "CellHeader=X\tY"]
        return "\n".join([*lines, ""]).encode()

    def _xda(self, cells):
        texts = (self._header().encode(), b"Percentile", b"Percentile:75")
        head = struct.pack("<5i", 64, 4, self.rows, self.columns, len(cells))
        head += b"".join(struct.pack("<i", len(text)) + text for text in texts) + struct.pack(
            "<4i", 2, 0, 0, 0
        )
        return head + b"".join(struct.pack("<ffh", value, 1, 16) for value in cells)


def _save(path, content):
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path
