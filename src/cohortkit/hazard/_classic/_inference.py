"""Tests and bootstrap errors, which refit the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortkit.compute import Bools, Floats, Ints, parallel_map, stream
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.errors import FitError
from cohortkit.hazard._classic._parametric_fit import LogTimes, ParametricLikelihood, natural_scale
from cohortkit.hazard._classic._parametric_model import ParametricFit
from cohortkit.hazard._classic._step_errors import step_errors
from cohortkit.hazard._classic._step_fit import STEP_MODELS, lay_out
from cohortkit.hazard._classic._step_model import StepFit
from cohortkit.hazard._classic._step_solver import maximise_steps
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import square_root, standardise
from cohortkit.text import Text

ALL_TERMS = "(all)"


@dataclass(frozen=True)
class ChiSquare:
    """A test statistic that is chi-squared if the null hypothesis holds."""

    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic))


def informative_rows(rows: Intervals) -> Bools:
    """The rows that enter the likelihood. The others add exactly zero to it."""
    return (rows.weights > 0) & (rows.event | (rows.left > rows.entry))


def informative(rows: Intervals, x: Floats, clusters: Ints | None) -> tuple[Intervals, Floats, Ints | None]:
    """Keep the `informative_rows` of all three."""
    keep = informative_rows(rows)
    if keep.all():
        return rows, x, clusters
    return rows.take(keep), x[keep], None if clusters is None else clusters[keep]


def log_rank(rows: Intervals, x: Floats, tested: Sequence[int], clusters: Ints | None = None) -> ChiSquare:
    """The Cox score test that the `tested` columns have no effect, adjusted for the other columns."""
    rows, x, clusters = informative(rows, x, clusters)
    tested = list(tested)
    likelihood = lay_out("cox", rows, x).likelihood
    others = np.setdiff1d(np.arange(x.shape[1]), tested)
    null, _ = maximise_steps(replace(likelihood, z=np.ascontiguousarray(likelihood.z[:, others])))
    beta = np.zeros(x.shape[1])
    beta[others] = null.beta
    errors = step_errors(likelihood, likelihood.at(null.v, beta), clusters)
    # The score test is the Wald test of one Newton step away from the null fit.
    at = len(errors.knots) - 1 + np.array(tested)
    return _wald(errors.step[at], errors.root[at])


def term_tests(
    fit: StepFit | ParametricFit,
    rows: Intervals,
    x: Floats,
    terms: Mapping[str, Sequence[int]],
    clusters: Ints | None = None,
) -> pd.DataFrame:
    """Test each term, and then all together: by likelihood ratio, or by Wald where that does not apply.

    It does not apply to clustered rows, nor to a fit with latent profiles.
    """
    groups = {term: list(columns) for term, columns in terms.items()}
    if len(groups) > 1:
        groups[ALL_TERMS] = list(range(x.shape[1]))
    latent = isinstance(fit, ParametricFit) and fit.n_parameters > len(fit.estimate)
    by_wald = clusters is not None or latent
    if by_wald:
        tests = [_wald_of(fit, columns) for columns in groups.values()]
    else:
        shared = (fit.model, *informative(rows, x, None)[:2])
        reduced = parallel_map(
            _log_likelihood_without, groups.values(), shared, label="Likelihood-ratio tests"
        )
        tests = [
            ChiSquare(max(2 * (fit.log_likelihood - value), 0.0), len(columns))
            for value, columns in zip(reduced, groups.values(), strict=True)
        ]
    return pd.DataFrame(
        {
            "term": list(groups),
            "test": ["wald" if by_wald else "likelihood-ratio"] * len(tests),
            "statistic": [test.statistic for test in tests],
            "df": [test.df for test in tests],
            "p_value": [test.p_value for test in tests],
        }
    )


def _wald(estimate: Floats, root: Floats) -> ChiSquare:
    errors = np.linalg.norm(root, axis=1)
    whitened, _, rank, _ = np.linalg.lstsq(root / errors[:, None], estimate / errors, rcond=1e-6)
    # With fewer clusters than columns the covariance is singular, and there is no test.
    return ChiSquare(float(whitened @ whitened) if rank == len(estimate) else np.nan, len(estimate))


def _wald_of(fit: StepFit | ParametricFit, columns: list[int]) -> ChiSquare:
    at = np.array(columns)
    if isinstance(fit, StepFit):
        estimate, root, runaway = fit.beta[at], fit.root[len(fit.knots) - 1 + at], fit.runaway[at]
    else:
        estimate, root, runaway = fit.estimate[1 + at], fit.root[1 + at], fit.runaway[1 + at]
    return ChiSquare(np.nan, len(at)) if runaway.any() else _wald(estimate, root)


def _log_likelihood_without(shared: tuple[str, Intervals, Floats], columns: list[int]) -> float:
    model, rows, x = shared
    return _refit(model, rows, np.delete(x, columns, axis=1))[0]


def _refit(model: str, rows: Intervals, x: Floats) -> tuple[float, Floats | None]:
    """The maximum log-likelihood (NaN if not reached), and the coefficients if they are all finite."""
    if model in STEP_MODELS:
        problem = lay_out(model, rows, x)
        point, converged = maximise_steps(problem.likelihood)
        value, estimate = point.log_likelihood, point.beta * problem.per_unit
        columns, step = problem.columns, np.zeros(0)
        if x.shape[1] and not problem.separated(point):
            step = step_errors(problem.likelihood, point, None).step[-x.shape[1] :]
    else:
        columns, times = standardise(x, rows.weights), LogTimes.of(rows)
        best = ParametricLikelihood(model, times, columns.z).maximise()
        value, converged, step = best.expansion.value, best.converged, best.step[1 : x.shape[1] + 1]
        estimate = natural_scale(best.theta, columns, times.origin)[0]
    if not converged:
        return np.nan, None
    finite = len(step) == x.shape[1] and not columns.diverging(step).any()
    return value, estimate if finite else None


@dataclass(frozen=True)
class _Resampling:
    model: str
    rows: Intervals
    x: Floats
    clusters: Ints | None
    seed: int


def bootstrapped(
    fit: StepFit | ParametricFit, rows: Intervals, x: Floats, clusters: Ints | None, draws: int, seed: int
) -> StepFit | ParametricFit:
    """Replace the coefficients' covariance by that of refits to resampled rows or clusters.

    A step baseline keeps its errors given the coefficients.
    """
    codes = None if clusters is None else np.unique(clusters, return_inverse=True)[1]
    refits = parallel_map(
        _draw, range(draws), _Resampling(fit.model, rows, x, codes, seed), label="Bootstrap"
    )
    finite = np.array([estimate for estimate in refits if estimate is not None])
    if len(finite) < max(draws / 2, 2):
        raise FitError(f"Only {len(finite)} of {draws} bootstrap draws have a finite fit. Use bootstrap=0.")
    spread = np.atleast_2d(np.cov(finite, rowvar=False))
    errors = np.sqrt(np.diag(spread))
    resampled = errors[:, None] * square_root(spread / np.outer(errors, errors))
    root = resampled
    if isinstance(fit, StepFit):
        own = fit.root[-len(spread) :] / errors[:, None]
        carried = fit.root @ np.linalg.pinv(own)
        root = np.hstack([fit.root - carried @ own, carried @ (resampled / errors[:, None])])
    cautions = fit.cautions
    if len(finite) < draws:
        note = Text(
            "{failed:,} of {draws:,} bootstrap draws had no finite estimate and were left out, so the "
            "bootstrap errors may be too small.",
            failed=draws - len(finite),
            draws=draws,
        )
        cautions += (note,)
    return replace(fit, root=root, cautions=cautions)


def _draw(job: _Resampling, draw: int) -> Floats | None:
    weights = bootstrap_weights(stream(job.seed, draw), job.rows.weights, job.clusters)
    rows, x, _ = informative(replace(job.rows, weights=weights), job.x, None)
    if not rows.event.any() or np.linalg.matrix_rank(standardise(x, rows.weights).z, rtol=1e-9) < x.shape[1]:
        return None
    try:
        return _refit(job.model, rows, x)[1] if np.ptp(x, axis=0).all() else None
    except FitError:
        return None
