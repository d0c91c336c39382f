"""One level of parallelism: our threads over fixed blocks, with BLAS single-threaded beneath.

Blocks never depend on the number of threads, so results do not either. The number of threads is
the one BLAS was allowed, so OMP_NUM_THREADS, threadpoolctl and joblib's workers all set it.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that the controller finds it.
from threadpoolctl import ThreadpoolController

from mvimpute.numerics.progress import progress

Result = TypeVar("Result")

_lock = threading.Lock()
_worker = threading.local()
_holders = 0
_allowed_threads = 1
_limiter: Any = None


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had. The limit is process-wide, hence the count."""
    global _holders, _allowed_threads, _limiter
    with _lock:
        if _holders == 0:
            counts = [library["num_threads"] for library in _blas().info()]
            _allowed_threads = min(counts, default=os.cpu_count() or 1)
            _limiter = _blas().limit(limits=1)
        _holders += 1
    try:
        yield _allowed_threads
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limiter.restore_original_limits()


def _mark_worker() -> None:
    _worker.inside = True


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
            return collect(pool.map(run, starts))
        finally:
            pool.shutdown(cancel_futures=True)
