"""The classic recipe, with and without its leak, and two other rivals of the stack, on public cohorts.

Run as ``python -m benchmarks.validation.clock_classic FOLDER``, where FOLDER holds the clock_* files.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import r_regression
from sklearn.linear_model import ElasticNet

import cohortkit as ck
from benchmarks.validation.clock_real_data import COHORTS, STORED_FOLDS, read


def classic(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    """Logits, signed r > 0.3, a fixed elastic net and our trees."""
    betas = betas.clip(0, 1).to_numpy().T
    x, ages = np.log((betas + 1e-4) / (1 - betas + 1e-4)), sheet["age"].to_numpy(float)

    def chosen(rows: np.ndarray) -> np.ndarray:
        probes = np.flatnonzero(r_regression(x[rows], ages[rows]) > 0.3)
        net = ElasticNet(0.1, l1_ratio=0.7, max_iter=5000).fit(x[rows][:, probes], ages[rows])
        return probes[np.abs(net.coef_) > 1e-4]

    for where in ("inside", "outside"):
        predicted = np.empty(len(ages))
        for fold in sheet["fold5"].unique():
            used = (sheet["fold5"] != fold).to_numpy()
            kept = x[:, chosen(used | (where == "outside"))]
            predicted[~used] = ck.clock.CatBoostClock(jobs=1).fit(kept[used], ages[used]).predict(kept[~used])
        print(f"selection {where} the folds: MAE {np.abs(predicted - ages).mean():.2f}")


def rivals(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    found = ck.clock.compare(betas, sheet, models=["rbf", "average"], parts="learners", **STORED_FOLDS)
    print(found.tables["learners"][["pipeline", "mae"]].round(3).to_string(index=False, header=False))


if __name__ == "__main__":
    for name in COHORTS:
        print(name, flush=True)
        for check in (classic, rivals):
            check(*read(Path(sys.argv[1]), name))
