"""Coverage and test size of the classical hazard models, on simulated data.

Run ``python benchmarks/validation/hazard_classic.py [RUNS]``.
"""

import sys
import warnings

import numpy as np
import pandas as pd

from cohortkit.compute import parallel_map, stream
from cohortkit.hazard._classic import fit_classic, log_rank, term_tests
from cohortkit.hazard._intervals import check_intervals

EFFECTS = np.array([0.5, -0.3, 0.0])
NAMES = ["binary", "normal", "noise"]
TIMES = np.linspace(1, 5, 9)
LOG_RANK_SETS = 5
DESIGNS = ("visits", "current status", "late entry", "half exact", "clusters of 5", "12 clusters")
CELLS = [
    *((n, design, 1) for design in DESIGNS[:-1] for n in (250, 1000)),
    (250, "12 clusters", 1),
    *((250, design, 3) for design in DESIGNS[:3]),
]
"""People, design, and what multiplies the effects."""


def cumulative_hazard(times, predictor, odds):
    risk = (times / 5) ** 1.5 * np.exp(predictor)[:, None]
    return np.log1p(2 * risk) if odds else risk


def cohort(random, n, design, effects, *, odds=False):
    from scipy.special import log_ndtr

    x = np.column_stack([random.integers(0, 2, n), random.normal(size=n), random.integers(0, 2, n)])
    normal, clusters = random.normal(size=n), None
    if "clusters" in design:
        # Members share their covariates and half the variance of a normal copula.
        clusters = np.arange(n) // 5 if design == "clusters of 5" else np.arange(n) % 12
        x[:12, 0], x[:12, 2] = np.arange(12) % 2, np.arange(12) // 2 % 2  # never constant, however few
        x, normal = x[clusters], (normal + random.normal(size=n)[clusters]) / np.sqrt(2)
    reached = -log_ndtr(normal)
    time = 5 * ((np.expm1(reached) / 2 if odds else reached) / np.exp(x @ effects)) ** (1 / 1.5)
    entry = random.uniform(0, 2.5, n) * (random.random(n) < 0.7) * (design == "late entry")
    gaps = random.uniform(0.75, 2.25, (n, 4))
    gaps[:, 0] *= random.random(n)
    seen = random.uniform(0.05, 6, (n, 1)) if design == "current status" else entry[:, None] + gaps.cumsum(1)
    left = np.where(seen < time[:, None], seen, 0).max(axis=1)
    right = np.where(seen >= time[:, None], seen, np.inf).min(axis=1)
    exact = np.isfinite(right) & (random.random(n) < 0.5) & (design == "half exact")
    left[exact] = right[exact] = time[exact]
    keep = time > entry
    return check_intervals(left[keep], right[keep], entry[keep]), x[keep], clusters


def band_coverage(fit, x, truth):
    """A band that does not exist, where the estimate is 0 or 1, counts as a miss."""
    with np.errstate(divide="ignore"):
        error = np.log(fit.curve("cumulative", x, TIMES) / truth)
    return np.mean(error**2 < 1.96**2 * fit.log_variance("cumulative", x, TIMES))


def one_run(cell, run):
    warnings.simplefilter("ignore")
    n, design, strength = cell
    random, effects, found = stream(0, n, DESIGNS.index(design), run), strength * EFFECTS, {}
    for model, label in (("cox", "Cox"), ("proportional-odds", "odds"), ("weibull", "Weibull")):
        odds = label == "odds"
        rows, x, clusters = cohort(random, n, design, effects, odds=odds)
        fit = fit_classic(model, rows, x, NAMES, clusters)
        table = fit.hazard_ratios(NAMES) if model == "weibull" else fit.coefficients(NAMES)
        fitted = table.estimate.to_numpy() * (-1 if odds else 1)
        bias = getattr(fit, "bias", None)
        estimate = fitted if bias is None else fitted - bias * (-1 if odds else 1)
        found[f"{label} coefficient"] = np.mean(np.abs(estimate - effects) < 1.96 * table.std_error)
        truth = cumulative_hazard(TIMES, x[:20] @ effects, odds)
        found[f"{label} survival"] = band_coverage(fit, x[:20], truth)
        if model == "cox":
            found["Cox uncorrected"] = np.mean(np.abs(fitted - effects) < 1.96 * table.std_error)
            found["Cox bias"] = np.mean(fitted[:2] / effects[:2]) - 1
            found["corrected"] = np.mean(estimate[:2] / effects[:2]) - 1
            found["Cox test size"] = term_tests(fit, rows, x, {"noise": [2]}, clusters).p_value[0] < 0.05
    rows, x, clusters = cohort(random, n, design, 0 * EFFECTS)
    turnbull = fit_classic("turnbull", rows, x[:, :0], [], clusters)
    found["Turnbull survival"] = band_coverage(turnbull, x[:1, :0], (TIMES / 5) ** 1.5)
    found["log-rank size"] = log_rank_size(cell, run)
    return found


def log_rank_size(cell, run):
    """The test is cheap and its size small, so each run tries it on several data sets."""
    n, design, _ = cell
    random = stream(1, n, DESIGNS.index(design), run)
    sets = (cohort(random, n, design, 0 * EFFECTS) for _ in range(LOG_RANK_SETS))
    return np.mean(
        [log_rank(rows, x[:, :1], {"": [0]}, clusters).p_value[0] < 0.05 for rows, x, clusters in sets]
    )


def main(runs=200):
    table = {
        cell: pd.DataFrame(parallel_map(one_run, range(runs), cell, processes=True)).mean() for cell in CELLS
    }
    print(f"Per cent, over {runs} runs\n{(100 * pd.DataFrame(table).T).round(1).to_string()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
