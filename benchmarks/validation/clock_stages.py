"""No pipeline may beat the median age once the ages are shuffled.

python -m benchmarks.validation.clock_stages MATRIX SAMPLES [SHUFFLES]
"""

import sys

import numpy as np
import pandas as pd

import cohortkit as ck
from cohortkit.clock import Recipe

# Few probes chosen from many is where a leak would show most.
FEW = {"screen": "pearson", "top": 100}
PIPELINES = [
    Recipe(),
    Recipe("average", **FEW, bagging=True),
    Recipe("ridge", **FEW, fill="median"),
    Recipe("ridge", "variance", 100),
    Recipe("ridge", "f-test", threshold=0.05),
    Recipe("ridge", "mutual-information", 100),
    Recipe("ridge", select="elastic-net"),
    Recipe("ridge", **FEW, select="catboost", keep=20, trees=20),
    Recipe("elastic-net", **FEW, pca=True),
    "polynomial",
    "rbf",
    Recipe("catboost", **FEW, trees=100),
    *(Recipe(network, **FEW, hidden=(64, 16)) for network in ("mlp", "mlp-ridge", "autoencoder")),
    *(Recipe(**FEW, second_level=learner, trees=20) for learner in ("ridge", "catboost")),
]


def main(matrix: str, samples: str, shuffles: str = "20") -> None:
    betas, sheet = pd.read_csv(matrix, index_col=0), ck.read_table(samples)[["sample_id", "age"]]
    errors = []
    for seed in range(int(shuffles)):
        shuffled = sheet.assign(age=np.random.default_rng(seed).permutation(sheet["age"]))
        found = ck.clock.compare(
            betas, shuffled, models=PIPELINES, parts="learners", inner_folds=5, seed=seed, jobs=1
        )
        errors.append(found.tables["learners"].set_index("pipeline")["mae"])
    means = pd.concat(errors, axis=1).mean(axis=1)
    print(pd.DataFrame({"mae": means, "over_median_age": means / means.iloc[-1]}).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
