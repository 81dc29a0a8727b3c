"""The one Numba decorator, and its disk cache."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast, overload

import numba
from filelock import FileLock
from numba.core import caching
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in LLVM's fast-math except the assumption that NaN and infinity never occur.
_REORDERING = {"reassoc", "contract", "arcp", "nsz", "afn"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, fast: bool = False, inline: bool = False, allocates: bool = True, inner: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None,
    /,
    *,
    fast: bool = False,
    inline: bool = False,
    allocates: bool = True,
    inner: bool = False,
) -> Any:
    """Compile a function on first use, release the GIL in it, and cache it on disk.

    `fast` lets sums be reordered, so that loops vectorise. `inline` copies the body into its callers.
    A kernel that creates no array saves the reference counting of its arguments with ``allocates=False``.
    An `inner` kernel compiles faster, but only other kernels can call it: from Python it crashes.
    """

    def decorate(function: Function) -> Function:
        compiled = numba.njit(  # noqa: TID251
            nogil=True,
            error_model="numpy",
            fastmath=_REORDERING if fast else False,
            inline="always" if inline else "never",
            no_cfunc_wrapper=True,
            no_cpython_wrapper=inner,
            _nrt=allocates,
        )(function)
        if compiled is not function:  # NUMBA_DISABLE_JIT hands the function back
            compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)


@cache
def _fingerprint(module_name: str) -> str:
    """A digest of a module's source, and of the kernels, named tuples and constants that it imports.

    Numba looks at the kernel's own file alone, and so would keep an outdated copy of a callee.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes() + Path(__file__).read_bytes())
    homes = set()
    for name, value in vars(module).items():
        if numba.extending.is_jitted(value) or (isinstance(value, type) and issubclass(value, tuple)):
            homes.add(value.__module__)
        elif isinstance(value, int | float):
            digest.update(f"{name}={value}".encode())
    for home in sorted(homes - {module_name}):
        digest.update(_fingerprint(home).encode())
    digest.update(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    return digest.hexdigest()[:16]


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Files kernels by content in the user's cache folder, so that the install may be read-only."""

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)
        self._stamp = _fingerprint(function.__module__)
        root = os.environ.get("COHORTKIT_CACHE") or user_cache_path("cohortkit")
        self._cache_path = str(Path(root, f"{function.__module__}-{self._stamp}"))

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(function, source)

    def get_source_stamp(self) -> str:
        return self._stamp


class _CacheFormat(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes: ClassVar = [_Locator]


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFormat

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which takes longer than a small fit. Of compiled code,
        # only that which hashes strings needs more than the runtime, and no kernel does.
        rtsys.initialize(context)
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Unlocked, two processes can give two signatures one file name.
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            with FileLock(Path(self.cache_path, "lock")):
                super().save_overload(signature, compiled)

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        # A cache that cannot be read or written costs time, never the analysis.
        with suppress(OSError):
            yield


@cache
def _announce_compilation() -> None:
    print("Compiling for this machine. This happens once and takes up to half a minute.", file=sys.stderr)
