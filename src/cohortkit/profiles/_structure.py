"""The six variance and covariance structures, and the parameters of a mixture."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from cohortkit.choices import ProfileCovariances, ProfileVariances
from cohortkit.compute import Floats, Ints

VARIANCES, COVARIANCES = get_args(ProfileVariances), get_args(ProfileCovariances)


@dataclass(frozen=True)
class Structure:
    """Which parts of the within-class covariance matrix the classes share."""

    variances: str
    covariances: str

    @property
    def number(self) -> int:
        """The model's number in tidyLPA."""
        return 1 + VARIANCES.index(self.variances) + 2 * COVARIANCES.index(self.covariances)

    @property
    def full(self) -> bool:
        return self.covariances != "zero"

    @property
    def pooled(self) -> bool:
        return "varying" not in (self.variances, self.covariances)

    def entries(self, continuous: int) -> Ints:
        """Row and column of each free entry of a covariance matrix: variances, then covariances."""
        pairs = [(j, j) for j in range(continuous)]
        if self.full:
            pairs += [(a, b) for a in range(continuous) for b in range(a + 1, continuous)]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    def shared_entries(self, continuous: int) -> list[bool]:
        """For each of `entries`, whether all classes have the same value."""
        return [
            (self.variances if a == b else self.covariances) == "equal" for a, b in self.entries(continuous)
        ]

    def count_parameters(self, classes: int, continuous: int, levels: list[int]) -> int:
        spread = sum(1 if shared else classes for shared in self.shared_entries(continuous))
        return classes - 1 + classes * (continuous + sum(levels) - len(levels)) + spread


@dataclass(frozen=True)
class Mixture:
    """A class on each row; continuous indicators are on the standardised scale."""

    proportions: Floats
    means: Floats
    spreads: Floats  # the entries of the covariance matrix that `Structure.entries` lists
    probabilities: Floats  # of every category of every item, side by side

    @property
    def classes(self) -> int:
        return len(self.proportions)

    @property
    def variances(self) -> Floats:
        return self.spreads[:, : self.means.shape[1]]

    def covariance_matrices(self, structure: Structure) -> Floats:
        continuous = self.means.shape[1]
        first, second = structure.entries(continuous).T
        matrices = np.zeros((self.classes, continuous, continuous))
        matrices[:, first, second] = matrices[:, second, first] = self.spreads
        return matrices

    def packed(self) -> Floats:
        """The table that the kernels work on."""
        return np.ascontiguousarray(
            np.column_stack([self.proportions, self.means, self.probabilities, self.spreads])
        )

    @staticmethod
    def unpack(theta: Floats, continuous: int, categories: int) -> "Mixture":
        """The inverse of `packed`, with the largest class first."""
        theta = theta[np.argsort(-theta[:, 0], kind="stable")]
        _, means, probabilities, spreads = np.split(theta, np.cumsum([1, continuous, categories]), axis=1)
        return Mixture(theta[:, 0], means, spreads, probabilities)
