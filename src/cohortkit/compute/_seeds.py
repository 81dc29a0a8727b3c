"""Random streams that belong to tasks, so that results do not depend on who runs them."""

from numbers import Integral

import numpy as np

from cohortkit.errors import InputError

Seed = int | np.random.Generator


def root_seed(seed: Seed) -> int:
    """The integer from which a run's streams derive, and which its settings record."""
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**53))
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be an integer or a NumPy generator, not {seed!r}.")
    return int(seed)


def stream(root: int, *key: int) -> np.random.Generator:
    """The independent generator of the task that `key` names."""
    return np.random.default_rng(np.random.SeedSequence(root % 2**128, spawn_key=key))
