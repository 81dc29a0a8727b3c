"""Ways to fill gaps besides the training mean: the median, and two classic ones kept as baselines."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from cohortkit.clock._data import Block, Matrix
from cohortkit.compute import Floats, Ints, stream

Baseline = Literal["zero", "interpolate"]

_PATTERNS = 2**18


def medians(block: Block) -> Floats:
    """Each row's median over its observed values; several times faster than `np.nanmedian`."""
    ordered, last = np.sort(block, axis=1), np.count_nonzero(~np.isnan(block), axis=1) - 1
    rows = np.arange(len(block))
    return np.asarray((ordered[rows, last // 2].astype(float) + ordered[rows, (last + 1) // 2]) / 2)


def interpolate(block: Block) -> None:
    """Fill each row's gaps in place from the neighbouring samples, whoever they are."""
    places = np.arange(block.shape[1])
    for row in block:
        gaps = np.isnan(row)
        if gaps.any() and not gaps.all():
            row[gaps] = np.interp(places[gaps], places[~gaps], row[~gaps])


class Prefilled(Matrix):
    """A matrix filled before it is split, as the classic recipe does. Interpolation thereby leaks."""

    def __init__(self, parent: Matrix, baseline: Baseline) -> None:
        super().__init__(parent.probes, parent.samples, parent.origin)
        self._parent, self._baseline = parent, baseline

    def _content(self) -> Iterable[Any]:
        return [f"{self._parent.fingerprint} {self._baseline}".encode()]

    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        block = self._parent.take(rows)
        if self._baseline == "zero":
            np.nan_to_num(block, copy=False)
        else:
            interpolate(block)
        out[:] = block if columns is None else block[:, columns]


class Masked(Matrix):
    """A matrix with a share of its cells hidden at random: the same cells at every read."""

    def __init__(self, parent: Matrix, share: float, seed: int) -> None:
        super().__init__(parent.probes, parent.samples, parent.origin)
        rng, self._parent = stream(seed, 3), parent
        # Each probe takes its gaps from its own window on one long random pattern.
        self._pattern = rng.random(_PATTERNS + len(self.samples)) < share
        self._windows = rng.integers(_PATTERNS, size=len(self.probes))

    def _content(self) -> Iterable[Any]:
        return [self._parent.fingerprint.encode(), self._pattern, self._windows]

    def _fill(self, rows: Ints, columns: Ints | None, out: Block) -> None:
        self._parent._fill(rows, columns, out)
        hidden = np.lib.stride_tricks.sliding_window_view(self._pattern, len(self.samples))[
            self._windows[rows]
        ]
        out[hidden if columns is None else hidden[:, columns]] = np.nan
