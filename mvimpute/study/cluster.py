"""Running tasks on a Dask cluster."""

import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from itertools import islice
from typing import Any

from mvimpute import __version__
from mvimpute.errors import InputError
from mvimpute.study.pools import Finished, Workshop
from mvimpute.study.trial import Bench, Task

# Enough to feed a few thousand workers, and few enough that the scheduler stays quick.
_MOST_IN_FLIGHT = 5000
_SECONDS_TO_CONNECT = 15


def on_cluster(workshop: Workshop, tasks: Sequence[Task], scheduler: Any) -> Finished:
    """``scheduler`` is an address, or a client, which stays open."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('A cluster needs Dask: in mvimpute\'s folder, run pip install ".[dask]".') from error

    connection = nullcontext(scheduler)
    if isinstance(scheduler, str):
        try:
            distributed.comm.get_address_host_port(
                scheduler
            )  # A client with a malformed address hangs on exit.
            connection = distributed.Client(scheduler, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with connection as client:
        # A bench is a task, not scattered data, so the scheduler can rebuild it if every holder dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            benches = {
                name: client.submit(_build_bench, workshop.only(name), __version__, pure=False)
                for name in dict.fromkeys(task.dataset for task in tasks)
            }
        waiting, finishing = enumerate(tasks), distributed.as_completed(loop=client.loop)
        running: dict[Any, Task] = {}

        def top_up() -> None:
            for place, task in islice(waiting, _MOST_IN_FLIGHT - len(running)):
                future = client.submit(_run, benches[task.dataset], tuple(task), pure=False, priority=-place)
                running[future] = task
                finishing.add(future)

        try:
            top_up()
            for future in finishing:
                yield running[future], future.result()
                del running[future]
                top_up()
        except (distributed.KilledWorker, CancelledError) as error:
            raise InputError(
                f"The cluster gave up ({error}). What had finished is kept: run the study again to resume."
            ) from error
        finally:
            for future in (*running, *benches.values()):
                future.release()


def _build_bench(workshop: Workshop, version: str) -> Bench:
    if version != __version__:
        raise InputError(
            f"A worker has mvimpute {__version__}, and this machine {version}. Install the same."
        )
    return workshop.bench(next(iter(workshop.datasets)))


def _run(bench: Bench, task: tuple[Any, ...]) -> dict[str, Any]:
    return bench.run(Task(*task))
