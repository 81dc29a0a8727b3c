"""The competition's size, or fractions of it, through the command line. The data are simulated.

    python -m benchmarks.validation.full_size 0.1 0.333 1 [--no-validate] [--scratch DIR]

A fraction is of the cells: probes and samples both shrink by its square root. The text goes through a pipe,
so that only the store needs disk (8 GB at full size), and everything is deleted afterwards.
"""

import argparse
import fcntl
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from cohortkit.clock import simulate

PROBES, SAMPLES, NEW_SAMPLES, CASES = 485_512, 8233, 2063, 1 - 6266 / 8233
CASE_YEARS = 3
TURN_BYTES = 2**30
# A child inherits its parent's peak memory, so a small process must stand between.
METER = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024); sys.exit(status)"
)


@dataclass
class Command:
    """A ``cohortkit clock`` command, which may also stand in for the file that a generator writes.

    Generator and command then take turns, a gigabyte at a time, and only the command's turns are timed.
    """

    folder: Path
    arguments: str
    seconds: float = 0.0
    process: subprocess.Popen | None = None

    def run(self, label: str, generate: Callable[..., None] | None = None) -> float:
        self.buffer, self.filled = memoryview(bytearray(TURN_BYTES if generate else 0)), 0
        if generate:
            generate(self, "competition")
        self._take_turn()
        start = time.perf_counter()
        peak, _ = self.process.communicate()
        self.seconds += time.perf_counter() - start
        if self.process.returncode:
            sys.exit(f"cohortkit clock {self.arguments} failed.")
        print(f"{label}: {self.seconds:.0f} s, peak {int(peak) / 1e9:.2f} GB", flush=True)
        return self.seconds

    def write(self, text: bytes) -> None:
        if self.filled + len(text) > len(self.buffer):
            self._take_turn()
        self.buffer[self.filled : self.filled + len(text)] = text
        self.filled += len(text)

    def _take_turn(self) -> None:
        start = time.perf_counter()
        if self.process is None:
            line = [sys.executable, "-c", METER, sys.executable, "-m", "cohortkit", "clock"]
            self.process = subprocess.Popen(
                line + self.arguments.split(), cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            fcntl.fcntl(self.process.stdin, fcntl.F_SETPIPE_SZ, 2**20)
        self.process.stdin.write(self.buffer[: self.filled])
        self.filled = 0
        self.seconds += time.perf_counter() - start


def fit(folder: Path, label: str, out: str, options: str) -> float:
    """Also print when each stage was done, which the files kept for resuming tell."""
    start = time.time()
    line = f"fit train.store trainmap.csv --train-on all --resume stages --out {out} {options}"
    seconds = Command(folder, line).run(label)
    ends = sorted((path.stat().st_mtime, path.stem.split("-", 2)[2]) for path in folder.glob("stages/*.npz"))
    for end, stage in ends:
        if end > start:
            print(f"  stage {stage}: {end - start:.0f} s", flush=True)
            start = end
    return seconds


def report_accuracy(folder: Path, truth: pd.DataFrame, disease: pd.Series) -> None:
    test = pd.read_csv(folder / "test/subjects.csv")
    error = (test["predicted_age"] - truth["age"]).abs()
    covered = truth["age"].between(test["age_low"], test["age_high"])[test["age_low"].notna()]
    control = disease == "control"
    # A clock trained on cases can tell them by their probes and take off their extra years, but not the rest.
    noise = truth["acceleration"] - CASE_YEARS * ~control
    print(
        f"test MAE {error.mean(skipna=False):.3f} (standard error {error.sem():.3f}), "
        f"floor {noise.abs().mean():.3f}, biological age itself {truth['acceleration'].abs().mean():.3f}; "
        f"flagged {test['unfamiliar'].mean():.1%}, the rest covered {covered.mean():.1%}"
    )
    for name, risk in test.filter(regex="^risk_").items():
        case = ~control if name == "risk_any disease" else disease == name.removeprefix("risk_")
        print(f"  test AUC, {name}: {roc_auc_score(case[case | control], risk[case | control]):.3f}")


def measure(fraction: float, folder: Path, validate: bool) -> None:
    probes, n, new = (round(count * np.sqrt(fraction)) for count in (PROBES, SAMPLES, NEW_SAMPLES))
    print(f"\n{fraction:g} of the size: {probes:,} probes, {n:,} samples, {new:,} new samples", flush=True)
    cohort = simulate(n, probes, missing=0.15, cases=CASES, diseases=9, sort_by_disease=True, seed=9)
    test = cohort.new_samples(new)
    for part in (cohort, test):
        part.write(folder, "competition", matrix=False)

    Command(folder, "import - --out train.store").run("text into the store", cohort.write_matrix)
    first = fit(folder, "fit without validation", "quick", "--no-validate")
    predict = Command(folder, "predict quick/model.npz - testmap.csv --submission --force --out test")
    predict.run("predicting from text", test.write_matrix)
    report_accuracy(folder, test.truth, test.samples["disease"])
    if not validate:
        return
    rest = fit(folder, "validation, resuming from that fit", "nested", "")
    print(f"the default, with nested validation: {first + rest:.0f} s")
    for table in ("models", "members", "risks"):
        print(pd.read_csv(folder / f"nested/{table}.csv").round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fractions", type=float, nargs="+")
    parser.add_argument("--no-validate", action="store_true", help="leave out the longest step")
    parser.add_argument("--scratch", help="where the store goes; by default the temporary folder")
    options = parser.parse_args()
    for fraction in options.fractions:
        with TemporaryDirectory(dir=options.scratch) as scratch:
            measure(fraction, Path(scratch), not options.no_validate)
