"""The search for the best admissible maximum, from many starts."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.profiles._em import Batch, advance
from cohortkit.profiles._kernels_starts import (
    ADD_CLASS,
    ADD_NARROW_CLASS,
    HUDDLE_ROWS,
    SPLIT_CLASS,
    make_starts,
    move_to_huddles,
)
from cohortkit.profiles._layout import (
    COLLAPSED,
    CONVERGED,
    RUNNING,
    TOO_SMALL,
    Runs,
    Sample,
    seconds_per_pass,
    theta_width,
)

SAME_OPTIMUM = 1e-3
_PARENTS = 10
_MOST_ROUNDS = 40
_PATIENT_SECONDS = 0.25
_HUDDLE_TRIALS = 16
_TRIES_PER_COLLAPSE, _MOST_HEAP_STARTS = 5, 1000
_STARTS_AT_ONCE = 200
_FEWEST_CANDIDATES = 20
THOROUGH_STARTS = 50  # a search with fewer is meant to be quick
SEARCH_STREAM, SUBSAMPLE_STREAM, BOOTSTRAP_STREAM, CLUSTERING_STREAM = range(4)


@dataclass(frozen=True)
class Recipe:
    """Every start gets `passes` passes; then the leaders run on until `finished` are admissible."""

    starts: int = 200
    passes: int = 30
    finished: int = 20
    tolerance: float = 1e-7
    narrow: bool = True  # whether some starts look for a small, tight class
    thorough: bool = True  # whether further rounds start from the leaders
    shortlisted: int = 0  # leaders that get three times the passes before any is finished

    @staticmethod
    def of(starts: int, tolerance: float) -> "Recipe":
        """A few starts are not left to luck: they are the best of many candidates after a few cycles."""
        if starts < _FEWEST_CANDIDATES:
            return Recipe(_FEWEST_CANDIDATES, 6, starts, tolerance, thorough=False, shortlisted=5)
        finished = max(Recipe.finished, starts // 10)
        return Recipe(starts, finished=finished, tolerance=tolerance, thorough=starts >= THOROUGH_STARTS)

    def for_model(self, has_covariances: bool) -> "Recipe":
        """Covariances bring more maxima, so a few starts are picked from more candidates."""
        return (
            replace(self, starts=THOROUGH_STARTS, shortlisted=10)
            if self.shortlisted and has_covariances
            else self
        )

    def on_sample(self, tolerance: float) -> "Recipe":
        """Runs on a sample are cheap, and a tight class there is nearly always chance."""
        return replace(self, finished=max(Recipe.finished, self.finished), tolerance=tolerance, narrow=False)


def one_class_start(sample: Sample) -> Floats:
    """Standardised indicators have mean 0 and variance 1."""
    theta = np.zeros((1, 1, theta_width(sample)))
    spreads, levels = theta.shape[2] - len(sample.entries), np.diff(sample.item_starts)
    theta[..., 0] = theta[..., spreads : spreads + sample.continuous] = 1.0
    theta[..., 1 + sample.continuous : spreads] = np.repeat(1 / levels, levels)
    return theta


def converge(sample: Sample, thetas: Floats, tolerance: float) -> Runs:
    runs = Runs.begin(thetas)
    advance([Batch(sample, runs, np.arange(len(thetas)), tolerance)])
    return runs


def search(
    sample: Sample,
    classes: int,
    single: Floats,
    smaller: Floats,
    recipe: Recipe,
    generator: np.random.Generator,
) -> Runs:
    """Run the recipe. `single` is the one-class fit, and `smaller` holds good fits with one class fewer."""
    recipe = recipe.for_model(sample.full)
    kinds = np.arange(recipe.starts) % 5
    if recipe.narrow:
        # A quick search has no later rounds in which to look for narrow classes.
        quick = not recipe.thorough and _classes_can_narrow(sample)
        kinds[np.isin(np.arange(recipe.starts) % 10, (5, 7, 8, 9) if quick else 7)] = ADD_NARROW_CLASS
    runs = _race(sample, _starts(sample, classes, single, smaller, kinds, generator), recipe)
    if not recipe.thorough:
        return runs
    # A start that collapses has found tied values; a class that is merely narrow there may be the best.
    collapsed = int(np.count_nonzero(runs.status == COLLAPSED))
    if collapsed and len(smaller) and recipe.narrow and _has_own_variances_alone(sample):
        count = min(_TRIES_PER_COLLAPSE * collapsed, _MOST_HEAP_STARTS)
        runs = runs.joined(_race(sample, _on_heaps(sample, single, smaller, count, generator), recipe))
    # Small tables have the most maxima, and the cheapest rounds.
    affordable = _PATIENT_SECONDS / (recipe.starts * recipe.passes * seconds_per_pass(sample, classes))
    patience = int(np.clip(affordable, 2, recipe.starts // 12)) if recipe.narrow else 1
    fruitless = 0
    for _ in range(_MOST_ROUNDS):
        best, _ = summit(runs)
        runs = _move_one_class(sample, runs, single, recipe, generator)
        reached, replications = summit(runs)
        fruitless = 0 if reached > best + SAME_OPTIMUM else fruitless + 1
        settled = replications >= recipe.finished // 2 and not _classes_can_narrow(sample)
        if fruitless >= (1 if settled else patience):
            break
    return runs


def _race(sample: Sample, thetas: Floats, recipe: Recipe) -> Runs:
    runs = Runs.begin(thetas)
    advance([Batch(sample, runs, np.arange(len(thetas)), recipe.tolerance, recipe.passes)])
    if recipe.shortlisted > recipe.finished:  # the first cycles favour a quick climb over a high one
        advance(
            [Batch(sample, runs, runs.ranked()[: recipe.shortlisted], recipe.tolerance, 3 * recipe.passes)]
        )
    queue, wanted = runs.ranked(), recipe.finished
    while wanted and len(queue):
        wave, queue = queue[:wanted], queue[wanted:]
        advance([Batch(sample, runs, wave, recipe.tolerance)])
        wanted -= int(np.count_nonzero(runs.status[wave] == CONVERGED))
    return runs


def _starts(
    sample: Sample, classes: int, single: Floats, smaller: Floats, kinds: Ints, generator: np.random.Generator
) -> Floats:
    thetas = np.empty((len(kinds), classes, theta_width(sample)))
    scratch = np.empty((2, len(sample.weights)))
    huddles = len(smaller) and _has_own_variances_alone(sample) and len(sample.weights) > HUDDLE_ROWS
    for first in range(0, len(kinds), _STARTS_AT_ONCE):
        some, part = kinds[first : first + _STARTS_AT_ONCE], thetas[first : first + _STARTS_AT_ONCE]
        uniforms, noise = generator.random((len(part), classes + 1)), generator.standard_normal(part.shape)
        make_starts(sample, single, smaller, some, uniforms, noise, scratch, part)
        if huddles and len(chosen := np.flatnonzero(some == ADD_NARROW_CLASS)[1::2]):
            draws = generator.random((len(chosen), _HUDDLE_TRIALS, sample.continuous + 1))
            moved, nearest = part[chosen], np.empty(HUDDLE_ROWS, dtype=np.int64)
            move_to_huddles(sample, draws, scratch[0], nearest, np.empty((2, sample.continuous)), moved)
            part[chosen] = moved
    return thetas


def _on_heaps(
    sample: Sample, single: Floats, smaller: Floats, count: int, generator: np.random.Generator
) -> Floats:
    """Smaller fits plus a class that is narrow on one indicator, at a row's value, and broad on others."""
    added, each = np.tile(single, (count, 1)), np.arange(count)
    indicator, row = generator.integers([sample.continuous, len(sample.weights)], size=(count, 2)).T
    added[:, 0] = 0.07
    added[each, 1 + indicator] = sample.columns[indicator, row]
    added[each, indicator - sample.continuous] = np.exp(generator.uniform(-5, -1.5, count))
    return _renormalised(np.concatenate([generator.choice(smaller, count), added[:, None]], axis=1))


