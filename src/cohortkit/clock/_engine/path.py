"""Exact elastic-net paths for many fits at once, on more probes than memory holds.

Each fit is solved for a few penalties on a small working set. One pass over all probes then gives the
gradients of every fit at every one of those penalties, and a solution is accepted only if no probe
outside the working set should have entered.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.clock._engine.kernels import rank_gradients
from cohortkit.clock._engine.members import Tuning
from cohortkit.clock._engine.pool import Pool
from cohortkit.clock._engine.training import MANY_SAMPLES, Training
from cohortkit.compute import Bools, Floats, Ints, parallel_map, progress
from cohortkit.errors import FitError

_SPARE = 400
_MAX_PASSES = 400
_MANY_CELLS = 2 * 10**8


@dataclass(frozen=True)
class Search:
    """Which penalties to try, and how exactly.

    The grid has `points` penalties from the smallest that keeps every probe out down to `floor` times it.
    It is left `patience` points past the best inner error, or once the model has `surplus` probes more than
    the best. With `penalty`, it ends at that value. A pass over the probes checks up to `stride` penalties.
    """

    alpha: float = 0.5
    points: int = 100
    floor: float = 1e-3
    patience: int = 10
    tolerance: float = 1e-7
    penalty: float | None = None
    stride: int = 8
    surplus: float = np.inf

    def thinned_for(self, training: Training, step: float = 0.8) -> "Search":
        """In a large matrix each penalty is costly, and the error is flat near its least: take long steps."""
        probes, n = training.shape
        if n < MANY_SAMPLES and probes * n < _MANY_CELLS:
            return self
        points = 1 + round(np.log(self.floor) / np.log(step))
        return replace(self, points=points, patience=2 if n >= MANY_SAMPLES else 3, stride=4, surplus=300)

    def grid(self, largest: float) -> Floats:
        grid = max(largest, 1e-12) * np.geomspace(1, self.floor, self.points)
        return grid if self.penalty is None else np.append(grid[grid > self.penalty][::2], self.penalty)


@dataclass(frozen=True)
class Solution:
    """One fit at one penalty: coefficients of z-scores, any unpenalised terms, and every sample's score."""

    probes: Ints
    coefficients: Floats
    intercept: float
    scores: Floats
    free: Floats = field(default_factory=lambda: np.empty(0))
    converged: bool = True


class Fit(ABC):
    """One outcome on one mask of samples, with the solutions accepted so far."""

    needs_gram = False

    def __init__(self, outcome: Floats, mask: Bools, inverse_scales: Block) -> None:
        self.outcome, self.mask, self.inverse_scales = outcome, mask, inverse_scales
        self.working = np.empty(0, np.int64)
        self.accepted: list[Solution] = []

    @abstractmethod
    def solve(self, pool: Pool, penalties: Floats, search: Search) -> list[Solution]:
        """The solutions on the working set, starting from the last one accepted."""

    @abstractmethod
    def expected(self, scores: Floats) -> Floats:
        """The mean outcome that the scores imply."""

    def warm_start(self) -> Floats:
        """The last accepted coefficients on the working set, per standard deviation within the mask."""
        start = np.zeros(len(self.working))
        if self.accepted:
            last = self.accepted[-1]
            start[np.searchsorted(self.working, last.probes)] = (
                last.coefficients / self.inverse_scales[last.probes]
            )
        return start

    def solutions(self, pool: Pool, means: Floats, path: Floats, intercepts: Floats) -> list[Solution]:
        """Rows of coefficients on the scale of `warm_start`, as solutions."""
        entered = np.flatnonzero(path.any(axis=0))
        probes = self.working[entered]
        path = path[:, entered] * self.inverse_scales[probes]
        intercepts = intercepts - path @ means[entered]
        scores = path.astype(np.float32) @ pool.rows[pool.slots[probes]] + intercepts[:, None]
        return [
            Solution(probes[row != 0], row[row != 0], float(intercept), score)
            for row, intercept, score in zip(path, intercepts, scores, strict=True)
        ]


