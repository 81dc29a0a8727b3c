"""The published pipeline: exponential imputation, then a sigmoid network trained by gradient descent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from cohortkit.compute import Floats, Ints, parallel_map, stream
from cohortkit.errors import FitError
from cohortkit.hazard._classic import ParametricFit, fit_classic
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import inverse_root
from cohortkit.hazard._network._ensemble import Ensemble
from cohortkit.hazard._network._likelihood import Layout, Likelihood
from cohortkit.hazard._network._training import network_inputs

BINS = 12
EPOCHS = 1000
HIDDEN_SIZES = (6, 8, 12)
LEARNING_RATES = (0.1, 0.01, 0.001)
# Time is counted in sixths of follow-up, as it was in the source's six-hour study, whatever the file's unit.
TIME_UNITS = 6.0
# The source gives no uncertainty. This prior makes the variance of weights that the data leave free finite.
WEIGHT_PRECISION = 1.0
IMPUTATION_STREAM, START_STREAM = range(2)


@dataclass(frozen=True)
class Problem:
    rows: Intervals
    x: Floats
    inputs: Floats
    clusters: Ints | None
    exponential: ParametricFit
    seed: int


@dataclass(frozen=True)
class Trained:
    parameters: Floats
    root: Floats
    log_likelihood: float
    weights: int


def fit_imputed_network(
    rows: Intervals, x: Floats, names: Sequence[str], imputations: int, clusters: Ints | None, seed: int
) -> tuple[Ensemble, pd.DataFrame]:
    """Choose the size and learning rate by AIC on the first imputation, then average over all of them.

    Returns the ensemble and the table of candidates.
    """
    inputs, centre, scale = network_inputs(x, rows.weights)
    exponential = fit_classic("exponential", rows, x, names, clusters)
    assert isinstance(exponential, ParametricFit)
    problem = Problem(rows, x, inputs, clusters, exponential, seed)
    grid = list(product(HIDDEN_SIZES, LEARNING_RATES))
    candidates = parallel_map(
        _train, [(0, *setting) for setting in grid], problem, label="Choosing a network"
    )
    table = pd.DataFrame(grid, columns=["hidden_units", "learning_rate"])
    table["weights"] = [candidate.weights for candidate in candidates]
    table["log_likelihood"] = [candidate.log_likelihood for candidate in candidates]
    table["aic"] = 2 * (table["weights"] - table["log_likelihood"])
    best = int(table["aic"].argmin())
    table["chosen"] = table.index == best
    others = [(imputation, *grid[best]) for imputation in range(1, imputations)]
    trained = [candidates[best], *parallel_map(_train, others, problem, label="Fitting imputations")]
    if not np.isfinite([network.log_likelihood for network in trained]).all():
        raise FitError("Gradient descent diverged on the imputed times. Use the default model, network.")
    ensemble = Ensemble(
        centre=centre,
        scale=scale,
        edges=equal_edges(rows),
        basis=np.eye(BINS),
        units=grid[best][0],
        members=np.array([network.parameters for network in trained]),
        roots=np.array([network.root for network in trained], np.float32),
        replicates=np.empty((0, len(trained[0].parameters))),
        between_factor=1 + 1 / imputations,
        n_parameters=float(trained[0].weights),
        converged=True,
    )
    return ensemble, table


def equal_edges(rows: Intervals) -> Floats:
    return np.linspace(rows.entry.min(), rows.last_time, BINS + 1)


def _impute(problem: Problem, random: np.random.Generator) -> Intervals:
    """Draw the regression's coefficients, then a time inside each finite interval."""
    rows, fit = problem.rows, problem.exponential
    shift = fit.root @ random.standard_normal(fit.root.shape[1])
    # A coefficient that ran off to infinity has no normal approximation to draw from.
    drawn = fit.estimate + shift * (not fit.runaway.any())
    rate = np.exp(np.clip(-drawn[0] - problem.x @ drawn[1:], -200, 200))
    width = np.where(rows.event, rows.right - rows.left, 0.0)
    time = rows.left - np.log1p(random.random(len(rows)) * np.expm1(-rate * width)) / rate
    return replace(rows, left=time, right=np.where(rows.event, time, np.inf))


def _train(problem: Problem, task: tuple[int, int, float]) -> Trained:
    imputation, units, rate = task
    layout = Layout(equal_edges(problem.rows), np.eye(BINS), problem.inputs.shape[1], units)
    likelihood = Likelihood(
        _impute(problem, stream(problem.seed, IMPUTATION_STREAM, imputation)), problem.inputs, layout
    )
    to_tanh = sigmoid_to_tanh(layout)
    level = np.zeros(layout.size)
    level[:BINS] = np.log(TIME_UNITS / np.ptp(layout.edges))
    weights = stream(problem.seed, START_STREAM, imputation, units).random(int(to_tanh.shape[1])) - 0.5
    parameters = level + to_tanh @ weights
    # A step in the sigmoid network's weights, written in ours.
    descent = to_tanh @ to_tanh.T * rate / problem.rows.weights.sum()
    for _ in range(EPOCHS):
        parameters -= descent @ likelihood.loss(parameters)[1]
    root = np.zeros((layout.size, layout.size))
    loss = likelihood.loss(parameters)[0]
    if not np.isfinite(loss) or np.abs(parameters).max() > 1e3:
        return Trained(parameters, root, -np.inf, len(weights))
    prior = WEIGHT_PRECISION * np.eye(len(weights))
    own = inverse_root(to_tanh.T @ likelihood.information(parameters) @ to_tanh + prior)
    if problem.clusters is not None:
        spread = to_tanh.T @ likelihood.score_spread(parameters, problem.clusters) @ to_tanh
        own = own @ np.linalg.cholesky(own.T @ (spread + prior) @ own)
    root[:, : len(weights)] = to_tanh @ own
    return Trained(parameters, root, -loss, len(weights))


def sigmoid_to_tanh(layout: Layout) -> Floats:
    """The linear map from (output biases, output weights, hidden weights) to our parameters.

    It rests on sigmoid(a) = (1 + tanh(a / 2)) / 2, and leaves the direct effects of the covariates at 0.
    """
    outgoing = layout.units * BINS
    own = outgoing + layout.units * layout.inputs
    matrix = np.zeros((layout.size, BINS + own))
    matrix[:BINS, :BINS] = np.eye(BINS)
    matrix[:BINS, BINS : BINS + outgoing] = np.tile(np.eye(BINS), layout.units) / 2
    matrix[-own:, BINS:] = np.eye(own) / 2
    return matrix
