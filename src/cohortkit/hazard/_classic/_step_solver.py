"""Maximum likelihood for a step baseline: convex-minorant steps find the support, Newton steps the values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs

from cohortkit.compute import Floats, Ints
from cohortkit.compute.linalg import weighted_gram
from cohortkit.hazard._classic._newton import ascent_step
from cohortkit.hazard._classic._step_kernels import (
    DISTRIBUTION,
    ODDS,
    add_far_edges,
    laplacian_bands,
    pool_violators,
    row_pass,
)
from cohortkit.hazard._classic._support import Spans, starting_hazard

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 30
_MAX_GRADIENT_STEPS = 300
_GAIN = 1e-9
_LONGEST_LOG_STEP = 5.0


@dataclass(frozen=True)
class Point:
    """Node values and coefficients, with the derivatives that `row_pass` describes."""

    v: Floats
    beta: Floats
    log_likelihood: float
    nodes: Floats
    cross: Floats
    rows: Floats

    @property
    def gradient(self) -> Floats:
        return self.nodes[:, 0]


@dataclass(frozen=True)
class StepLikelihood:
    """The likelihood of rows whose node values are multiplied by exp(z beta)."""

    link: int
    spans: Spans
    z: Floats

    def at(self, v: Floats, beta: Floats) -> Point:
        spans, (n, p) = self.spans, self.z.shape
        risk = np.exp(self.z @ beta) if p else np.empty(0)
        nodes, cross, rows = np.zeros((len(v), 3)), np.zeros((len(v), p)), np.empty((3 if p else 1, n))
        value = row_pass(
            self.link, v, spans.a, spans.b, spans.entry, spans.weights, self.z, risk, nodes, cross, rows
        )
        return Point(v, beta, value, nodes, cross, rows)

    def start(self) -> Point:
        hazard = starting_hazard(self.spans)
        if self.link == DISTRIBUTION:
            hazard = -np.expm1(-hazard)
        elif self.link == ODDS:
            hazard = np.expm1(hazard)
        return self.at(hazard, np.zeros(self.z.shape[1]))


def maximise_steps(likelihood: StepLikelihood) -> tuple[Point, bool]:
    """The maximum, and whether it was reached."""
    unit = float(likelihood.spans.weights.min())
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        point = likelihood.start()
        if len(point.v) == 1:
            return point, True
        for _ in range(_MAX_ITERATIONS):
            before = point.log_likelihood
            point, support_promise = _minorant_step(likelihood, point)
            point, newton_promise = _newton_step(likelihood, point)
            promise = support_promise + newton_promise
            if promise < _GAIN * unit or point.log_likelihood - before < _rounding(point):
                return point, promise < 1e-4 * unit + 100 * _rounding(point)
    return point, False


def _rounding(point: Point) -> float:
    return 1e-13 * abs(point.log_likelihood)


def _halve(point: Point, move: Callable[[float], Point]) -> Point:
    """The longest of the moves 1, 1/2, 1/4, ... that does not lower the likelihood."""
    for halvings in range(_MAX_HALVINGS):
        trial = move(0.5**halvings)
        if point.log_likelihood - _rounding(point) <= trial.log_likelihood < np.inf:
            return trial
    return point


def _positive_curvature(point: Point) -> Floats:
    """Each free node's own curvature. Late entry leaves some with none, and those follow a neighbour."""
    curvature = point.nodes[1:, 1] + np.maximum(point.nodes[1:, 2], 0.0)
    floor = 1e-9 * (np.abs(point.gradient[1:]) + 1e-9) / np.maximum(point.v[1:], 1e-9 * point.v[-1])
    return np.asarray(np.maximum(curvature, floor))


def _minorant_step(likelihood: StepLikelihood, point: Point) -> tuple[Point, float]:
    """Move towards the projection of a diagonal Newton step. Also returns the gain promised."""
    curvature = _positive_curvature(point)
    target = np.append(0.0, pool_violators(point.v[1:] + point.gradient[1:] / curvature, curvature))
    promise = float(point.gradient @ (target - point.v))
    if promise < 1e-3 * _GAIN * likelihood.spans.weights.min():
        return point, promise
    return _halve(point, lambda t: likelihood.at((1 - t) * point.v + t * target, point.beta)), promise


