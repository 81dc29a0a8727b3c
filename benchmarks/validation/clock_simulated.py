"""The default clock on simulated cohorts: intervals in studies that it never saw, and the test of a group.

Run as ``python -m benchmarks.validation.clock_simulated``.
"""

import warnings

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.validation.clock_real_data import score

RUNS, SMALL_RUNS = 20, 100


def new_studies(seed: int) -> dict[tuple[str, str], float]:
    """Train on 6 studies of 30, with and without saying which is which, and predict the other 24."""
    cohort = ck.clock.simulate(1500, 500, strong=0.05, studies=30, seed=seed)
    seen = cohort.samples["study"] <= "study06"
    (betas, sheet), new = (
        (cohort.betas.loc[:, own.to_numpy()], cohort.samples[own]) for own in (seen, ~seen)
    )
    found = {}
    for name, given in (("study column", sheet), ("none", sheet.drop(columns="study"))):
        table = ck.fit_clock(betas, given, inner_folds=5, seed=seed).predict(*new)
        found |= {(name, measure): value for measure, value in score(table).items()}
    return found


def small_cohort(seed: int) -> dict[str, float]:
    """80 controls, and 40 cases who are ten years older but age no faster; then 200 new controls."""
    rng = np.random.default_rng(seed)
    case = np.arange(320) < 40
    cohort = ck.clock.simulate(
        probes=100, strong=0.2, studies=1, ages=rng.uniform(25, 70, 320) + 10 * case, seed=seed
    )
    sheet = cohort.samples.assign(disease=np.where(case, "case", "control"))
    result = ck.fit_clock(cohort.betas, sheet[:120], inner_folds=5, risk="none", seed=seed)
    return {
        "false findings at 5%": float(result.evaluation.groups["p_value"][0] < 0.05),
        "coverage of its own controls": result.glance()["coverage"][0],
        "coverage of new samples": score(result.predict(cohort.betas, sheet[120:])[:200])["covered"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ck.StatisticalWarning)
    for experiment, runs in ((new_studies, RUNS), (small_cohort, SMALL_RUNS)):
        print(pd.DataFrame(map(experiment, range(runs))).agg(["mean", "sem"]).T.round(3), flush=True)
