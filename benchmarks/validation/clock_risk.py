"""The calibration of disease probabilities on new samples, with and without their rescaling. Simulated data.

Run as ``python -m benchmarks.validation.clock_risk``.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from cohortkit.clock import ElasticNetRisk
from cohortkit.clock._validation.metrics import risk_accuracy

RUNS, NEW, PROBES, MARKED = 10, 10_000, 500, 40
# Training samples, their share of cases, and the standard deviations by which disease shifts its probes.
DESIGNS = [(100, 0.5, 0.4), *((400, 0.3, shift) for shift in (0.2, 0.4, 0.6, 0.8)), (400, 0.05, 0.8)]


def measure(n: int, share: float, shift: float, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    cases = (rng.random(n + NEW) < share).astype(float)
    x = rng.standard_normal((n + NEW, PROBES), np.float32)
    x[:, :MARKED] += shift * cases[:, None]
    rescaled = ElasticNetRisk().fit(x[:n], cases[:n])
    plain = ElasticNetRisk(penalty=rescaled.penalty_, tol=1e-7).fit(x[:n], cases[:n])
    before, after = (
        risk_accuracy(expit(net.decision_function(x[n:])), cases[n:]) for net in (plain, rescaled)
    )
    found = {"auc": after["auc"]}
    for name in ("calibration_slope", "log_loss"):
        found |= {f"{name}, plain": before[name], name: after[name]}
    return found


if __name__ == "__main__":
    medians = {
        design: pd.DataFrame([measure(*design, seed) for seed in range(RUNS)]).median() for design in DESIGNS
    }
    print(pd.DataFrame(medians).T.round(4).to_string())
