"""How well a fit predicts interval-censored rows: likelihood, calibration and concordance."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.hazard._classic import StepFit
from cohortkit.hazard._curves import Fit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._strata import Strata

# Past this many, concordance sets an evenly spaced sample of events against a sample of all rows.
CONCORDANCE_EVENTS, CONCORDANCE_ROWS = 1_000, 5_000
_CHUNK_TIMES = 200
CALIBRATION_LEVELS = np.linspace(0, 1, 41)


@dataclass(frozen=True)
class Scores:
    """How a fit did on some rows.

    `by_row` has each row's log-likelihood and its span of probability. `pairs` has three weighted counts:
    of pairs in the predicted order (ties count half), of those in a certain order, and of all.
    """

    by_row: Floats
    pairs: Floats

    def summary(self, weights: Floats) -> dict[str, float]:
        log_likelihood, low, high = self.by_row
        concordant, usable, total = self.pairs
        return {
            "log_likelihood": float(weights @ log_likelihood),
            "per_row": float(weights @ log_likelihood / weights.sum()),
            "calibration_error": float(
                np.abs(calibration_curve(low, high, weights) - CALIBRATION_LEVELS).max()
            ),
            "concordance": concordant / usable if usable else np.nan,
            "usable_pairs": usable / total if total > 0 else np.nan,
        }


def score(fit: Fit, rows: Intervals, x: Floats) -> Scores:
    fit = with_density(fit)
    met = _hazards_met(fit, rows, x)
    by_row = np.stack([_log_likelihoods(fit, rows, x, *met), *_spans(*met)])
    return Scores(by_row, _count_pairs(fit, rows, x))


def with_density(fit: Fit) -> Fit:
    """Step baselines give a new row a probability of zero, or a mass in place of a density: smooth them."""
    return fit.smoothed() if isinstance(fit, StepFit | Strata) else fit


def row_log_likelihoods(fit: Fit, rows: Intervals, x: Floats) -> Floats:
    """Each row's log-likelihood, before its weight."""
    return _log_likelihoods(fit, rows, x, *_hazards_met(fit, rows, x))


def probability_spans(fit: Fit, rows: Intervals, x: Floats) -> tuple[Floats, Floats]:
    """F(L | x) and F(R | x), given entry. A uniform draw between them is uniform under a correct model."""
    return _spans(*_hazards_met(fit, rows, x))


def calibration_curve(low: Floats, high: Floats, weights: Floats) -> Floats:
    """The expected distribution function of those draws, which needs no random numbers."""
    width, shares = np.maximum(high - low, 1e-300), weights / weights.sum()
    return np.array([shares @ np.clip((level - low) / width, 0, 1) for level in CALIBRATION_LEVELS])


def _log_likelihoods(fit: Fit, rows: Intervals, x: Floats, survived: Floats, inside: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        last = np.log(-np.expm1(-inside))
        exact = np.flatnonzero(rows.exact)
        if len(exact):
            last[exact] = np.log(fit.curve("hazard", x[exact], rows.left[exact, None])[:, 0])
    return last - survived


def _spans(survived: Floats, inside: Floats) -> tuple[Floats, Floats]:
    return -np.expm1(-survived), -np.expm1(-survived - inside)


def _count_pairs(fit: Fit, rows: Intervals, x: Floats) -> Floats:
    """Compare the pairs whose order is certain, by their predicted risk at the earlier one's right end."""
    weights, counts = rows.weights, np.zeros(2)
    events = _evenly_spaced(np.flatnonzero(rows.event), rows.right, CONCORDANCE_EVENTS)
    others = _evenly_spaced(np.arange(len(rows)), rows.left, CONCORDANCE_ROWS)
    later = rows.take(others)
    for start in range(0, len(events), _CHUNK_TIMES):
        earlier = events[start : start + _CHUNK_TIMES]
        times = rows.right[earlier]
        own = fit.curve("cumulative", x[earlier], times[:, None])[:, 0]
        theirs = np.ascontiguousarray(fit.curve("cumulative", x[others], times))
        counts += _count(
            own, times, weights[earlier], theirs, later.left, later.right, later.entry, later.weights
        )
    if len(events):
        counts *= weights[rows.event].sum() / weights[events].sum() * weights.sum() / later.weights.sum()
    return np.append(counts, (weights.sum() ** 2 - weights.sum()) / 2)


def _hazards_met(fit: Fit, rows: Intervals, x: Floats) -> tuple[Floats, Floats]:
    """The cumulative hazard from entry to the left end, and across the interval."""
    times = np.column_stack([rows.entry, rows.left, rows.last_seen])
    at_entry, at_left, at_right = fit.curve("cumulative", x, times).T
    inside = np.where(rows.event, np.maximum(at_right - at_left, 0.0), np.inf)
    return np.maximum(at_left - at_entry, 0.0), inside


def _evenly_spaced(positions: Ints, key: Floats, most: int) -> Ints:
    if len(positions) <= most:
        return positions
    ordered = positions[np.argsort(key[positions], kind="stable")]
    return ordered[np.linspace(0, len(positions) - 1, most, dtype=int)]


@kernel
def _count(
    own: Floats,
    times: Floats,
    own_weights: Floats,
    theirs: Floats,
    left: Floats,
    right: Floats,
    entry: Floats,
    weights: Floats,
) -> tuple[float, float]:
    concordant = usable = 0.0
    for j in range(len(left)):
        for i in range(len(times)):
            if entry[j] < times[i] and (times[i] < left[j] or times[i] == left[j] < right[j]):
                pair = own_weights[i] * weights[j]
                usable += pair
                if abs(own[i] - theirs[j, i]) <= 1e-10 * own[i]:
                    concordant += pair / 2
                elif own[i] > theirs[j, i]:
                    concordant += pair
    return concordant, usable
