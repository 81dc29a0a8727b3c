"""Whole processes, on every core: start-up, each command on a few hundred rows, and first compilation."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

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


def comparisons() -> Iterator[Comparison]:
    yield Comparison("`import cohortkit`", fastest(["-c", "import cohortkit"]), seconds=0.3)
    yield Comparison("`cohortkit --help`", fastest(["-m", "cohortkit", "--help"]), seconds=0.3)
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
