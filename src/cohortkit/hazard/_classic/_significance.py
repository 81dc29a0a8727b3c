"""Likelihood-ratio, Wald and log-rank tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Ints, parallel_map
from cohortkit.hazard._classic._parametric_model import ParametricFit
from cohortkit.hazard._classic._refit import informative, refit
from cohortkit.hazard._classic._step_errors import step_errors
from cohortkit.hazard._classic._step_fit import lay_out
from cohortkit.hazard._classic._step_model import StepFit
from cohortkit.hazard._classic._step_solver import maximise_steps
from cohortkit.hazard._intervals import Intervals

ALL_TERMS = "(all)"


class ChiSquare(NamedTuple):
    """A test statistic that is chi-squared if the null hypothesis holds."""

    statistic: float
    df: int


def log_rank(
    rows: Intervals, x: Floats, terms: Mapping[str, Sequence[int]], clusters: Ints | None = None
) -> pd.DataFrame:
    """The Cox score test of each term on its own."""
    rows, x, clusters = informative(rows, x, clusters)
    whole, tests = lay_out("cox", rows, x).likelihood, {}
    null, _ = maximise_steps(replace(whole, z=np.empty((len(x), 0))))
    for term, columns in terms.items():
        likelihood, count = replace(whole, z=np.ascontiguousarray(whole.z[:, columns])), len(columns)
        errors = step_errors(likelihood, likelihood.at(null.v, np.zeros(count)), clusters)
        # The score test is the Wald test of one Newton step away from the null fit.
        tests[term] = _wald(errors.step[-count:], errors.root[-count:])
    return _table("log-rank", tests)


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
        rows, x, _ = informative(rows, x, None)
        reduced = parallel_map(
            _log_likelihood_without, groups.values(), (fit.model, rows, x), label="Likelihood-ratio tests"
        )
        tests = [
            ChiSquare(max(2 * (fit.log_likelihood - value), 0.0), len(columns))
            for value, columns in zip(reduced, groups.values(), strict=True)
        ]
    return _table("wald" if by_wald else "likelihood-ratio", dict(zip(groups, tests, strict=True)))


def _table(name: str, tests: Mapping[str, ChiSquare]) -> pd.DataFrame:
    from scipy.special import chdtrc

    table = pd.DataFrame(
        [(term, name, *test) for term, test in tests.items()], columns=["term", "test", "statistic", "df"]
    )
    return table.assign(p_value=chdtrc(table["df"], table["statistic"]))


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
    return refit(model, rows, np.delete(x, columns, axis=1))[0]
