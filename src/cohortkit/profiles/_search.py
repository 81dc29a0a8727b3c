"""The search for the best admissible maximum, from many starts."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.profiles._em import Batch, advance
from cohortkit.profiles._kernels_starts import ADD_CLASS, ADD_NARROW_CLASS, SPLIT_CLASS, make_starts
from cohortkit.profiles._layout import (
    CONVERGED,
    RUNNING,
    TOO_SMALL,
    Runs,
    Sample,
    theta_width,
)

SAME_OPTIMUM = 1e-3
CANDIDATES = 5
_MOST_ROUNDS, _PATIENCE = 10, 4
THOROUGH_STARTS = 50  # a search with fewer is meant to be quick, and keeps to them
SEARCH_STREAM, SUBSAMPLE_STREAM, BOOTSTRAP_STREAM, CLUSTERING_STREAM = range(4)


@dataclass(frozen=True)
class Recipe:
    """Every start gets `passes` passes; then the leaders run on until `finished` are admissible."""

    starts: int = 200
    passes: int = 30
    finished: int = 20
    tolerance: float = 1e-7
    narrow: bool = True  # whether some starts look for a small, tight class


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
    kinds = np.arange(recipe.starts) % 5
    kinds[ADD_CLASS + 5 :: 10] = ADD_NARROW_CLASS if recipe.narrow else ADD_CLASS
    runs = _race(sample, _starts(sample, classes, single, smaller, kinds, generator), recipe)
    if classes == 2 or recipe.starts < THOROUGH_STARTS:
        return runs
    fruitless = 0
    for _ in range(_MOST_ROUNDS):
        best, _ = summit(runs)
        runs = _move_one_class(sample, runs, single, recipe, generator)
        reached, replications = summit(runs)
        fruitless = 0 if reached > best + SAME_OPTIMUM else fruitless + 1
        if fruitless >= (1 if replications >= recipe.finished // 2 else _PATIENCE):
            break
    return runs


def summit(runs: Runs) -> tuple[float, int]:
    """The best admissible log-likelihood, and how many runs reached it."""
    reached = runs.log_likelihood[runs.status == CONVERGED]
    best = float(reached.max(initial=-np.inf))
    return best, int(np.sum(reached > best - SAME_OPTIMUM))


def _move_one_class(
    sample: Sample, runs: Runs, single: Floats, recipe: Recipe, generator: np.random.Generator
) -> Runs:
    """Add runs that start from a leading fit with one of its classes put somewhere else."""
    optima = distinct_optima(runs)[:CANDIDATES]
    undersized = np.flatnonzero(runs.status == TOO_SMALL)
    parents = np.concatenate([optima, generator.permutation(undersized)])[:CANDIDATES]
    if not len(parents):
        return runs
    kinds = np.resize([SPLIT_CLASS, ADD_CLASS, ADD_NARROW_CLASS][: 2 + recipe.narrow], recipe.starts // 2)
    thetas = _starts(
        sample, runs.theta.shape[1], single, _without_each_class(runs.theta[parents]), kinds, generator
    )
    moved = _race(sample, thetas, replace(recipe, finished=recipe.finished // 2))
    # A run that merely returns to where it came from is no replication.
    returned = (np.abs(moved.log_likelihood[:, None] - runs.log_likelihood[optima]) < SAME_OPTIMUM).any(
        axis=1
    )
    new = moved.take(np.flatnonzero((moved.status != RUNNING) & ~returned))
    return Runs(*(np.concatenate(pair) for pair in zip(runs, new, strict=True)))


def _without_each_class(thetas: Floats) -> Floats:
    smaller = np.concatenate([np.delete(thetas, k, axis=1) for k in range(thetas.shape[1])])
    smaller[:, :, 0] /= smaller[:, :, 0].sum(axis=1, keepdims=True)
    return np.ascontiguousarray(smaller)


def _starts(
    sample: Sample, classes: int, single: Floats, smaller: Floats, kinds: Ints, generator: np.random.Generator
) -> Floats:
    thetas = np.empty((len(kinds), classes, theta_width(sample)))
    uniforms, noise = generator.random((len(kinds), classes + 1)), generator.standard_normal(thetas.shape)
    scratch = np.empty((2, len(sample.weights)))
    for first in range(0, len(kinds), 200):
        part = slice(first, first + 200)
        make_starts(sample, single, smaller, kinds[part], uniforms[part], noise[part], scratch, thetas[part])
    return thetas


def _race(sample: Sample, thetas: Floats, recipe: Recipe) -> Runs:
    runs = Runs.begin(thetas)
    advance([Batch(sample, runs, np.arange(len(thetas)), recipe.tolerance, recipe.passes)])
    queue = np.argsort(-runs.log_likelihood, kind="stable")
    queue = queue[runs.status[queue] <= CONVERGED]
    wanted = recipe.finished
    while wanted and len(queue):
        wave, queue = queue[:wanted], queue[wanted:]
        advance([Batch(sample, runs, wave, recipe.tolerance)])
        wanted -= int(np.sum(runs.status[wave] == CONVERGED))
    return runs


def distinct_optima(runs: Runs) -> Ints:
    """One admissible run for each maximum, best first."""
    admissible = np.flatnonzero(runs.status == CONVERGED)
    ranked = admissible[np.argsort(-runs.log_likelihood[admissible], kind="stable")]
    return np.asarray(ranked[-np.diff(runs.log_likelihood[ranked], prepend=np.inf) > SAME_OPTIMUM])
