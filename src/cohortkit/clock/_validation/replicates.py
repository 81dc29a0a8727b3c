"""Pairs of samples that are too alike to come from different people."""

import numpy as np
import pandas as pd

from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.axes import leading_axes
from cohortkit.clock._engine.kernels import describe_rows, standardise_rows
from cohortkit.clock._engine.training import inverse
from cohortkit.compute import Ints

_MOST_PROBES = 10_000
_MOST_CELLS = 25_000_000
_FEWEST_PROBES = 100
_PANEL = 512
_MOST_PAIRS = 10_000


def probable_replicates(matrix: Matrix, donors: Ints) -> pd.DataFrame:
    """Pairs of different donors whose residuals, beyond the top 20 components, are still correlated."""
    probes, n = matrix.shape
    count = min(probes, _MOST_PROBES, _MOST_CELLS // n)
    z = matrix.take(np.linspace(0, probes - 1, count).astype(np.int64))
    counts, means, squares = np.empty((3, count))
    describe_rows(z, counts, means, squares)
    standardise_rows(z, means, means, inverse(np.sqrt(squares / n)))
    axes = leading_axes(z, min(20, n // 5)).astype(np.float32)
    z -= axes @ (axes.T @ z)
    # Clipped, a few outlying probes that two strangers share, such as genetic variants, cannot pair them.
    z /= np.sqrt(np.einsum("ji,ji->j", z, z) / n)[:, None] + np.float32(1e-9)
    z /= np.sqrt(np.einsum("ji,ji->i", z, z) / count) + np.float32(1e-9)
    np.clip(z, -2, 2, out=z)
    z -= z.mean(axis=0)
    z /= np.linalg.norm(z, axis=0) + np.float32(1e-12)

    typical = (z[:, :: 1 + n // 400].T @ z[:, :: 1 + n // 400]).ravel()
    spread = 1.4826 * np.median(np.abs(typical - np.median(typical)))
    threshold = max(0.25, 7 * spread) if count >= _FEWEST_PROBES else np.inf
    pairs = []
    for start in range(0, n, _PANEL):
        correlations = z[:, start : start + _PANEL].T @ z[:, : start + _PANEL]
        later, earlier = np.nonzero(correlations > threshold)
        new = np.flatnonzero((earlier < later + start) & (donors[earlier] != donors[later + start]))
        later, earlier = later[new[:_MOST_PAIRS]], earlier[new[:_MOST_PAIRS]]
        found = {
            "sample_id": matrix.samples[earlier],
            "other_id": matrix.samples[later + start],
            "correlation": correlations[later, earlier].astype(float),
        }
        pairs.append(pd.DataFrame(found))
    return pd.concat(pairs).sort_values("correlation", ascending=False, ignore_index=True)
