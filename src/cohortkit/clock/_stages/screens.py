"""Scoring and choosing probes, separately for each inner fit and from one pass over the matrix."""

from typing import Literal

import numpy as np
from scipy.special import xlogy

from cohortkit.clock._data import Block
from cohortkit.clock._engine.statistics import f_test, moments
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Bools, Floats, Ints, kernel

FastScreen = Literal["variance", "pearson", "f-test", "mutual-information"]
Screen = Literal[FastScreen, "neighbour-information"]

DEFAULT_TOP = 10_000
_BINS = 8


def scores(training: Training, screen: Screen) -> Floats:
    """A row for each inner fit, then the whole set. Larger is better, and constant probes score 0."""
    if screen == "mutual-information":
        return mutual_information(training)
    if screen == "neighbour-information":
        shared = training.masks, training.ages, training.seed
        (information,) = training.sweep(_neighbour_information, shared, label="Mutual information")
        return np.where(training.usable, information, 0.0)
    found = moments(training)
    if screen == "variance":
        return found.variance
    return np.abs(found.correlation) if screen == "pearson" else found.f_statistic


def screened(
    training: Training, screen: Screen, top: int | None, threshold: float | None, adjust: bool = False
) -> Bools:
    """The probes that pass in each fit. The F-test's threshold is a p-value; `adjust` makes it an FDR."""
    score, passed = scores(training, screen), training.usable[None]
    if threshold is not None and screen == "f-test":
        passed = passed & _significant(score, training, threshold, adjust)
    elif threshold is not None:
        passed = passed & (score > threshold)
    if top is not None or threshold is None:
        passed = best(score, passed, top or DEFAULT_TOP)
    return or_best(passed, score, training.usable)


def best(score: Floats, allowed: Bools, count: int) -> Bools:
    """Each row's `count` highest scores among the allowed; of equal scores, the first."""
    chosen = np.broadcast_to(allowed, score.shape).copy()
    for row, values in zip(chosen, score, strict=True):
        if len(candidates := np.flatnonzero(row)) > count:
            own = values[candidates]
            lowest = np.partition(own, -count)[-count]
            row[candidates[own < lowest]] = False
            row[candidates[own == lowest][count - np.count_nonzero(own > lowest) :]] = False
    return chosen


def or_best(chosen: Bools, score: Floats, allowed: Bools) -> Bools:
    """A fit in which nothing passes keeps its best probe, and so predicts about the mean age."""
    if (empty := ~chosen.any(axis=1, keepdims=True)).any():
        return np.asarray(chosen | (empty & best(score, allowed, 1)))
    return chosen


def _significant(statistic: Floats, training: Training, level: float, adjust: bool) -> Bools:
    p_values = f_test(statistic, training)
    if not adjust:
        return np.asarray(p_values < level)
    ordered = np.sort(p_values[:, training.usable], axis=1)
    below = ordered <= level * np.arange(1, ordered.shape[1] + 1) / ordered.shape[1]
    return np.asarray(p_values <= np.where(below, ordered, -1).max(axis=1, keepdims=True))


def mutual_information(training: Training) -> Floats:
    """The plug-in estimate in nats from 8 x 8 equal-count bins, less its bias of 49 / 2n.

    This is not scikit-learn's nearest-neighbour estimator.
    """
    masks, n = training.masks, len(training.ages)
    edges = np.sort(training.ages)[_edge_ranks(n)]
    # A sample counts towards the table of the fold that holds it out; with no folds, towards the last.
    cells = training.folds % len(masks) * _BINS**2 + np.searchsorted(edges, training.ages, side="right")
    entropies = xlogy(np.arange(n + 1), np.arange(n + 1))
    (plug_in,) = training.sweep(
        _block_information, (cells, len(masks), entropies), label="Mutual information"
    )
    return np.asarray(np.maximum(plug_in - (_BINS - 1) ** 2 / (2 * masks.sum(axis=1, keepdims=True)), 0))


def _neighbour_information(shared: tuple[Bools, Floats, int], z: Block, _: object) -> tuple[Floats]:
    """scikit-learn's estimate from three neighbours, which costs thousands of times more than bins."""
    from sklearn.feature_selection import mutual_info_regression

    masks, ages, seed = shared
    return (
        np.array([mutual_info_regression(z[:, mask].T, ages[mask], random_state=seed) for mask in masks]),
    )


def _edge_ranks(n: int) -> Ints:
    return np.arange(1, _BINS) * n // _BINS


def _block_information(shared: tuple[Ints, int, Floats], z: Block, _: object) -> tuple[Floats]:
    cells, fits, entropies = shared
    information = np.empty((fits, len(z)))
    edges = np.ascontiguousarray(np.sort(z, axis=1)[:, _edge_ranks(z.shape[1])])
    _information(z, edges, cells, entropies, information)
    return (information,)


@kernel
def _information(z: Block, edges: Block, cells: Ints, entropies: Floats, out: Floats) -> None:
    """`entropies[k]` is k ln k. A fit's table is the whole table less that of its held-out fold."""
    fits, size = len(out), _BINS * _BINS
    tables, whole = np.empty(fits * size, np.int64), np.empty(size, np.int64)
    margins, bins = np.empty(2 * _BINS, np.int64), np.empty(len(cells), np.int32)
    for probe in range(len(z)):
        row = z[probe]
        bins[:] = 0
        for edge in edges[probe]:
            for i in range(len(bins)):
                bins[i] += row[i] >= edge
        tables[:] = 0
        whole[:] = 0
        for i in range(len(bins)):
            tables[np.uint64(cells[i] + _BINS * bins[i])] += 1
        for cell in range(fits * size):
            whole[cell % size] += tables[cell]
        for fit in range(fits):
            margins[:] = 0
            total, n = 0.0, 0
            for cell in range(size):
                count = whole[cell] - (tables[fit * size + cell] if fit < fits - 1 else 0)
                margins[cell // _BINS] += count
                margins[_BINS + cell % _BINS] += count
                total += entropies[count]
                n += count
            for count in margins:
                total -= entropies[count]
            out[fit, probe] = (total + entropies[n]) / n
