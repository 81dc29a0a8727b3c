"""One simulated cohort on which all four analyses can be run in turn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortkit import clock
from cohortkit.compute import Floats, stream

_PEOPLE, _PROBES = 600, 1500
_FOLLOW_UP_YEARS = 12.0


@dataclass(frozen=True)
class DemoCohort:
    betas: pd.DataFrame
    samples: pd.DataFrame
    truth: pd.DataFrame


def simulate_cohort(seed: int) -> DemoCohort:
    """A third of the people are frail, which nobody observes.

    They are 6 years older biologically, have worse markers, and fall ill at 3 times the rate. Log survival
    time falls by 0.05 for each year of biological ageing, and smoking harms the young more than the old.
    """
    random = stream(seed, 0)
    frail = random.random(_PEOPLE) < 1 / 3
    age = random.uniform(40, 80, _PEOPLE).round()
    ageing = random.normal(6 * frail - 2, 2.5)
    smoker = random.random(_PEOPLE) < 0.35
    onset = 12 * (random.exponential(size=_PEOPLE) / 3.0**frail) ** (1 / 1.5)
    log_survival = 2.1 - 0.05 * ageing - 0.02 * (age - 60) - smoker * (0.5 - 0.015 * (age - 60))
    survival = np.exp(random.normal(log_survival, 0.5))
    methylation = clock.simulate(
        probes=_PROBES, studies=1, strong=0.04, ages=age, biological_ages=age + ageing, seed=seed
    )
    samples = pd.DataFrame(
        {
            "sample_id": methylation.betas.columns,
            "age": age,
            "sex": random.choice(["F", "M"], _PEOPLE),
            "smoker": smoker.astype(int),
            "grip_kg": random.normal(34 - 8 * frail, 5).round(1),
            "gait_m_s": random.normal(1.25 - 0.25 * frail, 0.16).round(2),
            "log_crp": random.normal(0.3 + 0.8 * frail, 0.7).round(2),
        }
    )
    samples.loc[random.random(_PEOPLE) < 0.04, "gait_m_s"] = np.nan
    samples = samples.assign(**_seen_at_visits(onset, random), **_followed_up(survival, random))
    truth = samples[["sample_id"]].assign(frail=frail, ageing=ageing, onset=onset, survival=survival)
    return DemoCohort(methylation.betas, samples, truth)


def _seen_at_visits(onset: Floats, random: np.random.Generator) -> dict[str, Floats]:
    visits = np.cumsum(random.uniform(0.7, 2.0, (_PEOPLE, 20)), axis=1).round(2)
    held = visits <= _FOLLOW_UP_YEARS
    ill = visits >= onset[:, None]
    return {
        "last_well": np.where(held & ~ill, visits, 0).max(axis=1),
        "first_ill": np.where(held & ill, visits, np.inf).min(axis=1),
    }


def _followed_up(survival: Floats, random: np.random.Generator) -> dict[str, Floats]:
    leaves = np.minimum(random.exponential(40, _PEOPLE), 1.5 * _FOLLOW_UP_YEARS)
    died = np.where(random.random(_PEOPLE) < 0.15, np.nan, survival <= leaves)
    return {"years": np.minimum(survival, leaves).round(2) + 0.01, "died": died}
