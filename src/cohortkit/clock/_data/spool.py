"""Collecting a matrix block by block, in memory while it is small and in a store once it is not."""

import shutil
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType
from uuid import uuid4

import numpy as np

from cohortkit.clock._data.ids import site_of
from cohortkit.clock._data.matrix import Block, Matrix, MemoryMatrix, Origin
from cohortkit.clock._data.store import Store, StoreWriter
from cohortkit.errors import InputError
from cohortkit.text import Text

BLOCK_CELLS = 2**23
# Room for the ids and checksums of a million probes.
_SPARE_BYTES = 20 * 10**6


@dataclass(frozen=True)
class Workspace:
    """Where a matrix may go: up to `memory` bytes in memory, or else into the folder that `folder` makes."""

    memory: int
    folder: Callable[[], Path]


class Spool:
    """Takes blocks of rows, and gives the matrix that they make up."""

    def __init__(self, workspace: Workspace, is_beta: bool) -> None:
        self._workspace, self._is_beta = workspace, is_beta
        self._held: deque[Block] = deque()
        self._cells = 0
        self._files = ExitStack()
        self._writer: StoreWriter | None = None

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._files.close()

    def append(self, block: Block, share_done: float | None) -> None:
        """Add rows. `share_done` is the part of the input that has been read, where it is known."""
        self._held.append(np.ascontiguousarray(block))
        self._cells += block.size
        # An early share is too rough to refuse a job on.
        if self._writer or 4 * self._cells > max(self._workspace.memory, 4 * BLOCK_CELLS):
            self._write(self._cells / share_done if share_done else None)

    def finish(self, rows: Sequence[str], columns: Sequence[str], origin: Origin) -> Matrix:
        if self._writer is None and 4 * self._cells <= self._workspace.memory:
            values, start = np.empty((len(rows), len(columns)), np.float32), 0
            while self._held:
                block = self._held.popleft()
                values[start : start + len(block)] = block
                start += len(block)
            return MemoryMatrix(values, rows, columns, origin)
        self._write(self._cells).finish(rows, columns, origin)
        self._files.close()
        return Store(self._path)

    def _write(self, expected_cells: float | None) -> StoreWriter:
        """Move the rows that are held to the store."""
        self._check_room(expected_cells)
        if self._writer is None:
            self._path = self._workspace.folder() / uuid4().hex
            self._writer = StoreWriter(self._files.enter_context(self._path.open("wb")), self._is_beta)
        while self._held:
            self._writer.append(self._held.popleft())
        return self._writer

    def _check_room(self, expected_cells: float | None) -> None:
        """Checked before each write, since a pipe's size is unknown and other programs fill the disk too."""
        folder, width = self._workspace.folder(), 2 if self._is_beta else 4
        written = width * (self._cells - sum(block.size for block in self._held))
        needed = width * (expected_cells or self._cells) + _SPARE_BYTES
        if needed > (room := written + shutil.disk_usage(folder).free):
            raise InputError(
                f"The matrix needs {'about' if expected_cells else 'over'} {needed / 1e9:.3g} GB in "
                f"{folder.parent}, which has room for {room / 1e9:.3g} GB. Make room, or write a store "
                "elsewhere with cohortkit clock import."
            )


def copied(matrix: Matrix, workspace: Workspace) -> Matrix:
    step = max(1, BLOCK_CELLS // len(matrix.samples))
    with Spool(workspace, matrix.is_beta) as spool:
        for start in range(0, len(matrix.probes), step):
            spool.append(matrix.read(start, start + step), min(1, (start + step) / len(matrix.probes)))
        return spool.finish(matrix.probes.tolist(), matrix.samples.tolist(), matrix.origin)


def transposed(matrix: Matrix, workspace: Workspace) -> Matrix:
    """Turn a spooled matrix whose rows are samples into one whose rows are probes."""
    probes, samples = matrix.samples.tolist(), matrix.probes.tolist()
    if not isinstance(matrix, Store):
        return MemoryMatrix(matrix.read(0, len(samples)).T, probes, samples, matrix.origin)
    step = max(1, BLOCK_CELLS // len(samples))
    with Spool(workspace, matrix.is_beta) as spool:
        for start in range(0, len(probes), step):
            spool.append(matrix.read_columns(start, start + step).T, min(1, (start + step) / len(probes)))
        turned = spool.finish(probes, samples, matrix.origin)
    matrix.path.unlink()
    return turned


def with_replicates_averaged(matrix: Matrix, workspace: Workspace) -> Matrix:
    """Strip EPICv2's suffixes from a spooled matrix, and average the observed replicates of each site."""
    probes = matrix.probes.tolist()
    numbers: dict[str, int] = {}
    site = np.array([numbers.setdefault(site_of(probe), len(numbers)) for probe in probes], np.int64)
    if list(numbers) == probes:
        return matrix
    order, copies = np.argsort(site, kind="stable"), np.bincount(site)
    offsets = np.append(0, np.cumsum(copies))
    note = Text(
        "EPICv2 suffixes were removed from the probe ids, and replicates were averaged at "
        "{sites:|site|sites}.",
        sites=int((copies > 1).sum()),
    )
    step = max(1, BLOCK_CELLS // 4 // len(matrix.samples))
    with Spool(workspace, matrix.is_beta) as spool:
        for start in range(0, len(numbers), step):
            bounds = offsets[start : start + step + 1]
            block = _means(matrix.take(order[bounds[0] : bounds[-1]]), bounds - bounds[0])
            spool.append(block, bounds[-1] / len(probes))
        merged = spool.finish(
            list(numbers), matrix.samples.tolist(), replace(matrix.origin, notes=(*matrix.notes, note))
        )
    if isinstance(matrix, Store):
        matrix.path.unlink()
    return merged


def _means(rows: Block, bounds: np.ndarray) -> Block:
    means: Block = rows[bounds[:-1]]
    for site in np.flatnonzero(np.diff(bounds) > 1):
        replicates = rows[bounds[site] : bounds[site + 1]]
        with np.errstate(invalid="ignore"):
            means[site] = np.nansum(replicates, axis=0) / np.isfinite(replicates).sum(axis=0)
    return means
