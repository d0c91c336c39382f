"""The files that lie beside a table and belong to it."""

from pathlib import Path

MASK, SD = "imputed_mask", "imputed_sd"
_COMPRESSIONS = (".gz", ".bz2", ".zst")


def ending(path: Path) -> str:
    """The ending that names the format, in lower case and without that of a compression."""
    return _uncompressed(path).suffix.lower()


def companion_path(path: Path, name: str) -> Path:
    """A file of this table's own: ``a.NAME`` for ``a.tsv``, and ``a.csv.NAME`` for ``a.csv``."""
    return path.with_name(f"{path.stem if path.suffix == '.tsv' else path.name}.{name}")


def part_path(path: Path, part: str) -> Path:
    """Where ``write`` puts a part of the table. Beside a compressed or binary table, matrices are gzipped."""
    is_packed = part != "samples" and path.suffix.lower() in (".gz", ".parquet")
    return companion_path(path, f"{part}.tsv.gz" if is_packed else f"{part}.tsv")


def companions_of(path: Path) -> dict[str, Path]:
    """The sample sheet, calls and detection p-values that lie beside ``path``."""
    stems = [companion_path(path, "").name, f"{_uncompressed(path).stem}."]
    found: dict[str, Path] = {}
    for part in ("samples", "calls", "detection_p"):
        for name in (f"{stem}{part}{suffix}" for stem in stems for suffix in (".tsv", ".tsv.gz")):
            if (candidate := path.with_name(name)).is_file():
                found.setdefault(part, candidate)
    return found


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path
