"""Simulated cohorts that several test files use."""

import numpy as np
import pandas as pd


def closing_cohort(n, window=0.0):
    """Arm and entry date set the `close` of follow-up, and the last contact is up to `window` before it."""
    random = np.random.default_rng(5)
    data = pd.DataFrame(
        {"arm": random.integers(2, size=n), "marker": random.normal(size=n), "entry": random.uniform(0, 3, n)}
    )
    event = np.exp(1 + data.to_numpy() @ [0.5, -0.3, 0.2]) * random.exponential(size=n) ** 0.8
    close = 6.5 - data["entry"] - 2 * data["arm"]
    end = np.minimum(close - window * random.random(n), random.exponential(25, n))
    status = (event <= end).mask(random.random(n) < 0.3)
    return data.assign(time=np.minimum(event, end), status=status, close=close)
