"""Drives the compiled EM: many runs at once, in slices short enough for Ctrl-C to be heard."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortkit.compute import Ints, parallel_map, worker_count
from cohortkit.profiles._kernels_em import advance_runs
from cohortkit.profiles._layout import Runs, Sample, seconds_per_pass, workspace

MOST_PASSES = 20_000
SLICE_SECONDS = 0.25
_SHORTEST_TASK_SECONDS = 0.006
_TYPICAL_PASSES = 100


@dataclass(frozen=True)
class Batch:
    """Some runs on one sample, and how far to take them."""

    sample: Sample
    runs: Runs
    chosen: Ints
    tolerance: float
    passes: int = MOST_PASSES

    def parts(self) -> list[Ints]:
        """The runs in groups that are worth a task each."""
        each = seconds_per_pass(self.sample, self.runs.theta.shape[1]) * min(self.passes, _TYPICAL_PASSES)
        size = max(int(_SHORTEST_TASK_SECONDS / each), len(self.chosen) // 16, 1)
        return [self.chosen[start : start + size] for start in range(0, len(self.chosen), size)]


def advance(batches: Sequence[Batch]) -> None:
    """Advance the chosen runs in place. Runs are independent, so how they are shared out changes nothing."""
    if worker_count() == 1:  # a bootstrap draw's runs are too short to bear the cost of sharing out
        for batch in batches:
            while not _advance_slice(None, (batch, batch.chosen)):
                pass
        return
    tasks = [(batch, part) for batch in batches for part in batch.parts()]
    while tasks:
        ended = parallel_map(_advance_slice, tasks, None, local=True)
        tasks = [task for task, done in zip(tasks, ended, strict=True) if not done]


def _advance_slice(_: None, task: tuple[Batch, Ints]) -> bool:
    batch, part = task
    sample, classes = batch.sample, batch.runs.theta.shape[1]
    cycles = 1 + int(SLICE_SECONDS / (3 * seconds_per_pass(sample, classes)))
    return advance_runs(
        sample, workspace(sample, classes), batch.runs, part, batch.passes, batch.tolerance, cycles
    )
