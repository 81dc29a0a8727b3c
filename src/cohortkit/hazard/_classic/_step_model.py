"""A fitted Turnbull, Cox or proportional-odds model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Ints
from cohortkit.hazard._classic._curves import DeltaCurves, Kind, Linearised, coefficient_table
from cohortkit.text import Text


@dataclass(frozen=True)
class StepFit(DeltaCurves):
    """A baseline that rises only inside some intervals, and coefficients that scale it.

    Attributes
    ----------
    lower, upper, jumps
        The cumulative hazard at x = `centre` rises by `jumps` somewhere in each (lower, upper]. The last jump
        is infinite, and may end at infinity. Where one number is needed, survival falls linearly inside.
    start, offset
        Curves are conditional on no event by `start`, when the finite jumps had added up to `offset`.
    edges
        The bins over which the hazard is averaged.
    knots, root
        `root @ root.T` is the covariance of the summed finite jumps where they reach `knots[1:]`, and then of
        `beta`. Errors are interpolated between knots.
    runaway
        The sign of each coefficient that is infinite at the maximum, and else 0.
    certificate
        A bound on the distance to the maximum log-likelihood, for Turnbull's estimate without late entry.
    smooth
        Whether curves use the binned hazard in place of the jumps.
    bias
        The estimated bias of `beta`, unless a coefficient is infinite.
    """

    model: str
    lower: Floats
    upper: Floats
    jumps: Floats
    start: float
    offset: float
    edges: Floats
    beta: Floats
    centre: Floats
    knots: Floats
    root: Floats
    runaway: Floats
    log_likelihood: float
    n_parameters: int
    n_innermost: int
    converged: bool
    certificate: float | None
    cautions: tuple[Text, ...]
    smooth: bool = False
    bias: Floats | None = None

    @property
    def mass(self) -> Floats:
        """The baseline's chance of an event in each interval."""
        return -np.diff(self._survival_after())

    def bounds(self, times: Floats) -> tuple[Floats, Floats]:
        """The least and greatest baseline survival that fit equally well. These are not confidence limits."""
        survival = self._survival_after()
        ended = np.searchsorted(self.upper, times, side="right")
        return survival[np.maximum(np.searchsorted(self.lower, times), ended)], survival[ended]

    def smoothed(self) -> Self:
        """The fit with its binned hazard as the baseline, which gives any new row a positive likelihood."""
        return replace(self, smooth=True)

    def coefficients(self, names: Sequence[str]) -> pd.DataFrame:
        """Log hazard ratios (Cox), or log odds ratios of staying free of the event (proportional odds)."""
        return coefficient_table(names, self.beta, self._coefficient_root, self.runaway)

    def curve(self, kind: Kind, x: Floats, times: Floats) -> Floats:
        early, late, width = self._span(kind, times)
        risk = self._risk(x)
        with np.errstate(over="ignore", invalid="ignore"):
            return (
                self._transform(risk, late + self._lost(kind, times)) - self._transform(risk, early)
            ) / width

    def _linearise(self, kind: Kind, x: Floats, times: Floats) -> Linearised:
        early, late, width = self._span(kind, times)
        risk = self._risk(x)
        early_slope, early_by_risk = self._slopes(risk, early)
        late_slope, late_by_risk = self._slopes(risk, late + self._lost(kind, times))
        by_time = [(late_slope / width, self._root_at(late)), (-early_slope / width, self._root_at(early))]
        by_predictor = self._sign * (late_by_risk - early_by_risk) / width
        return Linearised(
            self.curve(kind, x, times), x - self.centre, by_predictor, self._coefficient_root, by_time
        )

    @property
    def _odds(self) -> bool:
        return self.model == "proportional-odds"

    @property
    def _sign(self) -> float:
        return -1.0 if self._odds else 1.0

    @property
    def _coefficient_root(self) -> Floats:
        return self.root[len(self.knots) - 1 :]

    def _survival_after(self) -> Floats:
        return np.asarray(np.exp(-np.append(0.0, np.cumsum(self.jumps))))

    def _risk(self, x: Floats) -> Floats:
        predictor: Floats = self._sign * ((x - self.centre) @ self.beta)
        return np.exp(np.clip(predictor, -600, 600))[:, None]

    def _transform(self, risk: Floats, baseline: Floats) -> Floats:
        """A subject's cumulative hazard from the baseline's."""
        return np.log1p(risk * np.expm1(baseline)) if self._odds else risk * baseline

    def _slopes(self, risk: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """The derivatives of `_transform` in the baseline and in the log of the risk."""
        if not self._odds:
            return risk * np.ones_like(baseline), risk * baseline
        odds = risk * np.expm1(baseline)
        return (risk + odds) / (1 + odds), odds / (1 + odds)

    def _span(self, kind: Kind, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve is the rise between two baseline values, divided by a width."""
        edges, levels = self.edges, self.finite_rise(self.edges)
        if kind == "hazard":
            bins = np.clip(np.searchsorted(edges, times) - 1, 0, len(edges) - 2)
            return levels[bins], levels[bins + 1], np.diff(edges)[bins]
        if self.smooth:
            last_rate = (levels[-1] - levels[-2]) / (edges[-1] - edges[-2])
            late = np.interp(times, edges, levels) + last_rate * np.maximum(times - edges[-1], 0.0)
        else:
            late = self.finite_rise(times)
        return np.full(1, self.offset), late, np.ones(1)

    def finite_rise(self, times: Floats) -> Floats:
        """The finite jumps added up to each time."""
        jumps = np.where(np.isinf(self.jumps), 0.0, self.jumps)
        inside = np.minimum(np.searchsorted(self.upper, times, side="right"), len(jumps) - 1)
        before = self.offset + np.append(0.0, np.cumsum(jumps))[inside]
        return np.asarray(before - np.log1p(self._passed(inside, times) * np.expm1(-jumps[inside])))

    def _lost(self, kind: Kind, times: Floats) -> Floats:
        """What the first infinite jump adds to the cumulative hazard."""
        if kind == "hazard" or self.smooth:
            return np.zeros(1)
        with np.errstate(divide="ignore"):
            return -np.log1p(-self._passed(np.flatnonzero(np.isinf(self.jumps))[:1], times))

    def _passed(self, interval: Ints, times: Floats) -> Floats:
        """The share of an interval that lies before each time."""
        lower, upper = self.lower[interval], self.upper[interval]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(times >= upper, 1.0, np.maximum((times - lower) / (upper - lower), 0.0))

    def _root_at(self, baseline: Floats) -> Floats:
        knots = self.knots
        roots = np.vstack([np.zeros(self.root.shape[1]), self.root[: len(knots) - 1]])
        place = np.interp(baseline, knots, np.arange(len(knots)))
        below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
        between = roots[below] + (place - below)[:, None] * (roots[above] - roots[below])
        # Past the last knot, which only a smoothed fit reaches, the relative error stays as it was there.
        stretched: Floats = between * np.fmax(baseline / knots[-1], 1.0)[:, None]
        return stretched
