"""Whole processes, on every core: start-up, first compilation, and each command on small and large files."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import cohortkit as ck
from benchmarks.harness import Comparison, Timing

DATA = Path(os.environ.get("COHORTKIT_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
COMMANDS = {
    "quantile": [DATA / "pbc.csv", "Surv(log(time), death) ~ edema + log(albumin) + vc(log(bili), by=age)"],
    "hazard": [DATA / "hdsd.csv", "Interval(left, right) ~ Age + Sex + TR360 + Noadyn"],
    "profiles": [
        DATA / "profiles_pisa.csv",
        "broad_interest",
        "enjoyment",
        "instrumental_mot",
        "self_efficacy",
    ],
    "clock": ["fit", DATA / "clock_blood_gse40279_betas.csv.gz", DATA / "clock_blood_gse40279_samples.csv"],
}

LARGE_ROWS = 100_000
# In order, since later commands read what earlier ones wrote.
SIMULATED = {
    "simulate quantile": "simulate quantile --n {n} --out q",
    "simulate hazard": "simulate hazard --n {n} --out h",
    "simulate profiles": "simulate profiles --n {n} --out p",
    "simulate clock --probes 200": "simulate clock --n {n} --probes 200 --strong 0.1 --studies 1 --out c",
    "quantile --bootstrap 0": (
        "quantile q/data.csv 'Surv(log(time), status) ~ z1 + z2 + vc(x, by=u)' --bootstrap 0 --out quantile"
    ),
    "hazard --model cox": "hazard h/data.csv 'Interval(left, right) ~ x1 + x2 + x3' --model cox --out hazard",
    "hazard --model weibull --language zh": (
        "hazard h/data.csv 'Interval(left, right) ~ x1 + x2 + x3' --model weibull --language zh --out zh"
    ),
    "profiles --classes 3": "profiles p/data.csv interest enjoyment efficacy --classes 3 --out profiles",
    "predict, quantile": "predict quantile/model.npz q/data.csv --out new",
    "predict, hazard": "predict hazard/model.npz h/data.csv --out new",
    "predict, profiles": "predict profiles/model.npz p/data.csv --out new",
    "clock import": "clock import c/betas.csv --out store",
    "clock predict": "clock predict clock.npz store --out new",
    "pool": "pool estimates.csv --out new",
    "rerun, hazard": "rerun hazard",
}


def comparisons() -> Iterator[Comparison]:
    yield Comparison("`import cohortkit`", fastest(["-c", "import cohortkit"]), seconds=0.3)
    yield Comparison("`cohortkit --help`", fastest(["-m", "cohortkit", "--help"]), seconds=0.3)
    libraries = "import pandas, numba, scipy.linalg, matplotlib.figure"
    yield Comparison("the floor under a report: importing its libraries", fastest(["-c", libraries]))
    yield from on_public_data()
    with TemporaryDirectory() as scratch, chdir(scratch):
        cohort = ck.clock.simulate(500, 200, strong=0.1, studies=1)
        ck.fit_clock(cohort.betas, cohort.samples, validate=False).save("clock.npz")
        for n in (500, LARGE_ROWS):
            yield from on_simulated_data(n)


def on_simulated_data(n: int) -> Iterator[Comparison]:
    Path("estimates.csv").write_text("term,estimate,std_error\n" + "a,1,1\na,2,1\n" * (n // 2))
    for name, line in SIMULATED.items():
        arguments = shlex.split(line.format(n=n))
        timing = fastest(
            ["-m", "cohortkit", *arguments, *["--overwrite"] * ("--out" in arguments)], repeats=2
        )
        yield Comparison(f"`{name}`, n = {n:,}", timing, seconds=5)


def on_public_data() -> Iterator[Comparison]:
    if not DATA.is_dir():
        yield Comparison(
            "the four commands", Timing("cohortkit", 0.0), [Timing("the public data sets", None)]
        )
        return
    for name, arguments in COMMANDS.items():
        with TemporaryDirectory() as scratch:
            command = ["-m", "cohortkit", name, *arguments, "--out", Path(scratch, "out"), "--overwrite"]
            first = fastest(command, repeats=1, COHORTKIT_CACHE=scratch)
            later = fastest(command, COHORTKIT_CACHE=scratch)
        yield Comparison(f"`cohortkit {name}`, whole folder", later, seconds=None if name == "clock" else 4)
        yield Comparison(
            "its first compilation", Timing("cohortkit", first.seconds - later.seconds), seconds=30
        )


def fastest(arguments: list[str | Path], repeats: int = 3, **settings: str) -> Timing:
    usual = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=usual | settings)
        seconds.append(time.perf_counter() - start)
    return Timing("cohortkit", min(seconds))
