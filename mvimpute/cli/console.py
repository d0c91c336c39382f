"""Tables on the terminal."""

import shutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def print_table(table: "pd.DataFrame") -> None:
    """Print the columns of ``table``, without its index. Text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, column in table.items():
        justify_right = column.dtype.kind in "fiu"
        shown.add_column(str(name), justify="right" if justify_right else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(*map(_cell, row))
    Console(
        markup=False, highlight=False, emoji=False, width=shutil.get_terminal_size((120, 24)).columns
    ).print(shown)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.4g}"
    return str(value)
