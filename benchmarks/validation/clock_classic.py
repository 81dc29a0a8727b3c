"""The classic recipe, with and without its leak, and two other rivals of the stack, on public cohorts.

Run as ``python -m benchmarks.validation.clock_classic FOLDER``, where FOLDER holds the clock_* files.
"""

import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import r_regression
from sklearn.linear_model import ElasticNet

import cohortkit as ck
from benchmarks.validation.clock_real_data import COHORTS, STORED_FOLDS, read


def classic_error(betas: pd.DataFrame, sheet: pd.DataFrame, *, leaky: bool) -> float:
    """Logits, signed r > 0.3, a fixed elastic net, and then our trees."""
    x, ages = logit((betas.clip(0, 1).to_numpy().T + 1e-4) / (1 + 2e-4)), sheet["age"].to_numpy(float)

    @cache
    def chosen(fold: int | None) -> np.ndarray:
        rows = (sheet["fold5"] != fold).to_numpy()
        probes = np.flatnonzero(r_regression(x[rows], ages[rows]) > 0.3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            net = ElasticNet(0.1, l1_ratio=0.7, max_iter=5000).fit(x[rows][:, probes], ages[rows])
        return x[:, probes[np.abs(net.coef_) > 1e-4]]

    predicted = np.empty(len(ages))
    for fold in sheet["fold5"].unique():
        kept, held = chosen(None if leaky else fold), (sheet["fold5"] == fold).to_numpy()
        predicted[held] = ck.clock.CatBoostClock(jobs=1).fit(kept[~held], ages[~held]).predict(kept[held])
    return np.abs(predicted - ages).mean()


def rivals(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    found = ck.clock.compare(betas, sheet, models=["rbf", "average"], parts="learners", **STORED_FOLDS)
    print(found.tables["learners"][["pipeline", "mae"]].round(3).to_string(index=False, header=False))


if __name__ == "__main__":
    for name in COHORTS:
        cohort = read(Path(sys.argv[1]), name)
        inside, outside = (classic_error(*cohort, leaky=leaky) for leaky in (False, True))
        print(f"{name}: MAE {inside:.2f} selecting inside the folds, {outside:.2f} before them", flush=True)
        rivals(*cohort)
