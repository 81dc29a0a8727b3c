"""Indicators, and the arrays in which the kernels read them.

Every model is an exponential family, so the log of a class's term is linear in a row's *features*:

    values | category dummies | observed masks | products of values

One pass over the rows therefore serves all six structures. `theta` has a class on each row:

    proportion | means | category probabilities | variances, covariances
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cohortkit.compute import Bools, Floats, Ints, kernel
from cohortkit.profiles._structure import Structure

BLOCK = 256  # rows whose features stay in the first-level cache
LANES = 32  # blocks are padded to this many rows, so that no loop has a scalar tail
UNROLL = 4  # features handled by one sweep over a block

VARIANCE_FLOOR = 1e-6
PROBABILITY_FLOOR = float(np.exp(-15.0))
SMALLEST_CLASS = 5.0

RUNNING, CONVERGED, COLLAPSED, TOO_SMALL = range(4)


@dataclass(frozen=True)
class Indicators:
    """An indicator on each row and a subject in each column."""

    values: Floats  # standardised, and 0 where missing
    observed: Bools
    codes: Ints  # the category of each categorical item, and -1 where missing
    levels: list[int]
    weights: Floats

    @staticmethod
    def complete(values: Floats, weights: Floats) -> "Indicators":
        """Continuous indicators alone, without a blank."""
        no_items = np.zeros((0, len(weights)), dtype=np.int64)
        return Indicators(values, np.ones(values.shape, dtype=np.bool_), no_items, [], weights)

    @property
    def rows(self) -> int:
        return len(self.weights)

    @property
    def continuous(self) -> int:
        return len(self.values)

    @property
    def item_starts(self) -> Ints:
        return np.cumsum([0, *self.levels], dtype=np.int64)

    def dummies(self) -> Bools:
        item = np.repeat(np.arange(len(self.levels)), self.levels)
        category = np.arange(len(item)) - self.item_starts[item]
        return np.asarray(self.codes[item] == category[:, None])

    def take(self, rows: Ints, weights: Floats | None = None) -> "Indicators":
        # Unlike indexing, `take` keeps each indicator contiguous.
        return Indicators(
            self.values.take(rows, axis=1),
            self.observed.take(rows, axis=1),
            self.codes.take(rows, axis=1),
            self.levels,
            self.weights[rows] if weights is None else weights,
        )

    def collapsed(self) -> "Indicators":
        """The same likelihood from fewer rows, where only categorical items make rows repeat."""
        if self.continuous:
            return self
        order, starts = group_columns(self.codes)
        return self.take(order[starts[:-1]], np.add.reduceat(self.weights[order], starts[:-1]))


def group_columns(table: Ints | Bools) -> tuple[Ints, Ints]:
    """An order that puts equal columns together, and the bounds of each run in that order."""
    order = np.lexsort(table)
    ordered = table[:, order]
    changes = np.flatnonzero((ordered[:, 1:] != ordered[:, :-1]).any(axis=0)) + 1
    return order, np.concatenate([[0], changes, [len(order)]])


class Sample(NamedTuple):
    """The rows and the rules of one structure, for the kernels."""

    columns: Floats  # the stored features; products are formed block by block
    weights: Floats
    pattern_starts: Ints  # with covariances, rows that miss the same cells lie together
    patterns: Bools
    entries: Ints
    product_totals: Floats  # by pattern; filled only where all classes share one matrix
    item_starts: Ints
    bounds: Floats  # opt-in lower bounds on the variances; otherwise zeros
    smallest_class: float
    continuous: int
    masks: int  # where the masks start among the features, or 0 if there are none
    full: bool
    equal_variances: bool
    equal_covariances: bool


class Workspace(NamedTuple):
    """Scratch arrays, one set for each thread."""

    features: Floats
    terms: Floats  # a block's log terms, then its weighted posterior
    rows: Floats  # for each row of a block: weight, largest term, sum of terms
    coefficients: Floats  # a constant, then one for each feature
    moments: Floats  # the class size, then the weighted sum of each feature
    pattern_moments: Floats
    swept: Floats
    squares: Floats
    scatter: Floats
    systems: Floats
    steps: Floats
    thetas: Floats


class Runs(NamedTuple):
    """The state of several EM runs, which can be paused and resumed."""

    theta: Floats
    log_likelihood: Floats
    status: Ints
    passes: Ints
    step_cap: Floats

    @staticmethod
    def begin(theta: Floats) -> "Runs":
        runs = len(theta)
        status, passes = np.zeros((2, runs), dtype=np.int64)
        return Runs(np.array(theta), np.full(runs, -np.inf), status, passes, np.full(runs, 4.0))

    def ranked(self) -> Ints:
        """The runs that have not been abandoned, best first."""
        order = np.argsort(-self.log_likelihood, kind="stable")
        return np.asarray(order[self.status[order] <= CONVERGED])

    def take(self, runs: Ints) -> "Runs":
        return Runs._make(field[runs] for field in self)

    def joined(self, other: "Runs") -> "Runs":
        return Runs._make(map(np.concatenate, zip(self, other, strict=True)))


def arrange(
    data: Indicators, structure: Structure, bounds: Floats | None = None
) -> tuple[Sample, Ints | None]:
    """Lay the rows out for the kernels; also gives their order, if that had to change."""
    continuous, complete = data.continuous, bool(data.observed.all())
    order, starts, patterns = None, np.array([0, data.rows]), np.ones((1, continuous), dtype=np.bool_)
    if structure.full and not complete:
        order, starts = group_columns(data.observed)
        data = data.take(order)
        patterns = np.ascontiguousarray(data.observed[:, starts[:-1]].T)
    masked = not (complete or structure.full)
    parts = [data.values, *([data.dummies()] if data.levels else []), *([data.observed] if masked else [])]
    smallest = 0.0 if structure.pooled or not continuous else SMALLEST_CLASS
    if structure.number == 6:
        smallest = max(smallest, continuous + 1e-6)
    entries = structure.entries(continuous)
    sample = Sample(
        columns=np.require(np.vstack(parts) if len(parts) > 1 else data.values, np.float64, ["C", "W"]),
        weights=np.require(data.weights, np.float64, ["C", "W"]),
        pattern_starts=starts,
        patterns=patterns,
        entries=entries,
        product_totals=np.zeros((len(patterns), len(entries))),
        item_starts=data.item_starts,
        bounds=np.zeros(continuous) if bounds is None else bounds,
        smallest_class=smallest,
        continuous=continuous,
        masks=continuous + sum(data.levels) if masked else 0,
        full=structure.full,
        equal_variances=structure.variances == "equal",
        equal_covariances=structure.covariances != "varying",
    )
    if structure.pooled:
        _total_products(sample.columns, sample.weights, entries, starts, sample.product_totals)
    return sample, order


@kernel(fast=True, allocates=False)
def _total_products(columns: Floats, weights: Floats, entries: Ints, starts: Ints, totals: Floats) -> None:
    """The weighted sum of each product over each pattern's rows."""
    for pattern in range(totals.shape[0]):
        for e in range(entries.shape[0]):
            a, b = entries[e, 0], entries[e, 1]
            total = 0.0
            for i in range(np.uint64(starts[pattern]), np.uint64(starts[pattern + 1])):
                total += weights[i] * columns[a, i] * columns[b, i]
            totals[pattern, e] = total


