"""One map over tasks: on this machine's threads or processes, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias, TypeVar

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
    client: Any = None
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
        client = None if scheduler is None else stack.enter_context(_cluster.connect(scheduler))
        stack.enter_context(_using(_Workers(jobs or _cores(), client)))
        stack.enter_context(_blas_threads(min(worker_count(), _cores())))
        yield


def worker_count() -> int:
    """How many tasks run at once on this machine. For sizing memory; never let it shape a result."""
    current = _current.get()
    return current.jobs if current else _cores()


def parallel_map(
    function: Callable[[Shared, Task], Answer],
    tasks: Iterable[Task],
    shared: Shared,
    *,
    label: str = "",
    processes: bool = False,
) -> list[Answer]:
    """Return ``function(shared, task)`` for each task, in order.

    Tasks run on threads, which suits kernels and BLAS; `processes` suits long tasks that hold the GIL.
    `shared` travels to each cluster worker once. A map inside a task runs serially.
    """
    return list(parallel_iterate(function, list(tasks), shared, label=label, processes=processes))


def parallel_iterate(
    function: Callable[[Shared, Task], Answer],
    tasks: Sequence[Task],
    shared: Shared,
    *,
    label: str = "",
    processes: bool = False,
) -> Iterator[Answer]:
    """`parallel_map`, yielding each answer in order so that the caller can reduce them as they come."""
    current = _current.get() or _Workers(_cores())
    with progress("" if current.inside_task else label, len(tasks)) as advance, ExitStack() as stack:
        if current.client is not None:
            answers = _cluster.run(current.client, partial(_run_alone, function), tasks, shared)
        elif current.jobs == 1 or len(tasks) <= 1:
            answers = (function(shared, task) for task in tasks)
        elif processes:
            from joblib import Parallel, delayed

            calls = (delayed(_run_alone)(function, shared, task) for task in tasks)
            answers = Parallel(current.jobs, return_as="generator", max_nbytes=None)(calls)
        else:
            stack.enter_context(_blas_threads(1))
            pool = ThreadPoolExecutor(current.jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            answers = pool.map(partial(_run_task, function, shared), tasks)
        for answer in answers:
            advance(1)
            yield answer


def _run_task(function: Callable[[Shared, Task], Answer], shared: Shared, task: Task) -> Answer:
    with _using(_Workers(jobs=1, inside_task=True)):
        return function(shared, task)


def _run_alone(function: Callable[[Shared, Task], Answer], shared: Shared, task: Task) -> Answer:
    """Run a task in another process, whose BLAS would otherwise claim every core."""
    with _blas_threads(1):
        return _run_task(function, shared, task)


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
