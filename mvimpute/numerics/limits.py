"""Size limits, checked before the work starts."""

import sys
from pathlib import Path

import psutil

from mvimpute.errors import InputError

MAX_GENES = 2_000_000
MAX_SAMPLES = 20_000

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def available_memory() -> int:
    """Bytes that this process can still take, under the machine's, container's and shell's limits."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            cap = process.rlimit(limit)[0]
            if cap != psutil.RLIM_INFINITY:
                room.append(cap - taken)
        caps = (path.read_text().strip() for path in _CGROUP_LIMITS if path.exists())
        room.extend(int(cap) - used.rss for cap in caps if cap.isdigit())
    return max(min(room), 0)


def check_size(genes: int, samples: int, copies: float) -> None:
    """Refuse a matrix past the limits, or one whose ``copies`` float64 working copies would not fit."""
    shape = f"{genes:,} genes x {samples:,} samples"
    if genes > MAX_GENES or samples > MAX_SAMPLES:
        raise InputError(
            f"{shape} is past the limit of {MAX_GENES:,} genes and {MAX_SAMPLES:,} samples. "
            "Check that the table is not transposed, or split it."
        )
    needed = 8 * genes * samples * copies
    if needed > 5e7 and needed > (free := available_memory()):
        raise InputError(
            f"{shape} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Filter out genes, split the matrix, or allow more memory."
        )
