"""The leading principal axes of a block, without a full decomposition."""

import numpy as np

from cohortkit.clock._data import Block
from cohortkit.compute import Floats

_EXTRA_AXES = 10
_ROUNDS = 5


def leading_axes(z: Block, count: int) -> Floats:
    """The top `count` left singular vectors, as columns, by subspace iteration from a fixed start."""
    width = min(count + _EXTRA_AXES, *z.shape)
    axes = np.random.default_rng(0).standard_normal((len(z), width))
    for _ in range(_ROUNDS):
        axes = _orthonormal((z @ (z.T @ axes.astype(np.float32))).astype(float))
    scores = (z.T @ axes.astype(np.float32)).astype(float)
    return np.asarray(axes @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :count])


def _orthonormal(columns: Floats) -> Floats:
    values, rotation = np.linalg.eigh(columns.T @ columns)
    real = values > 1e-13 * values.max(initial=0)
    return np.asarray(columns @ (rotation[:, real] / np.sqrt(values[real])))
