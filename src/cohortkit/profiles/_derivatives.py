"""Scores and observed information of a mixture whose class shares may depend on covariates.

One likelihood serves standard errors, the one-step model and both three-step ML models:

    sum_i w_i ln sum_k P(k | x_i) exp(offset_ik) f_k(y_i)
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.profiles._kernels_em import LOG_2PI
from cohortkit.profiles._layout import PROBABILITY_FLOOR, Indicators, group_columns
from cohortkit.profiles._structure import Mixture, Structure

AT_BOUND = 30 * PROBABILITY_FLOOR
FIXED = -1
_CHUNK_CELLS = 200_000


@dataclass(frozen=True)
class Point:
    """A value of all parameters, and where each sits in the vector of free ones.

    `table` has a class on each row: class logit coefficients | means | spreads | item logits.
    `slots` gives each cell's position in the vector, or `FIXED`; cells that classes share have one slot.
    """

    structure: Structure
    item_starts: Ints
    splits: tuple[int, int, int]
    table: Floats
    slots: Ints

    @staticmethod
    def of(
        mixture: Mixture,
        structure: Structure,
        item_starts: Ints,
        covariates: int = 0,
        bounds: Floats | None = None,
    ) -> "Point":
        classes, continuous = mixture.means.shape
        logits = np.zeros((classes, 1 + covariates))
        logits[:, 0] = np.log(mixture.proportions / mixture.proportions[-1])
        parts = [logits, mixture.means, mixture.spreads, np.log(mixture.probabilities)]
        first, second, third = (int(end) for end in np.cumsum([part.shape[1] for part in parts[:3]]))
        table = np.hstack(parts)
        labels = np.arange(table.size).reshape(table.shape)
        shared = second + np.flatnonzero(structure.shared_entries(continuous))
        labels[:, shared] = labels[0, shared]
        labels[-1, :first] = FIXED
        labels[:, third:][mixture.probabilities < AT_BOUND] = FIXED
        if bounds is not None:
            labels[:, second : second + continuous][mixture.variances <= bounds * (1 + 1e-9)] = FIXED
        for start, stop in itertools.pairwise(item_starts):
            # The likeliest category is the reference, since any other may sit at its bound.
            labels[
                np.arange(classes), third + start + mixture.probabilities[:, start:stop].argmax(axis=1)
            ] = FIXED
        slots = np.unique(labels, return_inverse=True)[1].reshape(table.shape) - 1
        return Point(structure, item_starts, (first, second, third), table, slots)

    @property
    def free(self) -> int:
        return int(self.slots.max()) + 1

    @property
    def coefficients(self) -> Floats:
        return self.table[:, : self.splits[0]]

    def mixture(self) -> Mixture:
        """The proportions are those at covariates of zero."""
        logits, means, spreads, items = np.split(self.table, self.splits, axis=1)
        probabilities = [softmax(item) for item in np.split(items, self.item_starts[1:], axis=1)[:-1]]
        return Mixture(softmax(logits.T)[0], means, spreads, np.hstack([items[:, :0], *probabilities]))

    def moved(self, step: Floats) -> "Point":
        return replace(self, table=self.table + np.append(step, 0.0)[self.slots])

    def spread_out(self, covariance: Floats, cells: tuple[slice | int, slice | int]) -> Floats:
        """The covariance of some cells of `table`, in row order; zero for those that are fixed."""
        slots = self.slots[cells].ravel()
        return np.pad(covariance, (0, 1))[np.ix_(slots, slots)]

    def chunk_rows(self) -> int:
        return max(256, _CHUNK_CELLS // self.table.size)


@dataclass(frozen=True)
class Derivatives:
    log_likelihood: float
    scores: Floats  # unweighted, with a subject in each column
    information: Floats


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def logit_information(shares: Floats, design: Floats, weights: Floats) -> Floats:
    """The information of a multinomial logit, for the coefficients of every class, class by class."""
    spread = (shares[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    own = np.tile(spread.T @ (design * weights[:, None]), shares.shape[1])
    own *= np.kron(np.eye(shares.shape[1]), np.ones((design.shape[1],) * 2))
    return np.asarray(own - spread.T @ (spread * weights[:, None]))


def differentiate(
    point: Point, data: Indicators, design: Floats | None = None, offsets: Floats | None = None
) -> Derivatives:
    """`design` includes the constant. Raises `LinAlgError` where a covariance matrix is invalid."""
    design = np.ones((data.rows, 1)) if design is None else design
    mixture, (first, _, third) = point.mixture(), point.splits
    shares = softmax(design @ point.coefficients.T)
    terms = np.log(shares.T + 1e-300) + (0.0 if offsets is None else offsets.T)
    gradients = np.empty((*point.table.shape, data.rows))
    gradients[:, :first] = design.T
    normal = _correlated_normal if point.structure.full else _independent_normal
    curvatures = [
        normal(mixture, k, data, terms[k], gradients[k, first:third]) for k in range(mixture.classes)
    ]
    dummies, item = data.dummies(), np.repeat(np.arange(len(data.levels)), data.levels)
    answered = data.codes[item] >= 0
    terms += np.log(mixture.probabilities + 1e-300) @ dummies
    gradients[:, third:] = dummies - mixture.probabilities[:, :, None] * answered
    peak = terms.max(axis=0)
    posterior = np.exp(terms - peak)
    total = posterior.sum(axis=0)
    posterior /= total

    # The spare last row and column collect what belongs to fixed parameters.
    scores, information = np.zeros((point.free + 1, data.rows)), np.zeros((point.free + 1,) * 2)
    for k, slots in enumerate(point.slots):
        weighted, probabilities = data.weights * posterior[k], mixture.probabilities[k]
        scores[slots] += gradients[k] * posterior[k]
        local = -(gradients[k] * weighted) @ gradients[k].T
        local[first:third, first:third] += curvatures[k](weighted)
        within_item = np.diag(probabilities) - np.outer(probabilities, probabilities) * (
            item[:, None] == item
        )
        local[third:, third:] += within_item * (answered @ weighted)
        information[np.ix_(slots, slots)] += local
    information += (scores * data.weights) @ scores.T
    logits = point.slots[:, :first].ravel()
    information[np.ix_(logits, logits)] += logit_information(shares, design, data.weights)
    scores[logits] -= (shares.T[:, None, :] * design.T).reshape(len(logits), -1)
    return Derivatives(float(data.weights @ (peak + np.log(total))), scores[:-1], information[:-1, :-1])


Curvature = Callable[[Floats], Floats]
"""Minus the Hessian of one class's log density, summed over rows with the given weights."""


