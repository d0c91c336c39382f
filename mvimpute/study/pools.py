"""Running tasks on this machine."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
from joblib.externals import loky
from joblib.externals.loky.backend import reduction
from threadpoolctl import threadpool_limits

from mvimpute.errors import InputError
from mvimpute.study.dataset import Dataset
from mvimpute.study.design import Design
from mvimpute.study.trial import Bench, Task

Finished = Generator[tuple[Task, dict[str, Any]], None, None]
"""Tasks with their outcomes, as they finish. Closing it stops the work."""

_MOST_RESTARTS = 2
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# Otherwise glibc hands each replicate's arrays back to the system, and faulting them in again costs a tenth.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Workshop:
    """All that a worker needs. It travels once, and each bench is built when first used."""

    def __init__(self, datasets: Sequence[Dataset], design: Design, registered: Mapping[str, Any]) -> None:
        self.datasets = {dataset.name: dataset for dataset in datasets}
        self.design, self.registered = design, registered
        self._benches: dict[str, Bench] = {}

    def only(self, name: str) -> "Workshop":
        return Workshop([self.datasets[name]], self.design, self.registered)

    def bench(self, name: str) -> Bench:
        if name not in self._benches:
            self._benches[name] = Bench(self.datasets[name], self.design, self.registered)
        return self._benches[name]


def in_process(workshop: Workshop, tasks: Sequence[Task]) -> Finished:
    with threadpool_limits(1):
        for task in tasks:
            yield task, workshop.bench(task.dataset).run(task)


def in_processes(workshop: Workshop, tasks: Sequence[Task], workers: int) -> Finished:
    """A pool that loses a process is started again, with the tasks that it had not finished."""
    remaining = dict.fromkeys(tasks)
    # As bytes, so that starting a worker need not wait for its imports.
    packed = bytes(reduction.dumps(workshop))
    restarts = 0
    while remaining:
        pool = loky.ProcessPoolExecutor(
            workers, initializer=_start_worker, initargs=(packed, os.getpid()), env=_ONE_THREAD | _KEEP_MEMORY
        )
        try:
            for task, outcomes in _windowed(pool, list(remaining), 2 * workers):
                del remaining[task]
                restarts = 0
                yield task, outcomes
        except BrokenExecutor as error:
            restarts += 1
            if restarts > _MOST_RESTARTS:
                raise InputError(
                    "Worker processes keep dying, most often for lack of memory. What had finished is kept: "
                    "run the study again with fewer workers."
                ) from error
        finally:
            pool.shutdown(kill_workers=True)


def _windowed(pool: Any, tasks: Sequence[Task], window: int) -> Finished:
    waiting = iter(tasks)
    running: dict[Future[Any], Task] = {}
    while True:
        running |= {_submit(pool, task): task for task in islice(waiting, window - len(running))}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _submit(pool: Any, task: Task) -> Future[Any]:
    with _interrupts_deferred():  # The first call starts the workers, which inherit the block.
        return pool.submit(_run_in_worker, task)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_workshop: Workshop


def _start_worker(packed: bytes, parent: int) -> None:
    global _workshop
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops its workers.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    # Only the parent draws a bar.
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    _workshop = pickle.loads(packed)
    threadpool_limits(1)


def _exit_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, so they watch it."""
    while any(ancestor.pid == parent for ancestor in psutil.Process().parents()):
        time.sleep(1)
    os._exit(1)


def _run_in_worker(task: Task) -> dict[str, Any]:
    return _workshop.bench(task.dataset).run(task)
