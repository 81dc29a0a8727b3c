"""One map over tasks: on this machine's threads or processes, or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack

from threadpoolctl import ThreadpoolController

from cohortkit.compute import _cluster
from cohortkit.compute._progress import progress
from cohortkit.errors import check_count

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

Scheduler: TypeAlias = Any
"""A Dask scheduler's address, a Dask client, or None for this machine."""


@dataclass(frozen=True)
class _Workers:
    jobs: int
    cluster: _cluster.Cluster | None = None
    inside_task: bool = False


_current: ContextVar[_Workers | None] = ContextVar("workers", default=None)


@contextmanager
def workers(jobs: int | None = None, scheduler: Scheduler = None) -> Iterator[None]:
    """Choose where `parallel_map` runs inside the block. Left at None, the enclosing choice stands."""
    outer = _current.get()
    if outer and (outer.inside_task or (jobs is None and scheduler is None)):
        yield
        return
    if jobs is not None:
        check_count("jobs", jobs, 1, 4096)
    with ExitStack() as stack:
        cluster = None if scheduler is None else stack.enter_context(_cluster.connect(scheduler))
        stack.enter_context(_using(_Workers(jobs or _cores(), cluster)))
        stack.enter_context(_blas_threads(min(worker_count(), _cores())))
        yield


def worker_count() -> int:
    """How many tasks run at once on this machine. For sizing memory; never let it shape a result."""
    current = _current.get()
    return current.jobs if current else _cores()


class _Options(TypedDict, total=False):
    label: str
    processes: bool
    local: bool
    at_once: int | None


def parallel_map(
    function: Callable[[Shared, Task], Answer],
    tasks: Iterable[Task],
    shared: Shared,
    **options: Unpack[_Options],
) -> list[Answer]:
    """All the answers of `parallel_iterate`."""
    return list(parallel_iterate(function, list(tasks), shared, **options))


def parallel_iterate(
    function: Callable[[Shared, Task], Answer],
    tasks: Sequence[Task],
    shared: Shared,
    *,
    label: str = "",
    processes: bool = False,
    local: bool = False,
    at_once: int | None = None,
) -> Iterator[Answer]:
    """Yield ``function(shared, task)`` for each task, in order. A map inside a task runs serially.

    Parameters
    ----------
    label
        What the progress bar says; without one there is no bar.
    processes
        Use processes, for long tasks that hold the GIL. Threads suit kernels and BLAS.
    local
        Stay on this machine even when there is a cluster, because `shared` is too large to send.
    at_once
        The most answers that this machine holds or works on at a time, to bound memory. With 1, tasks
        run in the caller, and their own maps use every core.
    """
    current = _current.get() or _Workers(_cores())
    jobs = min(current.jobs, at_once or current.jobs)
    with progress("" if current.inside_task else label, len(tasks)) as advance, ExitStack() as stack:
        if current.cluster is not None and not local:
            answers = current.cluster.run(partial(_run_alone, function), tasks, shared)
        elif jobs == 1 or len(tasks) <= 1:
            answers = (function(shared, task) for task in tasks)
        elif processes:
            from joblib import Parallel, delayed

            calls = (delayed(_run_alone)(function, shared, task) for task in tasks)
            answers = Parallel(jobs, return_as="generator", max_nbytes=None)(calls)
        else:
            stack.enter_context(_blas_threads(1))
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            answers = _in_order(pool, partial(_run_task, function, shared), tasks, at_once or len(tasks))
        for answer in answers:
            advance(1)
            yield answer


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Task], Answer], tasks: Sequence[Task], ahead: int
) -> Iterator[Answer]:
    pending: deque[Future[Answer]] = deque()
    for task in tasks:
        pending.append(pool.submit(function, task))
        if len(pending) == ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _run_task(function: Callable[[Shared, Task], Answer], shared: Shared, task: Task) -> Answer:
    with _using(_Workers(jobs=1, inside_task=True)):
        return function(shared, task)


def _run_alone(function: Callable[[Shared, Task], Answer], shared: Shared, task: Task) -> Answer:
    """Run a task in another process, whose BLAS would otherwise claim every core."""
    with one_core():
        return function(shared, task)


@contextmanager
def one_core() -> Iterator[None]:
    with _blas_threads(1), _using(_Workers(jobs=1, inside_task=True)):
        yield


@contextmanager
def _using(choice: _Workers) -> Iterator[None]:
    token = _current.set(choice)
    try:
        yield
    finally:
        _current.reset(token)


def _blas_threads(count: int) -> Any:
    return _thread_pools(len(sys.modules)).limit(limits=count)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding the pools takes milliseconds, so look again only after an import, which may add one."""
    return ThreadpoolController()


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())
