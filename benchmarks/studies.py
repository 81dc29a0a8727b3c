"""The commands that repeat fits many times, as whole processes on every core."""

import shlex
from collections.abc import Iterator
from contextlib import chdir
from tempfile import TemporaryDirectory

import cohortkit as ck
from benchmarks.commands import fastest
from benchmarks.harness import Comparison, Timing

SIZES = ((200, 2000), (1000, 10_000))
STAGES = " --screen mutual-information --top 2000 --select elastic-net --model catboost"
EACH_STAGE = [
    "--model ridge --fill median",
    *(f"--model ridge --screen {screen} --top 1000" for screen in ("f-test", "mutual-information")),
    *(f"--model ridge --select {selector}" for selector in ("elastic-net", "catboost")),
    "--model ridge --pca",
    "--bagging",
    "--second-level mlp",
    *(f"--model {learner}" for learner in ("catboost", "mlp", "mlp-ridge", "autoencoder")),
    "--voting catboost mlp",
]


def timed(line: str) -> Timing:
    return fastest(["-m", "cohortkit", *shlex.split(line), "--overwrite"], repeats=1)


def each_stage() -> Iterator[Comparison]:
    for n, probes in SIZES:
        timed(f"simulate clock --n {n} --probes {probes} --studies 1 --cases 0.3 --out c")
        for stage in EACH_STAGE:
            risk = "auto" if "--voting" in stage else "none"
            timing = timed(
                f"clock fit c/betas.csv c/samples.csv {stage} --risk {risk} --no-validate --out new"
            )
            yield Comparison(f"`{stage}`, {n:,} x {probes:,}", timing)


def through_python() -> Iterator[Comparison]:
    for call in (f"{analysis}.study(runs=2)" for analysis in ck.ANALYSES):
        yield Comparison(f"`{call}`", fastest(["-c", f"import cohortkit as ck; ck.{call}"], repeats=1))
    for n, probes in SIZES:
        code = "from cohortkit.clock import compare, simulate\n"
        code += f"c = simulate({n}, {probes}); compare(c.betas, c.samples)"
        yield Comparison(f"`clock.compare()`, {n:,} x {probes:,}", fastest(["-c", code], repeats=1))


def comparisons() -> Iterator[Comparison]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        yield from each_stage()
        yield from through_python()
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
