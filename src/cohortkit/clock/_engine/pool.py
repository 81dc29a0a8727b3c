"""The probes that some elastic-net fit is working on, held in memory with their cross-products."""

import numpy as np

from cohortkit.clock._engine.training import Training
from cohortkit.compute import Ints

_PROBES_PER_READ = 1024


class Pool:
    """Rows of z-scores in numbered slots. A probe keeps its slot until the room is needed."""

    def __init__(self, training: Training, *, with_gram: bool) -> None:
        probes, n = training.shape
        cells = (0.45 if with_gram else 0.3) * training.memory / 4
        room = (np.sqrt(n * n + 4 * cells) - n) / 2 if with_gram else cells / n
        self.capacity = min(probes, int(room))
        self.rows = np.empty((self.capacity, n), np.float32)
        self.gram = np.empty((self.capacity,) * 2 if with_gram else (0, 0), np.float32)
        self.slots = np.full(probes, -1)
        self._tenants = np.empty(0, np.int64)
        self._training = training

    def hold(self, probes: Ints) -> None:
        """Make sure that each of `probes`, at most `capacity` of them, has a slot."""
        entering = probes[self.slots[probes] < 0]
        vacated = np.flatnonzero(~np.isin(self._tenants, probes))[: len(entering)]
        self.slots[self._tenants[vacated]] = -1
        known = len(self._tenants)
        self._tenants = np.concatenate([self._tenants, entering[len(vacated) :]])
        slots = np.concatenate([vacated, np.arange(known, len(self._tenants))])
        self._tenants[slots], self.slots[entering] = entering, slots
        for start in range(0, len(slots), _PROBES_PER_READ):
            part = slots[start : start + _PROBES_PER_READ]
            known = max(known, part[-1] + 1)
            self._load(part, known)

    def _load(self, slots: Ints, known: int) -> None:
        self.rows[slots] = rows = self._training.take(self._tenants[slots])
        if self.gram.size:
            products = self.rows[:known] @ rows.T
            self.gram[:known, slots] = products
            self.gram[slots, :known] = products.T
