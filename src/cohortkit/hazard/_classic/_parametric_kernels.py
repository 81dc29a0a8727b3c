"""Row likelihoods for log T = predictor + sigma W, in terms of z = (log t - predictor) / sigma."""

import math

import numpy as np

from cohortkit.compute import Floats, kernel

GUMBEL, NORMAL, LOGISTIC = 0, 1, 2

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROOT_HALF = math.sqrt(0.5)
_FAR_NORMAL_TAIL = 30.0


@kernel(fast=True)
def _tail(family: int, z: float) -> tuple[float, float, float]:
    """The cumulative hazard of W at z, its hazard, and the slope of the log hazard."""
    if family == GUMBEL:
        hazard = math.exp(z)
        return hazard, hazard, 1.0
    if family == LOGISTIC:
        small = math.exp(-abs(z))
        near = 1.0 / (1.0 + small)
        if z > 0:
            return z + math.log1p(small), near, small * near
        return math.log1p(small), small * near, near
    if z > _FAR_NORMAL_TAIL:
        excess = 1.0 / (z + 2.0 / (z + 3.0 / (z + 4.0 / (z + 5.0 / z))))
        return 0.5 * z * z + _LOG_ROOT_TWO_PI + math.log(z + excess), z + excess, excess
    small = 0.5 * math.erfc(abs(z) * _ROOT_HALF)
    hazard = math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI) / (small if z > 0 else 1.0 - small)
    return -math.log(small) if z > 0 else -math.log1p(-small), hazard, hazard - z


@kernel
def tails(family: int, z: Floats) -> Floats:
    """`_tail` for each value, as three rows."""
    answers = np.empty((3, len(z)))
    for i in range(len(z)):
        answers[0, i], answers[1, i], answers[2, i] = _tail(family, z[i])
    return answers


@kernel(fast=True)
def row_terms(
    family: int, low: Floats, high: Floats, weights: Floats, eta: Floats, alpha: float, terms: Floats
) -> None:
    """Each row's weighted log-likelihood and its derivatives, where z = alpha x log time - eta.

    `low` and `high` are the log ends. The six rows of `terms` are the value; the gradient in eta and alpha;
    and minus the second derivatives in (eta, eta), (eta, alpha) and (alpha, alpha).
    """
    log_alpha = math.log(alpha)
    for i in range(len(low)):
        y = low[i]
        cumulative = hazard = slope = 0.0
        if y > -np.inf:
            cumulative, hazard, slope = _tail(family, alpha * y - eta[i])
        else:
            y = 0.0
        value, by_eta, bend = -cumulative, hazard, hazard * slope
        if low[i] == high[i]:
            value += log_alpha + math.log(hazard)
            by_eta -= slope
            if family == LOGISTIC:
                bend *= 2.0
            elif family == NORMAL:
                bend = 1.0
        by_alpha, mixed, alpha_bend = -y * by_eta, -y * bend, y * y * bend
        if low[i] == high[i]:
            by_alpha += 1.0 / alpha
            alpha_bend += 1.0 / (alpha * alpha)
        elif high[i] < np.inf:
            top = high[i]
            top_cumulative, top_hazard, top_slope = _tail(family, alpha * top - eta[i])
            gap = top_cumulative - cumulative
            if gap < 40.0:
                chance = -math.expm1(-gap) if gap < 0.5 else 1.0 - math.exp(-gap)
                value += math.log(chance)
                pull = 1.0 / chance - 1.0
                # The derivatives of the gap, each already multiplied by the slope of log(1 - exp(-gap)).
                gap_eta, gap_alpha = pull * (hazard - top_hazard), pull * (top * top_hazard - y * hazard)
                lower, upper = pull * hazard * slope, pull * top_hazard * top_slope
                stiffness = 1.0 + 1.0 / pull if pull > 0.0 else 0.0
                by_eta += gap_eta
                by_alpha += gap_alpha
                bend += stiffness * gap_eta * gap_eta + lower - upper
                mixed += stiffness * gap_eta * gap_alpha - y * lower + top * upper
                alpha_bend += stiffness * gap_alpha * gap_alpha + y * y * lower - top * top * upper
        w = weights[i]
        terms[0, i], terms[1, i], terms[2, i] = w * value, w * by_eta, w * by_alpha
        terms[3, i], terms[4, i], terms[5, i] = w * bend, w * mixed, w * alpha_bend
