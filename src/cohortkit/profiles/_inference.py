"""Sums of derivatives over the rows, sandwich standard errors and Wald tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.profiles._derivatives import AT_BOUND, FIXED, Point, differentiate
from cohortkit.profiles._layout import Indicators, group_columns
from cohortkit.profiles._structure import Mixture
from cohortkit.results.clusters import FEW_CLUSTERS, effective_count, sandwich_factor


@dataclass(frozen=True)
class Sampling:
    """How rows came into the data, which decides the middle of every sandwich."""

    weights: Floats
    unequal: bool = False  # sampling weights, not frequencies
    clusters: Ints | None = None

    def take(self, rows: Ints) -> "Sampling":
        return Sampling(
            self.weights[rows], self.unequal, None if self.clusters is None else self.clusters[rows]
        )

    def inflation(self) -> float:
        """The allowance for few clusters. With many there is none, so that the errors are Mplus's."""
        if self.clusters is None or effective_count(self.clusters, self.weights) >= FEW_CLUSTERS:
            return 1.0
        return sandwich_factor(self.clusters, self.weights)

    def outer(self, scores: Floats) -> Floats:
        """The estimated variance of the weighted sum of `scores`, which has a subject in each column."""
        if self.clusters is None:
            units = scores * (self.weights if self.unequal else np.sqrt(self.weights))
        else:
            units = np.array([np.bincount(self.clusters, row * self.weights) for row in scores])
        return np.asarray(units @ units.T * self.inflation())


@dataclass(frozen=True)
class Sums:
    """For a list of models: each one's information, and the variance of all their scores together."""

    log_likelihoods: Floats
    information: list[Floats]
    gradient: Floats
    outer: Floats


def accumulate(
    points: Sequence[Point],
    data: Indicators,
    sampling: Sampling,
    design: Floats | None = None,
    offsets: Floats | None = None,
) -> Sums:
    """Differentiate a few thousand rows at a time, so that memory does not grow with the data."""
    clusters, width = sampling.clusters, sum(point.free for point in points)
    order = np.arange(data.rows) if clusters is None else np.argsort(clusters, kind="stable")
    if clusters is None and points[0].structure.full:
        order = group_columns(data.observed)[0]  # a chunk with few patterns needs few inverses
    sums = Sums(
        np.zeros(len(points)),
        [np.zeros((p.free,) * 2) for p in points],
        np.zeros(width),
        np.zeros((width,) * 2),
    )
    open_cluster, carried = -1, np.zeros(width)
    size = min(point.chunk_rows() for point in points)
    for start in range(0, data.rows, size):
        rows = order[start : start + size]
        extras = [None if extra is None else extra[rows] for extra in (design, offsets)]
        part = data.take(rows)
        found = [differentiate(point, part, *extras) for point in points]
        for index, derivatives in enumerate(found):
            sums.log_likelihoods[index] += derivatives.log_likelihood
            sums.information[index] += derivatives.information
        scores = np.vstack([derivatives.scores for derivatives in found])
        sums.gradient[:] += scores @ part.weights
        if clusters is None:
            sums.outer[:] += sampling.take(rows).outer(scores)
            continue
        # The last cluster of a chunk may go on in the next.
        firsts = np.flatnonzero(np.diff(clusters[rows], prepend=-1))
        units = np.column_stack([carried, np.add.reduceat(scores * part.weights, firsts, axis=1)])
        if clusters[rows[0]] == open_cluster:
            units[:, 1] += carried
            units = units[:, 1:]
        sums.outer[:] += units[:, :-1] @ units[:, :-1].T
        open_cluster, carried = clusters[rows[-1]], units[:, -1]
    sums.outer[:] = (sums.outer + np.outer(carried, carried)) * sampling.inflation()
    return sums


def invert(information: Floats) -> Floats | None:
    """The inverse, or None unless the matrix is clearly positive definite."""
    diagonal = np.diag(information)
    if not (np.isfinite(information).all() and np.all(diagonal > 0)):
        return None
    scale = np.outer(diagonal, diagonal) ** -0.5
    values, vectors = np.linalg.eigh(information * scale)
    return None if np.any(values < 1e-7) else (vectors / values) @ vectors.T * scale


def equality_test(
    estimates: Floats, covariance: Floats, classes: list[int], columns: list[int]
) -> tuple[float, int]:
    """Wald's statistic and its degrees of freedom, for `classes` (rows) being equal in `columns`."""
    each_class, each_column = (np.eye(side) for side in estimates.shape)
    contrasts = np.kron(each_class[classes[1:]] - each_class[classes[0]], each_column[columns])
    gaps, inverse = contrasts @ estimates.ravel(), invert(contrasts @ covariance @ contrasts.T)
    return np.nan if inverse is None else float(gaps @ inverse @ gaps), len(gaps)


@dataclass(frozen=True)
class Uncertainty:
    """Standard errors in the shape of the mixture; NaN for a parameter held at a bound."""

    errors: Mixture
    cumulative_errors: Floats  # of the chance of each category or an earlier one
    proportion_covariance: Floats
    scaling_factor: float


def uncertainty(point: Point, information: Floats, outer: Floats, robust: bool) -> Uncertainty | None:
    """None if the model is not identified at this solution."""
    inverse = invert(information)
    if inverse is None:
        return None
    covariance = inverse @ outer @ inverse if robust else inverse
    mixture, third = point.mixture(), point.splits[2]
    errors = np.sqrt(np.append(np.maximum(np.diag(covariance), 0.0), np.nan))[point.slots]
    _, means, spreads, items = np.split(errors, point.splits, axis=1)
    cumulative = np.empty_like(items)
    for k in range(mixture.classes):
        for start, stop in zip(point.item_starts[:-1], point.item_starts[1:], strict=True):
            cells = (k, slice(third + start, third + stop))
            shares, free = mixture.probabilities[k, start:stop], point.slots[cells] != FIXED
            spread = _through_softmax(shares, point.spread_out(covariance, cells))
            estimated = free | ((np.arange(len(shares)) == shares.argmax()) & free.any())
            items[k, start:stop] = np.where(estimated, np.sqrt(np.abs(np.diag(spread))), np.nan)
            inside = np.abs(np.cumsum(shares) - 0.5) < 0.5 - AT_BOUND
            summed = np.diag(spread.cumsum(axis=0).cumsum(axis=1))
            cumulative[k, start:stop] = np.where(inside, np.sqrt(np.abs(summed)), np.nan)
    proportions = _through_softmax(mixture.proportions, point.spread_out(covariance, (slice(None), 0)))
    scaling = float(np.sum(inverse * outer) / max(point.free, 1))
    return Uncertainty(
        Mixture(np.sqrt(np.abs(np.diag(proportions))), means, spreads, items),
        cumulative,
        proportions,
        scaling,
    )


def _through_softmax(shares: Floats, logit_covariance: Floats) -> Floats:
    jacobian = np.diag(shares) - np.outer(shares, shares)
    return np.asarray(jacobian @ logit_covariance @ jacobian)