def theta_width(sample: Sample) -> int:
    return 1 + sample.continuous + int(sample.item_starts[-1]) + len(sample.entries)


def workspace(sample: Sample, classes: int) -> Workspace:
    entries = len(sample.entries)
    features = -(-(len(sample.columns) + entries) // UNROLL) * UNROLL
    side = sample.continuous + 1 if sample.full else 0
    unknowns = entries if sample.full and sample.equal_variances != sample.equal_covariances else 0
    blocks = _aligned_zeros(features + classes + 3)
    return Workspace(
        features=blocks[:features],
        terms=blocks[features:-3],
        rows=blocks[-3:],
        coefficients=np.zeros((classes, 1 + features)),
        moments=np.zeros((classes, 1 + features)),
        pattern_moments=np.zeros((classes, 1 + features)),
        swept=np.zeros((classes, side, side)),
        squares=np.zeros((3, side, side)),
        scatter=np.zeros((classes, entries)),
        systems=np.zeros((classes + 1, unknowns, unknowns + 1)),
        steps=np.zeros((classes, unknowns)),
        thetas=np.zeros((4, classes, theta_width(sample))),
    )


def _aligned_zeros(rows: int) -> Floats:
    """Blocks that start on a cache line: a vector load that straddles two costs double."""
    memory = np.zeros(rows * BLOCK + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + rows * BLOCK].reshape(rows, BLOCK)


def seconds_per_pass(sample: Sample, classes: int) -> float:
    """A rough cost from sizes alone, so that work is split the same way on every machine."""
    entries = len(sample.entries)
    cost = 0.1 * len(sample.weights) * (len(sample.columns) + entries + 12) + 200
    if sample.full:
        cost += len(sample.patterns) * (2 * sample.continuous**3 + 200)
        cost += entries**3 / 4 * (sample.equal_variances != sample.equal_covariances)
    return 1e-9 * classes * cost
