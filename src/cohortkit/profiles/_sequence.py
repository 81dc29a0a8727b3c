"""Fits each structure with 1, 2, ... classes. Large tables are searched on a sample first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints, parallel_map, progress, stream
from cohortkit.profiles._em import Batch, advance
from cohortkit.profiles._estimate import Estimate, evaluate
from cohortkit.profiles._layout import (
    COLLAPSED,
    CONVERGED,
    RUNNING,
    TOO_SMALL,
    Indicators,
    Runs,
    Sample,
    arrange,
)
from cohortkit.profiles._search import (
    SAME_OPTIMUM,
    SEARCH_STREAM,
    SUBSAMPLE_STREAM,
    Recipe,
    converge,
    distinct_optima,
    one_class_start,
    search,
    summit,
)
from cohortkit.profiles._structure import Mixture, Structure

SEARCH_ROWS = 5_000
_PARENTS = 3
_CANDIDATES = 5
_BROAD_CLASS = 0.01
_AUDITION_ROWS = 2_000_000  # rows times passes spent on each candidate before one is chosen
_LARGE_ROW_TOLERANCE = 1e-9
_POLISH_PASSES = 1500


@dataclass(frozen=True)
class Tally:
    """What became of the starts."""

    gaps: Floats  # each admissible run's log-likelihood less that of the chosen one, best first
    collapsed: int
    too_small: int
    culprits: list[int]  # the indicators whose variance vanished, commonest first
    sampled: bool  # whether the starts ran on a sample of the rows

    @property
    def replications(self) -> int:
        return int(np.sum(np.abs(self.gaps) < SAME_OPTIMUM))


@dataclass(frozen=True)
class Solution:
    """The outcome for one structure and number of classes. `estimate` is None if no start was admissible."""

    structure: Structure
    classes: int
    tally: Tally
    estimate: Estimate | None = None
    rivals: tuple[Mixture, ...] = ()  # the next best maxima


def search_rows(data: Indicators, generator: np.random.Generator) -> Indicators:
    """All rows, or a weighted sample that favours outlying ones, which may form a rare class."""
    if data.rows <= 2 * SEARCH_ROWS:
        return data
    chances = data.weights / data.weights.sum()
    if data.continuous:
        remoteness = data.weights * np.einsum("ji,ji->i", data.values, data.values) ** 2
        chances = 0.7 * chances + 0.3 * remoteness / remoteness.sum()
    chances = np.minimum(SEARCH_ROWS * chances, 1.0)
    rows = np.flatnonzero(generator.random(data.rows) < chances)
    weights = data.weights[rows] / chances[rows]
    return data.take(rows, weights * (len(rows) / weights.sum()))


@dataclass(frozen=True)
class _Shortlist:
    structure: Structure
    sample: Sample
    searched: Runs
    optima: Ints
    runs: Runs  # the optima, carried over to all rows
    sampled: bool

    def leader(self) -> Ints:
        return self.runs.ranked()[:1]


def fit_mixtures(
    data: Indicators,
    structures: Sequence[Structure],
    classes: Sequence[int],
    recipe: Recipe,
    seed: int,
    bounds: Floats | None = None,
) -> list[Solution]:
    """Fit each structure with each number of classes.

    Smaller models seed larger ones, so all are searched; no fit depends on which others were asked for.
    """
    data = data.collapsed()
    few = search_rows(data, stream(seed, SUBSAMPLE_STREAM))
    sampled, tolerance = few is not data, recipe.tolerance
    if sampled:
        tolerance = max(tolerance, _LARGE_ROW_TOLERANCE * data.rows)
        recipe = recipe.on_sample(tolerance * few.rows / data.rows)
    shortlists = []
    with progress("Fitting profiles", len(structures) * max(classes) * (max(classes) + 1) / 2) as done:
        for structure in structures:
            small = sample = arrange(data, structure, bounds)[0]
            if sampled:
                small = arrange(few, structure, bounds)[0]
                small = small._replace(
                    smallest_class=_BROAD_CLASS * few.rows if small.smallest_class else 0.0
                )
            for count, runs in enumerate(
                _searches(small, structure, max(classes), recipe, seed, sampled), start=1
            ):
                if count in classes:
                    optima = distinct_optima(runs)[:_CANDIDATES]
                    carried = Runs.begin(runs.theta[optima]) if sampled else runs.take(optima)
                    shortlists.append(_Shortlist(structure, sample, runs, optima, carried, sampled))
                done(count)
    with progress("Finishing on all rows"):
        if sampled:
            # The sample's winner need not win on all rows, so each candidate gets some passes there.
            passes = max(1, _AUDITION_ROWS // data.rows)
            advance(
                [
                    Batch(each.sample, each.runs, np.arange(len(each.optima)), tolerance, passes)
                    for each in shortlists
                ]
            )
        _finish(shortlists, tolerance, polish=not sampled)
        return parallel_map(_conclude, range(len(shortlists)), shortlists, local=True)


def _searches(
    sample: Sample, structure: Structure, most: int, recipe: Recipe, seed: int, sampled: bool
) -> Iterator[Runs]:
    runs = converge(sample, one_class_start(sample), recipe.tolerance)
    single = runs.theta[0, 0] if runs.status[0] == CONVERGED else one_class_start(sample)[0, 0]
    yield runs
    for count in range(2, most + 1):
        smaller = runs.theta[distinct_optima(runs)[: _PARENTS if recipe.thorough else 1]]
        runs = search(
            sample, count, single, smaller, recipe, stream(seed, SEARCH_STREAM, structure.number, count)
        )
        if sampled:
            _readmit_rare(runs)
        yield runs


def _readmit_rare(runs: Runs) -> None:
    """A tiny class in a sample may be chance or a rare class. The best two may try on all rows."""
    rare = distinct_optima(runs, TOO_SMALL)[:2]
    for reached in runs.log_likelihood[rare][runs.log_likelihood[rare] > summit(runs)[0]]:
        same = (runs.status == TOO_SMALL) & (np.abs(runs.log_likelihood - reached) < SAME_OPTIMUM)
        runs.status[same] = CONVERGED


def _finish(shortlists: list[_Shortlist], tolerance: float, polish: bool) -> None:
    """Converge each list's leader. One that collapses, even on its way to a tighter tolerance, gives way."""
    pending = shortlists
    while pending := [each for each in pending if len(each.leader())]:
        batches = [Batch(each.sample, each.runs, each.leader(), tolerance) for each in pending]
        if polish:
            _polish(batches)
        else:
            advance(batches)
        outcomes = [batch.runs.status[batch.chosen[0]] for batch in batches]
        pending = [each for each, status in zip(pending, outcomes, strict=True) if status > CONVERGED]


