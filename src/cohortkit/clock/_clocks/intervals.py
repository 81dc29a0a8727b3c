"""Prediction intervals from held-out errors, and their recalibration for another study."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats
from cohortkit.errors import InputError

FEWEST_KNOWN_AGES = 10
ADVISED_KNOWN_AGES = 20
_LEVELS = np.arange(50, 100) / 100


@dataclass(frozen=True)
class Interval:
    """Half-widths at each of `levels`, times a factor that is linear between `knots` of predicted age."""

    source: str
    levels: Floats
    half_widths: Floats
    knots: Floats
    factors: Floats

    @classmethod
    def of(
        cls, predicted: Floats, ages: Floats, confidence: float, source: str, *, scaled: bool = False
    ) -> "Interval":
        errors = np.abs(predicted - ages)
        knots, factors = _smooth_errors(predicted, errors) if scaled else (np.zeros(1), np.ones(1))
        ordered = np.append(np.sort(errors / np.interp(predicted, knots, factors)), np.inf)
        levels = np.union1d(_LEVELS, [confidence])
        ranks = np.ceil(levels * (len(errors) + 1) - 1e-9).astype(int)
        return cls(source, levels, ordered[ranks - 1], knots, factors)

    def typical(self, confidence: float) -> float:
        """The half-width at the nearest stored level that is no lower."""
        return float(np.append(self.half_widths, np.inf)[np.searchsorted(self.levels, confidence - 1e-9)])

    def half_width(self, predicted: Floats, confidence: float) -> Floats:
        return np.asarray(self.typical(confidence) * np.interp(predicted, self.knots, self.factors))


def _smooth_errors(predicted: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The local mean error over its overall mean, which also steadies it where samples are few."""
    knots = np.linspace(predicted.min(), predicted.max(), 21)
    closeness = np.exp(-0.5 * ((knots[:, None] - predicted) / (np.ptp(predicted) / 8 or 1.0)) ** 2)
    return knots, (closeness @ errors / (errors.mean() or 1.0) + 10) / (closeness.sum(axis=1) + 10)


@dataclass(frozen=True)
class Line:
    intercept: float
    slope: float

    @classmethod
    def through(cls, x: Floats, y: Floats) -> "Line":
        centred = x - x.mean()
        slope = float(centred @ y / (centred @ centred)) if np.ptp(x) > 0 else 0.0
        return cls(float(y.mean() - slope * x.mean()), slope)

    def at(self, x: Floats) -> Floats:
        return self.intercept + self.slope * x


def recalibration(predicted: Floats, ages: Floats) -> tuple[Line, Floats]:
    """An offset or a line from predicted to known age, whichever errs less; and its leave-one-out ages."""
    m = len(ages)
    if m < FEWEST_KNOWN_AGES:
        raise InputError(
            f"Recalibration needs at least {FEWEST_KNOWN_AGES} controls with a known age and enough probes "
            f"({ADVISED_KNOWN_AGES} are advised), but there are {m}."
        )
    centred = predicted - predicted.mean()
    options = [(Line(float((ages - predicted).mean()), 1.0), np.full(m, 1 / m))]
    if np.ptp(predicted) > 0:
        options.append((Line.through(predicted, ages), 1 / m + centred**2 / (centred @ centred)))
    errors = [(line.at(predicted) - ages) / np.maximum(1 - leverage, 1e-9) for line, leverage in options]
    best = int(np.argmin([np.abs(each).mean() for each in errors]))
    return options[best][0], ages + errors[best]
