"""Which columns of a table are data, and which are annotation."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from mvimpute.errors import InputError, name_some, warn
from mvimpute.io._cells import matching, number_like, without_gaps
from mvimpute.io._grid import Block, heads_names
from mvimpute.io._options import Options
from mvimpute.numerics.types import Bools

# Headings are matched in lower case, with one space for each run of punctuation.
_ANNOTATION = re.compile(
    r"entrez.*|(.* )?(gene|protein|probe|tax|taxonomy|ncbi|hgnc|array address) ?ids?|ids?|gweight|gorder"
    r"|chr|chrom|chromosome|strand|descriptions?|(gene |protein )?(names?|symbols?)|genes?|notes?|comments?"
    r"|(.* )?(p ?val(ue)?|q ?val(ue)?|padj|fdr)|log2? ?(fc|fold ?change)|fold change|basemean|aveexpr|score"
    r"|mean|average|median|sd|stdev|total|sum|gc( content)?|mol weight.*|mw( kda)?|(sequence )?coverage"
    r"|m z|retention time"
)
_COUNTED_ANNOTATION = re.compile(
    r"(gene |transcript |sequence )?(start|end|stop|length)( bp)?|pos|position|mapinfo|index|row|rank|charge"
    r"|(.* )?(peptides|psms)|n (proteotypic )?sequences"
)


class Profile:
    """Counts, for each column, of what the first block holds."""

    def __init__(self, block: Block, missing: Sequence[str]) -> None:
        self.header = block.header
        shape = len(block.lines), len(block.header)
        cells = without_gaps(block.cells, missing).fill_null("")
        filled = pc.not_equal(cells, "").to_numpy(zero_copy_only=False).reshape(shape)
        numbers = number_like(cells).reshape(shape)
        self.is_empty = ~filled.any(axis=0)
        self.is_numeric = (numbers == filled).all(axis=0) & ~self.is_empty
        self.is_whole = (numbers & matching(cells, r"[.,eEiI]").reshape(shape)).sum(axis=0) == 0
        self.is_text = ~numbers.any(axis=0) & ~self.is_empty
        # Stray text in a sample repeats a few words, such as "n.d.", and must end in an error.
        mixed = np.flatnonzero(~(self.is_empty | self.is_numeric | self.is_text))
        codes = (
            block.take(mixed.tolist()).dictionary_encode().indices.to_numpy().reshape(shape[0], len(mixed))
        )
        words = _distinct(codes, (filled & ~numbers)[:, mixed])
        self.is_text[mixed] = words > np.maximum(_distinct(codes, numbers[:, mixed]), 2)
        self._cells, self._numbers = cells, numbers

    def digits(self) -> np.ndarray:
        """How many digits each number has before its decimal mark; 0 for other cells."""
        ends = pc.find_substring_regex(pc.utf8_ltrim(self._cells, "-+"), "[^0-9]|$").to_numpy()
        return np.where(self._numbers, np.maximum(ends, 1).reshape(self._numbers.shape), 0)


def _distinct(codes: np.ndarray, chosen: Bools) -> np.ndarray:
    ordered = np.sort(np.where(chosen, codes, -1), axis=0)
    return (np.diff(ordered, axis=0, prepend=-1) != 0).sum(axis=0)


def name_column(profile: Profile, options: Options) -> int | None:
    """The first column in use. If that holds measurements, a later one headed as names, or none."""
    header = profile.header
    first = next((column for column, name in enumerate(header) if name or not profile.is_empty[column]), 0)
    heading = header[first]
    if heads_names(heading) or not profile.is_numeric[first] or is_annotation_heading(heading, True):
        return first
    has_words = ~profile.is_numeric & ~profile.is_empty
    later = [column for column in np.flatnonzero(has_words).tolist() if heads_names(header[column])]
    is_measured = not profile.is_whole[first] or options.in_sample_sheet(heading)
    if later and (is_measured or not has_words[first + 1]):
        return later[-1]
    return None if is_measured else first


def chosen_columns(header: Sequence[str], patterns: Sequence[str]) -> set[int]:
    """The columns with these names, or that match them as patterns."""
    chosen: set[int] = set()
    for pattern in patterns:
        found = [column for column, name in enumerate(header) if name == pattern]
        found = found or [column for column, name in enumerate(header) if fnmatchcase(name, pattern)]
        if not found:
            raise InputError(f"there is no column {pattern!r}. Columns: {name_some(header, most=30)}.")
        chosen.update(found)
    return chosen


def narrowed(header: Sequence[str], data: Sequence[int], options: Options) -> list[int]:
    """``data``, or the columns that the caller chose, less those that the caller calls annotation."""
    chosen = chosen_columns(header, options.columns) if options.columns else set(data)
    return sorted(chosen - chosen_columns(header, options.annotation))


def is_annotation_heading(heading: str, is_whole: bool) -> bool:
    words = re.sub(r"[\W_]+", " ", heading[:200].lower()).strip()
    return bool(_ANNOTATION.fullmatch(words) or (is_whole and _COUNTED_ANNOTATION.fullmatch(words)))


def data_columns(profile: Profile, names: int | None, options: Options) -> list[int]:
    """The columns that hold measurements."""
    header = profile.header
    data = []
    for column, heading in enumerate(header):
        if column == names or not heading:
            continue
        if options.samples_in_rows:
            is_data = not profile.is_text[column]
        elif profile.is_text[column]:
            is_data = False
        else:
            is_data = options.in_sample_sheet(heading) or not is_annotation_heading(
                heading, profile.is_whole[column]
            )
        if is_data:
            data.append(column)
    unnamed = [c for c, name in enumerate(header) if not name and c != names and profile.is_numeric[c]]
    if unnamed:
        raise InputError(f"column {unnamed[0] + 1} holds numbers, and has no name in the header.")
    data = narrowed(header, data, options)
    if options.columns or options.samples_in_rows:
        return data
    identifiers = [c for c in _identifiers(profile, data) if not options.in_sample_sheet(header[c])]
    if identifiers:
        warn(
            f"Taken as annotation, being whole numbers far larger than any sample's: "
            f"{name_some(header[c] for c in identifiers)}. To keep them, name the samples with --columns."
        )
    return [column for column in data if column not in identifiers]


def _identifiers(profile: Profile, data: list[int]) -> list[int]:
    """Columns of whole numbers that dwarf the fractional columns beside them."""
    fractional = [column for column in data if not profile.is_whole[column]]
    whole = [column for column in data if profile.is_whole[column]]
    if not 0 < len(whole) < len(fractional):
        return []
    digits = profile.digits()
    most = digits[:, fractional].max()
    return [column for column in whole if np.median(digits[:, column]) > most]


def check_is_header(profile: Profile, data: list[int], options: Options) -> None:
    """Refuse a first row that is data: taking it for the header would lose a gene."""
    headings = [profile.header[column].replace(",", ".") for column in data]
    if heads_names(profile.header[0]) or any(options.in_sample_sheet(profile.header[c]) for c in data):
        return
    try:
        numbers = [float(heading) for heading in headings if heading != "NA"]
    except ValueError:
        return
    is_series = len(numbers) > 1 and all(0 <= a < b and b * 4 % 1 == 0 for a, b in pairwise(numbers))
    if not is_series and (profile.is_whole[data].all() or any(number % 1 for number in numbers)):
        raise InputError(
            f"the first row holds numbers ({name_some(headings, most=3)}), not the samples' names. "
            "Add a header row; if this is the header, write 'gene' in its first cell."
        )
