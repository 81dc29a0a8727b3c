"""The Vuong-Lo-Mendell-Rubin test of K classes against K - 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cohortkit.compute import Floats
from cohortkit.profiles._inference import Sums, invert


@dataclass(frozen=True)
class Vlmr:
    """The test of K classes against K - 1, with the mean and SD of its reference law."""

    statistic: float
    mean: float
    sd: float
    p_value: float
    adjusted_statistic: float
    adjusted_p_value: float


def vlmr_test(sums: Sums, extra_parameters: int, n: float, sandwich: bool) -> Vlmr | None:
    """`sums` is for the larger model and then the smaller. Mplus uses the sandwich; Vuong did not."""
    statistic, split = 2 * float(sums.log_likelihoods[0] - sums.log_likelihoods[1]), len(sums.information[0])
    blocks = np.zeros_like(sums.outer)
    for information, part, sign in zip(
        sums.information, (slice(split), slice(split, None)), (1, -1), strict=True
    ):
        inverse = invert(information)
        if inverse is None or statistic < 0:
            return None
        blocks[part, part] = sign * (inverse @ sums.outer[part, part] @ inverse if sandwich else inverse)
    weights = np.linalg.eigvals(blocks @ sums.outer).real.astype(float)
    adjusted = statistic / (1 + 1 / (extra_parameters * np.log(n)))
    mean, sd = float(weights.sum()), float(np.sqrt(2 * weights @ weights))
    return Vlmr(
        statistic,
        mean,
        sd,
        chi_square_sum_tail(weights, statistic),
        adjusted,
        chi_square_sum_tail(weights, adjusted),
    )


def chi_square_sum_tail(weights: Floats, threshold: float) -> float:
    """P(sum of weights times independent one-degree chi-squares > threshold), for a threshold >= 0.

    This inverts the moment generating function, as Imhof's integral does, but along a ray that leans
    to the right from the saddle point. There the integrand decays instead of oscillating.
    """
    if weights.max(initial=0.0) <= 0:
        return 0.0

    def log_integrand(s: NDArray[Any]) -> NDArray[Any]:
        # NumPy's complex logarithm is several times slower than its two parts.
        real, imaginary = 1 - 2 * np.outer(s.real, weights), -2 * np.outer(s.imag, weights)
        logs = 0.5 * np.log(real**2 + imaginary**2).sum(axis=1) + 1j * np.arctan2(imaginary, real).sum(axis=1)
        return np.asarray(-0.5 * logs - s * threshold - np.log(s))

    crossings = 1 / (2 * weights.max() * (1 + np.exp(np.linspace(-12, 20, 321))))
    saddle, step = crossings[np.argmin(log_integrand(crossings).real)], 0.08
    ray = saddle * np.exp(np.arange(-35, 40, step) + 1.25j)
    return float(np.clip(step / np.pi * np.sum(np.exp(log_integrand(saddle + ray)) * ray).imag, 0.0, 1.0))
