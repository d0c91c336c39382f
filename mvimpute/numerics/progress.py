"""Progress bars, shown only on a terminal or in a notebook, and only once work proves long."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    return tqdm(items, desc=label, total=total, delay=1.5, leave=False, disable=None, bar_format=layout)
