"""One level of parallelism: our threads over fixed blocks, with BLAS single-threaded beneath.

Blocks never depend on the number of threads, so results do not either. The number of threads is
the one BLAS was allowed, so OMP_NUM_THREADS, threadpoolctl and joblib's workers all set it.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it.
from threadpoolctl import LibController, ThreadpoolController

from mvimpute.numerics.progress import progress

Result = TypeVar("Result")

_lock = threading.Lock()
_worker = threading.local()
_holders = 0
_allowed: list[int] = []


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=False):
        # From 3.8, threadpoolctl's public setter ignores every thread but the first that called it.
        getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had. The limit is process-wide, hence the count."""
    global _holders, _allowed
    with _lock:
        if _holders == 0:
            _allowed = [library.num_threads for library in _libraries()]
        _holders += 1
        _set_threads(repeat(1))
    try:
        yield min(_allowed, default=os.cpu_count() or 1)
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _set_threads(_allowed)


def _mark_worker() -> None:
    _worker.inside = True
    _set_threads(repeat(1))  # Builds on OpenMP keep a limit for each thread.


def map_blocks(
    work: Callable[[int, int], Result], total: int, block: int, label: str | None = None
) -> list[Result]:
    """Call ``work(start, stop)`` over ``range(total)`` in blocks; results come back in order.

    With a ``label``, long work shows the time left.
    """
    starts = range(0, total, block)

    def run(start: int) -> Result:
        return work(start, min(start + block, total))

    def collect(results: Iterator[Result]) -> list[Result]:
        return list(progress(results, label, total=len(starts)) if label else results)

    with serial_blas() as threads:
        if min(threads, len(starts)) <= 1 or getattr(_worker, "inside", False):
            return collect(map(run, starts))
        pool = ThreadPoolExecutor(threads, initializer=_mark_worker)
        try:
            # NumPy keeps its error settings in the context, which threads do not inherit.
            context = contextvars.copy_context()
            return collect(pool.map(lambda start: context.copy().run(run, start), starts))
        finally:
            pool.shutdown(cancel_futures=True)
