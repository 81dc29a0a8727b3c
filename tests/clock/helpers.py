"""Small builders that the clock's model tests share."""

import numpy as np

from cohortkit.clock._data import MemoryMatrix
from cohortkit.clock._engine.training import Training


def as_matrix(values):
    probes, samples = values.shape
    return MemoryMatrix(values, [f"cg{j:08}" for j in range(probes)], [f"s{i}" for i in range(samples)])


def toy(n=60, probes=300, seed=0, gaps=0.0):
    """Correlated betas, some of which follow age."""
    rng = np.random.default_rng(seed)
    ages = rng.uniform(1, 90, n)
    logits = rng.normal(size=(probes, 3)) @ rng.normal(0, 0.2, (3, n)) + rng.normal(0, 0.3, (probes, n))
    logits += rng.normal(0, 0.01, (probes, 1)) * (rng.random((probes, 1)) < 0.2) * (ages - 45)
    betas = (1 / (1 + np.exp(-logits - rng.normal(size=(probes, 1))))).astype(np.float32)
    betas[rng.random(betas.shape) < gaps] = np.nan
    return betas, ages


def training_of(betas, ages, folds=4, **options):
    return Training.of(as_matrix(betas), ages, np.arange(len(ages)) % folds, **options)


def z_scores(betas):
    filled = np.where(np.isnan(betas), np.nanmean(betas.astype(float), axis=1, keepdims=True), betas)
    return (filled - filled.mean(axis=1, keepdims=True)) / filled.std(axis=1, keepdims=True)
