"""Every feature of the profile analysis, on a small table and on 100,000 rows.

Fits are timed against StepMix where it has the model; every other step has 5 s. Each step's result is
fresh, so that nothing computed on first use is left over from an earlier repeat.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cohortkit as ck
from benchmarks.harness import Comparison, ours, peer

SCALES, ITEMS = [f"y{j}" for j in range(6)], [f"u{j}" for j in range(8)]
LIMIT, STARTS, ROW_TOLERANCE = 5, 1, 1e-7


def survey(rows: int) -> pd.DataFrame:
    """Four overlapping classes; a twentieth of the indicators' cells are blank."""
    generator = np.random.default_rng(7)
    age = generator.normal(size=rows)
    member = np.argmax(np.outer(age, [0, 0.5, -0.5, 0.2]) + generator.gumbel(size=(rows, 4)), axis=1)
    data = pd.DataFrame(generator.normal(generator.normal(0, 1.3, (4, 6))[member]), columns=SCALES)
    data[ITEMS] = generator.binomial(1, generator.uniform(0.1, 0.9, (4, 8))[member]).astype(float)
    return data.mask(generator.random(data.shape) < 0.05).assign(
        age=age,
        site=generator.choice(list("abcdef"), rows),
        score=generator.normal(member),
        weight=generator.uniform(0.5, 2, rows),
        school=generator.integers(rows // 20, size=rows),
    )


def against_stepmix(work: str, data: pd.DataFrame, measurement: str, **options: object) -> Comparison:
    """Four classes from the same number of starts. Of the peers, only StepMix takes blank cells."""

    def cohortkit() -> float:
        tolerance = ROW_TOLERANCE * len(data)
        result = ck.fit_profiles(data, classes=4, starts=STARTS, tolerance=tolerance, jobs=1, **options)
        return result.model.estimate.log_likelihood

    def stepmix() -> float:
        from stepmix import StepMix

        model = StepMix(
            4, measurement=measurement, n_init=STARTS, abs_tol=ROW_TOLERANCE, random_state=0, progress_bar=0
        )
        return len(data) * model.fit(data).lower_bound_

    total = "log-likelihood {:.1f}".format
    return Comparison(work, ours(cohortkit, total), [peer("StepMix", "stepmix", stepmix, total)], 2)


def fits(data: pd.DataFrame) -> Iterator[Comparison]:
    size = f"{len(data):,} rows"
    yield against_stepmix(
        f"blank cells, {size}", data[SCALES], "gaussian_diag_nan", indicators=SCALES, variances="varying"
    )
    yield against_stepmix(
        f"latent classes with blank cells, {size}", data[ITEMS], "binary_nan", categorical=ITEMS
    )
    options = {"classes": 4, "starts": STARTS, "covariances": ["zero", "equal", "varying"], "jobs": 1}
    fit = partial(ck.fit_profiles, data, SCALES, categorical=ITEMS[:2], sampling_weights="weight", **options)
    yield Comparison(
        f"six structures, mixed indicators, blanks and weights, {size}", ours(fit), seconds=LIMIT
    )


def steps(data: pd.DataFrame, folder: Path) -> Iterator[Comparison]:
    options = {"starts": STARTS, "variances": "varying", "cluster": "school", "jobs": 1}
    fitted = ck.fit_profiles(data, SCALES, **options).select(4)
    full = ck.fit_profiles(data, SCALES, classes=4, covariances="varying", **options)

    def fresh(result: ck.profiles.ProfilesResult = fitted) -> ck.profiles.ProfilesResult:
        result.subjects.inferences.clear()
        return result.select()

    covariates = ["age", "site"]
    for work, step in {
        "clustered standard errors and VLMR, 1 to 6 classes": lambda: fresh().glance(),
        "the same for 4 classes with covariances": lambda: fresh(full).glance(),
        "three-step covariates": lambda: fresh().covariate_effects(covariates),
        "BCH covariates": lambda: fresh().covariate_effects(covariates, method="bch"),
        "one-step covariates": lambda: fresh().covariate_effects(covariates, method="one-step"),
        "BCH outcomes and regression": lambda: (
            fresh().outcome_tests(["score", "site"]),
            fresh().outcome_regression("score", covariates),
        ),
        "three-step outcome": lambda: fresh().outcome_means(["score"], method="three-step"),
        "prediction and local dependence": lambda: (fresh().predict(data), fresh().local_dependence()),
        "comparison with clustering": lambda: fresh().compare_clustering(),
        "report, with its plots": lambda: fresh().report(folder / "report.html"),
        "save and load": lambda: (fresh().save(folder / "model.npz"), ck.load(folder / "model.npz")),
    }.items():
        yield Comparison(f"{work}, {len(data):,} rows", ours(step), seconds=LIMIT)


def comparisons() -> Iterator[Comparison]:
    for rows in (600, 100_000):
        data = survey(rows)
        yield from fits(data)
        with TemporaryDirectory() as folder:
            yield from steps(data, Path(folder))
