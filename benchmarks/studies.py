"""The commands that repeat fits many times, as whole processes on every core."""

import shlex
from collections.abc import Iterator
from contextlib import chdir
from tempfile import TemporaryDirectory

from benchmarks.commands import fastest
from benchmarks.harness import Comparison, Timing

SIZES = ((200, 2000), (1000, 10_000))
STAGES = " --screen mutual-information --top 2000 --select elastic-net --model catboost"


def timed(line: str) -> Timing:
    return fastest(["-m", "cohortkit", *shlex.split(line), "--overwrite"], repeats=1)


def comparisons() -> Iterator[Comparison]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        for n, probes in SIZES:
            timed(f"simulate clock --n {n} --probes {probes} --studies 1 --out c")
            for command, options in (("fit", ""), ("fit", STAGES), ("compare", "")):
                timing = timed(f"clock {command} c/betas.csv c/samples.csv {options} --out new")
                yield Comparison(f"`clock {command}{options}`, {n:,} x {probes:,}", timing)
        for analysis in ("quantile", "hazard", "profiles", "clock"):
            for runs in ("--runs 2", ""):
                command = f"study {analysis} {runs}".strip()
                yield Comparison(f"`{command}`", timed(f"{command} --out new"))
        yield Comparison("`demo`", timed("demo --out new"))
