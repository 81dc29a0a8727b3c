"""With the ages shuffled, no pipeline should beat the median age: prints the ratio of their nested errors.

Run as ``python benchmarks/validation/clock_shuffled.py FOLDER``, where FOLDER holds the clock_* files.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cohortkit as ck

SHUFFLES = 20
SMALL = {"screen": "pearson", "top": 100, "inner_folds": 3}
PIPELINES = {
    "stack": {},
    "elastic net": {"model": "elastic-net"},
    "ridge": {"model": "ridge"},
    **{
        f"{screen}, top 100, ridge": {"screen": screen, "top": 100, "model": "ridge"}
        for screen in ("variance", "pearson", "f-test", "mutual-information")
    },
    "second selection, ridge": {"select": "elastic-net", "model": "ridge", "inner_folds": 3},
    "PCA, elastic net": {"pca": True, "model": "elastic-net", "inner_folds": 3},
    "bagged average": {"model": "average", "bagging": True, **SMALL},
    "CatBoost": {"model": "catboost", "trees": 30, **SMALL},
    "MLP": {"model": "mlp", "hidden": (16,), "epochs": 30, **SMALL},
}


def main(folder: Path) -> None:
    betas = pd.read_csv(folder / "clock_blood_gse42861_betas.csv.gz", index_col=0)
    sheet = pd.read_csv(folder / "clock_blood_gse42861_samples.csv")[["sample_id", "age", "fold5"]]
    for name, options in PIPELINES.items():
        ratios = []
        for seed in range(SHUFFLES):
            shuffled = sheet.assign(age=np.random.default_rng(seed).permutation(sheet["age"]))
            errors = ck.fit_clock(betas, shuffled, folds="fold5", **options).evaluation.members["mae"]
            ratios.append(errors.iloc[0] / errors.iloc[-1])
        print(f"{name}: mean {np.mean(ratios):.3f}, lowest {min(ratios):.3f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ck.StatisticalWarning)
    main(Path(sys.argv[1]))
