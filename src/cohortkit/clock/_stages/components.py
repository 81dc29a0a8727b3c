"""Principal components and kernel principal components, from the samples' Gram matrix.

Components are found afresh in each inner fit. They are orthogonal there, so that the elastic net and ridge
on them have closed forms. A fit comes down to a weight for each sample, and an intercept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.linalg

from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.age_scale import to_log_linear, to_years
from cohortkit.clock._engine.members import Linear, Member, Tuning
from cohortkit.clock._engine.ridge import PENALTIES, gram, probe_products
from cohortkit.clock._engine.training import Training
from cohortkit.compute import Floats
from cohortkit.errors import InputError

Kernel = Literal["linear", "polynomial", "rbf"]
Shrinkage = Literal["elastic-net", "ridge"]

_NET_PENALTIES = np.geomspace(1, 1e-4, 100)
_PROBES_PER_PRODUCT = 2048


@dataclass(frozen=True)
class Components:
    """The eigenvectors of a centred kernel matrix, largest first, and that matrix's column means."""

    values: Floats
    vectors: Floats
    centre: Floats

    @classmethod
    def of(cls, similarity: Floats, count: int | None) -> "Components":
        centre = similarity.mean(axis=0)
        centred = similarity - centre
        centred -= centred.mean(axis=1, keepdims=True)
        n = len(centred)
        method = {"subset_by_index": (n - count, n - 1)} if count and 5 * count < n else {"driver": "evd"}
        values, vectors = scipy.linalg.eigh(centred.T, overwrite_a=True, check_finite=False, **method)
        kept = np.flatnonzero(values > 1e-6 * values.max(initial=0))[::-1][:count]
        return cls(values[kept], vectors[:, kept], centre)

    def duals(self, outcome: Floats, shrinkage: Shrinkage, penalties: Floats, alpha: float) -> Floats:
        """For each penalty, the weights a for which (kernel row - centre) @ a + mean outcome predicts."""
        along, penalty = (outcome - outcome.mean()) @ self.vectors, penalties[:, None]
        if shrinkage == "ridge":
            return np.asarray(along / (self.values + penalty) @ self.vectors.T)
        threshold = penalty * alpha * np.sqrt(len(outcome))
        shrunk = np.sign(along) * np.maximum(np.abs(along) - threshold, 0)
        shrunk /= 1 + penalty * (1 - alpha) / (outcome.std() or 1.0)
        return np.asarray(shrunk / self.values @ self.vectors.T)


@dataclass(frozen=True)
class _Model:
    """One learner at its best penalty, with a row of `duals` and an intercept for each inner fit."""

    name: str
    log_linear: bool
    out_of_fold: Floats
    tuning: Tuning
    duals: Floats
    intercepts: Floats


def component_members(
    training: Training,
    shrinkages: Sequence[Shrinkage],
    log_linear: Sequence[bool],
    count: int | None,
    alpha: float,
    bagged: bool,
) -> list[Member]:
    """A "PC clock" for each learner and age scale. It is linear in the probes, and is kept in that form."""
    models = _tune(training, "linear", shrinkages, log_linear, count, alpha)
    fits = slice(-1) if bagged else slice(-1, None)
    allowed = training.allowed[fits]
    probes, members = np.flatnonzero(allowed.any(axis=0)), []
    for model in models:
        products = probe_products(training, model.duals[fits])
        coefficients = (products * allowed / allowed.sum(axis=1, keepdims=True)).mean(axis=0)
        linear = Linear(probes, coefficients[probes], float(model.intercepts[fits].mean()), model.log_linear)
        members.append(Member(model.name, model.out_of_fold, linear, tuning=model.tuning))
    return members


def kernel_ages(
    training: Training, new: Matrix, kernel: Kernel, shrinkage: Shrinkage, count: int | None, alpha: float
) -> Floats:
    """Predict the samples of `new`, which has the training set's probes, from kernel components."""
    (model,) = _tune(training, kernel, [shrinkage], [False], count, alpha)
    probes, others = np.flatnonzero(training.allowed[-1]), training.on(new)
    products, own, theirs = np.zeros((new.shape[1], training.shape[1])), 0.0, 0.0
    for start in range(0, len(probes), _PROBES_PER_PRODUCT):
        z, other = (each.take(probes[start : start + _PROBES_PER_PRODUCT]) for each in (training, others))
        products += other.T @ z
        own, theirs = (
            own + np.square(z).sum(axis=0, dtype=float),
            theirs + np.square(other).sum(axis=0, dtype=float),
        )
    similarity = _similarity(kernel, products / len(probes), np.add.outer(theirs, own) / len(probes))
    return np.asarray(similarity @ model.duals[-1] + model.intercepts[-1])


def _similarity(kernel: Kernel, products: Floats, squares: Floats) -> Floats:
    """`products` and the summed `squares` of two samples' z-scores are means over probes."""
    if kernel == "rbf":
        return np.asarray(np.exp(-(squares - 2 * products) / 4))
    return products if kernel == "linear" else (1 + products) ** 2


def _tune(
    training: Training,
    kernel: Kernel,
    shrinkages: Sequence[Shrinkage],
    log_linear: Sequence[bool],
    count: int | None,
    alpha: float,
) -> list[_Model]:
    n, ages = training.shape[1], training.ages
    if (needed := 48 * n * n) > training.memory:
        raise InputError(f"Components of {n:,} samples need {needed / 1e9:.1f} GB. Raise memory.")
    outcomes = {flag: to_log_linear(ages) if flag else ages for flag in log_linear}
    grids = {
        (name, flag): PENALTIES if name == "ridge" else _NET_PENALTIES * outcomes[flag].std() / alpha
        for name in shrinkages
        for flag in log_linear
    }
    fits = len(training.masks)
    duals = {key: np.zeros((len(grid), fits, n)) for key, grid in grids.items()}
    intercepts = {key: np.zeros((len(grid), fits)) for key, grid in grids.items()}
    scores = {key: np.zeros((len(grid), n)) for key, grid in grids.items()}
    for fit, mask in enumerate(training.masks):
        if fit == 0 or training.eligible is not None:
            products = gram(training, np.flatnonzero(training.allowed[fit]))
            similarity = _similarity(kernel, products, np.add.outer(products.diagonal(), products.diagonal()))
            del products
        components = Components.of(similarity[np.ix_(mask, mask)], count)
        for key, grid in grids.items():
            outcome = outcomes[key[1]][mask]
            weights = components.duals(outcome, key[0], grid, alpha)
            duals[key][:, fit, mask], intercepts[key][:, fit] = (
                weights,
                outcome.mean() - weights @ components.centre,
            )
            scores[key][:, ~mask] = weights @ similarity[np.ix_(mask, ~mask)] + intercepts[key][:, fit, None]
    return [_best(*key, grids[key], scores[key], ages, duals[key], intercepts[key]) for key in grids]


def _best(
    name: str, log_linear: bool, grid: Floats, scores: Floats, ages: Floats, duals: Floats, intercepts: Floats
) -> _Model:
    years = to_years(scores) if log_linear else scores
    errors = np.abs(years - ages).mean(axis=1)
    at = int(errors.argmin())
    label = f"pca-{name}-log" if log_linear else f"pca-{name}"
    return _Model(label, log_linear, years[at], Tuning(grid, errors, at), duals[at], intercepts[at])
