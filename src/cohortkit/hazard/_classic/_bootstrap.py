"""Errors of coefficients from refits to resampled rows or clusters."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints, parallel_map, stream
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.errors import FitError
from cohortkit.hazard._classic._parametric_model import ParametricFit
from cohortkit.hazard._classic._refit import informative, refit
from cohortkit.hazard._classic._step_model import StepFit
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import square_root, standardise
from cohortkit.results.clusters import few_clusters_factor
from cohortkit.text import Text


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
    if codes is not None:
        spread *= few_clusters_factor(standardise(x, rows.weights).z, rows.weights, codes)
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
        return refit(job.model, rows, x)[1] if np.ptp(x, axis=0).all() else None
    except FitError:
        return None
