"""Reading a matrix, screening its probes, and applying a published clock. The files are simulated."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.harness import Comparison, ours, peer
from cohortkit.clock._data import MemoryMatrix
from cohortkit.clock._engine.statistics import moments
from cohortkit.clock._engine.training import Training
from cohortkit.clock._published import coefficient_table
from cohortkit.compute import workers

SAMPLES, PROBES_READ = 8233, 4000


def reading(folder: Path, layout: str, values: str) -> Comparison:
    """We check, convert to betas and write the store; the peers only parse, told the type of each column."""
    cohort, path = ck.clock.simulate(SAMPLES, PROBES_READ, missing=0.15, seed=5), folder / "matrix.csv"
    with path.open("wb") as file:
        cohort.write_matrix(file, layout)
    with path.open() as file:
        corner, *names = file.readline().rstrip().split(",")

    def with_pyarrow() -> object:
        import pyarrow
        from pyarrow import csv

        options = csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.float32()))
        return csv.read_csv(
            path, csv.ReadOptions(use_threads=False, block_size=2**26), convert_options=options
        )

    def with_polars() -> object:
        import polars

        return polars.read_csv(path, schema={corner: polars.String} | dict.fromkeys(names, polars.Float32))

    def error(store: object) -> str:
        return f"largest error {np.nanmax(np.abs(store.read(0, PROBES_READ) - cohort.betas.to_numpy())):.0e}"

    # Replacing a store would add the time that it takes to delete one.
    stores = (folder / f"{layout}{number}.store" for number in count())
    os.environ["POLARS_MAX_THREADS"] = "1"
    return Comparison(
        f"CSV of {SAMPLES:,} columns into the store, {values}, {path.stat().st_size / 1e6:.0f} MB",
        ours(lambda: ck.clock.import_matrix(path, next(stores), jobs=1), error),
        [
            peer("pyarrow", "pyarrow", with_pyarrow),
            peer("polars", "polars", with_polars),
            peer(
                "pandas",
                "pandas",
                lambda: pd.read_csv(path, dtype=dict.fromkeys(names, "float32"), low_memory=False),
            ),
        ],
        ratio=4,
    )


def screens() -> Comparison:
    cohort = ck.clock.simulate(2000, 50_000, seed=5)
    betas, ages, folds = cohort.betas, cohort.samples["age"].to_numpy(), np.arange(2000) % 10
    matrix, x = MemoryMatrix(betas.to_numpy(), betas.index, betas.columns), betas.to_numpy().T.copy()

    def with_cohortkit() -> np.ndarray:
        with workers(1):
            return moments(Training.of(matrix, ages, folds)).f_statistic[-1]

    def with_sklearn() -> np.ndarray:
        from sklearn.feature_selection import VarianceThreshold, f_regression, r_regression

        for fold in range(11):
            rows, outcome = x[folds != fold], ages[folds != fold]
            VarianceThreshold().fit(rows)
            r_regression(rows, outcome)
            statistic, _ = f_regression(rows, outcome)
        return statistic

    def largest(statistic: np.ndarray) -> str:
        return f"largest F {statistic.max():.0f}"

    return Comparison(
        "Variance, Pearson and F screens for 11 fits, 2,000 x 50,000",
        ours(with_cohortkit, largest),
        [peer("scikit-learn", "sklearn", with_sklearn, largest)],
        ratio=10,
    )


def horvath(folder: Path) -> Comparison:
    path, rng, table = folder / "450k.csv", np.random.default_rng(5), coefficient_table("horvath2013")
    ids = np.array([f"cg9{number:07}" for number in range(485_512)], object)
    ids[rng.choice(len(ids), len(table.probes), replace=False)] = table.probes
    rows = [",".join(f"{beta:.4f}" for beta in row) for row in ck.clock.simulate(500, 997).betas.to_numpy()]
    with path.open("w") as file:
        file.write(",".join(["probe", *(f"S{number}" for number in range(500))]) + "\n")
        file.writelines(f"{probe},{rows[at % len(rows)]}\n" for at, probe in enumerate(ids))

    def with_biolearn() -> pd.Series:
        from biolearn.data_library import GeoData
        from biolearn.model_gallery import ModelGallery

        data = GeoData(pd.DataFrame(), pd.read_csv(path, index_col=0))
        return ModelGallery().get("Horvathv1", imputation_method="none").predict(data)["Predicted"]

    def mean(ages: pd.Series) -> str:
        return f"mean age {ages.mean():.2f}"

    return Comparison(
        f"Horvath's clock on a 450k file of 500 samples, {path.stat().st_size / 1e9:.1f} GB",
        ours(lambda: ck.clock.load_clock("horvath2013").predict(path, jobs=1)["predicted_age"], mean),
        [peer("biolearn", "biolearn", with_biolearn, mean)],
        ratio=5,
    )


def comparisons() -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        yield reading(Path(folder), "competition", "15-digit logits")
        yield reading(Path(folder), "plain", "3-decimal betas")
        yield screens()
        yield horvath(Path(folder))
