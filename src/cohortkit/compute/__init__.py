"""Compiled kernels, random streams, parallel work and progress. Knows no statistics of any one analysis."""

from cohortkit.compute._arrays import Bools, Floats, Floats32, Ints
from cohortkit.compute._fork import forked_map
from cohortkit.compute._kernel import kernel
from cohortkit.compute._parallel import Scheduler, parallel_iterate, parallel_map, worker_count, workers
from cohortkit.compute._progress import progress
from cohortkit.compute._seeds import Seed, root_seed, stream

__all__ = [
    "Bools",
    "Floats",
    "Floats32",
    "Ints",
    "Scheduler",
    "Seed",
    "forked_map",
    "kernel",
    "parallel_iterate",
    "parallel_map",
    "progress",
    "root_seed",
    "stream",
    "worker_count",
    "workers",
]