def _newton_step(likelihood: StepLikelihood, point: Point) -> tuple[Point, float]:
    """Move the coefficients, and each block of tied nodes as one."""
    rises = np.diff(point.v) > 0
    first, block = np.flatnonzero(rises) + 1, np.append(0, np.cumsum(rises))
    v = point.v[first]
    gradient, _, bend = np.add.reduceat(point.nodes, first).T
    cross = np.add.reduceat(point.cross, first)
    system = _Laplacian(block, likelihood.spans, point.rows[0])
    right_sides = np.vstack([gradient, cross.T])
    # Without late entry the likelihood is jointly concave in log v and beta, so prefer that scale.
    in_logs = likelihood.link != DISTRIBUTION
    solved = system.solve(bend - gradient / v, right_sides) if in_logs else None
    if solved is None:
        in_logs = False
        solved = system.solve(np.maximum(bend, 0.0) + 1e-9 * (np.abs(gradient) + 1e-9) / v, right_sides)
    if solved is None:
        return point, np.inf
    step, beta_step, promise = solved[0], np.zeros_like(point.beta), float(solved[0] @ gradient)
    reach = 1.0
    if len(beta_step):
        z = likelihood.z
        score = point.rows[1] @ z - solved[0] @ cross
        beta_step = ascent_step(weighted_gram(z, point.rows[2]) - solved[1:] @ cross, score)
        step = step - beta_step @ solved[1:]
        promise += float(beta_step @ score)
        reach = _LONGEST_LOG_STEP / max(float(np.linalg.norm(beta_step)), _LONGEST_LOG_STEP)
    stiffness = np.add.reduceat(_positive_curvature(point), first - 1)

    def move(t: float) -> Point:
        change = t * reach * step
        if in_logs:
            change = v * np.expm1(np.clip(change / v, -_LONGEST_LOG_STEP, _LONGEST_LOG_STEP))
        values = np.append(0.0, pool_violators(v + change, stiffness))
        return likelihood.at(values[block], point.beta + t * reach * beta_step)

    return _halve(point, move), promise


class _Laplacian:
    """The rows' curvature between blocks: solved by its bands if narrow, else by conjugate gradients."""

    def __init__(self, block: Ints, spans: Spans, edges: Floats) -> None:
        self.bands, self.whole = laplacian_bands(block, spans.a, spans.b, edges, 200.0 * len(edges) + 4e6)
        if not self.whole:
            low, high = block[spans.a] - 1, block[spans.b] - 1
            far = np.flatnonzero((spans.b >= 0) & (low >= 0) & (high - low > 1))
            self.far = low[far], high[far], edges[far]

    def solve(self, diagonal: Floats, right_sides: Floats) -> Floats | None:
        """Solve for each row of `right_sides`, with `diagonal` added. None unless positive definite."""
        bands = self.bands.copy()
        bands[:, 0] += diagonal
        factor, failed = dpbtrf(bands.T, lower=1)
        if failed or not np.isfinite(factor[0]).all():
            return None

        def solve_bands(vectors: Floats) -> Floats:
            return np.ascontiguousarray(dpbtrs(factor, vectors.T, lower=1)[0].T)

        return solve_bands(right_sides) if self.whole else self._iterate(bands, solve_bands, right_sides)

    def _iterate(
        self, bands: Floats, precondition: Callable[[Floats], Floats], right_sides: Floats
    ) -> Floats | None:
        own, neighbour = bands[:, 0].copy(), bands[:-1, 1].copy()
        solution, residual = np.zeros_like(right_sides), right_sides.copy()
        direction = precondition(residual)
        size = initial = np.vecdot(residual, direction)[:, None]
        tiny = np.finfo(float).tiny
        for _ in range(_MAX_GRADIENT_STEPS):
            product = own * direction
            product[:, 1:] += neighbour * direction[:, :-1]
            product[:, :-1] += neighbour * direction[:, 1:]
            add_far_edges(*self.far, direction, product)
            bend = np.vecdot(direction, product)[:, None]
            if (bend < 0).any():
                return None
            length = size / (bend + tiny)
            solution += length * direction
            residual -= length * product
            smoothed = precondition(residual)
            previous, size = size, np.vecdot(residual, smoothed)[:, None]
            if (size <= 1e-6 * initial).all():
                break
            direction = smoothed + size / (previous + tiny) * direction
        return solution
