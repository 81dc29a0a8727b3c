"""Turnbull's estimate, Cox regression and proportional odds: one engine with three links."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.errors import FitError, InputError
from cohortkit.hazard._classic._newton import name_diverging
from cohortkit.hazard._classic._step_bias import coefficient_bias
from cohortkit.hazard._classic._step_errors import step_errors
from cohortkit.hazard._classic._step_kernels import DISTRIBUTION, HAZARD, ODDS
from cohortkit.hazard._classic._step_model import StepFit
from cohortkit.hazard._classic._step_solver import Point, StepLikelihood, maximise_steps
from cohortkit.hazard._classic._support import Support, find_support, merge_equal
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import Standardised, standardise
from cohortkit.text import Text

STEP_MODELS = ("turnbull", "cox", "proportional-odds")

_HAZARD_BINS = 12


@dataclass(frozen=True)
class StepProblem:
    """Rows laid out for the solver."""

    support: Support
    likelihood: StepLikelihood
    columns: Standardised

    @property
    def per_unit(self) -> Floats:
        """What turns the solver's coefficients into the reported ones."""
        return (-1.0 if self.likelihood.link == ODDS else 1.0) / self.columns.scale

    def separated(self, point: Point) -> bool:
        """Whether the covariates order the events so well that relative risks near the limits of floats."""
        return len(point.beta) > 0 and not (
            np.isfinite(point.nodes).all()
            and point.log_likelihood < -1e-6 * self.likelihood.spans.weights.min()
            and np.ptp(self.likelihood.z @ point.beta) < 300
        )


def lay_out(model: str, rows: Intervals, x: Floats, *, merge: bool = True) -> StepProblem:
    """Without covariates, all three models are Turnbull's; equal rows are then merged, if `merge` allows."""
    odds = model == "proportional-odds" and x.shape[1] > 0
    support, spans = find_support(rows, restarts=not odds)
    columns = standardise(x, rows.weights)
    if merge and x.shape[1] == 0 and not rows.truncated:
        spans = merge_equal(spans)
        return StepProblem(support, StepLikelihood(DISTRIBUTION, spans, np.empty((len(spans.a), 0))), columns)
    if x.shape[1] and spans.n_nodes == 1:
        raise FitError(
            "No event is known to come before another subject's, so covariates cannot be compared."
        )
    return StepProblem(support, StepLikelihood(ODDS if odds else HAZARD, spans, columns.z), columns)


def fit_steps(
    model: str,
    rows: Intervals,
    x: Floats,
    names: list[str],
    *,
    clusters: Ints | None = None,
    start: float = 0.0,
    bands: bool = True,
) -> StepFit:
    """Fit informative rows of positive weight. Without `bands`, curves come with no uncertainty."""
    problem = lay_out(model, rows, x, merge=clusters is None)
    likelihood, p = problem.likelihood, x.shape[1]
    point, converged = maximise_steps(likelihood)
    _check_finite(problem, point, names)
    knots, root, last_step, bias = np.zeros(1), np.zeros((0, 1)), np.zeros(0), None
    if bands and len(point.v) > 1:
        errors = step_errors(likelihood, point, clusters)
        knots, slopes = _as_hazard(likelihood.link, errors.knots.values)
        root = errors.root * np.append(slopes[1:], problem.per_unit)[:, None]
        last_step = errors.step[len(knots) - 1 :]
    diverging = problem.columns.diverging(last_step)
    if p and not diverging.any():
        bias = coefficient_bias(likelihood, point, errors.knots, errors.plain_root) * problem.per_unit
    lower, upper, jumps = _intervals(problem.support, _as_hazard(likelihood.link, point.v)[0], rows)
    fit = StepFit(
        model=model,
        lower=lower,
        upper=upper,
        jumps=jumps,
        start=0.0,
        offset=0.0,
        edges=np.zeros(0),
        beta=point.beta * problem.per_unit,
        centre=problem.columns.centre,
        knots=knots,
        root=root,
        runaway=np.sign(last_step * problem.per_unit) * diverging,
        log_likelihood=point.log_likelihood,
        n_parameters=len(jumps) - 1 + p,
        n_innermost=problem.support.n_innermost,
        converged=converged,
        certificate=_certificate(point) if likelihood.link == DISTRIBUTION else None,
        cautions=name_diverging(names, diverging),
        bias=bias,
    )
    if start:
        fit = _given_survival_to(fit, start)
    return replace(fit, edges=_hazard_edges(fit, rows), cautions=fit.cautions + _early_extinction(fit))


