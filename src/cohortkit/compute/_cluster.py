"""Running tasks through a Dask scheduler."""

import ctypes
import os
import pickle
import platform
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from hashlib import sha256
from typing import Any

import cohortkit
from cohortkit.errors import InputError, require_extra

_PATIENCE_SECONDS = 4
# Dask spends milliseconds on each task, so short ones travel together. The last batch idles the others.
_BATCHES_PER_THREAD = 32


@contextmanager
def connect(scheduler: Any) -> Iterator["Cluster"]:
    """Yield a cluster whose workers run this version. A client that the user made stays open."""
    distributed = require_extra("distributed", "cluster")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                client = distributed.Client(str(scheduler), timeout=_PATIENCE_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
            stack.callback(client.close)
        _check_workers(client)
        yield Cluster(client)


def _check_workers(client: Any) -> None:
    def installed_version() -> str:  # local, so that it travels by value to workers without cohortkit
        try:
            import cohortkit
        except ImportError:
            return "no cohortkit"
        return cohortkit.__version__

    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError as error:
        raise InputError("The Dask scheduler has no workers. Start them first, with dask worker.") from error
    for address, version in client.run(installed_version).items():
        if version != cohortkit.__version__:
            raise InputError(
                f"The Dask worker at {address} has {version}, but this is cohortkit {cohortkit.__version__}. "
                "Install the same version everywhere."
            )


class Cluster:
    """A connection, and the shared data that its workers hold."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._held: dict[str, Any] = {}

    def run(self, function: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any) -> Iterator[Any]:
        """Yield the answers in order."""
        threads = max(sum(self._client.nthreads().values()), 1)
        size = max(len(tasks) // (threads * _BATCHES_PER_THREAD), 1)
        # Tasks go pickled, so that Dask does not search them for keys and tasks of its own.
        calls = [pickle.dumps((function, tasks[low : low + size])) for low in range(0, len(tasks), size)]
        futures = deque(self._client.map(_call, calls, shared=self._send(shared), pure=False))
        try:
            while futures:
                yield from futures.popleft().result()
        finally:
            self._client.cancel(list(futures))

    def _send(self, shared: Any) -> Any:
        """A future of `shared`. Successive maps over the same data send it once."""
        content = pickle.dumps(shared, protocol=pickle.HIGHEST_PROTOCOL)
        key = f"shared-{sha256(content).hexdigest()}"
        if key not in self._held:
            # A task, not a scatter: the scheduler can make it again if every worker that held it dies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Dask's advice to scatter
                self._held = {key: self._client.submit(pickle.loads, content, key=key)}
        return self._held[key]


def _call(call: bytes, shared: Any) -> list[Any]:
    _reuse_freed_memory()
    function, tasks = pickle.loads(call)
    return [function(shared, task) for task in tasks]


@cache
def _reuse_freed_memory() -> None:
    """Let glibc keep some freed memory.

    In Dask's workers it keeps none, so each array gets fresh pages, and a fit takes twice as long.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 64), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