def _independent_normal(
    mixture: Mixture, k: int, data: Indicators, terms: Floats, gradient: Floats
) -> Curvature:
    """Add class k's log density to `terms`, and write its gradient in the means and variances."""
    variances = mixture.variances[k][:, None]
    if np.any(variances <= 0):
        raise np.linalg.LinAlgError
    precision, z = data.observed / variances, gradient[: data.continuous]
    np.multiply(data.values - mixture.means[k][:, None], precision, out=z)
    squares = z * z
    gradient[data.continuous :] = 0.5 * (squares - precision)
    terms -= 0.5 * (variances[:, 0] @ squares + (variances * (LOG_2PI + np.log(variances)))[:, 0] @ precision)

    def curvature(weights: Floats) -> Floats:
        count, mixed = precision @ weights, z @ weights / variances[:, 0]
        spread = (2 * gradient[data.continuous :] @ weights + 0.5 * count) / variances[:, 0]
        beside = np.diag(mixed, len(mixed))
        return np.asarray(np.diag(np.append(count, spread)) + beside + beside.T)

    return curvature


def _correlated_normal(
    mixture: Mixture, k: int, data: Indicators, terms: Floats, gradient: Floats
) -> Curvature:
    """The same with covariances, for all patterns of blanks at once; a missing cell has zero precision."""
    structure, side = Structure("varying", "varying"), data.continuous
    covariance, (a, b) = mixture.covariance_matrices(structure)[k], structure.entries(side).T
    half, (order, starts) = np.where(a == b, 0.5, 1.0), group_columns(data.observed)
    seen, pattern = data.observed[:, order[starts[:-1]]].T, np.empty(data.rows, dtype=np.int64)
    pattern[order] = np.repeat(np.arange(len(seen)), np.diff(starts))
    both = seen[:, :, None] & seen[:, None, :]
    padded = np.where(both, covariance, np.eye(side))
    pivots = np.diagonal(np.linalg.cholesky(padded), axis1=1, axis2=2)
    precision = np.linalg.inv(padded) * both
    packed, residuals = precision[:, a, b], data.values - mixture.means[k][:, None]
    z = gradient[:side]
    z[:] = (
        precision[0] @ residuals if len(seen) == 1 else np.einsum("iab,bi->ai", precision[pattern], residuals)
    )
    constants = np.log(pivots).sum(axis=1) + 0.5 * LOG_2PI * seen.sum(axis=1)
    terms -= 0.5 * np.sum(z * residuals, axis=0) + constants[pattern]
    gradient[side:] = half[:, None] * (z[a] * z[b] - packed.T[:, pattern])
    place = np.empty((side, side), dtype=np.int64)
    place[a, b] = place[b, a] = np.arange(len(a))

    def curvature(weights: Floats) -> Floats:
        counts = np.bincount(pattern, weights)
        totals = np.add.reduceat((gradient * weights)[:, order], starts[:-1], axis=1)
        # Sums over patterns of a precision times the sum of z, and times the sum of z z' - precision / 2.
        first = packed.T @ totals[:side].T
        second = packed.T @ (totals[side:].T / half + 0.5 * counts[:, None] * packed)
        mixed, ends = half * (first[place[:, a], b] + first[place[:, b], a]), ((a, b), (b, a))
        spread = sum(second[place[np.ix_(i, j)], place[np.ix_(m, n)]] for i, m in ends for j, n in ends)
        return np.block([[(counts @ packed)[place], mixed], [mixed.T, np.outer(half, half) * spread]])

    return curvature
