"""What the estimator takes: the analysed rows as arrays, and the options."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np

from cohortkit.choices import QuantileCensoring, QuantileMethod, QuantileStatusModel
from cohortkit.compute import Bools, Floats, Ints
from cohortkit.errors import InputError, check_count

Horizon = Literal["auto"] | float | None

MOST_LEVELS = 99


@dataclass(frozen=True)
class Smooth:
    """The term alpha(u) x, where x is None in a plain smooth of u.

    A `centred` curve has mean zero, because the intercepts or an earlier term carry its level.
    `knots` is a number of interior knots, their positions, or None to have the number chosen.
    """

    label: str
    x: Floats | None
    u: Floats
    centred: bool = False
    knots: int | tuple[float, ...] | None = None


@dataclass(frozen=True)
class Cohort:
    """Each row stands for `count` people. `status` is NaN where blank, which only `eligible` rows can be."""

    y: Floats
    status: Floats
    count: Floats
    eligible: Bools
    linear: tuple[Floats, ...]
    names: tuple[str, ...]
    smooths: tuple[Smooth, ...] = ()
    stratum: Ints | None = None
    cluster: Ints | None = None

    @property
    def covariates(self) -> list[tuple[str, Floats]]:
        """The linear columns, then each smooth's x and u, with the name of its term."""
        named = list(zip(self.names, self.linear, strict=True))
        return named + [
            (s.label, values) for s in self.smooths for values in (s.x, s.u) if values is not None
        ]


@dataclass(frozen=True)
class Options:
    levels: int | tuple[float, ...] = 5
    method: QuantileMethod = "imputation"
    censoring: QuantileCensoring = "auto"
    horizon: Horizon = "auto"
    status_model: QuantileStatusModel = "auto"
    status_penalty: float = 0.5


def check_levels(levels: int | float | Sequence[float]) -> tuple[float, ...]:
    """The quantile levels in rising order, from their number or from themselves."""
    if isinstance(levels, Integral):
        count = int(levels)
        check_count("levels", count, 1, MOST_LEVELS)
        return tuple((k + 1) / (count + 1) for k in range(count))
    given = list(np.atleast_1d(np.asarray(levels, dtype=object)))
    if not given or not all(isinstance(level, Real) and 0 < float(level) < 1 for level in given):
        raise InputError(
            f"Quantile levels must lie strictly between 0 and 1, such as [0.25, 0.5], not {levels!r}."
        )
    if len(set(given)) < len(given) or len(given) > MOST_LEVELS:
        raise InputError(f"levels must be at most {MOST_LEVELS} distinct values.")
    return tuple(sorted(map(float, given)))
