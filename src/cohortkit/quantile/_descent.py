"""Minimising the capped loss for one design and one set of weights."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.compute.columns import Whitening, add_gram
from cohortkit.errors import FitError
from cohortkit.quantile._capped import fit_capped, hold_at_horizon
from cohortkit.quantile._design import Design
from cohortkit.quantile._follow_up import EndOfFollowUp
from cohortkit.quantile._simplex import OPTIMAL, UNBOUNDED, UNDETERMINED
from cohortkit.quantile._smoothing import rough_fit
from cohortkit.quantile._weights import Weighting


class UndeterminedError(FitError):
    """The rows with weight do not determine every coefficient."""


@dataclass(frozen=True)
class Estimate:
    """A fit to `rows` of a cohort, which are in the sample's order.

    `white` holds the slopes of the whitened design, then an intercept for each of `taus`.
    `determined` is false if the pairs below the horizon leave a slope open. `knot_search` gives the
    criterion for each number of interior knots tried. `covariates` leads to the censoring model's columns.
    """

    rows: Ints
    design: Design
    weighting: Weighting
    taus: Floats
    white: Floats
    objective: float
    determined: bool
    converged: bool
    knot_search: tuple[tuple[int, float], ...] = ()
    ending: EndOfFollowUp | None = None
    covariates: Whitening | None = None
    status_model: str | None = None

    @property
    def coefficients(self) -> Floats:
        return self.design.restore(self.white)

    @property
    def room(self) -> Floats:
        """Per row, the intercept at which its fit would reach its horizon."""
        fitted = self.white[: len(self.design.x)] @ self.design.x
        room: Floats = self.weighting.weights.horizon - self.weighting.rules.margin - fitted
        return room

    @property
    def share_below(self) -> Floats:
        """Per level, the share of people whose fitted quantile lies below their horizon."""
        count, room = self.weighting.sample.people, self.room
        return np.array([count @ (room > c) / count.sum() for c in self.white[len(self.design.x) :]])

    @property
    def estimable(self) -> Bools:
        """The levels that have a pair of positive weight below the horizon."""
        widest = self.room[self.weighting.weights.weight > 0].max()
        return np.asarray(self.white[len(self.design.x) :] < widest)

    def at_levels(self, kept: Bools) -> "Estimate":
        slopes = np.ones(len(self.design.x), bool)
        return replace(self, taus=self.taus[kept], white=self.white[np.concatenate([slopes, kept])])


def fit_design(rows: Ints, design: Design, weighting: Weighting, taus: Floats) -> Estimate:
    """Minimise the capped loss.

    The descent from all pairs can stall against the horizon with slopes shrunk towards 0. So resume it, and
    if most levels lie beyond most people's horizon, start from a low level's slopes as well. Another
    minimum replaces the first only if it is lower by more than chance explains.
    """
    fit = descend(rows, design, weighting, taus, None, slack=False)
    if not (len(design.x) and fit.room.min() <= fit.white[len(design.x) :].max()):
        return fit
    chance = fit.objective / weighting.effective_size if fit.estimable.all() else 0.0
    others, reached = [], weighting.share_before_horizon
    with suppress(FitError):
        others.append(descend(rows, design, weighting, taus, fit.white))
    if 0 < reached < taus.mean():
        with suppress(FitError):
            slopes = descend(rows, design, weighting, np.array([reached / 2]), None, slack=False).white[:-1]
            start = np.append(slopes, _residual_quantiles(weighting, slopes @ design.x, taus))
            others.append(descend(rows, design, weighting, taus, start))
    best = min(others, key=lambda other: other.objective, default=fit)
    if best.objective < fit.objective * (1 - 1e-9) - chance:
        return best
    return replace(fit, converged=fit.converged or best.converged)  # going on gained nothing


def _residual_quantiles(weighting: Weighting, fitted: Floats, taus: Floats) -> Floats:
    """Kaplan-Meier quantiles of the residuals, which the horizon censors; far past it if not reached."""
    y, horizon = weighting.sample.y, weighting.weights.horizon
    residual = np.minimum(y, horizon) - fitted
    # The margin puts events before censorings at a tie.
    order = np.argsort(residual + weighting.rules.margin * (y >= horizon))
    weight = np.maximum(weighting.weights.weight * weighting.sample.people, 0)[order]
    at_risk = np.maximum(weight[::-1].cumsum()[::-1], 1e-300)
    reached = 1 - np.cumprod(1 - weight * (y < horizon)[order] / at_risk)
    beyond = np.max(horizon - fitted) + 1e3 * y.std()
    return np.append(residual[order], beyond)[np.searchsorted(reached, taus - 1e-9)]


def descend(
    rows: Ints, design: Design, weighting: Weighting, taus: Floats, start: Floats | None, slack: bool = True
) -> Estimate:
    """One descent of the capped loss: from all pairs, or from those that `start` puts below the horizon."""
    sample, weights = weighting.sample, weighting.weights
    y = hold_at_horizon(sample.y, weights.horizon, slack * weighting.rules.slack)
    weight = weights.weight * sample.people
    white = rough_fit(design.x, y, weight, taus) if start is None else start.copy()
    status, objective, determined, converged = fit_capped(
        design.x, y, weight, weights.horizon, taus, weighting.rules.margin, start is not None, white
    )
    if status == UNDETERMINED:
        raise UndeterminedError(
            f"Too few events to estimate {', '.join(undetermined(design, weight > 0)) or 'every term'}: "
            "among the rows with an event it is constant or repeats other terms. "
            "Merge rare levels or drop the term."
        )
    if status == UNBOUNDED and (weight < 0).any():
        raise FitError(
            "The augmented method's negative weights leave its loss without a minimum. "
            'It needs more rows: use method="imputation".'
        )
    if status != OPTIMAL:
        raise FitError("The solver did not reach the minimum. Check the covariates for extreme values.")
    return Estimate(
        rows,
        design,
        replace(weighting, sample=sample._replace(x=design.x)),
        taus,
        white,
        objective,
        determined,
        converged,
    )


def undetermined(design: Design, informative: Bools) -> list[str]:
    """The terms whose coefficients can move without changing the fit of any `informative` row."""
    share = informative / max(int(informative.sum()), 1)
    mean, gram = design.x @ share, np.zeros((len(design.x), len(design.x)))
    add_gram(design.x, share, gram)
    variances, directions = np.linalg.eigh(gram - np.outer(mean, mean))
    transform = design.whitening.transform
    moves = np.abs(directions[:, variances < 1e-10].T @ transform) / np.linalg.norm(transform, axis=0)
    return list(dict.fromkeys(design.names[column] for column in np.flatnonzero((moves > 1e-4).any(axis=0))))
