"""Prediction intervals from held-out errors, and their recalibration for another study."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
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
    """The local mean error over its overall mean. Where samples are few, a straight line steadies it."""
    knots, ratios = np.linspace(predicted.min(), predicted.max(), 21), errors / (errors.mean() or 1.0)
    closeness = np.exp(-0.5 * ((knots[:, None] - predicted) / (np.ptp(predicted) / 8 or 1.0)) ** 2)
    slope = Line.through(predicted, ratios).slope
    # James and Stein's factor flattens a slope that chance could explain.
    explained = slope**2 * predicted.var() * len(errors)
    slope *= 1 - ratios.var() / explained if explained > ratios.var() else 0
    at_knots, at_samples = (np.maximum(1 + slope * (x - predicted.mean()), 0.25) for x in (knots, predicted))
    return knots, at_knots * (closeness @ ratios + 10) / (closeness @ at_samples + 10)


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


def recalibration(predicted: Floats, ages: Floats, donors: Ints) -> tuple[Line, Floats]:
    """An offset or a line from predicted to known age, whichever errs less; and its held-out ages.

    Each donor is left out whole, since a replicate would vouch for its twin.
    """
    groups = np.unique(donors, return_inverse=True)[1]
    if (count := int(groups.max(initial=-1)) + 1) < FEWEST_KNOWN_AGES:
        raise InputError(
            f"Recalibration needs at least {FEWEST_KNOWN_AGES} controls with a known age and enough probes "
            f"({ADVISED_KNOWN_AGES} are advised), but there are {count}."
        )

    def others(values: Floats) -> Floats:
        """For each sample, the mean over the other donors' samples."""
        sizes, sums = (np.bincount(groups, weights)[groups] for weights in (None, values))
        return np.asarray((values.sum() - sums) / (len(groups) - sizes))

    x = predicted - predicted.mean()
    centre, mean_age = others(x), others(ages)
    slope = (others(x * ages) - centre * mean_age) / np.maximum(others(x * x) - centre**2, 1e-9)
    options = [
        (Line(float((ages - predicted).mean()), 1.0), mean_age + x - centre),
        (Line.through(predicted, ages), mean_age + slope * (x - centre)),
    ]
    return min(options, key=lambda option: np.abs(option[1] - ages).mean())
