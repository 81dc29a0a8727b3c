"""Simulated cohorts with a known answer."""

from collections.abc import Callable
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd

from cohortkit.choices import QuantileErrors, QuantileFollowUp
from cohortkit.compute import Floats, Seed, root_seed, stream
from cohortkit.errors import InputError, check_choice, check_count
from cohortkit.quantile._cohort import Cohort, Smooth

SLOPES = np.array([1.5, 1.0])
_CALIBRATION_ROWS = 100_000


def true_curve(u: Floats) -> Floats:
    return np.sin(2 * np.pi * u)


def simulate(
    n: int = 400,
    *,
    errors: QuantileErrors = "normal",
    censored: float = 0.2,
    blank: float = 0.2,
    follow_up: QuantileFollowUp = "independent",
    seed: Seed = 0,
) -> pd.DataFrame:
    """Simulate log time = 1.5 z1 + z2 + sin(2 pi u) x + error, censored, with some statuses blank.

    Fit it with ``"Surv(log(time), status) ~ z1 + z2 + vc(x, by=u)"``.

    Parameters
    ----------
    n
        The number of people. z1 is 0 or 1, z2 and x are standard normal, and u is uniform on (0, 1).
    errors
        Standard normal, or Student's t with 5 degrees of freedom.
    censored
        The share censored by drop-out, whose log time is exponential.
    blank
        The share of blank statuses. Long times and z1 = 0 are blank more often.
    follow_up
        "independent": drop-out alone. "early-end": follow-up also ends for all at log time 2.
        "by-covariate": drop-out is nine times as fast when z1 = 1.
        "entry-date": follow-up ends at log time 2 - 0.7 z2, as if z2 were the date of entry.

    Returns
    -------
    A frame of `id`, `time`, its log `y`, `status`, `z1`, `z2`, `x`, `u` and the hidden `status_true`.
    """
    check_count("n", n, 1, 100_000_000)
    check_choice("errors", errors, get_args(QuantileErrors))
    check_choice("follow_up", follow_up, get_args(QuantileFollowUp))
    if not (0 <= censored <= 0.6 and 0 <= blank <= 0.9):
        raise InputError(f"censored must lie in 0 to 0.6 and blank in 0 to 0.9, not {censored} and {blank}.")
    columns = simulate_columns(stream(root_seed(seed)), n, errors, censored, blank, follow_up)
    return pd.DataFrame({"id": np.arange(1, n + 1), "time": np.exp(columns["y"]), **columns})


def simulate_columns(
    generator: np.random.Generator,
    n: int,
    errors: QuantileErrors,
    censored: float,
    blank: float,
    follow_up: QuantileFollowUp,
) -> dict[str, Floats]:
    rate, known_odds = _calibrate(errors, censored, blank, follow_up)
    people, event, waiting = _people(generator, n, errors)
    end = _end_of_follow_up(people, waiting, rate, follow_up)
    y, status = np.minimum(event, end), (event <= end).astype(float)
    known = generator.random(n) < _chance_known(y, people["z1"], known_odds)
    return {"y": y, "status": np.where(known, status, np.nan), **people, "status_true": status}


def as_cohort(columns: dict[str, Floats], knots: int | None = None) -> Cohort:
    """Simulated columns as the estimator takes them, for studies that fit many thousands."""
    n = len(columns["y"])
    return Cohort(
        y=columns["y"],
        status=columns["status"],
        count=np.ones(n),
        eligible=np.ones(n, bool),
        linear=(columns["z1"], columns["z2"]),
        names=("z1", "z2"),
        smooths=(Smooth("vc(x, by=u)", columns["x"], columns["u"], knots=knots),),
    )


def _people(
    generator: np.random.Generator, n: int, errors: QuantileErrors
) -> tuple[dict[str, Floats], Floats, Floats]:
    z1, u = generator.integers(2, size=n).astype(float), generator.random(n)
    z2, x = generator.standard_normal((2, n))
    error = generator.standard_normal(n) if errors == "normal" else generator.standard_t(5, n)
    event = SLOPES[0] * z1 + SLOPES[1] * z2 + true_curve(u) * x + error
    return {"z1": z1, "z2": z2, "x": x, "u": u}, event, generator.standard_exponential(n)


def _end_of_follow_up(
    people: dict[str, Floats], waiting: Floats, rate: float, follow_up: QuantileFollowUp
) -> Floats:
    drop_out = waiting / (rate * (1 + 8 * people["z1"] * (follow_up == "by-covariate")))
    closing = {"early-end": 2.0, "entry-date": 2 - 0.7 * people["z2"]}.get(follow_up, np.inf)
    return np.asarray(np.minimum(drop_out, np.asarray(closing)))


def _chance_known(y: Floats, z1: Floats, log_odds: float) -> Floats:
    chance: Floats = 0.5 + 0.5 * np.tanh((log_odds - 0.6 * y + 0.5 * z1) / 2)
    return chance


@cache
def _calibrate(
    errors: QuantileErrors, censored: float, blank: float, follow_up: QuantileFollowUp
) -> tuple[float, float]:
    """The rate of drop-out and the log odds of a known status that give the wanted shares."""
    people, event, waiting = _people(stream(0, 1), _CALIBRATION_ROWS, errors)
    drop_out_only: QuantileFollowUp = "by-covariate" if follow_up == "by-covariate" else "independent"
    at_unit_rate = _end_of_follow_up(people, waiting, 1.0, drop_out_only)
    # Someone drops out before the event once the rate exceeds this.
    critical = at_unit_rate / np.maximum(event, 1e-9)
    rate = float(np.quantile(critical, censored)) if censored else 1e-300
    y = np.minimum(event, _end_of_follow_up(people, waiting, rate, follow_up))
    known_odds = _bisect(lambda odds: _chance_known(y, people["z1"], odds).mean() - (1 - blank))
    return rate, known_odds if blank else np.inf


def _bisect(rising: Callable[[float], float]) -> float:
    low, high = -16.0, 16.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2
