"""A methylation matrix, read by blocks of probes wherever it is kept."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortkit.compute import Floats32, Ints
from cohortkit.text import Text

Block = Floats32
Ids = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Origin:
    """What a matrix keeps of its input besides ids and values; see `Matrix`."""

    is_beta: bool = True
    notes: tuple[Text, ...] = ()
    sheet: pd.DataFrame | None = None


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

    def __init__(self, probes: Sequence[str] | Ids, samples: Sequence[str] | Ids, origin: Origin) -> None:
        self.probes: Ids = np.asarray(probes, dtype=np.str_)
        self.samples: Ids = np.asarray(samples, dtype=np.str_)
        self.origin = origin
        self.is_beta, self.notes, self.sheet = origin.is_beta, origin.notes, origin.sheet

    @abstractmethod
    def _content(self) -> Iterable[Any]:
        """Buffers that change whenever the values do."""

    @abstractmethod
    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        """Write the given rows, cut down to `columns` if given, into `out`."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of probes and of samples."""
        return len(self.probes), len(self.samples)

    def read(self, start: int, stop: int) -> Block:
        """The probes from `start` up to `stop` or the end."""
        return self.take(np.arange(start, min(stop, len(self.probes))))

    def take(self, rows: Sequence[int] | Ints) -> Block:
        """The probes at the given positions, in that order."""
        positions = _positions(rows, len(self.probes))
        block = np.empty((len(positions), len(self.samples)), np.float32)
        self._fill(positions, None, block)
        return block

    def select(self, probes: Ints | None = None, samples: Ints | None = None) -> "Matrix":
        """A view of the probes and samples at the given positions. Nothing is copied."""
        return _Selection(self, probes, samples)

    def locate(self, probes: Sequence[str] | Ids) -> Ints:
        """The position of each probe id, or -1 where the matrix lacks it."""
        return np.asarray(self._index.get_indexer(pd.Index(probes, dtype=object)), dtype=np.int64)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the ids and values."""
        digest = hashlib.sha256()
        for part in (self.probes.tobytes(), self.samples.tobytes(), *self._content()):
            digest.update(part)
        return digest.hexdigest()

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
        origin: Origin | None = None,
    ) -> None:
        super().__init__(probes, samples, origin or Origin())
        self._values = np.ascontiguousarray(values, dtype=np.float32)
        if self._values.shape != self.shape:
            raise ValueError(f"Values of shape {self._values.shape} do not match ids of shape {self.shape}.")

    def _content(self) -> Iterable[Any]:
        return [self._values]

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
            parent.origin,
        )

    def _content(self) -> Iterable[Any]:
        return [self._parent.fingerprint.encode()]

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
