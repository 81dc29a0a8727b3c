"""Latent profiles against mclust, scikit-learn and StepMix.

Each program fits 1 to 6 classes from the same number of its own random starts, and stops when the
log-likelihood gains under 1e-7 for each row. The accuracy is the sum of the six log-likelihoods.
A start is a run to convergence on all rows, from each program's own kind of initial values: cohortkit
screens 20 candidates for them (50 with covariances), at a million rows on a sample, within its time.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.harness import Comparison, Timing, ours, peer, r_peer

CLASSES, ROW_TOLERANCE, DRAWS = range(1, 7), 1e-7, 199
# Rows, indicators, true classes, starts, covariances, goal.
CASES = [
    (500, 3, 3, 20, "zero", 25),
    (10_000, 6, 4, 3, "zero", 25),
    (1_000_000, 10, 6, 1, "zero", 10),
    (10_000, 6, 4, 1, "varying", 8),
]

MCLUST = """
model <- if (full) "VVV" else "VVI"
from_random_rows <- function(k, tolerance) {
  centres <- x[sample(nrow(x), k), , drop = FALSE]
  nearest <- max.col(x %*% t(centres) - rep(rowSums(centres^2) / 2, each = nrow(x)), "first")
  me(x, model, unmap(nearest), control = emControl(tol = tolerance))$loglik
}
work <- function() {
  set.seed(0)
  single <- mvn(if (full) "XXX" else "XXI", x)$loglik
  tolerance <- row_tolerance * nrow(x) / abs(single)  # mclust's is relative
  single + sum(sapply(2:6, function(k) max(replicate(starts, from_random_rows(k, tolerance)), na.rm = TRUE)))
}
accuracy <- function(total) sprintf("log-likelihood %.1f", total)
"""
MCLUST_TEST = """
work <- function() mclustBootstrapLRT(x, "VVI", nboot = draws, maxG = 3, verbose = FALSE)
accuracy <- function(test) paste("p", paste(sprintf("%.3f", test$p.value), collapse = " "))
"""
MEMORY = """
from pathlib import Path
import pandas as pd
import cohortkit as ck
from benchmarks.profiles import mixture
data = pd.DataFrame(mixture(1_000_000, 10, 6)).add_prefix("y")
result = ck.fit_profiles(data, list(data))
result.tidy(), result.augment()
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def mixture(rows: int, indicators: int, classes: int) -> np.ndarray:
    generator = np.random.default_rng(0)
    means, sds = (
        generator.normal(0, 2, (classes, indicators)),
        generator.uniform(0.7, 1.3, (classes, indicators)),
    )
    member = generator.integers(classes, size=rows)
    return generator.normal(means[member], sds[member])


def total(log_likelihood: float) -> str:
    return f"log-likelihood {log_likelihood:.1f}"


def summed(result: ck.profiles.ProfilesResult) -> str:
    return total(result.glance(tests=False)["log_likelihood"].sum(skipna=False))


def search(
    rows: int, indicators: int, classes: int, starts: int, covariances: str, goal: float
) -> Comparison:
    x, full = mixture(rows, indicators, classes), covariances != "zero"
    data, kind = pd.DataFrame(x).add_prefix("y"), "full" if full else "diag"

    def cohortkit() -> ck.profiles.ProfilesResult:
        options = {"covariances": covariances, "starts": starts, "tolerance": ROW_TOLERANCE * rows}
        return ck.fit_profiles(data, list(data), variances="varying", jobs=1, **options)

    def scikit_learn() -> float:
        from sklearn.mixture import GaussianMixture

        options = {"covariance_type": kind, "tol": ROW_TOLERANCE, "max_iter": 10_000, "random_state": 0}
        fits = (
            GaussianMixture(k, n_init=starts if k > 1 else 1, init_params="k-means++", **options)
            for k in CLASSES
        )
        return rows * sum(fit.fit(x).lower_bound_ for fit in fits)

    def stepmix() -> float:
        from stepmix import StepMix

        options = {"abs_tol": ROW_TOLERANCE, "max_iter": 10_000, "random_state": 0, "progress_bar": 0}
        fits = (
            StepMix(k, measurement=f"gaussian_{kind}", n_init=starts if k > 1 else 1, **options)
            for k in CLASSES
        )
        return rows * sum(fit.fit(x).lower_bound_ for fit in fits)

    peers = [
        r_peer("mclust", "mclust", MCLUST, x=x, full=full, starts=starts, row_tolerance=ROW_TOLERANCE),
        peer("scikit-learn", "sklearn", scikit_learn, total),
        peer("StepMix", "stepmix", stepmix, total),
    ]
    work = f"{covariances} covariances, {rows:,} x {indicators}, {starts} starts"
    return Comparison(work, ours(cohortkit, summed), peers, goal)


def bootstrap_test(rows: int) -> Comparison:
    x = mixture(rows, 3, 3)
    data = pd.DataFrame(x).add_prefix("y")
    # mclust fits the data and each draw from one start; we give each 20.
    options = {"classes": range(1, 5), "variances": "varying", "starts": 20, "bootstrap": DRAWS, "jobs": 1}
    timing = ours(
        partial(ck.fit_profiles, data, list(data), **options),
        lambda result: "p " + " ".join(f"{p:.3f}" for p in result.glance(tests=False)["bootstrap_p"][1:]),
    )
    peers = [r_peer("mclustBootstrapLRT", "mclust", MCLUST_TEST, x=x, draws=DRAWS)]
    return Comparison(f"bootstrap tests of 2 to 4 classes, {rows:,} x 3, {DRAWS} draws", timing, peers, 2)


def two_cores(rows: int, indicators: int, classes: int) -> Comparison:
    """The default fit. It needs a quiet machine, and means nothing under ``--cpu``."""
    data = pd.DataFrame(mixture(rows, indicators, classes)).add_prefix("y")
    one, two = (
        ours(partial(ck.fit_profiles, data, list(data), jobs=jobs), summed, threads=jobs) for jobs in (1, 2)
    )
    work = f"two cores against one, the default fit of {rows:,} x {indicators}"
    return Comparison(work, two, [replace(one, name="one core")], 1.7)


def memory() -> Comparison:
    start = time.perf_counter()
    finished = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, text=True, check=True)
    peak = f"peak {int(finished.stdout) / 1e6 * 1024:.0f} MB; the goal is 1 GB"
    work = "the default fit of 1,000,000 x 10 with its errors and assignments, whole process"
    return Comparison(work, Timing("cohortkit", time.perf_counter() - start, peak))


def comparisons() -> Iterator[Comparison]:
    for case in CASES:
        yield search(*case)
    yield bootstrap_test(500)
    yield two_cores(5_000, 6, 4)
    yield two_cores(1_000_000, 10, 6)
    if sys.platform == "linux":
        yield memory()
