"""What the caller and the companion files say about how to read a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mvimpute.io._record import Record


@dataclass(frozen=True)
class Options:
    """The arguments of ``read``, the record of a file that we wrote, and the sample sheet's say."""

    samples_in_rows: bool = False
    annotation: Sequence[str] = ()
    columns: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    table: str | None = None
    encoding: str = "utf-8"
    record: Record | None = None
    in_sample_sheet: Callable[[str], bool] = lambda name: False
