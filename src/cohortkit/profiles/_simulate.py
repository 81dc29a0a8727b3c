"""Simulated data with known profiles."""

import numpy as np
import pandas as pd

from cohortkit.compute import Seed, root_seed, stream
from cohortkit.errors import InputError, check_count
from cohortkit.tables.limits import MAX_ROWS

INDICATORS = ("interest", "enjoyment", "efficacy", "anxiety")
MEANS = np.array([[3.0, 3.1, 3.0, 2.6], [4.2, 4.3, 3.9, 1.8], [2.0, 1.9, 2.6, 3.8]])
SD = 0.5
INTERCEPTS = np.array([0.0, -0.5, -0.9])
AGE_SLOPES = np.array([0.0, -0.05, 0.04])
SCORES = np.array([50.0, 58.0, 44.0])


def simulate(n: int = 500, *, missing: float = 0.02, seed: Seed = 0) -> pd.DataFrame:
    """Simulate three profiles on four scales, with a covariate and an outcome.

    Parameters
    ----------
    n
        The number of people.
    missing
        The share of indicator cells that are blank, completely at random.
    seed
        The random seed.

    Returns
    -------
    pandas.DataFrame
        The indicators `interest`, `enjoyment`, `efficacy` and `anxiety` have a standard deviation of 0.5
        within each `true_profile`. A year of `age` adds -0.05 and 0.04 to the log odds of profiles 2
        and 3 against profile 1; `sex` has no effect. The outcome `score` has means 50, 58 and 44.
    """
    check_count("n", n, 10, MAX_ROWS)
    if not 0 <= missing < 1:
        raise InputError(f"missing must be at least 0 and under 1, not {missing!r}.")
    generator = stream(root_seed(seed))
    age = generator.normal(40, 10, n).round()
    profile = np.argmax(INTERCEPTS + np.outer(age - 40, AGE_SLOPES) + generator.gumbel(size=(n, 3)), axis=1)
    values = generator.normal(MEANS[profile], SD).round(3)
    values[generator.random(values.shape) < missing] = np.nan
    return pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            **dict(zip(INDICATORS, values.T, strict=True)),
            "age": age.astype(int),
            "sex": generator.choice(["female", "male"], n),
            "score": generator.normal(SCORES[profile], 8).round(1),
            "true_profile": profile + 1,
        }
    )
