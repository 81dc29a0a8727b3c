"""Ridge regression on all probes, through the samples' Gram matrix. Held-out errors need no refits."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from cohortkit.clock._data import Block
from cohortkit.clock._engine.age_scale import to_log_linear, to_years
from cohortkit.clock._engine.members import Linear, Member, Tuning
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Floats, Ints, parallel_iterate, parallel_map

PENALTIES = np.geomspace(100, 1e-4, 25)
_PANEL = 512
_PROBES_PER_PRODUCT = 2048
_PROBES_PER_TASK = 16 * _PROBES_PER_PRODUCT


def ridge_memory(samples: int) -> int:
    """The bytes that the Gram matrix and its eigenvectors need."""
    return 16 * samples**2


class Spectrum:
    """The eigenvectors of Z'Z / p, which give the fit at every penalty."""

    def __init__(self, training: Training, probes: Ints) -> None:
        self.probes = probes
        n = training.shape[1]
        if 2 * len(probes) < n:
            z = training.take(probes).astype(float)
            z -= z.mean(axis=1, keepdims=True)
            values, loadings = np.linalg.eigh(z @ z.T / max(len(probes), 1))
            vectors = z.T @ loadings / np.sqrt(len(probes) * np.maximum(values, 1e-30))
        else:
            driver = "evd" if 24 * n * n < 0.6 * training.memory else "evr"
            values, vectors = scipy.linalg.eigh(
                gram(training, probes).T, overwrite_a=True, check_finite=False, driver=driver
            )
        noise = np.searchsorted(values, 1e-8 * values.max(initial=0), side="right")
        self.values, self.vectors = values[noise:], vectors[:, noise:]

    def held_out(self, outcomes: Floats, held: Ints, penalties: Floats) -> Floats:
        """Predictions for the samples `held` from a fit without them: (penalty, outcome, sample)."""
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

    def dual(self, outcome: Floats, penalty: float) -> Floats:
        """The weights of the samples whose sum over z-scores gives the coefficients."""
        rotated = (outcome - outcome.mean()) @ self.vectors
        return np.asarray(self.vectors @ (rotated / (self.values + penalty)) / max(len(self.probes), 1))


def gram(training: Training, probes: Ints | None = None) -> Floats:
    """Z'Z / p over the given probes, by default all that are usable."""
    probes = np.flatnonzero(training.usable) if probes is None else probes
    n = training.shape[1]
    tasks = [probes[start : start + _PROBES_PER_TASK] for start in range(0, len(probes), _PROBES_PER_TASK)]
    room = int((0.7 * training.memory - 10 * n * n) / (4 * n * n + 8 * n * _PROBES_PER_PRODUCT))
    total = np.zeros((n, n))
    for panels in parallel_iterate(
        _lower_panels, tasks, training, label="Ridge", local=bool(training.cache), at_once=max(1, room)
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
            panel += z[:, start : start + _PANEL].T @ z[:, : start + _PANEL]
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
    spectrum = Spectrum(training, _allowed(training, -1))
    scores = _out_of_fold(training, spectrum, outcomes, penalties)
    folds = len(training.masks) - 1
    tunings, predictions, duals, intercepts = [], [], [], []
    for outcome, own, transformed in zip(outcomes, scores.swapaxes(0, 1), log_linear, strict=True):
        years = to_years(own) if transformed else own
        errors = np.abs(years - training.ages).mean(axis=1)
        best = int(errors.argmin())
        # Leaving a fold out is the same as replacing its outcomes by their held-out predictions.
        target = outcome + (own[best] - outcome) / folds if bagged else outcome
        tunings.append(Tuning(penalties, errors, best))
        predictions.append(years[best])
        duals.append(spectrum.dual(target, penalties[best]))
        intercepts.append(float(target.mean()))
    (coefficients,) = training.sweep(_coefficients, np.array(duals))
    probes = spectrum.probes
    return [
        Member(
            "ridge-log" if flag else "ridge", years, Linear(probes, row[probes], start, flag), tuning=tuning
        )
        for flag, years, row, start, tuning in zip(
            log_linear, predictions, coefficients, intercepts, tunings, strict=True
        )
    ]


def _allowed(training: Training, fit: int) -> Ints:
    return np.flatnonzero(training.usable & (True if training.eligible is None else training.eligible[fit]))


def _out_of_fold(training: Training, spectrum: Spectrum, outcomes: Floats, penalties: Floats) -> Floats:
    folds, n = range(len(training.masks) - 1), training.shape[1]
    scores = np.zeros((len(penalties), *outcomes.shape))
    largest = np.bincount(training.folds + 1).max()
    each = 16 * largest * n + 24 * largest**2 + (0 if training.eligible is None else 24 * n * n)
    room = int((0.7 * training.memory - 8 * n * n) / each)
    shared = training, spectrum, outcomes, penalties
    parts = parallel_map(_fold_scores, folds, shared, label="Tuning ridge", local=True, at_once=max(1, room))
    for fold, part in enumerate(parts):
        scores[:, :, training.folds == fold] = part
    return scores


def _fold_scores(shared: tuple[Training, Spectrum, Floats, Floats], fold: int) -> Floats:
    training, spectrum, outcomes, penalties = shared
    if training.eligible is not None:
        spectrum = Spectrum(training, _allowed(training, fold))
    return spectrum.held_out(outcomes, np.flatnonzero(training.folds == fold), penalties)


def _coefficients(duals: Floats, z: Block, _: object) -> tuple[Floats]:
    return (duals @ z.T.astype(float),)