def _has_own_variances_alone(sample: Sample) -> bool:
    """With covariances, a few rows always lie close to some plane; a class on them is an artefact."""
    return not (sample.equal_variances or sample.full)


def _classes_can_narrow(sample: Sample) -> bool:
    """Whether one class's spread can change without touching what the classes share."""
    return not (sample.equal_variances or (sample.full and sample.equal_covariances))


def _move_one_class(
    sample: Sample, runs: Runs, single: Floats, recipe: Recipe, generator: np.random.Generator
) -> Runs:
    """Add runs that start from a leading fit with one of its classes put somewhere else."""
    optima = distinct_optima(runs)
    undersized = generator.permutation(np.flatnonzero(runs.status == TOO_SMALL))
    parents = np.concatenate([optima, undersized])[:_PARENTS]
    if not len(parents):
        return runs
    kinds = np.resize([SPLIT_CLASS, ADD_CLASS, ADD_NARROW_CLASS][: 2 + recipe.narrow], recipe.starts // 2)
    thetas = _starts(
        sample, runs.theta.shape[1], single, _without_each_class(runs.theta[parents]), kinds, generator
    )
    if len(optima) > 1 and _classes_can_narrow(sample):
        thetas = np.concatenate(
            [thetas, _crossed(runs.theta[parents], runs.theta[optima], len(kinds) // 2, generator)]
        )
    moved = _race(sample, thetas, replace(recipe, finished=recipe.finished // 2))
    # A run that may merely have returned to where it came from is no replication.
    known = np.abs(moved.log_likelihood[:, None] - runs.log_likelihood[optima[:_PARENTS]]) < SAME_OPTIMUM
    return runs.joined(moved.take(np.flatnonzero((moved.status != RUNNING) & ~known.any(axis=1))))


def _without_each_class(thetas: Floats) -> Floats:
    return _renormalised(np.concatenate([np.delete(thetas, k, axis=1) for k in range(thetas.shape[1])]))


def _crossed(parents: Floats, donors: Floats, count: int, generator: np.random.Generator) -> Floats:
    """Parents with one class exchanged for a class, most often a small one, of another maximum."""
    thetas, donors = generator.choice(parents, count), generator.choice(donors, count)
    each, classes = np.arange(count), thetas.shape[1]
    given = np.argmin(donors[:, :, 0] * generator.random((count, classes)), axis=1)
    thetas[each, generator.integers(classes, size=count)] = donors[each, given]
    return _renormalised(thetas)


def _renormalised(thetas: Floats) -> Floats:
    thetas[:, :, 0] /= thetas[:, :, 0].sum(axis=1, keepdims=True)
    return np.ascontiguousarray(thetas)


def summit(runs: Runs) -> tuple[float, int]:
    """The best admissible log-likelihood, and how many runs reached it."""
    reached = runs.log_likelihood[runs.status == CONVERGED]
    best = float(reached.max(initial=-np.inf))
    return best, int(np.count_nonzero(reached > best - SAME_OPTIMUM))


def distinct_optima(runs: Runs, status: int = CONVERGED) -> Ints:
    """One run for each maximum, best first."""
    admissible = np.flatnonzero(runs.status == status)
    ranked = admissible[np.argsort(-runs.log_likelihood[admissible], kind="stable")]
    return np.asarray(ranked[-np.diff(runs.log_likelihood[ranked], prepend=np.inf) > SAME_OPTIMUM])
