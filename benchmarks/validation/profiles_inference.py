"""The size of the bootstrap test, and the coverage of intervals, on simulated data.

python benchmarks/validation/profiles_inference.py size [RUNS]
python benchmarks/validation/profiles_inference.py coverage [RUNS]
python benchmarks/validation/profiles_inference.py overlap [RUNS]
"""

import sys
import warnings
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

import cohortkit as ck
from cohortkit.profiles import _simulate as truth

ROWS, DRAWS = 300, 39  # with 39 draws, p <= 0.05 has an exact size of 5%
NULLS = [("equal", 1), ("varying", 1), ("equal", 2), ("varying", 2), ("categorical", 2)]


def test_under(kind: str, classes: int, run: int) -> tuple[float, int]:
    generator = np.random.default_rng([run, classes])
    member = generator.integers(classes, size=(ROWS, 1))
    if kind == "categorical":
        data = pd.DataFrame(generator.binomial(1, 0.25 + 0.5 * member, (ROWS, 6))).add_prefix("u")
        options = {"categorical": list(data)}
    else:
        data = pd.DataFrame(generator.normal(2.0 * member, 1, (ROWS, 3))).add_prefix("y")
        # With varying variances the test makes its own search, so `starts` only has the null model to find.
        options = {"indicators": list(data), "variances": kind, "starts": 200 if kind == "equal" else 10}
    result = ck.fit_profiles(data, classes=classes + 1, bootstrap=DRAWS, seed=run, jobs=1, **options)
    return result.model.fit.bootstrap.p_value, result.model.fit.bootstrap.failed


def size(runs: int) -> None:
    for kind, classes in NULLS:
        tests = []
        for run in range(runs):
            with suppress(ck.FitError):  # the larger model has no admissible solution, and so no test
                tests.append(test_under(kind, classes, run))
        p_values, failed = np.transpose(tests)
        print(
            f"{kind}, {classes} true: rejected {np.mean(p_values <= 0.05):.1%} of {len(tests)} at 5%, "
            f"{np.mean(p_values <= 0.1):.1%} at 10%; failed draws {failed.mean() / DRAWS:.2%}",
            flush=True,
        )


def coverage(runs: int) -> None:
    hits = []
    for run in range(runs):
        data = ck.profiles.simulate(1000, seed=run)
        result = ck.fit_profiles(data, truth.INDICATORS, classes=3, variances="equal", starts=20, jobs=1)
        table = result.tidy()
        means = table[table["parameter"] == "mean"]
        # Profiles are numbered by size, which chance can reorder.
        gaps = means["estimate"].to_numpy().reshape(3, 1, -1) - truth.MEANS
        true = np.square(gaps).sum(axis=2).argmin(axis=1)
        slopes = truth.AGE_SLOPES[true[1:]] - truth.AGE_SLOPES[true[0]]
        checks = {
            "means": (means, truth.MEANS[true].ravel()),
            "variances": (table[table["parameter"] == "variance"], truth.SD**2),
        }
        for method in ("three-step", "bch", "one-step"):
            checks[f"covariate, {method}"] = (
                result.covariate_effects(["age"], method=method).query("term == 'age'"),
                slopes,
            )
        for method in ("bch", "three-step"):
            checks[f"outcome, {method}"] = (
                result.outcome_means(["score"], method=method),
                truth.SCORES[true],
            )
        hits.append(
            {
                name: ((rows["conf_low"] <= value) & (value <= rows["conf_high"])).mean()
                for name, (rows, value) in checks.items()
            }
        )
    print(pd.DataFrame(hits).mean().round(3).to_string())


def overlap_run(rows: int, gap: float, run: int) -> dict[str, float]:
    """Three profiles, `gap` apart on each of four indicators, in order of a covariate and an outcome."""
    generator, steps = np.random.default_rng([run, rows]), np.arange(3.0)
    x = generator.normal(size=rows)
    member = np.argmax(0.5 * np.outer(x, steps - 1) + generator.gumbel(size=(rows, 3)), axis=1)
    indicators = pd.DataFrame(generator.normal(gap * member[:, None], 1, (rows, 4))).add_prefix("y")
    data = indicators.assign(x=x, score=generator.normal(0.5 * member))
    result = ck.fit_profiles(data, list(indicators), classes=3, variances="equal", starts=20, jobs=1)
    true = result.model.estimate.mixture.means.sum(axis=1).argsort().argsort()
    found = {"entropy": result.model.estimate.entropy}
    for name, table, value in (
        ("covariate", result.covariate_effects(["x"]).query("term == 'x'"), 0.5 * (true[1:] - true[0])),
        ("outcome", result.outcome_means(["score"]), 0.5 * true),
    ):
        found[name] = ((table["conf_low"] <= value) & (value <= table["conf_high"])).mean()
    return found


def overlap(runs: int) -> None:
    for rows, gap in product((500, 2000), (1.1, 1.4, 1.8)):
        found = []
        for run in range(runs):
            with suppress(ck.FitError):
                found.append(overlap_run(rows, gap, run))
        print(f"{rows} rows, gap {gap}, {len(found)} fits:", pd.DataFrame(found).mean().round(3).to_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore", ck.StatisticalWarning)
    {"size": size, "coverage": coverage, "overlap": overlap}[sys.argv[1]](int([*sys.argv, 1000][2]))
