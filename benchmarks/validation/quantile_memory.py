"""Peak memory of a quantile fit to a million rows: quantile_memory.py COLUMNS [plain]"""

import resource
import sys

import numpy as np
import pandas as pd

import cohortkit as ck

ROWS = 1_000_000

if __name__ == "__main__":
    random, plain = np.random.default_rng(0), "plain" in sys.argv
    data = pd.DataFrame({f"x{j}": random.normal(size=ROWS) for j in range(int(sys.argv[1]))})
    formula = "Surv(y, status) ~ " + " + ".join(data.columns)
    event, end = 1 + data["x0"] + random.normal(size=ROWS), random.exponential(5, ROWS)
    data["y"] = np.minimum(event, end)
    data["status"] = np.where(random.random(ROWS) < (0 if plain else 0.4), np.nan, event <= end)
    del event, end
    options = {"censoring": "km", "horizon": None, "bootstrap": 0} if plain else {"bootstrap": 2}
    ck.fit_quantile(formula, data, **options)
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:,} MiB")
