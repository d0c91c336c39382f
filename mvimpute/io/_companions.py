"""The files that lie beside a table and belong to it."""

from pathlib import Path

COMPRESSIONS = (".gz", ".bz2", ".zst")
PARTS = ("samples", "calls", "detection_p")


def ending(path: Path) -> str:
    """The ending that names the format, in lower case and without that of a compression."""
    return _uncompressed(path).suffix.lower()


def companion_path(path: Path, part: str) -> Path:
    """Where a table's own companion lies: ``a.PART`` for ``a.tsv``, and ``a.csv.PART`` for ``a.csv``."""
    plain = _uncompressed(path)
    return path.with_name(f"{plain.stem if ending(path) == '.tsv' else plain.name}.{part}")


def companions_of(path: Path) -> dict[str, Path]:
    """The sample sheet, calls and detection p-values that lie beside ``path``."""
    found = {}
    for part in PARTS:
        for name in (f"{part}.tsv", f"{part}.tsv.gz"):
            for candidate in (companion_path(path, name), path.with_name(f"{_uncompressed(path).stem}.{name}")):
                if part not in found and candidate.is_file():
                    found[part] = candidate
    return found


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
