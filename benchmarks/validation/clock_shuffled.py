"""With the ages shuffled, no pipeline should beat the median age: prints the ratio of their nested errors.

Run as ``python -m benchmarks.validation.clock_shuffled FOLDER``, where FOLDER holds the clock_* files.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.validation.clock_real_data import read
from cohortkit.clock import Recipe

SHUFFLES = 20
SMALL = {"trees": 20, "hidden": (16,), "epochs": 30}
# Few probes chosen from many is where a leak would show most.
FEW = {"screen": "pearson", "top": 100, **SMALL}
PIPELINES = [
    *("stack", "elastic-net", "ridge", "pca", "polynomial", "rbf"),
    Recipe("average", **FEW, bagging=True),
    Recipe("ridge", **FEW),
    Recipe("ridge", **FEW, fill="median"),
    Recipe("ridge", "variance", 100),
    Recipe("ridge", "f-test", threshold=0.05),
    Recipe("ridge", "mutual-information", 100),
    Recipe("ridge", select="elastic-net"),
    Recipe("ridge", **FEW, select="catboost", keep=20),
    *(Recipe(learner, **FEW) for learner in ("catboost", "mlp", "mlp-ridge", "autoencoder")),
    *(Recipe(**FEW, second_level=learner) for learner in ("elastic-net", "ridge", "catboost", "mlp")),
]


def errors(betas: pd.DataFrame, sheet: pd.DataFrame, pipelines: list, seed: int) -> pd.Series:
    """Each pipeline's nested MAE over that of the median age."""
    mixed = sheet[["sample_id"]].assign(age=np.random.default_rng(seed).permutation(sheet["age"]))
    found = ck.clock.compare(
        betas, mixed, models=pipelines, parts="learners", inner_folds=3, seed=seed, jobs=1
    )
    mae = found.tables["learners"].set_index("pipeline")["mae"]
    return mae.iloc[:-1] / mae.iloc[-1]


def main(folder: Path) -> None:
    betas, sheet = read(folder, "blood_gse42861")
    betas = betas.mask(np.random.default_rng(0).random(betas.shape) < 0.02)
    slow, ratios = [Recipe("ridge", "neighbour-information", 5)], []
    for seed in range(SHUFFLES):
        ratios.append(
            pd.concat([errors(betas, sheet, PIPELINES, seed), errors(betas[:30], sheet, slow, seed)])
        )
        print(f"shuffle {seed + 1} of {SHUFFLES}", file=sys.stderr, flush=True)
    print(pd.concat(ratios, axis=1).agg(["mean", "sem", "min"], axis=1).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
