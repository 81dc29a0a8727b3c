"""Simulated interval-censored cohorts whose hazards are known."""

from collections.abc import Callable
from typing import get_args

import numpy as np
import pandas as pd

from cohortkit.choices import HazardTruth, HazardVisits
from cohortkit.compute import Floats, Seed, root_seed, stream
from cohortkit.errors import check_choice, check_count
from cohortkit.tables.limits import MAX_ROWS

FORMULA = "Interval(left, right) ~ x1 + x2 + x3 + x4"
END_OF_STUDY = 6.0
VISIT_GAPS = {"narrow": 0.3, "wide": 1.5}


def simulate(
    n: int = 1000,
    *,
    truth: HazardTruth = "peaks",
    visits: HazardVisits = "wide",
    late_entry: bool = False,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulate a cohort whose events are seen only at visits.

    Parameters
    ----------
    n
        Number of subjects.
    truth
        The hazard. ``"peaks"`` has an early and a late peak with different risk factors; ``"weibull"``
        rises steadily; ``"bathtub"`` falls, then rises; under ``"crossing"`` the hazards of the two
        groups of ``x1`` cross.
    visits
        About 1.5 time units apart (``"wide"``), 0.3 apart (``"narrow"``), or one for each subject
        (``"current-status"``). The study ends at time 6.
    late_entry
        Whether 70% of subjects enter at a time up to 2.5, and only if they are still free of the event.
    seed
        An integer or a generator.

    Returns
    -------
    pandas.DataFrame
        ``id``, ``left``, ``right``, a binary ``x1``, normal ``x2`` to ``x4`` (``x4`` has no effect),
        ``true_time``, and ``entry`` if asked for. :func:`true_hazard` and :func:`true_survival` give
        the curves to compare with.
    """
    check_count("n", n, 1, MAX_ROWS)
    check_choice("visits", visits, get_args(HazardVisits))
    random = stream(root_seed(seed))
    candidates = 3 * n + 50 if late_entry else n
    people = pd.DataFrame({"x1": random.integers(0, 2, candidates)})
    people[["x2", "x3", "x4"]] = random.standard_normal((candidates, 3))
    time = _event_times(people, truth, random.exponential(size=candidates))
    entry = random.uniform(0, 2.5, candidates) * (random.random(candidates) < 0.7) * late_entry
    kept = np.flatnonzero(time > entry)[:n]
    people, time, entry = people.iloc[kept].reset_index(drop=True), time[kept], entry[kept]
    left, right = _observe(time, entry, visits, random)
    frame = pd.DataFrame({"id": np.arange(1, len(time) + 1), "left": left, "right": right}).join(people)
    return (frame.assign(entry=entry) if late_entry else frame).assign(true_time=time)


def true_hazard(people: pd.DataFrame, times: Floats, truth: HazardTruth = "peaks") -> Floats:
    """The hazard behind :func:`simulate`, with a row for each person and a column for each time."""
    times, step = np.asarray(times, dtype=float), 1e-5
    cumulative = _cumulative_hazard(people, truth)
    earlier = np.maximum(times - step, 0.0)
    return (cumulative(times + step) - cumulative(earlier)) / (times + step - earlier)


def true_survival(people: pd.DataFrame, times: Floats, truth: HazardTruth = "peaks") -> Floats:
    """The survival behind :func:`simulate`, with a row for each person and a column for each time."""
    return np.exp(-_cumulative_hazard(people, truth)(np.asarray(times, dtype=float)))


def _cumulative_hazard(people: pd.DataFrame, truth: HazardTruth) -> Callable[[Floats], Floats]:
    from scipy.special import ndtr

    check_choice("truth", truth, get_args(HazardTruth))
    x1, x2, x3 = (people[name].to_numpy(float)[:, None] for name in ("x1", "x2", "x3"))

    def bump(t: Floats, centre: float, width: float) -> Floats:
        return np.asarray(width * np.sqrt(2 * np.pi) * (ndtr((t - centre) / width) - ndtr(-centre / width)))

    match truth:
        case "peaks":
            early = 0.45 * np.exp(0.8 * x1 + 0.5 * x2)
            late = 0.5 * np.exp(-0.8 * x1 + 0.9 * (np.abs(x3) - 0.8))
            return lambda t: 0.05 * t + early * bump(t, 1.0, 0.4) + late * bump(t, 4.0, 0.6)
        case "weibull":
            risk = np.exp(0.5 * x1 + 0.5 * x2 - 0.3 * x3)
            return lambda t: (t / 5) ** 1.5 * risk
        case "bathtub":
            early, late = np.exp(0.6 * x2), np.exp(0.5 * x1 - 0.4 * x3)
            return lambda t: 0.04 * t - 0.3 * early * np.expm1(-t / 0.6) + 0.6 * late * (t / 6) ** 4
        case "crossing":
            risk = np.exp(0.4 * x2 + 0.3 * np.abs(x3) - 0.24)
            return lambda t: (
                risk
                * np.where(
                    x1 == 1, np.log1p((t / 3) ** 2) * 0.3 + 0.6 * t / (1 + t), (t / 5.5) ** 2.2 + 0.04 * t
                )
            )


def _event_times(people: pd.DataFrame, truth: HazardTruth, targets: Floats) -> Floats:
    """Solve H(t) = target by bisection of log t."""
    cumulative = _cumulative_hazard(people, truth)
    log_time = np.zeros((len(people), 1))
    for step in 10.0 * 0.5 ** np.arange(30):
        log_time += np.where(cumulative(np.exp(log_time)) < targets[:, None], step, -step)
    return np.exp(log_time[:, 0])


def _observe(
    time: Floats, entry: Floats, visits: HazardVisits, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The last visit without the event, and the first with it."""
    n = len(time)
    if visits == "current-status":
        visit = random.uniform(entry + 0.05, END_OF_STUDY)
        return np.where(time > visit, visit, entry), np.where(time > visit, np.inf, visit)
    gap = VISIT_GAPS[visits]
    last = np.minimum(END_OF_STUDY, random.uniform(3, 12, n))
    left, right = entry.copy(), np.full(n, np.inf)
    visit = entry + gap * random.uniform(0.5, 1.5, n) * random.random(n)
    while (left < last)[np.isinf(right)].any():
        visit = np.minimum(visit, last)
        left = np.where(time > visit, visit, left)
        right = np.where(time <= visit, np.minimum(right, visit), right)
        visit = visit + gap * random.uniform(0.5, 1.5, n)
    return left, right
