"""The joint uncertainty of a step baseline and its coefficients.

The baseline is described by its values at a limited number of knots among its steps. Up to that number this
is the exact inverse information; beyond, the steps between two knots move together.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.hazard._classic._newton import cluster_root
from cohortkit.hazard._classic._step_kernels import add_knot_edges
from cohortkit.hazard._classic._step_solver import Point, StepLikelihood
from cohortkit.hazard._classic._support import OPEN, Spans
from cohortkit.hazard._matrices import inverse_root

_MAX_KNOTS = 160


@dataclass(frozen=True)
class Knots:
    """The baseline's `values` that carry its errors. Node k is `share[k]` of the way past knot `below[k]`."""

    values: Floats
    below: Ints
    share: Floats

    @classmethod
    def of(cls, v: Floats) -> Self:
        values = _choose_knots(v)
        below = np.minimum(np.searchsorted(values, v, side="right") - 1, len(values) - 2)
        return cls(values, below, (v - values[below]) / (values[below + 1] - values[below]))

    def gather(self, by_node: Floats) -> Floats:
        """A derivative in the knots, from one in the nodes."""
        size, above = len(self.values), by_node * self.share
        total = np.bincount(self.below, by_node - above, size) + np.bincount(self.below + 1, above, size)
        return np.asarray(total, dtype=float)


@dataclass(frozen=True)
class StepErrors:
    """A root of the covariance of the baseline at its knots, 0 apart, and of the coefficients.

    `plain_root` ignores any clusters, and `step` is the Newton step.
    """

    knots: Knots
    root: Floats
    plain_root: Floats
    step: Floats


def step_errors(likelihood: StepLikelihood, point: Point, clusters: Ints | None) -> StepErrors:
    knots, spans, z = Knots.of(point.v), likelihood.spans, likelihood.z
    size, knot, share, gather = len(knots.values), knots.below, knots.share, knots.gather
    information = np.zeros((size + z.shape[1],) * 2)
    add_knot_edges(knot, share, spans.a, spans.b, point.rows[0], information)
    bend, each = point.nodes[:, 2], np.arange(size)
    shared = np.bincount(knot, bend * share * (1 - share), size - 1)
    information[each, each] += gather(bend) - np.append(shared, 0.0) - np.append(0.0, shared)
    information[each[1:], each[:-1]] += shared
    information[each[:-1], each[1:]] += shared
    gradient = gather(point.gradient)
    if z.shape[1]:
        information[size:, :size] = [gather(column) for column in point.cross.T]
        information[:size, size:] = information[size:, :size].T
        information[size:, size:] = weighted_gram(z, point.rows[2])
        gradient = np.append(gradient, point.rows[1] @ z)
    # On the scale of log v, as in the solver. The term vanishes at a finite maximum.
    information[each[1:], each[1:]] -= gradient[1:size] / knots.values[1:]
    root = plain = inverse_root(information[1:, 1:])
    if clusters is not None:
        root = cluster_root(plain, _row_scores(likelihood, point, knots), clusters, z, spans.weights)
    return StepErrors(knots, root, plain, plain @ (gradient[1:] @ plain))


def _choose_knots(v: Floats) -> Floats:
    """Zero and the baseline's distinct values, thinned least at the ends, where its errors change fastest."""
    levels = np.append(0.0, v[1:][np.diff(v) > 0])
    steps = len(levels) - 1
    if steps <= _MAX_KNOTS:
        return levels
    logits = np.linspace(-1, 1, _MAX_KNOTS) * np.log(steps / 4)
    inner = np.round(steps / (1 + np.exp(-logits))).astype(int)
    return np.asarray(levels[np.unique(np.r_[0:4, inner, steps - 3 : steps + 1])])


def _row_scores(likelihood: StepLikelihood, point: Point, knots: Knots) -> Floats:
    """Each row's gradient in the knots and coefficients, as a sparse matrix."""
    from scipy import sparse

    spans, n, size = likelihood.spans, len(likelihood.z), len(knots.values)
    # Giving every row three nodes of its own turns the gradient by node into the gradient by row.
    touched = np.concatenate([spans.a, spans.b, spans.entry])
    own = np.arange(n)
    apart = Spans(own, np.where(spans.b == OPEN, OPEN, n + own), 2 * n + own, spans.weights, 3 * n)
    scores = replace(likelihood, spans=apart).at(point.v[touched], point.beta).gradient
    owner, knot, share = np.tile(own, 3), knots.below[touched], knots.share[touched]
    by_knot = sparse.csr_array((scores * (1 - share), (owner, knot)), shape=(n, size))
    by_knot += sparse.csr_array((scores * share, (owner, knot + 1)), shape=(n, size))
    by_coefficient = sparse.csr_array(likelihood.z * point.rows[min(1, len(point.rows) - 1)][:, None])
    combined: Floats = sparse.hstack([by_knot[:, 1:], by_coefficient], format="csr")
    return combined
