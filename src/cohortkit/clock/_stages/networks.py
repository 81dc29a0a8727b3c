"""ReLU networks: trained with JAX, then kept and applied as plain arrays. Samples are in rows."""

import os
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.clock._engine.ridge import PENALTIES
from cohortkit.compute import Floats, Ints, stream
from cohortkit.errors import require_extra

Layers = list[tuple[np.ndarray, np.ndarray]]

VALIDATION_SHARE = 0.15
_BATCH = 32
_PATIENCE = 15
# JAX compiles once for each shape, so sizes are rounded up, and the folds share one compiled epoch.
_WIDTH_STEP, _LEAST_LENGTH = 128, 256


def forward(layers: Sequence[tuple[Any, Any]], x: Any, library: Any = np) -> Any:
    """The last layer's output; every earlier one goes through a ReLU."""
    for weights, bias in layers[:-1]:
        x = library.maximum(x @ weights + bias, 0)
    return x @ layers[-1][0] + layers[-1][1]


def mean_slopes(layers: Layers, x: Block) -> Floats:
    """The output's derivative by each input, averaged over the samples."""
    active = [forward(layers[: depth + 1], x) > 0 for depth in range(len(layers) - 1)]
    slopes = np.ones((len(x), 1), np.float32)
    for (weights, _), gate in zip(layers[:0:-1], active[::-1], strict=True):
        slopes = slopes @ weights.T * gate
    return np.asarray(layers[0][0] @ slopes.mean(axis=0), dtype=float)


def fit_mlp(
    x: Block,
    outcome: Floats,
    hidden: Sequence[int],
    epochs: int,
    seed: int,
    classify: bool,
    held_back: float = VALIDATION_SHARE,
) -> Layers:
    """A network whose output is the outcome or, with `classify`, its log odds."""
    centre, spread = (0.0, 1.0) if classify else (outcome.mean(), outcome.std() or 1.0)
    target = ((outcome - centre) / spread).astype(np.float32)[:, None]
    *layers, (weights, bias) = _train(x, target, hidden, epochs, seed, classify, held_back)
    return [*layers, (weights * spread, bias * spread + centre)]


def fit_encoder(x: Block, hidden: Sequence[int], epochs: int, seed: int) -> Layers:
    """The first half of an autoencoder, which sees no outcome."""
    return _train(x, x, [*hidden, *hidden[-2::-1]], epochs, seed, False, VALIDATION_SHARE)[: len(hidden)]


def with_ridge_output(layers: Layers, x: Block, outcome: Floats) -> Layers:
    """Add ridge regression on the last layer's activations, tuned by its leave-one-out error."""
    features = np.maximum(forward(layers, x), 0).astype(float) if layers else x.astype(float)
    means = features.mean(axis=0)
    features -= means
    vectors, singular, axes = np.linalg.svd(features, full_matrices=False)
    real = singular > 1e-6 * singular.max()
    vectors, values, axes = vectors[:, real], singular[real] ** 2, axes[real]
    along = (outcome - outcome.mean()) @ vectors
    shrinkages = values / (values + PENALTIES[:, None] * values.sum() / len(x))
    residuals = outcome - outcome.mean() - shrinkages * along @ vectors.T
    spare = np.maximum(1 - 1 / len(x) - shrinkages @ (vectors**2).T, 1e-9)
    shrinkage = shrinkages[np.abs(residuals / spare).mean(axis=1).argmin()]
    weights = shrinkage * along / np.sqrt(values) @ axes
    return [*layers, (weights[:, None], np.array([outcome.mean() - means @ weights]))]


def _train(
    x: Block, target: Block, hidden: Sequence[int], epochs: int, seed: int, classify: bool, held_back: float
) -> Layers:
    """Adam, keeping the epoch that is best on a random share of the samples, held back from the steps."""
    jax, optimiser, epoch = _compiled(classify)
    rng, (n, inputs) = stream(seed), x.shape
    x, target = jax.device_put((_padded(x), _padded(target)))
    layers = _initial_layers([x.shape[1], *hidden, target.shape[1]], inputs, rng)
    state, order = optimiser.init(layers), rng.permutation(n)
    checking, fitting = np.split(order, [int(np.ceil(held_back * n))]) if held_back else (order, order)
    best, least, stale, checked = layers, np.inf, 0, _ordered(checking, len(x))
    for _ in range(epochs):
        shuffled = _ordered(rng.permutation(fitting), len(x))
        layers, state, loss = epoch(layers, state, x, target, shuffled, checked)
        best, least, stale = (layers, loss, 0) if loss < least else (best, least, stale + 1)
        if stale == _PATIENCE:
            break
    trained = [(np.array(weights), np.array(bias)) for weights, bias in best]
    trained[0] = trained[0][0][:inputs], trained[0][1]
    return trained


def _padded(x: Block) -> Block:
    rows, width = x.shape
    length = max(1 << (rows - 1).bit_length(), _LEAST_LENGTH)
    return np.pad(x, ((0, length - rows), (0, -width % _WIDTH_STEP if width > 1 else 0)))


def _initial_layers(widths: list[int], inputs: int, rng: np.random.Generator) -> Layers:
    # Small first weights keep a wide layer from starting with a random function of every probe.
    spreads = [0.1 / np.sqrt(inputs), *(np.sqrt(1 / width) for width in widths[1:-1])]
    return [
        (np.float32(spread) * rng.standard_normal(shape, np.float32), np.zeros(shape[1], np.float32))
        for spread, shape in zip(spreads, pairwise(widths), strict=True)
    ]


def _ordered(samples: Ints, length: int) -> tuple[Ints, int]:
    """The samples as full batches, and how many of those places count."""
    return np.resize(samples, (length // _BATCH, _BATCH)), len(samples)


@cache
def _compiled(classify: bool) -> tuple[Any, Any, Any]:
    # Or the first process would take most of a GPU's memory from the others.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax, optax = require_extra("jax", "neural"), require_extra("optax", "neural")
    optimiser = optax.adam(1e-3)
    cell_loss = optax.sigmoid_binary_cross_entropy if classify else optax.l2_loss

    def epoch(layers: Any, state: Any, x: Any, target: Any, fitting: Any, checking: Any) -> tuple[Any, ...]:
        def loss(layers: Any, samples: Any, batch: Any) -> Any:
            rows, count = samples
            counted = batch * _BATCH + jax.numpy.arange(_BATCH) < count
            cells = cell_loss(forward(layers, x[rows[batch]], jax.numpy), target[rows[batch]])
            return (counted * cells.mean(axis=1)).mean()

        def step(batch: Any, carried: Any) -> tuple[Any, Any]:
            layers, state = carried
            updates, state = optimiser.update(jax.grad(loss)(layers, fitting, batch), state)
            return optax.apply_updates(layers, updates), state

        def over(samples: Any, body: Any, start: Any) -> Any:
            return jax.lax.fori_loop(0, -(-samples[1] // _BATCH), body, start)

        layers, state = over(fitting, step, (layers, state))
        return layers, state, over(checking, lambda batch, total: total + loss(layers, checking, batch), 0.0)

    return jax, optimiser, jax.jit(epoch)
