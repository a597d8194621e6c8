"""Work shared out among Dask workers. Dask is loaded only once a cluster is asked for."""

import logging
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from stationcast import __version__
from stationcast._util.progress import console, log
from stationcast.errors import StationcastError

if TYPE_CHECKING:
    from distributed import Client, Future

Job = TypeVar("Job")
Result = TypeVar("Result")

LOOPBACK = "127.0.0.1"
MOST_WORKERS = 256
CONNECT_SECONDS = 10
JOBS_AHEAD = 4  # for each worker, where results are too large to keep many
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
# Torch's seed, HDF5 and the log belong to the process, so a worker's threads must take turns.
_one_job = threading.Lock()


def current() -> "Cluster | None":
    """The cluster of the `using` block that the caller is in."""
    return _current.get()


@contextmanager
def using(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Offer the block a local cluster of `workers`, the one at `scheduler`, or with neither, none."""
    if workers is not None and scheduler is not None:
        raise StationcastError(
            "--workers starts a cluster here, and --scheduler joins a running one. Give only one of them."
        )
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise StationcastError(f"--workers is {workers}; it must be from 1 to {MOST_WORKERS}.")
    if scheduler is not None and not scheduler.strip():
        raise StationcastError("--scheduler is empty. Give the scheduler's address, as tcp://HOST:8786.")
    with ExitStack() as stack:
        if workers or scheduler:
            stack.callback(_current.reset, _current.set(Cluster(workers, scheduler, stack)))
        yield


class Cluster:
    def __init__(self, workers: int | None, scheduler: str | None, stack: ExitStack) -> None:
        self._workers, self._stack = workers, stack
        # A wrong address should show at once. Local workers start only when there is work for them.
        self._client = _join(scheduler, stack) if scheduler else None

    def map(
        self,
        start: Callable[[], Callable[[Job], Result]],
        jobs: Iterable[Job],
        *,
        large_results: bool = False,
    ) -> Iterator[Result]:
        """The result of each job, in order. Each worker calls `start` once, for the function that does them.

        Jobs may be done twice: those of a worker that dies go to another.
        """
        client = self._client = self._client or _start(self._workers or 1, self._stack)
        ahead = JOBS_AHEAD * max(1, len(client.nthreads())) if large_results else float("inf")
        # A task rather than scattered data, which would be lost with its worker. As bytes, so that the
        # scheduler need not import what they hold.
        setup: Future = client.submit(_WorkerSetup, pickle.dumps(start), pure=False)
        waiting: deque[Future] = deque()
        try:
            for order, job in enumerate(jobs):
                waiting.append(client.submit(_work, setup, pickle.dumps(job), pure=False, priority=-order))
                if len(waiting) > ahead:
                    yield _collect(waiting.popleft())
            while waiting:
                yield _collect(waiting.popleft())
        finally:
            for future in (*waiting, setup):
                future.release()


def check_shared(path: Path) -> None:
    """For a worker to call on a path that exists where the command runs."""
    if not path.exists():
        raise StationcastError(
            f"A worker cannot see {path}. Put it on a file system that all machines have at the same path."
        )


def threads_each(workers: int) -> int:
    """A worker's share of the cores, and no more than the user allows one process."""
    from dask.system import CPU_COUNT

    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(CPU_COUNT // workers, int(allowed) if allowed.isdecimal() else CPU_COUNT))


def _start(workers: int, stack: ExitStack) -> "Client":
    import dask
    from distributed import Client, LocalCluster

    _silence_dask(stack)
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads_each(workers)))
    # Dask passes these on by setting them in this process, and would leave them set.
    stack.enter_context(_environment({}, also_restore=(*limits, "PYTHONHASHSEED")))
    settings: dict[str, Any] = {
        "distributed.nanny.pre-spawn-environ": limits,
        "distributed.scheduler.worker-ttl": None,  # a long call into a library is no sign of death
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    stack.enter_context(dask.config.set(settings))
    try:
        with _ctrl_c_blocked():
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                security=True,  # throwaway certificates keep the machine's other users out
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
                memory_limit=0,  # Dask could only pause or kill a fit, not make it smaller
                silence_logs=logging.CRITICAL,
            )
            stack.callback(local.close)
            client = Client(local, set_as_default=False)
            stack.callback(client.close)
    except (RuntimeError, OSError) as error:
        raise StationcastError(
            f"The workers did not start ({error}). Try fewer --workers. A Python script must make the call "
            "under `if __name__ == '__main__':`."
        ) from error
    return client


