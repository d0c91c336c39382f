"""Matching one list of sample names to another."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mvimpute.numerics.types import Ints

_FILE_ENDING = re.compile(r"\.(cel|raw|mzml|mzxml|wiff|dia|d)(\.gz)?$")


def _folded(name: str) -> str:
    return name.strip().casefold()


def without_ending(name: str) -> str:
    """The name in lower case; of an array's or a run's file, without its folder and ending."""
    stem, is_file = _FILE_ENDING.subn("", _folded(name))
    return stem.replace("\\", "/").rpartition("/")[2] if is_file else stem


def _accession(name: str) -> str:
    found = re.match(r"gsm\d+(?=[_.-])", stem := without_ending(name))
    return found.group() if found else stem


KEYS: tuple[Callable[[str], str], ...] = (str, _folded, without_ending, _accession)
"""Ways to compare names, from strict to loose."""


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> Ints:
    """For each wanted name its position among those offered, or -1. Only unambiguous matches count."""
    if list(wanted) == list(offered):
        return np.arange(len(wanted))
    free = {name: position for position, name in enumerate(offered)}
    unmatched, found = set(wanted), {}
    for key in KEYS:
        theirs = _unambiguous(free, key)
        for spelling, name in _unambiguous(unmatched, key).items():
            if spelling in theirs:
                found[name] = free.pop(theirs[spelling])
                unmatched.remove(name)
    return np.array([found.get(name, -1) for name in wanted], dtype=int)


def _unambiguous(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return {spelling: group[0] for spelling, group in groups.items() if len(group) == 1}
