"""Running tasks through a Dask scheduler."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import uuid4

import cohortkit
from cohortkit.errors import InputError, require_extra

_PATIENCE_SECONDS = 4


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """Yield a client whose workers run this version. A client that the user made stays open."""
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
        yield client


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


def run(client: Any, function: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any) -> Iterator[Any]:
    """Yield the answers in order, sending `shared` to each worker once."""
    # A task, not a scatter: the scheduler can make it again if every worker that held it dies.
    common = client.submit(_unwrap, _Opaque(shared), key=f"shared-{uuid4().hex}")
    futures = client.map(_call, [_Opaque((function, task)) for task in tasks], shared=common, pure=False)
    try:
        futures.reverse()
        while futures:
            yield futures.pop().result()
    finally:
        client.cancel([common, *futures])


class _Opaque:
    """Keeps Dask from searching a value for tasks and keys of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(parcel: _Opaque) -> Any:
    return parcel.value


def _call(parcel: _Opaque, shared: Any) -> Any:
    function, task = parcel.value
    return function(shared, task)