@dataclass
class Path:
    """The fits that share a grid: one per inner fold, then the fit to all samples.

    `error` turns out-of-fold scores, one per sample, into the number that tuning minimises.
    """

    fits: list[Fit]
    error: Callable[[Floats], float]
    penalties: Floats = field(default_factory=lambda: np.empty(0))
    errors: list[float] = field(default_factory=list)
    finished: bool = False
    out_of_memory: bool = False
    gained: int = Search.stride

    @property
    def reached(self) -> int:
        return min(len(fit.accepted) for fit in self.fits)

    @property
    def best(self) -> int:
        return int(np.argmin(self.errors)) if self.errors else self.reached - 1

    @property
    def solution(self) -> Solution:
        return self.fits[-1].accepted[self.best]

    @property
    def tuning(self) -> Tuning:
        converged = all(fit.accepted[self.best].converged for fit in self.fits)
        penalties = self.penalties[: len(self.errors) or self.reached]
        return Tuning(penalties, np.array(self.errors), self.best, converged, self.out_of_memory)

    def out_of_fold(self, position: int) -> Floats:
        scores = self.fits[-1].accepted[position].scores.copy()
        for fit in self.fits[:-1]:
            scores[~fit.mask] = fit.accepted[position].scores[~fit.mask]
        return scores

    def target(self, search: Search) -> int:
        """How far to solve next: a little beyond what the last pass gained, and no further than needed."""
        # Even a refused penalty shows which probes it needs, so always try one more.
        stop = self.reached + min(search.stride, max(2, 2 * self.gained))
        rising = self.errors and self.best < self.reached - 1
        return min(stop, self.best + search.patience + 1) if rising else stop

    def review(self, search: Search) -> None:
        """Score the penalties that every fit has reached, and decide whether to go on."""
        self.finished = self.reached == len(self.penalties)
        while len(self.fits) > 1 and len(self.errors) < self.reached:
            self.errors.append(self.error(self.out_of_fold(len(self.errors))))
            last = len(self.errors) - 1
            surplus = len(self.fits[-1].accepted[last].probes) - len(self.solution.probes)
            if last - self.best >= search.patience or surplus >= search.surplus:
                self.finished = True
                return


def solve_paths(training: Training, paths: list[Path], search: Search, label: str) -> None:
    """Run every path until its tuning is finished."""
    pool = Pool(training, with_gram=paths[0].fits[0].needs_gram)
    urgency = _open(training, pool, paths, search)
    stuck: set[Fit] = set()
    with progress(label, search.points) as advance:
        shown = 0
        for _ in range(_MAX_PASSES):
            running = [path for path in paths if not path.finished]
            if not running:
                return
            union = _choose_working_sets([f for path in running for f in path.fits], urgency, stuck, pool)
            if union is None:
                _stop_for_memory(running)
                return
            pool.hold(union)
            stuck = _advance(training, pool, running, search, urgency)
            reached = min(path.reached for path in running)
            advance(reached - shown)
            shown = reached
    raise FitError(f"The elastic net did not finish in {_MAX_PASSES} passes over the probes.")


def _open(training: Training, pool: Pool, paths: list[Path], search: Search) -> dict[Fit, Block]:
    """Set each path's grid from the gradients of the model without probes."""
    fits = [fit for path in paths for fit in path.fits]
    empty = [fit.solve(pool, np.ones(1), search) for fit in fits]
    scores, _ = _check(training, [(fit, np.ones(1)) for fit in fits], empty, search.alpha)
    urgency = dict(zip(fits, scores, strict=True))
    for path in paths:
        path.penalties = search.grid(float(urgency[path.fits[-1]].max()))
    return urgency


