"""The time scale on which the network is smooth: half clock time, half rank among the observed ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortkit.compute import Floats
from cohortkit.compute.splines import bspline_values
from cohortkit.hazard._intervals import Intervals

BINS = 24
CURVES = 12
# A crowd of ends at one time, such as the close of a study, would put a jump in G and a kink in the hazard.
LARGEST_TIE = 0.01


@dataclass(frozen=True)
class TimeScale:
    """G(t), piecewise linear from 0 at the earliest entry to 1 at the last finite end."""

    times: Floats
    positions: Floats

    @classmethod
    def of(cls, rows: Intervals) -> Self:
        origin, ends = rows.entry.min(), np.concatenate([rows.left, rows.right])
        seen = np.isfinite(ends) & (ends > np.tile(rows.entry, 2))
        distinct, index = np.unique(ends[seen], return_inverse=True)
        counts = np.bincount(index, np.tile(rows.weights, 2)[seen])
        counts = np.minimum(counts, LARGEST_TIE * counts.sum())
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        ranks[-1] = 1.0
        clock = (distinct - origin) / (distinct[-1] - origin)
        # Straight within each bin, or the hazard would wobble with every cluster of visits.
        steps = np.linspace(0, 1, BINS + 1)
        return cls(np.interp(steps, np.append(0.0, (ranks + clock) / 2), np.append(origin, distinct)), steps)

    def edges(self, bins: int) -> Floats:
        """Edges at equal steps of G."""
        return np.interp(np.linspace(0, 1, bins + 1), self.positions, self.times)

    def coarseness(self, rows: Intervals) -> float:
        """The mean share of the scale that an event's interval spans: 0 for exact times."""
        events = rows.take(rows.event)
        left, right = (np.interp(end, self.times, self.positions) for end in (events.left, events.right))
        return float(np.average(right - left, weights=events.weights))


def spline_basis(bins: int) -> Floats:
    """Cubic B-splines on equally spaced knots, at the middle of each bin."""
    knots = (np.arange(CURVES + 4) - 3) / (CURVES - 3)
    return bspline_values((np.arange(bins) + 0.5) / bins, knots)
