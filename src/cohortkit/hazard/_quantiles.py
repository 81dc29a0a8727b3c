"""Times by which a given share has had the event, with limits read off the band of the cumulative hazard."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cohortkit.compute import Floats
from cohortkit.hazard._curves import Band, Fit, Population, person_band, population_band, survivors

_CHUNK_ROWS = 2_000
_COARSE_STEP = 8


def person_quantiles(fit: Fit, x: Floats, levels: Floats, grid: Floats, confidence: float) -> Band:
    """Rows x levels. A time that is not reached on the `grid` is infinite."""
    targets = -np.log1p(-levels)
    found = np.empty((3, len(x), len(targets)))
    for start in range(0, len(x), _CHUNK_ROWS):
        span = slice(start, start + _CHUNK_ROWS)
        own = x[span]
        _, low, high = person_band(fit, "cumulative-hazard", own, grid, confidence)
        time = _search(partial(fit.curve, "cumulative", own), np.tile(targets, (len(own), 1)), grid[-1])
        found[:, span] = _around(time, grid, low, high, targets)
    return found[0], found[1], found[2]


def population_quantiles(
    fit: Fit, people: Population, levels: Floats, grid: Floats, confidence: float
) -> Band:
    """The quantiles of the population's mean survival curve."""
    targets = -np.log1p(-levels)
    time = _search(lambda times: survivors(fit, people, times[0])[0][None], targets[None], grid[-1])

    def limits(times: Floats) -> Band:
        _, low, high = population_band(fit, "cumulative-hazard", people, times, confidence)
        return _around(time, times, low[None], high[None], targets)

    # The band is costly, so it is read coarsely first, and then closely where it meets the targets.
    coarse = np.append(grid[:-1:_COARSE_STEP], grid[-1])
    steps = np.searchsorted(coarse, np.ravel(limits(coarse)))
    near = np.isin(np.searchsorted(coarse, grid), steps) | np.isin(grid, coarse[np.maximum(steps - 1, 0)])
    estimate, earliest, latest = limits(np.union1d(grid[near], grid[[0, -1]]))
    return estimate[0], earliest[0], latest[0]


def search_grid(last: float, extrapolate: bool) -> Floats:
    """Times that are dense both early and throughout; to extrapolate, they run on to 10,000 times as long."""
    shares = [np.linspace(0, 1, 151), np.geomspace(1e-5, 1, 100), np.geomspace(1, 1e4, 150 * extrapolate)]
    return np.asarray(last * np.unique(np.concatenate(shares)))


def _around(time: Floats, grid: Floats, low: Floats, high: Floats, targets: Floats) -> Band:
    # Where a step curve has fallen to zero it has no band, and certainly has passed the target.
    high = np.where(np.isnan(high) & (grid >= time.max(axis=1, keepdims=True)), np.inf, high)
    return (
        time,
        np.minimum(_crossings(grid, high, targets), time),
        np.maximum(_crossings(grid, low, targets), time),
    )


def _search(cumulative: Callable[[Floats], Floats], targets: Floats, latest: float) -> Floats:
    """The first time at which a rising curve reaches each target; infinite if that is after `latest`."""
    low, width = np.zeros_like(targets), latest
    # A step curve that only touches its target, as a median often does, must not miss it by rounding.
    targets = targets * (1 - 1e-9)
    reached = cumulative(low + latest) >= targets
    # In quarters and not halves, since a curve costs little more at three times than at one.
    for _ in range(24):
        width /= 4
        tried = low[:, :, None] + width * np.arange(1, 4)
        short = cumulative(tried.reshape(len(low), -1)).reshape(tried.shape) < targets[:, :, None]
        low += width * short.sum(axis=2)
    return np.where(reached, low + width, np.inf)


def _crossings(times: Floats, curves: Floats, targets: Floats) -> Floats:
    """Where each row of `curves`, read linearly between `times`, first reaches each target."""
    curves = np.fmax.accumulate(np.nan_to_num(curves, nan=0.0, posinf=1e300), axis=1)
    after = (curves[:, :, None] < targets).sum(axis=1)
    index = np.clip(after, 1, len(times) - 1)
    low, high = (np.take_along_axis(curves, place, axis=1) for place in (index - 1, index))
    share = np.clip((targets - low) / np.maximum(high - low, 1e-100), 0.0, 1.0)
    return np.where(after < len(times), times[index - 1] + share * (times[index] - times[index - 1]), np.inf)
