"""How often the default search comes within 0.1 of the best admissible log-likelihood known.

The best known is the highest that a 5,000-start search, the default searches, mclust, scikit-learn or
StepMix reaches. Peers start as they do by default, and stop at a gain of 1e-6 a row or less; a fit of
theirs counts only if it is admissible. The data sets ship with scikit-learn and with R packages, so Rscript
must be on the PATH.

    python benchmarks/validation/profiles_search.py [NAME ...]
"""

import subprocess
import sys
import tempfile
import warnings
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.mixture import GaussianMixture
from stepmix import StepMix

import cohortkit as ck

FROM_R = {
    "lung": "survival::lung[, c('age', 'meal.cal', 'wt.loss', 'time')]",
    "pbc": "survival::pbc[, c('bili', 'chol', 'albumin', 'copper', 'platelet')]",
    "mgus": "survival::mgus[, c('age', 'alb', 'creat', 'hgb', 'mspike')]",
    "gbsg": "log1p(survival::gbsg[, c('age', 'size', 'pgr', 'er')])",
    "veteran": "survival::veteran[, c('time', 'karno', 'diagtime', 'age')]",
    "stagec": "rpart::stagec[, c('pgtime', 'age', 'g2')]",
    "kyphosis": "rpart::kyphosis[, 2:4]",
    "bdf": "as.data.frame(nlme::bdf)[1:400, c('IQ.verb', 'IQ.perf', 'aritPOST', 'langPOST')]",
    "schools": "nlme::MathAchSchool[, c('Size', 'PRACAD', 'DISCLIM', 'MEANSES')]",
    "ethanol": "lattice::ethanol[, c('NOx', 'E')]",
    "environmental": "lattice::environmental",
    "trees": "datasets::trees",
    "animals": "log(MASS::Animals)",
}
FROM_SCIKIT_LEARN = {
    "wine": lambda: datasets.load_wine(as_frame=True).data,
    "diabetes": lambda: datasets.load_diabetes(as_frame=True).data[["age", "bmi", "bp", "s1", "s3", "s6"]],
    "breast cancer": lambda: datasets.load_breast_cancer(as_frame=True).data.iloc[:, 10:15],
}
CLASSES, SEEDS, LONG_SEARCH = range(2, 7), range(3), 5000
MCLUST = """
suppressMessages(library(mclust))
x <- as.matrix(read.csv(commandArgs(TRUE)))
for (model in c("EEI", "VVI")) for (k in 2:6) {
  fit <- Mclust(x, k, model, verbose = FALSE, control = emControl(tol = 1e-10))
  fine <- !is.null(fit) && min(apply(fit$parameters$variance$sigma, 3, diag)) > 1e-6 &&
    (model == "EEI" || min(colSums(fit$z)) >= 5)
  cat(if (fine) format(fit$loglik, digits = 12) else "nan", "")
}
"""


def run_r(code: str, *arguments: Path) -> str:
    return subprocess.run(
        ["Rscript", "-e", code, *arguments], capture_output=True, check=True
    ).stdout.decode()


def standardised(name: str) -> pd.DataFrame:
    if name in FROM_R:
        data = pd.read_csv(StringIO(run_r(f"write.csv({FROM_R[name]}, row.names = FALSE)")))
    else:
        data = FROM_SCIKIT_LEARN[name]()
    return (data - data.mean()) / data.std(ddof=0)


def admissible(log_likelihood: float, shares: np.ndarray, variances: np.ndarray, rows: int) -> float:
    return log_likelihood if rows * shares.min() >= 5 and variances.min() > 2e-6 else np.nan


def peers(data: pd.DataFrame) -> dict[str, list[float]]:
    """Equal variances, which only mclust has, and then varying ones. Only StepMix takes blank cells."""
    x, rows, found = data.to_numpy(), len(data), {}
    options = {"max_iter": 1000, "random_state": 0}
    complete = not np.isnan(x).any()
    measurement = "gaussian_diag" if complete else "gaussian_diag_nan"
    fits = [
        StepMix(k, measurement=measurement, abs_tol=1e-6, progress_bar=0, **options).fit(x) for k in CLASSES
    ]
    found["StepMix"] = [
        admissible(
            rows * fit.score(x), fit.weights_, fit.get_parameters()["measurement"]["covariances"], rows
        )
        for fit in fits
    ]
    if complete:
        fits = [GaussianMixture(k, covariance_type="diag", tol=1e-6, **options).fit(x) for k in CLASSES]
        found["scikit-learn"] = [
            admissible(rows * fit.score(x), fit.weights_, fit.covariances_, rows) for fit in fits
        ]
    found = {name: [np.inf] * len(CLASSES) + values for name, values in found.items()}
    if complete:
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(Path(folder, "data.csv"), index=False)
            found["mclust"] = list(map(float, run_r(MCLUST, Path(folder, "data.csv")).split()))
    return found


def search(data: pd.DataFrame, **options: int) -> pd.Series:
    result = ck.fit_profiles(data, list(data), classes=CLASSES, jobs=1, **options)
    return result.glance(tests=False).set_index(["variances", "classes"])["log_likelihood"]


def compare(name: str) -> pd.DataFrame:
    """Whether each search came within 0.1 of the best known; blank where it has no such model."""
    data = standardised(name)
    table = pd.DataFrame({f"seed {seed}": search(data, seed=seed) for seed in SEEDS})
    table = table.assign(long=search(data, starts=LONG_SEARCH, seed=99), **peers(data))
    print(f"{name}, {len(data)} x {data.shape[1]}", table.round(2).to_string(), sep="\n", flush=True)
    offered = table != np.inf
    best = table[offered].max(axis=1)
    return table.ge(best - 0.1, axis=0).astype(float)[offered][best.notna()]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    hits = pd.concat(map(compare, sys.argv[1:] or [*FROM_R, *FROM_SCIKIT_LEARN]))
    hits["default"] = hits.filter(like="seed").mean(axis=1)
    print(hits.groupby("variances").agg(["mean", "count"]).T.round(3).to_string())
