"""One training set: its samples, inner folds and per-probe scaling, and passes over its probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cohortkit.clock._data import Block, Matrix
from cohortkit.clock._engine.kernels import describe_rows, standardise_rows
from cohortkit.compute import Bools, Floats, Ints, parallel_map
from cohortkit.errors import InputError

FillRule = Callable[[Block], Floats]
BlockFunction = Callable[[Any, Block, list[np.ndarray]], tuple[np.ndarray, ...]]

DEFAULT_MEMORY = 4 * 10**9
# From this many training samples tuning is steady, and fewer folds and penalties serve.
MANY_SAMPLES = 2500
_BLOCK_CELLS = 2**20
_BLOCKS_PER_TASK = 8
# Below this share of its mean, a probe's spread is float32 rounding.
_CONSTANT = 1e-6


@dataclass(frozen=True, eq=False)
class Training:
    """The samples that a clock may learn from. Held-out samples are not in `matrix`, so nothing can leak.

    Attributes
    ----------
    folds
        Each sample's inner fold, from 0; or -1 throughout when nothing is tuned.
    fills, means, scales, observed
        Per probe: the value given to gaps, the mean and standard deviation once filled, and the share of
        samples observed. A probe that is constant or too often missing has the scale 0, and z-scores of 0.
    eligible
        If set, the probes that each row of `masks` may use.
    """

    matrix: Matrix
    ages: Floats
    folds: Ints
    fills: Floats
    means: Floats
    scales: Floats
    observed: Floats
    memory: int = DEFAULT_MEMORY
    seed: int = 0
    eligible: Bools | None = None
    cache: dict[int, Block] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        ages: Floats,
        folds: Ints,
        *,
        fill: FillRule | None = None,
        max_missing: float = 0.2,
        memory: int = DEFAULT_MEMORY,
        seed: int = 0,
    ) -> "Training":
        """Measure every probe in one pass, keeping the z-scores if they fit in a quarter of `memory`."""
        keep = 4 * matrix.shape[0] * matrix.shape[1] <= memory // 4
        blocks = _blocks(*matrix.shape)
        shared = matrix, fill, max_missing, keep
        parts = parallel_map(_describe, _stripes(blocks), shared, label="Measuring probes", local=keep)
        described = [block for part in parts for block in part]
        fills, means, scales, observed = np.concatenate([summary for summary, _ in described], axis=1)
        if not scales.any():
            raise InputError(
                f"No probe both varies and is observed in {1 - max_missing:.0%} of the training samples; "
                "check the matrix, or raise max_missing."
            )
        cache = {rows.start: z for rows, (_, z) in zip(blocks, described, strict=True) if z is not None}
        return cls(matrix, ages, folds, fills, means, scales, observed, memory, seed, cache=cache)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def usable(self) -> Bools:
        return self.scales > 0

    @cached_property
    def masks(self) -> Bools:
        """The samples of each inner fit, one row per fold, then a row for the fit to all of them."""
        return np.asarray(self.folds != np.arange(self.folds.max() + 2)[:, None])

    @cached_property
    def blocks(self) -> list[slice]:
        return _blocks(*self.shape)

    def with_eligible(self, eligible: Bools) -> "Training":
        return replace(self, eligible=eligible)

    @cached_property
    def allowed(self) -> Bools:
        """The probes that each row of `masks` may use."""
        allowed = self.usable if self.eligible is None else self.usable & self.eligible
        return np.broadcast_to(allowed, (len(self.masks), self.shape[0]))

    def on(self, other: Matrix) -> "Training":
        """The same fills and scaling, for reading other samples of the same probes."""
        return replace(self, matrix=other, cache={})

    def z(self, start: int, stop: int) -> Block:
        """The filled and standardised values of a run of probes. Not to be written to."""
        cached = self.cache.get(start)
        if cached is not None and len(cached) == stop - start:
            return cached
        return self.take(np.arange(start, min(stop, self.shape[0])))

    def take(self, probes: Ints) -> Block:
        """The filled and standardised values of the probes at the given positions."""
        block = self.matrix.take(probes)
        standardise_rows(block, self.fills[probes], self.means[probes], inverse(self.scales[probes]))
        return block

    def sweep(
        self,
        function: BlockFunction,
        shared: Any,
        *,
        by_probe: Sequence[np.ndarray] = (),
        label: str = "",
    ) -> list[np.ndarray]:
        """Call `function(shared, z, pieces)` on every block, and join each of its outputs on the last axis.

        `pieces` holds the block's part of each array in `by_probe`.
        """
        tasks = [
            (function, shared, [(rows, [array[rows] for array in by_probe]) for rows in stripe])
            for stripe in _stripes(self.blocks)
        ]
        parts = parallel_map(_visit, tasks, self, label=label, local=bool(self.cache))
        outputs = [output for part in parts for output in part]
        return [np.concatenate(pieces, axis=-1) for pieces in zip(*outputs, strict=True)]


def usual_folds(samples: int) -> int:
    """How many inner folds tune a clock, unless the user says."""
    return 10 if samples < MANY_SAMPLES else 5


def inverse(scales: Floats) -> Floats:
    """One over each scale, and 0 for a scale of 0."""
    return np.asarray(np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0))


def _blocks(probes: int, samples: int) -> list[slice]:
    size = max(256, _BLOCK_CELLS // samples)
    return [slice(start, min(start + size, probes)) for start in range(0, probes, size)]


def _stripes(blocks: list[slice]) -> list[list[slice]]:
    # Tasks are few, since on a cluster each one carries the pass's residuals.
    size = max(_BLOCKS_PER_TASK, len(blocks) // 64)
    return [blocks[start : start + size] for start in range(0, len(blocks), size)]


def _visit(
    training: Training, task: tuple[BlockFunction, Any, list[tuple[slice, list[np.ndarray]]]]
) -> list[tuple[np.ndarray, ...]]:
    function, shared, stripe = task
    return [function(shared, training.z(rows.start, rows.stop), pieces) for rows, pieces in stripe]


def _describe(
    shared: tuple[Matrix, FillRule | None, float, bool], stripe: list[slice]
) -> list[tuple[Floats, Block | None]]:
    matrix, fill, max_missing, keep = shared
    n = matrix.shape[1]
    described: list[tuple[Floats, Block | None]] = []
    for rows in stripe:
        block = matrix.read(rows.start, rows.stop)
        counts, means, squares = np.empty((3, len(block)))
        describe_rows(block, counts, means, squares)
        fills = means if fill is None else np.nan_to_num(np.asarray(fill(block), dtype=float))
        observed = counts / n
        scales = np.sqrt(squares / n + observed * (1 - observed) * (fills - means) ** 2)
        scales[(scales <= _CONSTANT * np.abs(means)) | (observed < 1 - max_missing - 1e-9)] = 0
        means = means + (1 - observed) * (fills - means)
        if keep:
            standardise_rows(block, fills, means, inverse(scales))
        described.append((np.stack([fills, means, scales, observed]), block if keep else None))
    return described
