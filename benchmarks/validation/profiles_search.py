"""How often the default search comes within 0.1 of the best admissible log-likelihood known.

The best known is the highest of a 5,000-start search, mclust's default and the default searches
themselves. The data sets ship with R (datasets, MASS, mclust), which must be on the PATH or in $RSCRIPT.
The recipe was tuned on the first list; the second was held out.

    python benchmarks/validation/profiles_search.py [held-out | tuning]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import cohortkit as ck

DATA = {
    "tuning": [
        "faithful", "USArrests", "swiss", "quakes[, 1:4]", "airquality[, 1:4]", "crabs[, 4:8]", "geyser",
        "Pima.tr[, 2:7]", "banknote[, -1]", "mclust::diabetes[, -1]", "thyroid[, -1]", "cats[, 2:3]", "state.x77",
        "attitude",
    ],
    "held-out": [
        "LifeCycleSavings", "rock[, 1:3]", "Boston[, c(5:8, 13:14)]", "fgl[, 1:5]", "birthwt[, c(2:3, 10)]",
        "UScereal[, c(2:4, 6:8)]", "Cars93[, c(5, 7, 13, 19, 25)]", "wdbc[, 3:8]", "survey[, c(2:3, 6, 10, 12)]",
        "anorexia[, 2:3]", "mcycle", "synth.tr[, 1:2]", "Pima.te[, 2:7]", "Melanoma[, c(1, 4, 6)]",
        "data.frame(galaxies)", "USJudgeRatings[, 1:4]",
    ],
}  # fmt: skip
CLASSES, SEEDS = range(2, 7), range(3)
# mclust drops incomplete rows, and has no rule against tiny classes; such fits do not count.
MCLUST = """
suppressMessages({library(MASS); library(mclust)})
arguments <- commandArgs(TRUE)
x <- as.matrix(eval(parse(text = arguments[1])))
write.csv(x, arguments[2], row.names = FALSE)
for (model in if (ncol(x) > 1) c("EEI", "VVI") else c("E", "V")) for (k in 2:6) {
  fit <- if (!anyNA(x)) Mclust(x, k, model, verbose = FALSE)
  fine <- !is.null(fit) && (startsWith(model, "E") || min(colSums(fit$z)) >= 5)
  cat(if (fine) fit$loglik else "nan", "")
}
"""


def compare(expression: str, folder: Path) -> pd.DataFrame:
    (folder / "peer.R").write_text(MCLUST)
    command = [os.environ.get("RSCRIPT", "Rscript"), folder / "peer.R", expression, folder / "data.csv"]
    peer = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    data = pd.read_csv(folder / "data.csv")

    def search(**options: int) -> pd.Series:
        result = ck.fit_profiles(data, list(data), classes=CLASSES, jobs=1, **options)
        return result.glance(tests=False).set_index(["variances", "classes"])["log_likelihood"]

    table = pd.DataFrame({f"seed {seed}": search(seed=seed) for seed in SEEDS})
    table = table.assign(mclust=list(map(float, peer)), long=search(starts=5000, seed=99)).dropna(how="all")
    hits = table.ge(table.max(axis=1) - 0.1, axis=0).astype(float)
    print(
        expression,
        hits.filter(like="seed").mean(axis=1).groupby("variances").mean().round(2).to_dict(),
        flush=True,
    )
    return hits.drop(columns="mclust") if data.isna().any(axis=None) else hits


if __name__ == "__main__":
    warnings.simplefilter("ignore", ck.StatisticalWarning)
    with tempfile.TemporaryDirectory() as scratch:
        hits = pd.concat(compare(name, Path(scratch)) for name in DATA[[*sys.argv, "held-out"][1]])
    hits["default"] = hits.filter(like="seed").mean(axis=1)
    print(hits.groupby("variances").mean().round(3).assign(fits=hits.groupby("variances").size()))
