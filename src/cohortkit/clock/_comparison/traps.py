"""The classic recipe's mistakes, each beside the sound way, on one simulated cohort.

A way gives two errors: the one that its own cross-validation claims, and the true one, on new samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from cohortkit.clock._comparison.pipelines import Pipeline
from cohortkit.clock._data import Matrix, MemoryMatrix
from cohortkit.clock._engine.folds import make_folds
from cohortkit.clock._engine.statistics import f_test, moments
from cohortkit.clock._engine.training import Training
from cohortkit.clock._simulate import SimulatedCohort, simulate
from cohortkit.clock._stages import networks
from cohortkit.clock._stages.fills import Baseline, Masked, Prefilled
from cohortkit.clock._stages.recipe import Recipe
from cohortkit.clock._stages.screens import Screen, screened
from cohortkit.compute import Bools, Floats, stream
from cohortkit.text import Text

Method = Callable[[Training, Matrix], Floats]

_FOLDS = 5
_TOP = 100
_BLOCKS, _COMPONENTS = 10, 10


@dataclass(frozen=True)
class Trial:
    """A cohort to train on, and new samples from the same population."""

    matrix: Matrix
    ages: Floats
    new: Matrix
    new_ages: Floats
    seed: int

    def errors(self, method: Method, *, shuffled_folds: bool = True) -> tuple[float, float]:
        n = len(self.ages)
        folds = (
            make_folds(self.ages, _FOLDS, stream(self.seed)) if shuffled_folds else np.arange(n) * _FOLDS // n
        )
        predicted = np.empty(n)
        for fold in range(_FOLDS):
            held = folds == fold
            predicted[held] = method(self.training(~held), self.matrix.select(samples=np.flatnonzero(held)))
        truth = method(self.training(np.ones(n, bool)), self.new)
        return float(np.abs(predicted - self.ages).mean()), float(np.abs(truth - self.new_ages).mean())

    def training(self, used: Bools) -> Training:
        ages = self.ages[used]
        folds = make_folds(ages, _FOLDS, stream(self.seed, 1))
        return Training.of(self.matrix.select(samples=np.flatnonzero(used)), ages, folds, seed=self.seed)

    def screened_first(self, screen: Screen) -> "Trial":
        """The probes that a screen of all samples picks, before any is held out."""
        probes = np.flatnonzero(
            screened(self.training(np.ones(len(self.ages), bool)), screen, _TOP, None)[-1]
        )
        return replace(self, matrix=self.matrix.select(probes), new=self.new.select(probes))

    def sorted_by_age(self) -> "Trial":
        order = np.argsort(self.ages, kind="stable")
        return replace(self, matrix=self.matrix.select(samples=order), ages=self.ages[order])

    def with_gaps(self, baseline: Baseline | None = None) -> "Trial":
        pair: list[Matrix] = [
            Masked(each, 0.1, self.seed + at) for at, each in enumerate((self.matrix, self.new))
        ]
        matrix, new = (Prefilled(each, baseline) if baseline else each for each in pair)
        return replace(self, matrix=_in_memory(matrix), new=_in_memory(new))


TRAPS = {
    "selection": Text("Probes selected before cross-validation"),
    "selection-shuffled": Text("The same, with ages shuffled"),
    "f-test": Text("F-test keeps p above the threshold"),
    "signed": Text("Keeps r > 0.3, with its sign"),
    "interpolation": Text("Gaps interpolated in file order"),
    "interpolation-sorted": Text("The same, in a file sorted by age"),
    "zero": Text("Gaps filled with 0"),
    "block-pca": Text("PCA by block, refitted on test data"),
    "variance": Text("Variance filter sees test data"),
    "unshuffled": Text("Unshuffled folds of a sorted file"),
    "training-loss": Text("Network chosen by training loss"),
}


def run_traps(size: tuple[int, int], seed: int) -> dict[str, tuple[float, ...]]:
    """By trap: the classic way's claimed and true MAE, then the sound way's."""
    cohort = simulate(*size, strong=0.01, seed=seed)
    trial = Trial(*_arrays(cohort), *_arrays(cohort.new_samples(500)), seed)
    rng, ordered = stream(seed, 2), trial.sorted_by_age()
    shuffled = replace(trial, ages=rng.permutation(trial.ages), new_ages=rng.permutation(trial.new_ages))
    ridge, best_probes = _ridge(), _ridge(screen="pearson", top=_TOP)
    sound, with_means = trial.errors(best_probes), trial.with_gaps().errors(best_probes)
    found: dict[str, tuple[float, ...]] = {
        "selection": trial.screened_first("pearson").errors(ridge) + sound,
        "selection-shuffled": shuffled.screened_first("pearson").errors(ridge) + shuffled.errors(best_probes),
        "f-test": trial.errors(_insignificant_probes) + trial.errors(_ridge(screen="f-test", threshold=0.05)),
        "signed": trial.errors(_rising_probes) + trial.errors(_ridge(screen="pearson", threshold=0.3)),
        "interpolation": trial.with_gaps("interpolate").errors(best_probes) + with_means,
        "interpolation-sorted": ordered.with_gaps("interpolate").errors(best_probes) + with_means,
        "zero": trial.with_gaps("zero").errors(best_probes) + with_means,
        "block-pca": trial.errors(_block_pca)
        + trial.errors(_ridge(pca=True, components=_BLOCKS * _COMPONENTS)),
        "variance": trial.screened_first("variance").errors(ridge)
        + trial.errors(_ridge(screen="variance", top=_TOP)),
        "unshuffled": ordered.errors(best_probes, shuffled_folds=False) + sound,
    }
    if find_spec("optax"):
        found["training-loss"] = trial.errors(_network(0)) + trial.errors(_network(networks.VALIDATION_SHARE))
    return found


def _arrays(cohort: SimulatedCohort) -> tuple[Matrix, Floats]:
    betas = cohort.betas
    return MemoryMatrix(betas.to_numpy(), betas.index, betas.columns), cohort.samples["age"].to_numpy()


def _in_memory(matrix: Matrix) -> Matrix:
    return MemoryMatrix(matrix.read(0, len(matrix.probes)), matrix.probes, matrix.samples)


def _ridge(**stages: Any) -> Method:
    return Pipeline(Recipe("ridge", **stages)).ages


def _ridge_on(training: Training, new: Matrix, eligible: Bools) -> Floats:
    eligible[~eligible.any(axis=1), 0] = True
    return _ridge()(training.with_eligible(eligible), new)


def _insignificant_probes(training: Training, new: Matrix) -> Floats:
    return _ridge_on(training, new, f_test(moments(training).f_statistic, training) > 0.05)


def _rising_probes(training: Training, new: Matrix) -> Floats:
    return _ridge_on(training, new, moments(training).correlation > 0.3)


def _block_pca(training: Training, new: Matrix) -> Floats:
    def components(matrix: Matrix) -> Matrix:
        values, scores = matrix.read(0, len(matrix.probes)), []
        for block in np.array_split(values - values.mean(axis=1, keepdims=True), _BLOCKS):
            axes = np.linalg.svd(block, full_matrices=False)[0][:, :_COMPONENTS]
            # The usual convention on signs, without which the mistake would be worse still.
            scores.append((axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(_COMPONENTS)])).T @ block)
        origin = replace(matrix.origin, is_beta=False)
        return MemoryMatrix(
            np.vstack(scores), np.arange(_BLOCKS * _COMPONENTS).astype(str), matrix.samples, origin
        )

    return _ridge()(Training.of(components(training.matrix), training.ages, training.folds), components(new))


def _network(validation_share: float) -> Method:
    def ages(training: Training, new: Matrix) -> Floats:
        probes = np.flatnonzero(screened(training, "pearson", _TOP, None)[-1])
        x, other = (each.take(probes).T for each in (training, training.on(new)))
        layers = networks.fit_mlp(x, training.ages, (64, 16), 100, training.seed, False, validation_share)
        return np.asarray(networks.forward(layers, other)[:, 0])

    return ages
