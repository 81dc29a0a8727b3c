"""Bootstrap draws of a fit, and the intervals, bands and tests that follow from them."""

from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints, parallel_map, stream
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.quantile._descent import Estimate
from cohortkit.quantile._refit import Nuisance, Rules, Sample, draw
from cohortkit.results.clusters import clusters_used_up, sandwich_factor

# The last Newton step of a draw may be 0.1 standard errors long: what it leaves is about its square.
_DRAW_TOLERANCE = 1e-2
_ROWS_PER_TASK = 50_000
_WORKING_COLUMNS, _MOST_CELLS_SIDE_BY_SIDE = 20, 25_000_000


@dataclass(frozen=True)
class _Job:
    sample: Sample
    rules: Rules
    nuisance: Nuisance
    cluster: Ints | None
    taus: Floats
    fits: Floats
    seed: int
    halves: bool


def bootstrap(
    fits: list[Estimate],
    cluster: Ints | None,
    draws: int,
    seed: int,
    label: str = "",
    *,
    halves: bool = False,
) -> Floats:
    """Draws of fits that share their weights, as (draw, fit, coefficient); NaN where a draw failed.

    A draw's counts depend on the seed and its number alone. With `halves`, it is the fit plus half the
    difference between the fits to two random halves of the sample. Resampling overstates the roughness of
    a quantile fit, which is much of the difference between two levels; independent halves do not.
    """
    first = fits[0]
    job = _Job(
        first.weighting.sample,
        first.weighting.rules._replace(tolerance=_DRAW_TOLERANCE),
        first.weighting.nuisance,
        None if cluster is None else np.unique(cluster[first.rows], return_inverse=True)[1],
        np.array([fit.taus for fit in fits]),
        np.array([fit.white for fit in fits]),
        seed,
        halves,
    )
    if job.cluster is not None and draws:
        clusters_used_up(first.design.x.T, job.sample.people, job.cluster)
    size = int(np.clip(_ROWS_PER_TASK // (len(first.rows) * len(fits)), 1, 25))
    tasks = [range(low, min(low + size, draws)) for low in range(0, draws, size)]
    # Each running draw holds a copy of most rows, so very large samples take turns.
    large = len(first.rows) * (len(first.design.x) + _WORKING_COLUMNS) > _MOST_CELLS_SIDE_BY_SIDE
    batches = parallel_map(_draw_batch, tasks, job, label=label, at_once=1 if large else None)
    white = np.concatenate([np.empty((0, *job.fits.shape)), *batches])
    if job.cluster is not None and draws:
        white = job.fits + (white - job.fits) * sandwich_factor(job.cluster, job.sample.people) ** 0.5
    return first.design.restore(white)


def _draw_batch(job: _Job, numbers: range) -> Floats:
    def refit(counts: Floats, fits: Floats) -> None:
        draw(job.sample, counts, job.rules, job.nuisance.copy(), job.taus, fits)

    batch = np.repeat(job.fits[None], len(numbers), axis=0)
    for number, fits in zip(numbers, batch, strict=True):
        generator, people = stream(job.seed, number), job.sample.people
        if job.halves:
            share, other = _random_half(generator, people, job.cluster), job.fits.copy()
            refit(2 * share * people, fits)
            refit(2 * (1 - share) * people, other)
            fits[:] = job.fits + (fits - other) / 2
        else:
            refit(bootstrap_weights(generator, people, job.cluster), fits)
    return batch


def _random_half(generator: np.random.Generator, people: Floats, cluster: Ints | None) -> Floats:
    """The share of each row's people that falls into one half. A cluster falls whole."""
    if cluster is not None:
        return (generator.permutation(int(cluster.max()) + 1)[cluster] % 2).astype(float)
    whole = np.ceil(people)
    return generator.binomial(whole.astype(np.int64), 0.5) / whole


def successful(draws: Floats) -> Floats:
    """The draws that hold no NaN."""
    kept: Floats = draws[~np.isnan(draws).any(axis=tuple(range(1, draws.ndim)))]
    return kept


def standard_errors(draws: Floats) -> Floats:
    errors: Floats = draws.std(axis=0, ddof=1) if len(draws) > 1 else np.full(draws.shape[1:], np.nan)
    return errors


def largest_deviations(estimate: Floats, draws: Floats) -> tuple[float, Floats]:
    """The largest |estimate| / SE over a vector, and the same for each draw less the estimate."""
    error = standard_errors(draws)
    scale = np.divide(1, error, out=np.zeros_like(error), where=error > 1e-9 * error.max())
    return float(np.max(np.abs(estimate) * scale)), np.max(np.abs(draws - estimate) * scale, axis=1)


def zero_test(estimate: Floats, draws: Floats) -> float:
    """The p-value for a vector's being zero throughout."""
    if len(draws) < 2:
        return np.nan
    observed, null = largest_deviations(estimate, draws)
    return float((1 + np.sum(null >= observed)) / (len(draws) + 1))
