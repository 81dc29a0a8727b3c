"""The interval likelihood of a piecewise-exponential network, a block of rows at a time.

Blocks hold rows along their last axis, so that every inner loop is a vector loop. `spans` has four rows:
the start and end of the time known to be free of the event, the end of the interval that holds it, and
the weight. The interval is empty for right-censored and exact rows.
"""

import numpy as np

from cohortkit.compute import Floats, Ints, kernel
from cohortkit.compute.vector import exp, log

LARGEST_LOG_HAZARD = 200.0


@kernel(fast=True)
def fill_features(inputs: Floats, hidden: Floats, features: Floats) -> None:
    """Write (1, z, tanh(W (1, z))) for each row."""
    width, size = inputs.shape
    for column in range(width):
        for i in range(size):
            features[column, i] = inputs[column, i]
    if len(hidden):
        units = features[width:]
        np.dot(hidden, inputs, units)
        for unit in range(len(hidden)):
            for i in range(size):
                units[unit, i] = 1.0 - 2.0 / (1.0 + exp(2.0 * min(max(units[unit, i], -30.0), 30.0)))


@kernel(fast=True)
def block_loss(
    spans: Floats, exact_bin: Ints, edges: Floats, eta: Floats, inside: Floats, curvature: Floats
) -> float:
    """Minus the log-likelihood of a block. `eta` is replaced by u, its gradient's smooth part.

    The Hessian in eta is diag(u) + curvature * d d', with d left in `inside`. An exact row's gradient is
    u less its weight in the bin of its event.
    """
    bins, size = eta.shape
    entry, left, right, weight = spans[0], spans[1], spans[2], spans[3]
    loss = 0.0
    for i in range(size):
        if exact_bin[i] >= 0:
            loss -= weight[i] * eta[exact_bin[i], i]
    total = np.zeros(size)
    for j in range(bins):
        low, high = edges[j], edges[j + 1]
        for i in range(size):
            hazard = exp(min(max(eta[j, i], -LARGEST_LOG_HAZARD), LARGEST_LOG_HAZARD))
            survived = weight[i] * hazard * max(min(left[i], high) - max(entry[i], low), 0.0)
            share = hazard * max(min(right[i], high) - max(left[i], low), 0.0)
            eta[j, i] = survived
            inside[j, i] = share
            total[i] += share
            loss += survived
    for i in range(size):
        mass = min(max(total[i], 1e-100), 200.0)
        spared = exp(-mass)
        # The series stands in for expm1, which has no vector form.
        struck = mass * (1.0 - mass * (0.5 - mass * (1 / 6 - mass / 24))) if mass < 1e-3 else 1.0 - spared
        counted = weight[i] if right[i] > left[i] else 0.0
        loss -= counted * log(struck)
        total[i] = counted * spared / struck
        curvature[i] = total[i] / struck
    for j in range(bins):
        for i in range(size):
            eta[j, i] -= total[i] * inside[j, i]
    return loss


@kernel(fast=True)
def loss_and_gradient(
    inputs: Floats,
    spans: Floats,
    exact_bin: Ints,
    reach: Ints,
    edges: Floats,
    effects: Floats,
    hidden: Floats,
) -> tuple[float, Floats, Floats]:
    """Minus the log-likelihood, and its gradients in `effects` (bins x features) and `hidden`.

    A block's rows all end within its first `reach` bins, so the later ones are skipped.
    """
    blocks, width, size = inputs.shape
    bins, count = effects.shape
    effects_gradient, hidden_gradient = np.zeros((bins, count)), np.zeros((len(hidden), width))
    effects_part, hidden_part = np.zeros((bins, count)), np.zeros((len(hidden), width))
    features, back = np.zeros((count, size)), np.zeros((len(hidden), size))
    all_eta, inside, curvature = np.zeros((bins, size)), np.zeros((bins, size)), np.zeros(size)
    outgoing = np.zeros((bins, len(hidden)))
    for j in range(bins):
        for unit in range(len(hidden)):
            outgoing[j, unit] = effects[j, width + unit]
    loss = 0.0
    for block in range(blocks):
        used = reach[block]
        eta = all_eta[:used]
        fill_features(inputs[block], hidden, features)
        np.dot(effects[:used], features, eta)
        loss += block_loss(spans[block], exact_bin[block], edges, eta, inside, curvature)
        for i in range(size):
            if exact_bin[block, i] >= 0:
                eta[exact_bin[block, i], i] -= spans[block, 3, i]
        np.dot(eta, features.T, effects_part[:used])
        for j in range(used):
            for feature in range(count):
                effects_gradient[j, feature] += effects_part[j, feature]
        if len(hidden):
            np.dot(outgoing[:used].T, eta, back)
            for unit in range(len(hidden)):
                for i in range(size):
                    back[unit, i] *= 1.0 - features[width + unit, i] * features[width + unit, i]
            np.dot(back, inputs[block].T, hidden_part)
            for unit in range(len(hidden)):
                for column in range(width):
                    hidden_gradient[unit, column] += hidden_part[unit, column]
    return loss, effects_gradient, hidden_gradient


@kernel(fast=True)
def quasi_newton_step(gradient: Floats, metric: Floats, moves: Floats, changes: Floats) -> Floats:
    """The limited-memory BFGS step from past `moves` and gradient `changes`, starting from `metric`."""
    step = gradient.copy()
    shares = np.zeros(len(moves))
    for past in range(len(moves) - 1, -1, -1):
        shares[past] = np.dot(moves[past], step) / np.dot(moves[past], changes[past])
        for k in range(len(step)):
            step[k] -= shares[past] * changes[past, k]
    direction: Floats = np.dot(metric, step)
    for past in range(len(moves)):
        share = shares[past] - np.dot(changes[past], direction) / np.dot(moves[past], changes[past])
        for k in range(len(step)):
            direction[k] += share * moves[past, k]
    return direction
