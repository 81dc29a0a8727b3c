"""Refits that probe the assumptions: one level at a time, other methods, and blanks not at random."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from cohortkit.choices import QuantileMethod
from cohortkit.compute import Floats, progress
from cohortkit.errors import CohortkitError, FitError
from cohortkit.quantile._bootstrap import bootstrap, standard_errors, successful, zero_test
from cohortkit.quantile._cohort import Cohort, Options
from cohortkit.quantile._descent import Estimate, descend
from cohortkit.quantile._estimate import estimate
from cohortkit.quantile._weights import shift_weights

SHIFTS = np.arange(-6, 7) / 2
# A level is compared with the others if this share of people is fitted below the horizon,
# and this share of its draws can be fitted.
_LEAST_BELOW, _LEAST_FITTED = 0.1, 0.9
_CHECK_ROWS, _LEAST_DRAWS = 100_000, 100


@dataclass(frozen=True)
class Fitted:
    """A fit with all that is needed to repeat it. `contrasts` turn slopes into one number per term."""

    cohort: Cohort
    options: Options
    estimate: Estimate
    draws: Floats
    contrasts: Floats
    seed: int

    @property
    def check_draws(self) -> int:
        """The checks refit some twenty times, so large samples use only the first of the draws."""
        return min(len(self.draws), max(_LEAST_DRAWS, _CHECK_ROWS // len(self.cohort.y)))

    def by_term(self, coefficients: Floats) -> Floats:
        return coefficients[..., : self.contrasts.shape[1]] @ self.contrasts.T

    def redraw(self, fits: list[Estimate], label: str = "", *, halves: bool = False) -> Floats:
        """Draws by (draw, fit, term), with the counts of the main fit's first draws."""
        return self.by_term(
            bootstrap(fits, self.cohort.cluster, self.check_draws, self.seed, label, halves=halves)
        )

    def with_method(self, method: QuantileMethod) -> "Fitted":
        """The fit by another method, on the same knots."""
        if method == self.options.method:
            return self
        pairs = zip(self.cohort.smooths, self.estimate.design.bases, strict=True)
        cohort = replace(self.cohort, smooths=tuple(replace(s, knots=tuple(b.knots[1:-1])) for s, b in pairs))
        options = replace(self.options, method=method)
        fit = estimate(cohort, options)
        draws = bootstrap([fit], cohort.cluster, self.check_draws, self.seed)[:, 0]
        return Fitted(cohort, options, fit, draws, self.contrasts, self.seed)


@dataclass(frozen=True)
class Refits:
    """Estimates and standard errors by (refit, term); NaN where a refit could not be had."""

    labels: list[float] | list[str]
    estimates: Floats
    errors: Floats


@dataclass(frozen=True)
class LevelCheck:
    """Single-level fits, and the p-values for their slopes' being equal: by term, and for all at once."""

    fits: Refits
    p_values: Floats
    p_value: float


def check_levels_agree(fitted: Fitted) -> LevelCheck:
    """Fit each level alone, and test the largest standardised departure from the mean over levels."""
    fits, terms = list(_single_level_fits(fitted)), len(fitted.contrasts)
    draws = fitted.redraw(fits, "Single levels", halves=True) if fits else np.empty((0, 0, terms))
    reliable = (~np.isnan(draws[..., :1])).sum(axis=(0, 2)) >= _LEAST_FITTED * len(draws)
    fits, draws = (
        [fit for fit, kept in zip(fits, reliable, strict=True) if kept],
        successful(draws[:, reliable]),
    )
    estimates = np.array([fitted.by_term(fit.coefficients) for fit in fits]).reshape(len(fits), terms)
    refits = Refits([float(fit.taus[0]) for fit in fits], estimates, standard_errors(draws))
    if len(fits) < 2 or len(draws) < 2:
        return LevelCheck(refits, np.full(terms, np.nan), np.nan)
    departure, drawn = estimates - estimates.mean(axis=0), draws - draws.mean(axis=1, keepdims=True)
    p_values = np.array([zero_test(departure[:, term], drawn[:, :, term]) for term in range(terms)])
    return LevelCheck(refits, p_values, zero_test(departure.ravel(), drawn.reshape(len(drawn), -1)))


def _single_level_fits(fitted: Fitted) -> Iterator[Estimate]:
    main, width = fitted.estimate, len(fitted.estimate.design.x)
    for k in np.flatnonzero(main.share_below >= _LEAST_BELOW):
        candidates = []
        # The capped loss has local minima: take the better of a fresh start and the composite fit's.
        for start in (None, np.append(main.white[:width], main.white[width + k])):
            with suppress(FitError):
                level, slack = main.taus[k : k + 1], start is not None
                candidates.append(descend(main.rows, main.design, main.weighting, level, start, slack))
        best = min(candidates, key=lambda fit: fit.objective, default=None)
        if best is not None and best.determined and best.estimable[0]:
            yield best


def compare_methods(fitted: Fitted) -> Refits:
    methods: list[QuantileMethod] = list(get_args(QuantileMethod))
    estimates, errors = np.full((2, len(methods), len(fitted.contrasts)), np.nan)
    with progress("Other methods", len(methods)) as advance:
        for row, method in enumerate(methods):
            with suppress(CohortkitError):
                other = fitted.with_method(method)
                estimates[row] = other.by_term(other.estimate.coefficients)
                errors[row] = standard_errors(other.by_term(successful(other.draws)))
            advance(1)
    return Refits([str(method) for method in methods], estimates, errors)


def shift_blanks(fitted: Fitted, shifts: Floats) -> Refits:
    """Imputation, with each shift added to the log odds of an event in the blank rows.

    A single refit would jump between local minima, so a shift's effect is its mean over the draws.
    """
    base = fitted.with_method("imputation")
    main = base.estimate.at_levels(base.estimate.estimable)

    def refits(shift: float) -> Floats:
        weighting = shift_weights(main.weighting, base.options, shift)
        if base.check_draws:
            return base.redraw([replace(main, weighting=weighting)])[:, 0]
        return base.by_term(descend(main.rows, main.design, weighting, main.taus, main.white).coefficients)[
            None
        ]

    unshifted = refits(0.0)
    estimates, errors = np.full((2, len(shifts), len(base.contrasts)), np.nan)
    with progress("Sensitivity", len(shifts)) as advance:
        for row, shift in enumerate(shifts.tolist()):
            with suppress(CohortkitError):
                shifted = refits(shift) if shift else unshifted
                if len(moves := successful(shifted - unshifted)):
                    estimates[row] = base.by_term(main.coefficients) + moves.mean(axis=0)
                    errors[row] = standard_errors(successful(shifted))
            advance(1)
    # The first draws err alike at every shift, so the main fit's full set corrects them all.
    first, full = (standard_errors(successful(part)) for part in (unshifted, base.by_term(base.draws)))
    return Refits(
        shifts.tolist(), estimates, errors * np.divide(full, first, out=np.ones_like(full), where=first > 0)
    )


def tipping_point(shifts: Floats, low: Floats, high: Floats, side: int) -> float:
    """The shift nearest 0, on the negative or positive `side`, that changes whether the interval holds 0."""
    holds_zero = (low <= 0) & (high >= 0)
    changed = (holds_zero != holds_zero[shifts == 0]) & ~np.isnan(low) & (side * shifts > 0)
    return float(side * np.abs(shifts[changed]).min()) if changed.any() else np.nan
