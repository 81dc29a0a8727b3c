"""Every inner fit's means, variances and correlations with age, from one pass over the probes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from cohortkit.clock._data import Block
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Bools, Floats

# A probe that keeps less of its variance than this within a fit is constant there, to float32 precision.
_VANISHED = 1e-3


@dataclass(frozen=True)
class Moments:
    """One row per row of `Training.masks`, one column per probe. Constant probes score 0."""

    variance: Floats
    correlation: Floats
    counts: Floats

    @property
    def f_statistic(self) -> Floats:
        explained = self.correlation**2
        return np.asarray(explained * (self.counts - 2) / np.maximum(1 - explained, 1e-15))


def moments(training: Training) -> Moments:
    """Variances (divisor n, on the beta scale) and Pearson correlations with age."""
    masks = training.masks
    counts = masks.sum(axis=1, keepdims=True)
    ages = masks * (training.ages - masks @ training.ages[:, None] / counts)
    spread = np.sqrt((ages**2).sum(axis=1, keepdims=True) / counts)
    weights = np.vstack([masks / counts, ages / counts / np.where(spread > 0, spread, 1)])
    variance, covariance = training.sweep(_moments, (weights.astype(np.float32), len(masks)))
    correlation = np.clip(covariance * _inverse_root(variance), -1, 1)
    return Moments(variance * training.scales**2, correlation.astype(float), counts.astype(float))


def f_test(statistics: Floats, training: Training) -> Floats:
    """The p-values of F statistics that have a row for each inner fit."""
    return np.asarray(fdtrc(1, training.masks.sum(axis=1, keepdims=True) - 2, statistics))


def inverse_scales(training: Training, masks: Bools) -> Block:
    """One over the standard deviation of each z-score within each mask; 0 where it is constant."""
    weights = masks / masks.sum(axis=1, keepdims=True)
    variance, _ = training.sweep(_moments, (weights.astype(np.float32), len(masks)))
    return _inverse_root(variance)


def _inverse_root(variance: Block) -> Block:
    return np.asarray(
        np.divide(1, np.sqrt(variance), out=np.zeros_like(variance), where=variance > _VANISHED)
    )


def _moments(shared: tuple[Block, int], z: Block, _: object) -> tuple[Block, Block]:
    weights, fits = shared
    sums = (z @ weights.T).T
    squares = (np.square(z) @ weights[:fits].T).T
    variance = np.maximum(squares - sums[:fits] ** 2, 0)
    return np.ascontiguousarray(variance), np.ascontiguousarray(sums[fits:])
