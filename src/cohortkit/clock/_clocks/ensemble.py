"""Predictors with the probes that they read: built from a training set, and applied to any matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.clock._clocks.familiarity import SUMMARY_PROBES, Summary
from cohortkit.clock._data import Block, Matrix
from cohortkit.clock._engine.kernels import accumulate_rows, standardise_rows
from cohortkit.clock._engine.members import Linear, Nonlinear
from cohortkit.clock._engine.training import Training
from cohortkit.clock._stages.learners import predict
from cohortkit.compute import Bools, Floats, Ints, parallel_iterate

_ENOUGH = 0.8
_PROBES_PER_TASK = 16_384
_PROBES_PER_READ = 512
_STAND_IN_PROBES = 50
_CELLS_PER_BATCH = 2**20


@dataclass(frozen=True)
class Panel:
    """The probes of a model, with their training means and scales and the share of samples that had them.

    With `fills`, a gap simply takes that value. Without, it is estimated from the sample's other probes.
    """

    ids: np.ndarray
    means: Floats
    scales: Floats
    observed: Floats
    fills: Floats | None = None


@dataclass(frozen=True)
class Ensemble:
    """Predictors whose `probes` are positions in `panel`; `weights` lists the linear ones first.

    Gaps in the `core`, the most important probes, are estimated from their training `correlation` if it is
    kept, or else from the `summary`.
    """

    panel: Panel
    linear: tuple[Linear, ...]
    nonlinear: tuple[Nonlinear, ...]
    weights: Floats
    core: Ints
    summary: Summary | None = None
    correlation: np.ndarray | None = None

    @property
    def importance(self) -> Floats:
        """The weighted sum of the predictors' effects of each standardised probe."""
        total = np.zeros(len(self.panel.ids))
        predictors: list[Linear | Nonlinear] = [*self.linear, *self.nonlinear]
        for weight, predictor in zip(self.weights, predictors, strict=True):
            total[predictor.probes] += weight * predictor.importance
        return total


@dataclass(frozen=True)
class Reading:
    """An ensemble's view of some samples. `outputs` has a row per predictor; a linear one gives its score."""

    outputs: Floats
    probes_observed: Floats
    weight_observed: Floats
    enough: Bools
    familiarity: Floats | None


def assemble(
    training: Training, predictors: Sequence[Linear | Nonlinear], weights: Floats, *, plain_fill: bool = False
) -> tuple[Ensemble, Ints]:
    """An ensemble without a core, and the position in `training` of each probe of its panel."""
    probes = np.unique(np.concatenate([predictor.probes for predictor in predictors]))
    if not len(probes):
        # Even a constant model reads some probes, so that it can tell a foreign file from its own kind.
        probes = np.flatnonzero(training.usable)[:_STAND_IN_PROBES]
    panel = Panel(
        training.matrix.probes[probes],
        training.means[probes],
        training.scales[probes],
        training.observed[probes],
        training.fills[probes] if plain_fill else None,
    )
    placed = [replace(each, probes=np.searchsorted(probes, each.probes)) for each in predictors]
    order = np.argsort([isinstance(each, Nonlinear) for each in placed], kind="stable")
    linear = tuple(each for each in placed if isinstance(each, Linear))
    nonlinear = tuple(each for each in placed if isinstance(each, Nonlinear))
    return Ensemble(panel, linear, nonlinear, weights[order], np.empty(0, np.int64)), probes


def with_core(ensemble: Ensemble, training: Training, probes: Ints, *, sparse: bool) -> Ensemble:
    """Choose the core. A `sparse` model that lies wholly inside it also keeps its correlations."""
    core = np.sort(np.argsort(-np.abs(ensemble.importance), kind="stable")[:SUMMARY_PROBES])
    if not sparse or len(core) < len(probes):
        return replace(ensemble, core=core)
    z = training.take(probes)
    return replace(ensemble, core=core, correlation=z @ z.T / np.float32(z.shape[1]))


def read(ensemble: Ensemble, matrix: Matrix) -> Reading:
    """Apply every predictor. No sample's outputs depend on the other samples."""
    panel, linear = ensemble.panel, ensemble.linear
    rows = matrix.locate(panel.ids)
    coefficients = np.zeros((len(linear), len(rows)))
    for row, predictor in zip(coefficients, linear, strict=True):
        row[predictor.probes] = predictor.coefficients
    if panel.fills is None:
        # Gaps in training were filled with the mean, which diluted each probe by its missing share and
        # inflated its coefficient to match. Completed samples must be diluted alike.
        coefficients *= panel.observed
    scores = np.array([predictor.intercept for predictor in linear]).reshape(-1, 1)

    familiarity, completed = None, _gather(matrix, rows[ensemble.core])
    if ensemble.summary is not None:
        familiarity, estimated = ensemble.summary.examine(completed)
        if ensemble.correlation is None:
            completed = np.clip(estimated, 0, 1) if matrix.is_beta else estimated
    if panel.fills is None and len(ensemble.core):
        scores = scores + coefficients[:, ensemble.core] @ _core_z(ensemble, completed)
        coefficients[:, ensemble.core] = 0
    weight = np.abs(ensemble.importance)
    weights = np.vstack([np.ones(len(rows)), weight if weight.any() else np.ones(len(rows))])
    streamed, observed = _stream(panel, matrix, rows, coefficients, weights)
    enough = np.logical_and(*(observed >= _least_observed(panel, weights)[:, None] - 1e-9))
    others = [predict(each, _filled_z(panel, matrix, rows, each.probes)) for each in ensemble.nonlinear]
    return Reading(np.vstack([scores + streamed, *others]), observed[0], observed[1], enough, familiarity)


