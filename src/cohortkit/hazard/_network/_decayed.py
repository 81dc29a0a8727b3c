"""The published network on the interval likelihood, with weight decay alone: a control in the study."""

import numpy as np

from cohortkit.compute import Floats, stream
from cohortkit.hazard._intervals import Intervals
from cohortkit.hazard._matrices import inverse_root
from cohortkit.hazard._network._ensemble import Ensemble
from cohortkit.hazard._network._imputed import BINS, equal_edges, sigmoid_to_tanh
from cohortkit.hazard._network._likelihood import Layout, Likelihood
from cohortkit.hazard._network._training import HIDDEN_UNITS, minimise, network_inputs

DECAYS = (0.1, 0.3, 1.0, 3.0, 10.0)
FOLDS = 3
ROUNDS = 4


def fit_decayed_network(rows: Intervals, x: Floats, seed: int) -> Ensemble:
    """One network without bands, whose decay has the best cross-validated likelihood."""
    inputs, centre, scale = network_inputs(x, rows.weights)
    layout = Layout(equal_edges(rows), np.eye(BINS), inputs.shape[1], HIDDEN_UNITS)
    to_tanh, random = sigmoid_to_tanh(layout), stream(seed)
    to_sigmoid = np.linalg.pinv(to_tanh)
    level = np.zeros(layout.size)
    level[:BINS] = np.log(rows.constant_rate)
    start = level + to_tanh @ random.uniform(-0.5, 0.5, len(to_sigmoid))

    def train(likelihood: Likelihood, decay: float) -> Floats:
        parameters, prior = start, decay * to_sigmoid.T @ to_sigmoid
        for _ in range(ROUNDS):
            root = to_tanh @ inverse_root(to_tanh.T @ (likelihood.information(parameters) + prior) @ to_tanh)
            parameters = minimise(likelihood, prior, level, parameters, root @ root.T)
        return parameters

    fold, losses = random.permutation(len(x)) % FOLDS, np.zeros(len(DECAYS))
    for held in (fold == index for index in range(FOLDS)):
        training, testing = (Likelihood(rows.take(part), inputs[part], layout) for part in (~held, held))
        losses += [testing.loss(train(training, decay))[0] for decay in DECAYS]
    parameters = train(Likelihood(rows, inputs, layout), DECAYS[losses.argmin()])
    return Ensemble(
        centre=centre,
        scale=scale,
        edges=layout.edges,
        basis=layout.basis,
        units=layout.units,
        members=parameters[None],
        roots=np.empty((0, layout.size, layout.size), np.float32),
        replicates=np.empty((0, layout.size)),
        between_factor=1.0,
        n_parameters=len(to_sigmoid),
        converged=True,
    )
