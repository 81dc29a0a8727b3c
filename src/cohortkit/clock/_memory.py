"""How the memory budget is shared out."""

import numpy as np

from cohortkit.clock._clocks.cohort import Cohort
from cohortkit.clock._engine.ridge import ridge_memory
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.compute import worker_count
from cohortkit.errors import InputError

# Python and the libraries take this much before any work is done.
_RESIDENT = 400 * 10**6
_LEAST_WORKING_MEMORY = 100 * 10**6
# Each probe has its id and summaries, and a scale and rankings in each fit on both scales of age.
_BYTES_PER_PROBE, _BYTES_PER_PROBE_AND_FOLD = 250, 36


def working_memory(budget: int, cohort: Cohort, recipe: Recipe, inner_folds: int | None = None) -> int:
    """What is left of the budget for one clock's work, refusing a budget that cannot hold it."""
    probes, n = cohort.matrix.shape
    fixed = _RESIDENT + probes * (_BYTES_PER_PROBE + _BYTES_PER_PROBE_AND_FOLD * (1 + (inner_folds or 10)))
    in_memory = 4 * probes * n if 4 * probes * n <= budget // 8 else 0
    # A fifth is kept back for what the allocator has yet to return.
    left = min(budget - fixed - in_memory, 4 * budget // 5)
    needed = max(_LEAST_WORKING_MEMORY, 1.5 * ridge_memory(int(cohort.trainable.sum())) * recipe.uses_ridge)
    if left < needed:
        advice = ', or choose model="elastic-net"' if needed > _LEAST_WORKING_MEMORY else ""
        least = np.ceil(max((fixed + needed) * 8 / 7, needed * 5 / 4) / 1e8) / 10
        raise InputError(f"{n:,} samples need memory of about {least:g}GB. Raise the option memory{advice}.")
    return left


def folds_at_once(cohort: Cohort, memory: int) -> int:
    """Small problems run a fold on each core; large ones give all the memory and cores to one at a time."""
    probes, n = cohort.matrix.shape
    return worker_count() if memory // worker_count() >= max(16 * probes * n + 48 * n * n, 500 * 10**6) else 1