def _least_observed(panel: Panel, weights: Floats) -> Floats:
    """80% of each row of weights; or less, where chance alone left training samples that short."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    usual, spread = shares @ panel.observed, np.sqrt(shares**2 @ (panel.observed * (1 - panel.observed)))
    return np.asarray(np.clip(usual - 4 * spread, _ENOUGH * usual, _ENOUGH))


def _gather(matrix: Matrix, rows: Ints) -> Block:
    """The given rows, with gaps for any that the matrix lacks."""
    block = np.full((len(rows), matrix.shape[1]), np.nan, np.float32)
    block[rows >= 0] = matrix.take(rows[rows >= 0])
    return block


def _filled_z(panel: Panel, matrix: Matrix, rows: Ints, probes: Ints) -> Block:
    block = _gather(matrix, rows[probes])
    fills = panel.means if panel.fills is None else panel.fills
    standardise_rows(block, fills[probes], panel.means[probes], 1 / panel.scales[probes])
    return block


def _core_z(ensemble: Ensemble, betas: Block) -> Floats:
    panel, core = ensemble.panel, ensemble.core
    z = betas - panel.means[core, None]
    z /= panel.scales[core, None]
    gaps = np.isnan(z)
    z[gaps] = 0
    if ensemble.correlation is None or not gaps.any():
        return np.asarray(z)
    # Through the inverse, a conditional mean needs a system only as large as the sample's gaps.
    precision = np.linalg.inv(ensemble.correlation + 0.1 * np.eye(len(core)))
    dilution = panel.observed[core]
    pull = (precision * dilution) @ z
    for samples in _alike(gaps.sum(axis=0)):
        absent = np.nonzero(gaps[:, samples].T)[1].reshape(len(samples), -1)
        systems, cells = precision[absent[:, :, None], absent[:, None]], (absent, samples[:, None])
        z[cells] = np.linalg.solve(systems, -pull[cells][..., None])[..., 0] / dilution[absent]
    return np.asarray(z)


def _alike(counts: Ints) -> Iterator[Ints]:
    """Batches of samples that have equally many gaps, so that their systems can be solved together."""
    for count in np.unique(counts[counts > 0]):
        samples, size = np.flatnonzero(counts == count), 1 + _CELLS_PER_BATCH // count**2
        yield from (samples[start : start + size] for start in range(0, len(samples), size))


def _stream(
    panel: Panel, matrix: Matrix, rows: Ints, coefficients: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """One pass for the linear terms outside the core, and the share observed of each row of `weights`."""
    count, marks = len(coefficients), np.vstack([np.abs(coefficients), weights])
    centres, slopes = panel.means if panel.fills is None else panel.fills, coefficients / panel.scales
    present = np.flatnonzero(rows >= 0)
    parts = [present[start : start + _PROBES_PER_TASK] for start in range(0, len(present), _PROBES_PER_TASK)]
    tasks = [(rows[part], centres[part], slopes[:, part], marks[:, part]) for part in parts]
    sums = np.zeros((count + len(marks), matrix.shape[1]))
    for piece in parallel_iterate(_accumulate, tasks, matrix, label="Predicting", local=True):
        sums += piece
    totals = marks.sum(axis=1, keepdims=True)
    shares = sums[count:] / np.where(totals > 0, totals, 1)
    if panel.fills is None:
        # The observed terms stand in for the missing ones, up to doubling.
        scores = sums[:count] / np.maximum(shares[:count], 0.5)
    else:
        scores = sums[:count] + (slopes @ (panel.fills - panel.means))[:, None]
    return scores, np.minimum(shares[count:].round(12), 1)


def _accumulate(matrix: Matrix, task: tuple[Ints, Floats, Floats, Floats]) -> Floats:
    rows, centres, slopes, marks = task
    sums = np.zeros((len(slopes) + len(marks), matrix.shape[1]))
    for start in range(0, len(rows), _PROBES_PER_READ):
        part = slice(start, start + _PROBES_PER_READ)
        block = matrix.take(rows[part])
        accumulate_rows(block, centres[part], slopes[:, part].copy(), marks[:, part].copy(), sums)
    return sums
