"""Bootstrap draws, as the weight that each row takes in a draw."""

import numpy as np

from cohortkit.compute._arrays import Floats, Ints


def bootstrap_weights(
    generator: np.random.Generator, weights: Floats, clusters: Ints | None = None
) -> Floats:
    """Resample people, or whole clusters (coded 0, 1, ...), with replacement.

    A row of frequency weight w stands for w people, each of whom is drawn separately.
    """
    if clusters is not None:
        return weights * _counts(generator, int(clusters.max()) + 1)[clusters]
    if (weights == 1.0).all():
        return _counts(generator, len(weights))
    total = weights.sum()
    people = max(round(total), 1)
    counts: Floats = generator.multinomial(people, weights / total) * (total / people)
    return counts


def _counts(generator: np.random.Generator, size: int) -> Floats:
    return np.bincount(generator.integers(size, size=size), minlength=size).astype(float)
