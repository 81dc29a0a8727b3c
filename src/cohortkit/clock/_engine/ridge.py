"""Ridge regression on all probes, through the samples' Gram matrix. Held-out errors need no refits."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from cohortkit.clock._data import Block
from cohortkit.clock._engine.age_scale import to_log_linear, to_years
from cohortkit.clock._engine.conjugate_gradients import solve_duals
from cohortkit.clock._engine.members import Linear, Member, Tuning
from cohortkit.clock._engine.training import MANY_SAMPLES, Training
from cohortkit.compute import Bools, Floats, Ints, parallel_iterate, parallel_map

PENALTIES = np.geomspace(100, 1e-4, 25)
# NumPy's eigenvectors are faster than SciPy's and free the GIL, but need this many times the memory.
_ROOMY = 4
_FEW_SAMPLES = 500
_PANEL = 1024
_PROBES_PER_PRODUCT = 4096
_PROBES_PER_TASK = 8 * _PROBES_PER_PRODUCT


def ridge_memory(samples: int) -> int:
    """The bytes that the Gram matrix and its eigenvectors need."""
    return 16 * samples**2


class Spectrum:
    """The eigenvectors of Z'Z / p, which give the fit at every penalty."""

    def __init__(self, training: Training, probes: Ints) -> None:
        self._memory = training.memory
        n = training.shape[1]
        if 3 * len(probes) < 2 * n:
            z = training.take(probes).astype(float)
            z -= z.mean(axis=1, keepdims=True)
            values, loadings = np.linalg.eigh(z @ z.T / max(len(probes), 1))
            vectors = z.T @ loadings / np.sqrt(len(probes) * np.maximum(values, 1e-30))
        elif _ROOMY * ridge_memory(n) < training.memory:
            values, vectors = np.linalg.eigh(gram(training, probes))
        else:
            values, vectors = scipy.linalg.eigh(
                gram(training, probes).T, overwrite_a=True, check_finite=False
            )
        noise = np.searchsorted(values, 1e-8 * values.max(initial=0), side="right")
        self.values, self.vectors = values[noise:], vectors[:, noise:]

    def held_out(self, outcomes: Floats, masks: Bools, penalties: Floats) -> Floats:
        """Predictions from each mask's fit for the samples outside it: (penalty, outcome, sample)."""
        folds = [np.flatnonzero(~mask) for mask in masks]
        largest, n = max(map(len, folds), default=1), masks.shape[1]
        room = int((0.7 * self._memory - 8 * n * n) / (16 * largest * n + 24 * largest**2))
        parts = parallel_map(self._fold, folds, (outcomes, penalties), local=True, at_once=max(1, room))
        scores = np.zeros((len(penalties), *outcomes.shape))
        for held, part in zip(folds, parts, strict=True):
            scores[:, :, held] = part
        return scores

    def duals(self, outcomes: Floats, penalties: Floats) -> Floats:
        """For each outcome at its own penalty, the solution of (G + penalty) a = y on all samples."""
        rotated = (outcomes - outcomes.mean(axis=1, keepdims=True)) @ self.vectors
        return np.asarray(rotated / (self.values + penalties[:, None]) @ self.vectors.T)

    def _fold(self, shared: tuple[Floats, Floats], held: Ints) -> Floats:
        outcomes, penalties = shared
        centred = outcomes - outcomes.mean(axis=1, keepdims=True)
        rotated, rows = centred @ self.vectors, self.vectors[held]
        predictions = []
        for penalty in penalties:
            shrinkage = self.values / (self.values + penalty)
            residuals = centred[:, held] - (rotated * shrinkage) @ rows.T
            root = rows * np.sqrt(shrinkage)
            remainder = np.eye(len(held)) - 1 / outcomes.shape[1] - root @ root.T
            predictions.append(outcomes[:, held] - np.linalg.solve(remainder, residuals.T).T)
        return np.array(predictions)


class Iteration:
    """The answers of `Spectrum`, from a few hundred products with the Gram matrix."""

    def __init__(self, training: Training, probes: Ints) -> None:
        self._gram = gram(training, probes)

    def held_out(self, outcomes: Floats, masks: Bools, penalties: Floats) -> Floats:
        scores = np.zeros((len(penalties), *outcomes.shape))
        if not len(masks):
            return scores
        targets, used = np.tile(outcomes, (len(masks), 1)), masks.repeat(len(outcomes), axis=0)
        duals = solve_duals(self._gram, targets, used, penalties[:, None])
        fitted = (duals.reshape(-1, masks.shape[1]) @ self._gram).reshape(duals.shape)
        fitted = fitted + (targets - fitted).mean(axis=2, keepdims=True, where=used)
        return np.asarray((fitted * ~used).reshape(len(penalties), -1, *outcomes.shape).sum(axis=1))

    def duals(self, outcomes: Floats, penalties: Floats) -> Floats:
        return np.asarray(
            solve_duals(self._gram, outcomes, np.ones(outcomes.shape, bool), penalties[None])[0]
        )


