"""The optional stages on a real cohort: with its ages shuffled, and as the classic recipe.

python -m benchmarks.validation.clock_stages shuffled MATRIX SAMPLES
python -m benchmarks.validation.clock_stages classic MATRIX SAMPLES    (the sheet has fold5 and fold10)
"""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_selection import r_regression
from sklearn.linear_model import ElasticNet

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


def shuffled(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    """No pipeline may beat the median age."""
    sheet, errors = sheet[["sample_id", "age"]], []
    for seed in range(20):
        mixed = sheet.assign(age=np.random.default_rng(seed).permutation(sheet["age"]))
        found = ck.clock.compare(
            betas, mixed, models=PIPELINES, parts="learners", inner_folds=5, seed=seed, jobs=1
        )
        errors.append(found.tables["learners"].set_index("pipeline")["mae"])
    means = pd.concat(errors, axis=1).mean(axis=1)
    print(pd.DataFrame({"mae": means, "over_median_age": means / means.iloc[-1]}).round(3).to_string())


def classic(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    """Logits, signed r > 0.3, a fixed elastic net and our trees."""
    betas = betas[sheet["sample_id"]].clip(0, 1).to_numpy().T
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


def kernel(betas: pd.DataFrame, sheet: pd.DataFrame) -> None:
    folds = {"folds": "fold5", "inner_folds": "fold10", "train_on": "all"}
    found = ck.clock.compare(betas, sheet, models="rbf", parts="learners", jobs=1, **folds)
    print(f"RBF kernel: MAE {found.tables['learners']['mae'][0]:.2f}")


if __name__ == "__main__":
    for check in {"shuffled": [shuffled], "classic": [classic, kernel]}[sys.argv[1]]:
        check(pd.read_csv(sys.argv[2], index_col=0), ck.read_table(sys.argv[3]))