def _choose_working_sets(
    fits: list[Fit], urgency: dict[Fit, Block], stuck: set[Fit], pool: Pool
) -> Ints | None:
    """Give each fit its non-zero probes and the most urgent others; None if even a few will not fit."""
    before = [fit.working for fit in fits]
    for share in (1, 0.5, 0.2, 0.05):
        for fit, working in zip(fits, before, strict=True):
            nonzero = fit.accepted[-1].probes if fit.accepted else working[:0]
            # A fit that made no progress drops nothing, or it could cycle for ever.
            kept = working if fit in stuck else nonzero
            scores = urgency[fit].copy()
            scores[kept] = 0
            wanted = max(_SPARE, len(scores) // 500) + (0 if fit in stuck else len(nonzero))
            spare = min(int(share * wanted), len(scores))
            candidates = np.argpartition(scores, -spare)[-spare:]
            fit.working = np.union1d(kept, candidates[scores[candidates] > 0])
        union = np.unique(np.concatenate([fit.working for fit in fits]))
        if len(union) <= pool.capacity:
            return union
    return None


def _stop_for_memory(paths: list[Path]) -> None:
    for path in paths:
        if path.reached == 0 or len(path.fits) == 1:
            raise FitError("The elastic net's probes do not fit in the memory budget; raise `memory`.")
        path.out_of_memory = True


def _advance(
    training: Training, pool: Pool, paths: list[Path], search: Search, urgency: dict[Fit, Block]
) -> set[Fit]:
    """Solve and check the next penalties, each path's fits in step. Returns the fits that got nowhere."""
    tasks = [
        (fit, path.penalties[len(fit.accepted) : path.target(search)]) for path in paths for fit in path.fits
    ]
    tasks = [(fit, penalties) for fit, penalties in tasks if len(penalties)]
    # A fit holds its working set twice over while it is solved.
    widest = max(len(fit.working) for fit, _ in tasks)
    room = int(0.25 * training.memory / (1 + 4 * widest * (training.shape[1] + 2 * widest)))
    proposals = parallel_map(_solve, tasks, (pool, search), local=True, at_once=max(1, room))
    scores, passed = _check(training, tasks, proposals, search.alpha)
    stuck, before = set(), [path.reached for path in paths]
    for (fit, _), solutions, score, counts in zip(tasks, proposals, scores, passed, strict=True):
        counts[fit.working] = len(solutions)
        fit.accepted.extend(solutions[: counts.min()])
        # What broke the first refused penalty must enter next, whatever the later ones ask for.
        if counts.min() < len(solutions):
            score[counts == counts.min()] *= 1000
        urgency[fit][:] = score
        if counts.min() == 0:
            stuck.add(fit)
    for path, start in zip(paths, before, strict=True):
        path.gained = path.reached - start
        path.review(search)
    return stuck


def _solve(shared: tuple[Pool, Search], task: tuple[Fit, Floats]) -> list[Solution]:
    (pool, search), (fit, penalties) = shared, task
    return fit.solve(pool, penalties, search)


def _check(
    training: Training, tasks: list[tuple[Fit, Floats]], proposals: list[list[Solution]], alpha: float
) -> list[np.ndarray]:
    """One pass: per fit and probe, the largest gradient over its threshold, and the penalties it passes."""
    residuals = []
    for (fit, penalties), solutions in zip(tasks, proposals, strict=True):
        gaps = (fit.outcome - fit.expected(np.array([each.scores for each in solutions]))) * fit.mask
        gaps -= gaps.sum(axis=1, keepdims=True) / fit.mask.sum() * fit.mask
        residuals.append((gaps / (fit.mask.sum() * alpha * penalties[:, None])).astype(np.float32))
    shared = np.vstack(residuals), [len(rows) for rows in residuals]
    return training.sweep(_gradients, shared, by_probe=[fit.inverse_scales for fit, _ in tasks])


def _gradients(shared: tuple[Block, list[int]], z: Block, scales: list[Block]) -> tuple[Block, np.ndarray]:
    residuals, counts = shared
    # BLAS is faster with the long matrix on the left.
    gradients = (z @ residuals.T).T.copy()
    urgency, passed = np.empty((len(counts), len(z)), np.float32), np.empty((len(counts), len(z)), np.uint8)
    first = 0
    for fit, count in enumerate(counts):
        rank_gradients(gradients, scales[fit], first, count, urgency[fit], passed[fit])
        first += count
    return urgency, passed
