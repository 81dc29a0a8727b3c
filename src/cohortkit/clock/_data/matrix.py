"""A methylation matrix, read by blocks of probes wherever it is kept."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortkit.compute import Ints
from cohortkit.text import Text

Block = NDArray[np.float32]
Ids = NDArray[np.str_]


class Matrix(ABC):
    """Probes in rows and samples in columns, as float32 betas with NaN for gaps.

    Reads are thread-safe and return a C-ordered array that the caller may overwrite.

    Attributes
    ----------
    probes, samples
        The ids, each unique.
    is_beta
        False for other features, read with ``scale="raw"``, which need not lie between 0 and 1.
    notes
        What the reader did to the input, for the summary and the report.
    sheet
        The sample sheet that came inside the input (a GEO series matrix, an AnnData), if any.
    """

    def __init__(
        self,
        probes: Sequence[str] | Ids,
        samples: Sequence[str] | Ids,
        *,
        is_beta: bool = True,
        notes: Sequence[Text] = (),
        sheet: pd.DataFrame | None = None,
    ) -> None:
        self.probes: Ids = np.asarray(probes, dtype=np.str_)
        self.samples: Ids = np.asarray(samples, dtype=np.str_)
        self.is_beta = is_beta
        self.notes = tuple(notes)
        self.sheet = sheet

    @abstractmethod
    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        """Write the given rows, cut down to `columns` if given, into `out`."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of probes and of samples."""
        return len(self.probes), len(self.samples)

    def read(self, start: int, stop: int, out: Block | None = None) -> Block:
        """The probes from `start` up to `stop` or the end, in the first rows of `out` if given."""
        return self.take(np.arange(start, min(stop, len(self.probes))), out)

    def take(self, rows: Sequence[int] | Ints, out: Block | None = None) -> Block:
        """The probes at the given positions, in that order, in the first rows of `out` if given."""
        positions = _positions(rows, len(self.probes))
        shape = len(positions), len(self.samples)
        block = np.empty(shape, np.float32) if out is None else out[: len(positions)]
        if block.shape != shape:
            raise ValueError(f"A buffer of shape {block.shape} cannot hold a block of shape {shape}.")
        self._fill(positions, None, block)
        return block

    def select(self, probes: Ints | None = None, samples: Ints | None = None) -> "Matrix":
        """A view of the probes and samples at the given positions. Nothing is copied."""
        return _Selection(self, probes, samples)

    def locate(self, probes: Sequence[str] | Ids) -> Ints:
        """The position of each probe id, or -1 where the matrix lacks it."""
        return np.asarray(self._index.get_indexer(pd.Index(probes, dtype=object)), dtype=np.int64)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.probes, dtype=object)


class MemoryMatrix(Matrix):
    """A matrix held in memory."""

    def __init__(
        self,
        values: NDArray[np.floating],
        probes: Sequence[str] | Ids,
        samples: Sequence[str] | Ids,
        *,
        is_beta: bool = True,
        notes: Sequence[Text] = (),
        sheet: pd.DataFrame | None = None,
    ) -> None:
        super().__init__(probes, samples, is_beta=is_beta, notes=notes, sheet=sheet)
        self._values = np.ascontiguousarray(values, dtype=np.float32)
        if self._values.shape != self.shape:
            raise ValueError(f"Values of shape {self._values.shape} do not match ids of shape {self.shape}.")

    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        # The positions are already checked, and any other mode makes NumPy buffer the output.
        if columns is None:
            self._values.take(rows, axis=0, out=out, mode="clip")
        else:
            self._values[rows].take(columns, axis=1, out=out, mode="clip")


class _Selection(Matrix):
    def __init__(self, parent: Matrix, rows: Ints | None, columns: Ints | None) -> None:
        self._parent = parent
        self._rows = None if rows is None else _positions(rows, len(parent.probes))
        self._columns = None if columns is None else _positions(columns, len(parent.samples))
        if self._columns is not None and np.array_equal(self._columns, np.arange(len(parent.samples))):
            self._columns = None
        super().__init__(
            parent.probes if self._rows is None else parent.probes[self._rows],
            parent.samples if self._columns is None else parent.samples[self._columns],
            is_beta=parent.is_beta,
            notes=parent.notes,
            sheet=parent.sheet,
        )

    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        if self._columns is not None:
            columns = self._columns if columns is None else self._columns[columns]
        self._parent._fill(rows if self._rows is None else self._rows[rows], columns, out)


def _positions(chosen: Sequence[int] | Ints, size: int) -> Ints:
    positions = np.asarray(chosen)
    positions = np.flatnonzero(positions) if positions.dtype == bool else positions.astype(np.int64)
    if len(positions) and not 0 <= positions.min() <= positions.max() < size:
        raise IndexError(f"Positions must lie between 0 and {size - 1}.")
    return positions
