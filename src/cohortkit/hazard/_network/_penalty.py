"""The network's prior: smooth effects over time, and hidden units that stay near their random start."""

import numpy as np

from cohortkit.compute import Floats
from cohortkit.hazard._network._likelihood import Likelihood

# The four groups: baseline; time variation of the linear effects; level and time variation of hidden units.
START_STRENGTHS = np.array([0.5, 5.0, 3.0, 5.0])
STRENGTH_LIMITS = (0.01, 1e4)
# The caps on the strengths behind bands, by coarseness: from exact times and close visits to a single visit.
BAND_CAPS = {
    0.1: (0.25, 2.0, 10.0, 20.0),
    0.2: (0.278, 6.6, 23.5, 39.6),
    0.3: (0.15, 5.0, 20.0, 30.0),
    0.55: (0.03, 5.0, 10.0, 30.0),
}
# First differences pull an effect towards a constant; second differences keep its peaks round.
BEND_WEIGHT = 3.0
# Beside its smooth part, the baseline has a term k log t, and this is the prior variance of k. Without it
# the hazard would level off before the first visits, and bands would exclude one that starts from 0.
POWER_VARIANCE = 4.0
HIDDEN_PRECISION = 12.0
# Beyond this many people that precision grows with them, or the units would drift along a flat valley.
MANY_PEOPLE = 16_000
LINEAR_PRECISION = 1.0
# Keeps the baseline's level finite in a resample that happens to hold no event.
LEVEL_PRECISION = 1e-6


class Penalty:
    """One half of (theta - centre)' S (theta - centre), where S depends on the groups' strengths."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.layout = layout = likelihood.layout
        self._hold = HIDDEN_PRECISION * (layout.inputs - 1) * max(likelihood.people / MANY_PEOPLE, 1.0)
        curves, row = layout.curves, np.arange(layout.features)
        steps, bends = (np.diff(np.eye(curves), order, axis=0) for order in (1, 2))
        self._rough = steps.T @ steps + BEND_WEIGHT * bends.T @ bends
        self._mean = np.full((curves, curves), curves**-2.0)
        self._constant, self._hidden = row == 0, row >= layout.inputs
        self._linear = ~self._constant & ~self._hidden
        middles = (layout.edges[:-1] + layout.edges[1:]) / 2
        self._log_time = np.linalg.lstsq(layout.basis, np.log(middles), rcond=None)[0]
        self._groups = (
            (self._constant, self._rough, curves - 1),
            (self._linear, self._rough, curves - 1),
            (self._hidden, self._mean, 1),
            (self._hidden, self._rough, curves - 1),
        )

    def matrix(self, strengths: Floats) -> Floats:
        """S."""
        layout, row = self.layout, np.arange(self.layout.features)
        levels = LEVEL_PRECISION * self._constant + LINEAR_PRECISION * self._linear
        blocks = levels[:, None, None] * self._mean
        for strength, (members, form, _) in zip(strengths, self._groups, strict=True):
            blocks[members] += strength * form
        power, variance = self._power(strengths[0])
        blocks[0] -= np.outer(power, power) / variance
        outer = np.zeros((layout.features, layout.curves) * 2)
        outer[row, :, row] = blocks
        matrix = np.eye(layout.size) * self._hold
        matrix[: layout.outer_size, : layout.outer_size] = outer.reshape(layout.outer_size, -1)
        return matrix

    def update(self, strengths: Floats, parameters: Floats, covariance: Floats) -> tuple[Floats, bool]:
        """One Fellner-Schall step towards the largest marginal likelihood, and whether it was negligible."""
        layout, row = self.layout, np.arange(self.layout.features)
        outer = layout.split(parameters)[0].copy()
        cut = layout.outer_size
        spread = covariance[:cut, :cut].reshape(outer.shape * 2)[row, :, row]
        # The baseline's strength is that of its smooth part alone.
        power, variance = self._power(strengths[0])
        smooth = np.eye(layout.curves) - np.outer(self._log_time, power)
        outer[0] = smooth @ outer[0]
        spread[0] = smooth @ spread[0] @ smooth.T + variance * np.outer(self._log_time, self._log_time)
        updated, settled = strengths.copy(), True
        for group, (members, form, rank) in enumerate(self._groups):
            if members.any():
                freedom = rank * members.sum() - strengths[group] * np.sum(spread[members] * form)
                size = np.sum(outer[members] @ form * outer[members])
                factor = np.clip(freedom / max(size * strengths[group], 1e-300), 0.1, 10.0)
                updated[group] = np.clip(strengths[group] * factor, *STRENGTH_LIMITS)
                settled &= bool(abs(freedom * np.log(updated[group] / strengths[group])) < 0.1)
        return updated, settled

    def _power(self, strength: float) -> tuple[Floats, float]:
        """The weights that give the mean of k from the baseline's row of C, and k's variance around that."""
        pull = strength * self._rough @ self._log_time
        variance = 1 / float(self._log_time @ pull + 1 / POWER_VARIANCE)
        return pull * variance, variance


def band_caps(coarseness: float) -> Floats:
    """The largest strengths that bands may assume.

    Intervals too wide to show a peak choose heavy smoothing, which would then rule a peak out. So the
    baseline's cap falls as they widen. Narrow ones give tight bands, which must cover the effects'
    smoothing bias too.
    """
    by_group = np.log(list(BAND_CAPS.values())).T
    return np.exp([np.interp(coarseness, list(BAND_CAPS), caps) for caps in by_group])