def _join(address: str, stack: ExitStack) -> "Client":
    from distributed import Client

    _silence_dask(stack)
    # Made in two steps, so that one which fails to connect can be closed. Left to the garbage collector,
    # it may be closed while the next client holds Dask's lock, and then both wait for ever.
    client = Client.__new__(Client)
    try:
        Client.__init__(client, address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        with suppress(AttributeError, RuntimeError):  # it failed before there was anything to close
            client.close()
        raise StationcastError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, which looks like "
            "tcp://HOST:8786, or use --workers N on this machine."
        ) from error
    stack.callback(client.close)
    found = client.run(version, "stationcast", on_error="return")
    for worker, theirs in found.items():
        if theirs != __version__:
            has = f"stationcast {theirs}" if isinstance(theirs, str) else "no stationcast"
            raise StationcastError(
                f"The worker at {worker} has {has}. Install version {__version__} on every machine."
            )
    if not found:
        log.warning("The scheduler at %s has no workers yet. Waiting for some.", address)
    elif max(client.nthreads().values()) > 1:
        log.warning("Each worker does one job at a time. Start more of them, with --nthreads 1.")
    return client


def _silence_dask(stack: ExitStack) -> None:
    """What goes wrong reaches the user as an error, so Dask's own account of it is only noise."""
    for name in ("distributed", "distributed.client"):
        logger = logging.getLogger(name)
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)


@contextmanager
def _environment(values: dict[str, str], also_restore: Iterable[str] = ()) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in (*values, *also_restore)}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Threads and processes started in the block never get Ctrl-C: this one does, and stops them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    # Now, because starting it unblocks the signal. Silent, or it lists what stopped workers leave.
    with _environment({"PYTHONWARNINGS": "ignore"}):
        resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _WorkerSetup(Generic[Job, Result]):
    """A pickled `start` function, which each worker calls once, when it gets its first job."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self._pickled,)

    @cached_property
    def do(self) -> Callable[[Job], Result]:
        return pickle.loads(self._pickled)()


@dataclass
class _Outcome:
    result: Any = None
    error: str | None = None
    remarks: tuple[tuple[int, str], ...] = ()


def _work(setup: _WorkerSetup, job: bytes) -> bytes:
    outcome, remarks = _Outcome(), BufferingHandler(capacity=2**62)
    with _one_job:
        before = log.handlers, log.level, log.propagate, console.quiet
        log.handlers, log.propagate, console.quiet = [remarks], False, True
        log.setLevel(logging.INFO)
        try:
            outcome.result = setup.do(pickle.loads(job))
        except StationcastError as error:
            outcome.error = str(error)
        finally:
            log.handlers, level, log.propagate, console.quiet = before
            log.setLevel(level)
    outcome.remarks = tuple((record.levelno, record.getMessage()) for record in remarks.buffer)
    return pickle.dumps(outcome)


def _collect(future: "Future") -> Any:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        outcome: _Outcome = pickle.loads(future.result())
    except KilledWorker as error:
        raise StationcastError(
            "One worker after another died on the same job, most likely for want of memory. "
            "Run again with fewer workers on each machine."
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise StationcastError(
            "The connection to the Dask scheduler was lost. Run the same command again once it is back."
        ) from error
    for level, remark in outcome.remarks:
        log.log(level, "%s", remark)
    if outcome.error is not None:
        raise StationcastError(outcome.error)
    return outcome.result
