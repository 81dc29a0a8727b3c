"""Fit the smooth network to the interval likelihood, choosing its smoothness by marginal likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.compute import Floats, Ints, parallel_map, stream, workers
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import inverse, inverse_root, standardise
from cohortkit.hazard._network._bins import BINS, TimeScale, spline_basis
from cohortkit.hazard._network._ensemble import Ensemble
from cohortkit.hazard._network._kernels import quasi_newton_step
from cohortkit.hazard._network._likelihood import Layout, Likelihood
from cohortkit.hazard._network._penalty import START_STRENGTHS, Penalty, band_caps
from cohortkit.results.clusters import few_clusters_factor

HIDDEN_UNITS = 6
# Each hidden unit starts on one covariate, with a little of the rest: bends outnumber interactions.
OWN_WEIGHT, SHARED_WEIGHT = 0.8, 0.4
READING_BINS = 96
ROUNDS = 12
# The information costs more than a round, and changes ever more slowly.
FRESH_ROUNDS = (1, 3, 7)
STEPS = 25
# Past this many rows, early rounds and preconditioners come from a sample: this share, or at most this many.
SAMPLE_ROWS, SAMPLE_SHARE = 8_000, 0.4
FULL_ROUNDS = 4
# Gains in penalised log-likelihood: too small for another step, and too large to call the fit converged.
NEGLIGIBLE_GAIN = 1e-3
UNFINISHED_GAIN = 2.0
MEMBER_STREAM, SAMPLE_STREAM, REPLICATE_STREAM = range(3)


@dataclass(frozen=True)
class Problem:
    """What every member shares."""

    rows: Intervals
    inputs: Floats
    clusters: Ints | None
    likelihood: Likelihood
    early: Likelihood
    sample: Likelihood
    caps: Floats
    bendable: Ints
    seed: int


@dataclass(frozen=True)
class State:
    """One network during training."""

    parameters: Floats
    centre: Floats
    strengths: Floats


@dataclass(frozen=True)
class Member:
    """One trained network."""

    parameters: Floats
    root: Floats
    freedom: float
    remaining_gain: float


def fit_network(
    rows: Intervals,
    x: Floats,
    *,
    units: int = HIDDEN_UNITS,
    members: int = 10,
    clusters: Ints | None = None,
    bootstrap: int = 0,
    seed: int = 0,
) -> Ensemble:
    """Average networks from several random starts. Without hidden units one member is the whole fit."""
    units = units if x.shape[1] else 0
    inputs, centre, scale = network_inputs(x, rows.weights)
    time_scale = TimeScale.of(rows)
    layout = Layout(time_scale.edges(BINS), spline_basis(BINS), x.shape[1] + 1, units)
    caps = band_caps(time_scale.coarseness(rows))
    if clusters is not None:
        rows = replace(rows, weights=rows.weights / _design_effect(rows, inputs, layout, clusters, seed))
    problem = _problem(rows, inputs, layout, clusters, caps, seed)
    trained = parallel_map(_fit_member, range(members if units else 1), problem, label="Fitting networks")
    replicates = parallel_map(_fit_replicate, range(bootstrap), problem, label="Bootstrap")
    rooted = [] if bootstrap else trained
    square = (-1, layout.size, layout.size)
    return Ensemble(
        centre=centre,
        scale=scale,
        edges=time_scale.edges(READING_BINS),
        basis=spline_basis(READING_BINS),
        units=units,
        members=np.array([member.parameters for member in trained]),
        roots=np.array([member.root for member in rooted], np.float32).reshape(square),
        replicates=np.array(replicates).reshape(-1, layout.size),
        between_factor=1.0,
        n_parameters=float(np.mean([member.freedom for member in trained])),
        converged=bool(np.median([member.remaining_gain for member in trained]) < UNFINISHED_GAIN),
    )


def network_inputs(x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """(1, z) for each row, and the centre and scale that give z."""
    columns = standardise(x, weights)
    return np.column_stack([np.ones(len(x)), columns.z]), columns.centre, columns.scale


def _problem(
    rows: Intervals, inputs: Floats, layout: Layout, clusters: Ints | None, caps: Floats, seed: int
) -> Problem:
    likelihood, bendable = Likelihood(rows, inputs, layout), _bendable(inputs)
    if len(rows) <= SAMPLE_ROWS:
        return Problem(rows, inputs, clusters, likelihood, likelihood, likelihood, caps, bendable, seed)
    # Events and heavy rows carry the information, so they are kept with a higher chance.
    share = np.zeros(len(rows))
    for stratum in (rows.event, ~rows.event):
        share[stratum] = rows.weights[stratum] / rows.weights[stratum].sum()
    chance = np.minimum(share * min(SAMPLE_ROWS, SAMPLE_SHARE * len(rows)) / share.sum(), 1.0)
    kept = np.flatnonzero(stream(seed, SAMPLE_STREAM).random(len(rows)) < chance)
    sample = replace(rows.take(kept), weights=rows.weights[kept] / chance[kept])
    early = replace(sample, weights=sample.weights / (sample.weights / rows.weights[kept]).mean())
    first, guide = (Likelihood(part, inputs[kept], layout) for part in (early, sample))
    return Problem(rows, inputs, clusters, likelihood, first, guide, caps, bendable, seed)


def _design_effect(rows: Intervals, inputs: Floats, layout: Layout, clusters: Ints, seed: int) -> float:
    """How many rows carry one independent row's information, as measured on the spline model.

    Smoothness is chosen by likelihood, which would otherwise take a cluster's repeats for evidence.
    """
    layout = replace(layout, units=0)
    problem = _problem(rows, inputs, layout, None, START_STRENGTHS, seed)
    with workers(1):
        parameters = _train(problem, stream(seed, MEMBER_STREAM)).parameters
        information = problem.likelihood.information(parameters)
        covariance = inverse(information + Penalty(problem.likelihood).matrix(START_STRENGTHS))
        spread = problem.likelihood.score_spread(parameters, clusters)
    return max(float(np.sum(covariance * spread) / np.sum(covariance * information)), 1.0)


def _bendable(inputs: Floats) -> Ints:
    """The columns with more than two values, on which an effect can bend; failing that, every covariate."""
    between = [((column > column.min()) & (column < column.max())).any() for column in inputs.T]
    return np.flatnonzero(between) if any(between) else np.arange(1, inputs.shape[1])


def _fit_member(problem: Problem, index: int) -> Member:
    # One BLAS thread, because training would amplify the rounding differences between thread counts.
    with workers(1):
        return _with_uncertainty(problem, _train(problem, stream(problem.seed, MEMBER_STREAM, index)))


def _with_uncertainty(problem: Problem, state: State) -> Member:
    """Bands allow for a rougher truth than the estimate assumes: its variance, and the shift to it."""
    likelihood, penalty = problem.likelihood, Penalty(problem.likelihood)
    information = likelihood.information(state.parameters)
    prior, cautious = (
        penalty.matrix(state.strengths),
        penalty.matrix(np.minimum(state.strengths, problem.caps)),
    )
    plain, root = inverse_root(information + prior), inverse_root(information + cautious)
    offset = state.parameters - state.centre
    gradient = likelihood.loss(state.parameters)[1] + prior @ offset
    shift = root.T @ (prior - cautious) @ offset
    filling = np.eye(len(root))
    if problem.clusters is not None:
        spread = likelihood.score_spread(state.parameters, problem.clusters)
        spread *= few_clusters_factor(problem.inputs[:, 1:], problem.rows.weights, problem.clusters)
        filling = root.T @ (spread + cautious) @ root
    return Member(
        parameters=state.parameters,
        root=root @ np.linalg.cholesky(filling + np.outer(shift, shift)),
        freedom=float(np.sum(plain * (information @ plain))),
        remaining_gain=float(np.sum((gradient @ plain) ** 2) / 2),
    )


def _fit_replicate(problem: Problem, index: int) -> Floats:
    random = stream(problem.seed, REPLICATE_STREAM, index)
    weights = bootstrap_weights(random, problem.rows.weights, problem.clusters)
    drawn = np.flatnonzero(weights)
    rows = replace(problem.rows.take(drawn), weights=weights[drawn])
    resampled = _problem(
        rows, problem.inputs[drawn], problem.likelihood.layout, None, problem.caps, problem.seed
    )
    return _train(resampled, random).parameters


def _train(problem: Problem, random: np.random.Generator) -> State:
    layout = problem.likelihood.layout
    start = np.zeros(layout.size)
    outer, hidden = layout.split(start)
    outer[0] = np.log(max(problem.rows.constant_rate, 1e-3 / layout.edges[-1] / len(problem.rows)))
    hidden[:] = random.standard_normal(hidden.shape)
    if layout.units:
        hidden[:, 1:] *= SHARED_WEIGHT / np.sqrt(layout.inputs - 1)
        hidden[np.arange(layout.units), np.resize(random.permutation(problem.bendable), layout.units)] += (
            OWN_WEIGHT
        )
    state = _rounds(State(start, start, START_STRENGTHS), problem.early, problem.early, ROUNDS, FRESH_ROUNDS)
    if problem.early is problem.likelihood:
        return state
    return _rounds(state, problem.likelihood, problem.sample, FULL_ROUNDS, (1,))


def _rounds(
    state: State, likelihood: Likelihood, guide: Likelihood, rounds: int, fresh: tuple[int, ...]
) -> State:
    """Alternate between the parameters and the strengths.

    `guide` supplies the information, at the start and after the rounds in `fresh`.
    """
    penalty = Penalty(likelihood)
    parameters, strengths = state.parameters, state.strengths
    information, settled = guide.information(parameters), False
    for done in range(1, rounds + 1):
        prior = penalty.matrix(strengths)
        covariance = inverse(information + prior)
        parameters = minimise(likelihood, prior, state.centre, parameters, covariance)
        if settled or done == rounds:
            break
        if done in fresh:
            information = guide.information(parameters)
            covariance = inverse(information + prior)
        strengths, settled = penalty.update(strengths, parameters, covariance)
    return State(parameters, state.centre, strengths)


def minimise(
    likelihood: Likelihood, prior: Floats, centre: Floats, parameters: Floats, metric: Floats
) -> Floats:
    """Preconditioned L-BFGS with step halving."""

    def objective(point: Floats) -> tuple[float, Floats]:
        loss, gradient = likelihood.loss(point)
        pull = prior @ (point - centre)
        return loss + 0.5 * float(pull @ (point - centre)), gradient + pull

    moves, changes, stored = np.empty((STEPS, len(parameters))), np.empty((STEPS, len(parameters))), 0
    value, gradient = objective(parameters)
    for _ in range(STEPS):
        step = quasi_newton_step(gradient, metric, moves[:stored], changes[:stored])
        if step @ gradient < 2 * NEGLIGIBLE_GAIN:
            break
        for _ in range(30):
            new_value, new_gradient = objective(parameters - step)
            if new_value <= value - 1e-4 * (step @ gradient):
                break
            step /= 2
        else:
            break
        moves[stored], changes[stored] = -step, new_gradient - gradient
        stored += int(moves[stored] @ changes[stored] > 1e-12)
        parameters, value, gradient = parameters - step, new_value, new_gradient
    return parameters
