"""The parametric bootstrap test of K classes against K - 1."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, parallel_map, stream
from cohortkit.profiles._em import SLICE_SECONDS
from cohortkit.profiles._layout import CONVERGED, Indicators, Sample, arrange, seconds_per_pass
from cohortkit.profiles._search import (
    BOOTSTRAP_STREAM,
    SAME_OPTIMUM,
    Recipe,
    converge,
    one_class_start,
    search,
    summit,
)
from cohortkit.profiles._structure import Mixture, Structure

# Hunting for narrow classes would only add chance gains to data and draws alike, and cost power.
DRAW_RECIPE = Recipe(starts=20, passes=9, finished=4, tolerance=1e-5, narrow=False, thorough=False)
# Where the data get the same search as the draws, stopping sooner affects both alike.
_MATCHED_RECIPE = replace(DRAW_RECIPE, passes=6, tolerance=1e-3)
_PASSES_PER_DRAW = 1000
_ATTEMPTS = 20


@dataclass(frozen=True)
class BootstrapTest:
    statistic: float
    p_value: float
    draws: int  # the usable ones
    failed: int


@dataclass(frozen=True)
class _Null:
    template: Indicators
    structure: Structure
    mixture: Mixture
    bounds: Floats | None
    seed: int

    def generator(self, *key: int) -> np.random.Generator:
        return stream(self.seed, BOOTSTRAP_STREAM, self.structure.number, self.mixture.classes, *key)


def bootstrap_test(
    data: Indicators,
    structure: Structure,
    smaller: Mixture,
    statistic: float,
    draws: int,
    seed: int,
    bounds: Floats | None = None,
) -> BootstrapTest:
    """Compare twice the observed gain in log-likelihood with the gains in data drawn from `smaller`."""
    people = np.repeat(np.arange(data.rows), np.rint(data.weights).astype(np.int64))
    null = _Null(data.take(people, np.ones(len(people))), structure, smaller, bounds, seed)
    sample = arrange(null.template.collapsed(), structure, bounds)[0]
    if not structure.pooled:
        statistic = _observed_gain(null, sample)
    cost = _PASSES_PER_DRAW * seconds_per_pass(sample, smaller.classes + 1)
    size = int(np.clip(SLICE_SECONDS / cost, 1, 20))
    tasks = [range(first, min(first + size, draws)) for first in range(0, draws, size)]
    # A long draw runs in the caller and shares out its own starts, so that it can be interrupted.
    at_once = 1 if cost > SLICE_SECONDS else None
    gains = np.concatenate(parallel_map(_gains, tasks, null, label="Bootstrap test", at_once=at_once))
    usable = np.maximum(gains[gains > -SAME_OPTIMUM], 0.0)
    exceeding = np.sum(usable >= statistic - SAME_OPTIMUM)
    p_value = (1 + exceeding) / (len(usable) + 1) if len(usable) and np.isfinite(statistic) else np.nan
    return BootstrapTest(statistic, float(p_value), len(usable), draws - len(usable))


def _observed_gain(null: _Null, sample: Sample) -> float:
    """The gain in the data under the same short search as the draws.

    Where variances or covariances vary, a longer search always finds better spurious classes. Setting
    the full search on the data against short ones on the draws would reject too often.
    """
    for attempt in range(_ATTEMPTS):
        gain = _gain(null, sample, null.generator(0, attempt))
        if gain > -SAME_OPTIMUM:
            return gain
    return np.nan


def _gains(null: _Null, draws: range) -> list[float]:
    gains, generator = [], null.generator(1, draws.start)
    for _ in draws:
        data = draw_indicators(null.template, null.structure, null.mixture, generator).collapsed()
        gains.append(_gain(null, arrange(data, null.structure, null.bounds)[0], generator))
    return gains


def _gain(null: _Null, sample: Sample, generator: np.random.Generator) -> float:
    classes = null.mixture.classes + 1
    smaller = converge(sample, null.mixture.packed()[None], DRAW_RECIPE.tolerance)
    if smaller.status[0] != CONVERGED:
        return np.nan
    single = smaller.theta[0, 0] if classes == 2 else one_class_start(sample)[0, 0]
    recipe = DRAW_RECIPE if null.structure.pooled else _MATCHED_RECIPE
    best, _ = summit(search(sample, classes, single, smaller.theta, recipe, generator))
    return float(2 * (best - smaller.log_likelihood[0]))


def draw_indicators(
    template: Indicators, structure: Structure, mixture: Mixture, generator: np.random.Generator
) -> Indicators:
    """Data from `mixture`, missing the same cells as `template`."""
    member = np.searchsorted(np.cumsum(mixture.proportions)[:-1], generator.random(template.rows))
    values = generator.standard_normal(template.values.shape)
    if structure.full:
        for k, factor in enumerate(np.linalg.cholesky(mixture.covariance_matrices(structure))):
            values[:, member == k] = factor @ values[:, member == k]
    else:
        values *= np.sqrt(mixture.variances).T.take(member, axis=1)
    values += mixture.means.T.take(member, axis=1)
    values *= template.observed
    codes, starts = template.codes.copy(), template.item_starts
    for item, answers in enumerate(codes):
        cuts = np.cumsum(mixture.probabilities[:, starts[item] : starts[item + 1] - 1], axis=1)
        drawn = np.sum(generator.random((template.rows, 1)) > cuts[member], axis=1)
        answers[answers >= 0] = drawn[answers >= 0]
    return Indicators(values, template.observed, codes, template.levels, template.weights)