def gram(training: Training, probes: Ints | None = None) -> Floats:
    """Z'Z / p over the given probes, by default all that are usable."""
    probes = np.flatnonzero(training.usable) if probes is None else probes
    n = training.shape[1]
    tasks = [probes[start : start + _PROBES_PER_TASK] for start in range(0, len(probes), _PROBES_PER_TASK)]
    total = np.zeros((n, n))
    # Here one task runs at a time, on BLAS's threads: each holds half a Gram matrix.
    for panels in parallel_iterate(
        _lower_panels, tasks, training, label="Ridge", local=bool(training.cache), at_once=1
    ):
        for start, panel in zip(range(0, n, _PANEL), panels, strict=True):
            total[start : start + _PANEL, : start + _PANEL] += panel
    for start in range(_PANEL, n, _PANEL):
        total[:start, start : start + _PANEL] = total[start : start + _PANEL, :start].T
    # Centring again removes float32 rounding, which the smallest penalties would magnify.
    total -= total.mean(axis=0)
    total -= total.mean(axis=1, keepdims=True)
    total /= len(probes)
    return total


def _lower_panels(training: Training, probes: Ints) -> list[Block]:
    n = training.shape[1]
    starts = range(0, n, _PANEL)
    panels = [np.zeros((min(_PANEL, n - start), min(start + _PANEL, n)), np.float32) for start in starts]
    for first in range(0, len(probes), _PROBES_PER_PRODUCT):
        z = training.take(probes[first : first + _PROBES_PER_PRODUCT])
        for start, panel in zip(starts, panels, strict=True):
            own = z[:, start : start + _PANEL]
            panel[:, :start] += own.T @ z[:, :start]
            panel[:, start:] += own.T @ own
        del z, own
    return panels


def ridge(
    training: Training,
    log_linear: Sequence[bool] = (False,),
    *,
    bagged: bool = False,
    penalties: Floats = PENALTIES,
) -> list[Member]:
    """One member for each age scale, minimising RSS + p x penalty x sum b^2 on standardised probes.

    With `bagged`, a member is the mean of its fold models rather than a refit to all samples.
    """
    outcomes = np.array([to_log_linear(training.ages) if flag else training.ages for flag in log_linear])
    probes = np.flatnonzero(training.allowed[-1])
    if training.eligible is None:
        solver = _solver(training, probes)
        scores = solver.held_out(outcomes, training.masks[:-1], penalties)
    else:
        scores = _screened_scores(training, outcomes, penalties)
        solver = _solver(training, probes)
    folds = len(training.masks) - 1
    tunings, predictions, targets = [], [], []
    for outcome, own, transformed in zip(outcomes, scores.swapaxes(0, 1), log_linear, strict=True):
        years = to_years(own) if transformed else own
        errors = np.abs(years - training.ages).mean(axis=1)
        best = int(errors.argmin())
        # Leaving a fold out is the same as replacing its outcomes by their held-out predictions.
        targets.append(outcome + (own[best] - outcome) / folds if bagged else outcome)
        tunings.append(Tuning(penalties, errors, best))
        predictions.append(years[best])
    duals = solver.duals(np.array(targets), penalties[[tuning.best for tuning in tunings]])
    coefficients = probe_products(training, duals / max(len(probes), 1))
    intercepts = [float(target.mean()) for target in targets]
    return [
        Member(
            "ridge-log" if flag else "ridge", years, Linear(probes, row[probes], start, flag), tuning=tuning
        )
        for flag, years, row, start, tuning in zip(
            log_linear, predictions, coefficients, intercepts, tunings, strict=True
        )
    ]


def _solver(training: Training, probes: Ints) -> Spectrum | Iteration:
    # Many more probes than samples keep the small eigenvalues away from 0, and so the steps few.
    # Without a screen all folds share the eigenvectors, which then pay for longer.
    n = training.shape[1]
    samples, ratio = (MANY_SAMPLES, 3) if training.eligible is None else (_FEW_SAMPLES, 2)
    return (Iteration if n >= samples and len(probes) >= ratio * n else Spectrum)(training, probes)


def _screened_scores(training: Training, outcomes: Floats, penalties: Floats) -> Floats:
    """Where each fold has its own probes, it needs its own Gram matrix."""
    at_once = max(1, training.memory // (_ROOMY * ridge_memory(training.shape[1])))
    folds, shared = range(len(training.masks) - 1), (training, outcomes, penalties)
    parts = parallel_map(_screened_fold, folds, shared, label="Tuning ridge", local=True, at_once=at_once)
    return sum(parts, np.zeros((len(penalties), *outcomes.shape)))


def _screened_fold(shared: tuple[Training, Floats, Floats], fold: int) -> Floats:
    training, outcomes, penalties = shared
    solver = _solver(training, np.flatnonzero(training.allowed[fold]))
    return solver.held_out(outcomes, training.masks[[fold]], penalties)


def probe_products(training: Training, duals: Floats) -> Floats:
    """From rows of weights on the samples to rows of weights on the probes."""
    return training.sweep(_products, duals)[0]


def _products(duals: Floats, z: Block, _: object) -> tuple[Floats]:
    return (duals @ z.T.astype(float),)