def _check_finite(problem: StepProblem, point: Point, names: list[str]) -> None:
    likelihood = problem.likelihood
    if problem.separated(point):
        raise FitError(
            f"The order of the events follows perfectly from {', '.join(names)}, so the coefficients "
            "diverge. There are too few events for these covariates, or one restates the outcome."
        )
    if likelihood.link == ODDS and likelihood.spans.entry.any():
        odds_at_entry = point.v[likelihood.spans.entry] * np.exp(likelihood.z @ point.beta)
        if np.median(odds_at_entry[likelihood.spans.entry == likelihood.spans.entry.max()]) > 1e6:
            raise FitError(
                "The baseline odds become infinite before the last people enter, because too few were at "
                "risk early on. Use cox, or loglogistic, which has proportional odds and a smooth baseline."
            )


def _as_hazard(link: int, v: Floats) -> tuple[Floats, Floats]:
    """Node values as cumulative hazards, and the derivative of that change."""
    if link == DISTRIBUTION:
        return -np.log1p(-v), 1 / (1 - v)
    if link == ODDS:
        return np.log1p(v), 1 / (1 + v)
    return v, np.ones_like(v)


def _certificate(point: Point) -> float:
    """The steepest gain from moving all mass to one interval. By concavity, no more remains to be gained."""
    from_last_interval = np.cumsum(point.gradient[:0:-1])
    return max(float(from_last_interval.max(initial=0.0) - point.gradient @ point.v), 0.0)


def _intervals(support: Support, hazard: Floats, rows: Intervals) -> tuple[Floats, Floats, Floats]:
    """The intervals with mass, in order. The last takes whatever is left."""
    jumps = np.diff(hazard)
    infinite, last_seen = support.infinite, float(rows.left.max())
    if not (infinite[0] == last_seen).any():
        infinite = np.column_stack([infinite, [last_seen, np.inf]])
    lower, upper = np.column_stack([support.finite[:, jumps > 0], infinite])
    jumps = np.append(jumps[jumps > 0], np.full(infinite.shape[1], np.inf))
    order = np.argsort(lower + upper, kind="stable")
    return lower[order], upper[order], jumps[order]


def _given_survival_to(fit: StepFit, start: float) -> StepFit:
    if not 0 <= start < fit.lower[-1]:
        raise InputError(
            f"start must lie between 0 and {fit.lower[-1]:g}, when somebody was last seen event-free."
        )
    offset = float(fit.finite_rise(np.array([start]))[0])
    later = fit.upper > start
    jumps = fit.jumps[later]
    jumps[0] -= offset - fit.jumps[~later & np.isfinite(fit.jumps)].sum()
    lower = np.maximum(fit.lower[later], start)
    return replace(fit, lower=lower, upper=fit.upper[later], jumps=jumps, start=start, offset=offset)


def _hazard_edges(fit: StepFit, rows: Intervals) -> Floats:
    """Bins that share out time and events evenly, end where an interval does, and each hold some hazard."""
    finite = np.isfinite(fit.jumps)
    first, last = max(fit.start, float(rows.entry.min())), float(fit.lower[-1])
    if not finite.any() or last <= first:
        return np.array([first, rows.last_time])
    ends, risk = fit.upper[finite], -np.expm1(-np.cumsum(fit.jumps[finite]))
    progress = ((ends - first) / (last - first) + risk / risk[-1]) / 2
    chosen = np.unique(np.searchsorted(progress, np.arange(1, _HAZARD_BINS) / _HAZARD_BINS))
    return np.concatenate([[first], ends[chosen[chosen < len(ends) - 1]], [last]])


def _early_extinction(fit: StepFit) -> tuple[Text, ...]:
    """The warning, if survival reaches zero before the last people enter."""
    early = np.flatnonzero(np.isinf(fit.jumps[:-1]))
    if not len(early):
        return ()
    note = Text(
        "The step estimate of survival drops to 0 by time {first:g}, because everybody who had entered by "
        "then may have had the event, although others entered later. For survival among those still free of "
        "the event at a later time, set start={start} with the Turnbull or Cox model, or use a smooth model.",
        first=float(fit.upper[early[0]]),
        start=float(fit.upper[early[-1]]),
    )
    return (note,)
