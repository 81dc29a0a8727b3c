"""The one way in for methylation matrices, and `import_matrix`, which makes a store of any of them."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from cohortkit.choices import MatrixOrientation, MatrixScale
from cohortkit.clock._data.arrays import read_array
from cohortkit.clock._data.ids import site_of
from cohortkit.clock._data.matrix import Ids, Matrix
from cohortkit.clock._data.request import Request
from cohortkit.clock._data.spool import Workspace, copied, with_replicates_averaged
from cohortkit.clock._data.store import Store, is_store
from cohortkit.clock._data.stream import open_text
from cohortkit.clock._data.text import read_text
from cohortkit.compute import workers
from cohortkit.errors import InputError
from cohortkit.results.atomic import new_file, scratch_beside
from cohortkit.tables import read_table

MatrixSource: TypeAlias = Any
"""A path, ``"-"``, a frame, an AnnData, an HDF5 data set, or (values, probe ids, sample ids)."""

_TABLE_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".rds", ".rda", ".rdata", ".sav", ".dta"}
_IMPORT_MEMORY = 5 * 10**8
_AMOUNT = re.compile(r"(\d+\.?\d*) *([kmgt])(i?)b?")


def parse_memory(memory: str | int) -> int:
    """An amount such as ``"4GB"`` or ``"512MiB"``, in bytes."""
    if isinstance(memory, int) and memory >= 2**20:
        return memory
    if not (found := _AMOUNT.fullmatch(str(memory).strip().lower())) or float(found[1]) == 0:
        raise InputError(f"memory must be an amount with its unit, such as 4GB or 500MB, not {memory!r}.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** (1 + "kmgt".index(found[2])))


@contextmanager
def open_matrix(
    source: MatrixSource,
    *,
    scale: MatrixScale | None = None,
    orientation: MatrixOrientation | None = None,
    encoding: str | None = None,
    probes: Sequence[str] | Ids | None = None,
    memory: int = 4 * 10**9,
    store_dir: Path | None = None,
) -> Iterator[Matrix]:
    """Read and check a matrix, which serves until the block ends.

    With `probes`, no others are parsed. A matrix that needs over an eighth of `memory` goes to a temporary
    store; in `store_dir` that store outlives the block, and serves again while the source is unchanged.
    """
    request = Request(
        scale, orientation, encoding, None if probes is None else dict.fromkeys(map(site_of, probes))
    )
    kept = (
        store_dir / _store_name(source, request)
        if store_dir and probes is None and _is_file(source)
        else None
    )
    with ExitStack() as stack:
        folder = cache(lambda: stack.enter_context(_scratch(store_dir or Path(tempfile.gettempdir()))))
        matrix = _read(kept if kept and kept.exists() else source, request, Workspace(memory // 8, folder))
        if kept and isinstance(matrix, Store) and folder.cache_info().currsize:
            with new_file(kept) as draft:
                matrix.path.replace(draft)
            matrix = Store(kept)
        yield matrix


def import_matrix(
    matrix: MatrixSource,
    out: str | PathLike[str],
    *,
    scale: MatrixScale | None = None,
    orientation: MatrixOrientation | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    memory: str | int = "4GB",
    jobs: int | None = None,
) -> Store:
    """Check a matrix once and write it as a store, which then serves wherever a matrix does.

    Parameters
    ----------
    matrix
        A text file (packed or not), a pipe, ``"-"`` for standard input, a frame, an AnnData, an open
        HDF5 data set, or a tuple of values, probe ids and sample ids.
    out
        The store: one file of two bytes per cell, which appears whole or not at all.
    scale
        ``"beta"``, ``"percent"``, ``"m"``, ``"logit"``, or ``"raw"`` for features that are not methylation.
        Needed for M-values, and for logits outside the competition's layout.
    orientation
        ``"probes-in-rows"`` or ``"samples-in-rows"``. Needed only if no ids look like Illumina's.
    encoding
        The text's encoding, if it is not UTF-8, UTF-16, GBK or Windows-1252.
    overwrite
        Whether to replace an earlier store. No other file is ever replaced.
    memory
        The bound on peak resident memory. Importing needs about 0.5 GB, whatever the size of the matrix.
    jobs
        How many cores to use; all by default.

    Returns
    -------
    Store
        With `path`, `probes`, `samples`, `shape`, and `notes` on what the reader did.
    """
    path, request = Path(out).expanduser(), Request(scale, orientation, encoding)
    if parse_memory(memory) < _IMPORT_MEMORY:
        raise InputError(f"Importing needs memory of {_IMPORT_MEMORY / 1e9:g}GB. Raise the option memory.")
    _check_destination(matrix, path, overwrite)
    with workers(jobs), new_file(path) as draft, _scratch(draft.parent) as folder:
        workspace = Workspace(0, lambda: folder)
        read = _read(matrix, request, workspace)
        store = read if isinstance(read, Store) and read.path.parent == folder else copied(read, workspace)
        assert isinstance(store, Store)
        store.path.replace(draft)
        _check_destination(matrix, path, overwrite)
    store.path = path.resolve()
    return store


def _check_destination(source: MatrixSource, path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    if _is_file(source) and path.samefile(Path(source).expanduser()):
        raise InputError(f"{path} is the input. Name a new file for the store.")
    if not is_store(path):
        raise InputError(f"{path} exists and is not a store. Name a new file.")
    if not overwrite:
        raise InputError(f"{path} holds an earlier store. Add --overwrite to replace it, or name a new file.")


def _read(source: MatrixSource, request: Request, workspace: Workspace) -> Matrix:
    if isinstance(source, str | PathLike):
        source = Path(source).expanduser()
        if str(source) != "-" and (source.is_dir() or not source.exists()):
            raise InputError(f"The matrix {source} {'is a folder' if source.is_dir() else 'does not exist'}.")
        if source.suffix.lower() in _TABLE_SUFFIXES:
            source = read_table(source, encoding=request.encoding)
        elif is_store(source):
            source = Store(source)
    if isinstance(source, Matrix):
        if request.probes is not None and (source.locate(list(request.probes)) < 0).all():
            raise request.none_found(source.probes[:4].tolist(), "the matrix")
        return source
    if isinstance(source, Path):
        with open_text(source, request.encoding) as stream:
            return with_replicates_averaged(read_text(stream, request, workspace), workspace)
    return with_replicates_averaged(read_array(source, request, workspace), workspace)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    with scratch_beside(parent.resolve() / "cohortkit-matrix") as folder:
        folder.mkdir(mode=0o700)
        yield folder


def _is_file(source: MatrixSource) -> bool:
    return isinstance(source, str | PathLike) and Path(source).expanduser().is_file()


def _store_name(source: str | PathLike[str], request: Request) -> str:
    path = Path(source).expanduser().resolve()
    state = f"{path} {path.stat().st_size} {path.stat().st_mtime_ns} {request}"
    return f"{hashlib.sha256(state.encode(errors='replace')).hexdigest()[:24]}.store"
