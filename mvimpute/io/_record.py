"""The record beside a written table, which says what the table alone cannot.

It is a stored format: fields may be added, and those here keep their meaning.
"""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvimpute.errors import InputError
from mvimpute.io._companions import companion_path


@dataclass(frozen=True)
class Record:
    """``sizes`` has the bytes of each part written: "table", "samples", "calls" and so on.

    ``var`` and ``obs`` give each annotation column's kind: "number", "bool" or "text".
    """

    sizes: dict[str, int]
    var: dict[str, str]
    obs: dict[str, str]
    var_name: str | None = None
    obs_name: str | None = None
    scale: str | None = None
    imputation: dict[str, Any] | None = None
    format: int = 1

    def save(self, path: Path) -> None:
        text = json.dumps(dataclasses.asdict(self), indent=1, default=_plain)
        path.write_text(text + "\n", encoding="utf-8")

    def describes(self, part: str, path: Path) -> bool:
        """False once the file has been edited or replaced."""
        return path.is_file() and self.sizes.get(part) == path.stat().st_size


def record_path(table: Path) -> Path:
    return companion_path(table, "mvimpute.json")


def load_record(table: Path) -> Record | None:
    path = record_path(table)
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        known: dict[str, Any] = {
            field.name: stored[field.name] for field in dataclasses.fields(Record) if field.name in stored
        }
        known |= {name: dict(stored[name]) for name in ("sizes", "var", "obs")}
        return Record(**known)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it; the table is read without it.") from error


def _plain(value: Any) -> Any:
    for method in ("tolist", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