def _polish(batches: list[Batch]) -> None:
    """Take converged runs further, so that the estimates, and not just the likelihood, have settled."""
    for batch in batches:
        batch.runs.status[batch.chosen], batch.runs.passes[batch.chosen] = RUNNING, 0
    advance([replace(batch, tolerance=1e-4 * batch.tolerance, passes=_POLISH_PASSES) for batch in batches])
    for batch in batches:
        batch.runs.status[batch.chosen] = np.maximum(batch.runs.status[batch.chosen], CONVERGED)


def _conclude(shortlists: list[_Shortlist], index: int) -> Solution:
    shortlist = shortlists[index]
    sample, runs, leader = shortlist.sample, shortlist.runs, shortlist.leader()
    classes = shortlist.searched.theta.shape[1]
    if not len(leader) or runs.status[leader[0]] != CONVERGED:
        return Solution(shortlist.structure, classes, _tally(shortlist, None))
    mixtures = [Mixture.unpack(theta, sample.continuous, sample.item_starts[-1]) for theta in runs.theta]
    best = mixtures.pop(leader[0])
    tally = _tally(shortlist, shortlist.optima[leader[0]])
    return Solution(shortlist.structure, classes, tally, evaluate(sample, best), tuple(mixtures))


def _tally(shortlist: _Shortlist, chosen: int | None) -> Tally:
    runs, sample = shortlist.searched, shortlist.sample
    status = runs.status.copy()
    late = shortlist.runs.status > CONVERGED
    status[shortlist.optima[late]] = shortlist.runs.status[late]
    reached = np.sort(runs.log_likelihood[status == CONVERGED])[::-1]
    gaps = reached[:0] if chosen is None else reached - runs.log_likelihood[chosen]
    spreads = runs.theta.shape[2] - len(sample.entries)
    variances = runs.theta[status == COLLAPSED, :, spreads : spreads + sample.continuous].min(axis=1)
    vanished = np.sum(variances < 1e-4, axis=0)
    culprits = [int(j) for j in np.argsort(-vanished, kind="stable") if vanished[j] > 0.1 * vanished.max()]
    collapsed, too_small = int(np.sum(status == COLLAPSED)), int(np.sum(status == TOO_SMALL))
    return Tally(gaps, collapsed, too_small, culprits, shortlist.sampled)
