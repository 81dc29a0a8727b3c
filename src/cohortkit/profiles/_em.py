"""Drives the compiled EM: many runs at once, in slices short enough for Ctrl-C to be heard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints, parallel_map
from cohortkit.profiles._kernels_em import advance_runs, expect
from cohortkit.profiles._layout import RUNNING, Indicators, Runs, Sample, arrange, seconds_per_pass, workspace
from cohortkit.profiles._structure import Mixture, Structure

MOST_PASSES = 20_000
SLICE_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.002
_TYPICAL_PASSES = 100


@dataclass(frozen=True)
class Batch:
    """Some runs on one sample, and how far to take them."""

    sample: Sample
    runs: Runs
    chosen: Ints
    tolerance: float
    passes: int = MOST_PASSES

    def unfinished(self) -> Ints:
        live = (self.runs.status[self.chosen] == RUNNING) & (self.runs.passes[self.chosen] < self.passes)
        return np.asarray(self.chosen[live])

    def tasks(self) -> list[Ints]:
        live = self.unfinished()
        each = seconds_per_pass(self.sample, self.runs.theta.shape[1]) * min(self.passes, _TYPICAL_PASSES)
        size = max(int(_SHORTEST_TASK_SECONDS / each), len(live) // 16, 1)
        return [live[start : start + size] for start in range(0, len(live), size)]


def advance(batches: Sequence[Batch]) -> None:
    """Advance the chosen runs in place. Runs are independent, so how they are shared out changes nothing."""
    samples = [batch.sample for batch in batches]
    while parts := [(index, part) for index, batch in enumerate(batches) for part in batch.tasks()]:
        tasks = [
            (i, batches[i].runs.take(part), batches[i].passes, batches[i].tolerance) for i, part in parts
        ]
        for (index, part), runs in zip(
            parts, parallel_map(_advance_slice, tasks, samples, local=True), strict=True
        ):
            batches[index].runs.put(part, runs)


def _advance_slice(samples: list[Sample], task: tuple[int, Runs, int, float]) -> Runs:
    index, paused, passes, tolerance = task
    sample, classes = samples[index], paused.theta.shape[1]
    runs = Runs._make(map(np.array, paused))
    cycles = 1 + int(SLICE_SECONDS / (3 * seconds_per_pass(sample, classes)))
    advance_runs(sample, workspace(sample, classes), runs, passes, tolerance, cycles)
    return runs


@dataclass(frozen=True)
class Separation:
    """How well a mixture tells its classes apart."""

    log_likelihood: float
    entropy_sum: float
    table: Floats  # weighted posterior of each true class (rows) among those assigned to each class (columns)
    assigned: Floats


def separation(sample: Sample, mixture: Mixture) -> Separation:
    classes = mixture.classes
    table = np.zeros((classes + 2, classes))
    log_likelihood = expect(sample, workspace(sample, classes), mixture.packed(), table, np.zeros((0, 0)))
    return Separation(log_likelihood, max(table[-1, 0], 0.0), table[:classes], table[classes])


def posterior(data: Indicators, structure: Structure, mixture: Mixture) -> Floats:
    """P(class | indicators), with a subject on each row."""
    sample, order = arrange(data.take(slice(None), np.ones(data.rows)), structure)
    shares = np.empty((mixture.classes, data.rows))
    expect(sample, workspace(sample, mixture.classes), mixture.packed(), np.zeros((0, 0)), shares)
    return shares.T if order is None else shares.T[np.argsort(order)]
