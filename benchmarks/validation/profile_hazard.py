"""How much of the bias from using assigned profiles `fit_hazard(..., profiles=)` removes, on simulated data.

Run ``python benchmarks/validation/profile_hazard.py [RUNS]``.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import cohortkit as ck
from cohortkit.compute import parallel_map, stream

MARKERS = ["m1", "m2", "m3", "m4"]
PATTERNS = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]])
LOG_HAZARD_RATIOS = np.array([0.0, 0.7, 1.4])
# People drawn, the distance between neighbouring profiles on two markers, and whether they enter late.
CELLS = [(1000, 1.5, False), (1000, 2.0, False), (1000, 2.75, False), (4000, 1.5, False), (2000, 2.0, True)]


def cohort(random, n, distance, late):
    """Three profiles whose shares and hazards both depend on age, with Weibull onset seen at four visits."""
    age = random.normal(size=n)
    logits = np.array([0, -0.2, -0.5]) + np.outer(age, [0, 0.3, 0.6])
    profile = np.argmax(logits + random.gumbel(size=(n, 3)), axis=1)
    time = 7 * (random.exponential(size=n) / np.exp(LOG_HAZARD_RATIOS[profile] + 0.3 * age)) ** (1 / 1.5)
    entry = random.uniform(0, 4, n) * late
    seen = entry[:, None] + random.uniform(0.75, 2.25, (n, 4)).cumsum(axis=1)
    people = pd.DataFrame(random.normal(distance * PATTERNS[profile]), columns=MARKERS).assign(
        left=np.where(seen < time[:, None], seen, 0).max(axis=1),
        right=np.where(seen >= time[:, None], seen, np.inf).min(axis=1),
        entry=entry,
        age=age,
        truth=profile + 1,
    )
    return people[time > entry].reset_index(drop=True)


def one_run(cell, run):
    warnings.simplefilter("ignore")
    people = cohort(stream(0, CELLS.index(cell), run), *cell)
    profiles = ck.fit_profiles(people, MARKERS, classes=3, variances="equal", starts=20)
    people = profiles.augment()
    order = people.groupby("profile")[MARKERS].mean().sum(axis=1).sort_values().index.tolist()
    found = []
    for method, column, labels, options in (
        ("true", "truth", [1, 2, 3], {}),
        ("assigned", "profile", order, {}),
        ("corrected", "profile", order, {"profiles": profiles}),
    ):
        formula = f"Interval(left, right) ~ C({column}, ref={labels[0]}) + age"
        fit = ck.fit_hazard(formula, people, model="weibull", entry="entry", **options).model.fit
        ratios = fit.hazard_ratios([*sorted(labels[1:]), "age"]).set_index("term")
        for label, truth in zip(labels[1:], LOG_HAZARD_RATIOS[1:], strict=True):
            error = ratios.estimate[label] - truth
            covered = abs(error) < 1.96 * ratios.std_error[label]
            found.append((*cell, truth, method, error, error**2, covered, profiles.glance().entropy.iloc[0]))
    return found


def main(runs=100):
    keys = ["n", "distance", "late entry", "log hazard ratio"]
    rows = [
        row
        for cell in CELLS
        for run in parallel_map(one_run, range(runs), cell, processes=True)
        for row in run
    ]
    results = pd.DataFrame(rows, columns=[*keys, "method", "bias", "rmse", "coverage", "entropy"])
    table = results.drop(columns="entropy").groupby([*keys, "method"]).mean().unstack()
    table["rmse"] **= 0.5
    table["bias removed"] = 1 - (table["bias"].corrected / table["bias"].assigned).abs()
    table["entropy"] = results.groupby(keys).entropy.mean()
    print(f"Over {runs} runs\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
