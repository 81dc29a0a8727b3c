"""The small-sample bias of coefficients that were fitted beside a free baseline.

Each step of the baseline fits some noise, which pushes the coefficients away from 0. This is the bias
formula of Cox and Snell, with sums over the rows in place of expectations. A row depends on the parameters
only through y = log v + z beta at three nodes: its left end, its right end and its entry.
"""

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.hazard._classic._step_errors import Knots
from cohortkit.hazard._classic._step_kernels import ODDS
from cohortkit.hazard._classic._step_solver import Point, StepLikelihood
from cohortkit.hazard._classic._support import OPEN

_CHUNK_ROWS = 8192
# In standard errors. A larger answer comes from a nearly empty risk set, where the formula fails.
_LARGEST_BIAS = 1.5


def coefficient_bias(likelihood: StepLikelihood, point: Point, knots: Knots, root: Floats) -> Floats:
    """`root` is that of the inverse information, as in `StepErrors`."""
    spans, size = likelihood.spans, len(knots.values)
    inverse = np.pad(root @ root.T, (1, 0))
    # The formula takes the steps' places as given. They too were chosen by the data, so the baseline's
    # own error counts twice, which in simulations removes more of the bias.
    covariance, mixed = inverse.copy(), inverse[:size, size:]
    covariance[:size, :size] += (
        inverse[:size, :size] - mixed @ np.linalg.pinv(inverse[size:, size:]) @ mixed.T
    )
    ends = np.stack([spans.a, np.where(spans.b == OPEN, 0, spans.b), spans.entry])
    by_node, by_coefficient = np.zeros(len(point.v)), np.zeros(len(point.beta))
    per_v = 1 / np.where(point.v > 0, point.v, np.inf)
    for first in range(0, len(likelihood.z), _CHUNK_ROWS):
        chunk = slice(first, first + _CHUNK_ROWS)
        nodes, z = ends[:, chunk], likelihood.z[chunk]
        skew = spans.weights[chunk] * _skew(
            likelihood.link,
            point.v[nodes] * np.exp(z @ point.beta),
            _row_covariances(covariance, knots, nodes, per_v[nodes], z),
        )
        by_node += np.bincount(nodes.ravel(), skew.ravel(), len(by_node))
        by_coefficient += skew.sum(axis=0) @ z
    bias: Floats = inverse[size:] @ np.append(knots.gather(by_node * per_v), by_coefficient)
    # The formula was evaluated at inflated coefficients. Allowing for that keeps it from overshooting 0.
    length = np.linalg.norm(point.beta)
    bias *= length / (length + np.linalg.norm(bias) + 1e-300)
    return bias / max(float(np.abs(bias / np.sqrt(np.diag(inverse)[size:])).max()) / _LARGEST_BIAS, 1.0)


def _row_covariances(covariance: Floats, knots: Knots, nodes: Ints, per_v: Floats, z: Floats) -> Floats:
    """The covariance of each row's three y, as 3 x 3 x rows."""
    size, below, share = len(knots.values), knots.below[nodes], knots.share[nodes]
    sides = [(below, (1 - share) * per_v), (below + 1, share * per_v)]
    with_z = np.add(*(part * np.vecdot(covariance[:size, size:][knot], z) for knot, part in sides))
    total: Floats = with_z[:, None] + with_z + np.vecdot(z @ covariance[size:, size:], z)
    for knot, part in sides:
        for other, other_part in sides:
            total += part[:, None] * other_part * covariance[knot[:, None], other]
    return total


def _skew(link: int, u: Floats, covariance: Floats) -> Floats:
    """H C s + T : C / 2, from each row's score s, Hessian H, third derivatives T and covariance C in y.

    `u` is exp(y), and 0 at a right end that is open.
    """
    # The first three derivatives of survival in y, each divided by survival.
    if link == ODDS:
        cumulative, risk = np.log1p(u), u / (1 + u)
        slopes = -risk * np.array([np.ones_like(u), 1 - 2 * risk, 1 - 6 * risk * (1 - risk)])
    else:
        cumulative = u
        slopes = -u * np.array([np.ones_like(u), 1 - u, 1 - u * (3 - u)])
    odds = 1 / np.expm1(np.where(u[1] > 0, np.minimum(cumulative[1] - cumulative[0], 700), np.inf))
    slopes[:, 0] *= 1 + odds
    slopes[:, 1] *= -odds
    score = slopes[0] * [[1], [1], [-1]]
    pulled, variance = (covariance * score).sum(axis=1), np.einsum("kkn->kn", covariance)

    def part(own: slice) -> Floats:
        """The terms of the log of a sum of survivals: over both ends, or at entry alone."""
        first, second, third = slopes[:, own]
        lean = pulled[own] - (covariance[own, own] * first).sum(axis=1)
        bend = (first * lean + second * variance[own] / 2).sum(axis=0)
        return np.asarray(third * variance[own] / 2 + second * lean - first * bend)

    return np.vstack([part(slice(2)), -part(slice(2, 3))])
