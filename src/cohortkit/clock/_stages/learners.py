"""Trees and networks as members of a clock: on each fit's own probes and samples, and saved as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from cohortkit.clock._data import Block
from cohortkit.clock._engine.members import Member, Nonlinear
from cohortkit.clock._engine.statistics import moments
from cohortkit.clock._engine.training import Training
from cohortkit.clock._stages import networks
from cohortkit.clock._stages.screens import best
from cohortkit.clock._stages.trees import Arrays, apply_trees, fit_trees
from cohortkit.compute import Bools, Floats, Ints, parallel_map
from cohortkit.errors import InputError

#: How many probes a learner gets when no screen has chosen them, and at most.
USUAL_PROBES, MOST_PROBES = 1000, 10_000


@dataclass(frozen=True)
class Learner:
    """A learner by name, with its settings. With `components`, it works on principal components."""

    name: str
    trees: int = 300
    hidden: tuple[int, ...] = (500, 100)
    epochs: int = 200
    components: int | None = None

    def fit(self, z: Block, outcome: Floats, probes: Ints, seed: int, *, classify: bool = False) -> Nonlinear:
        """Learn from `z`, which has the given probes in rows."""
        arrays = self._input_map(z)
        x = _inputs(arrays, z)
        if self.name == "catboost":
            trees, shares = fit_trees(x, outcome, self.trees, seed, classify)
            kind, arrays = "trees", arrays | trees
            effects = np.sqrt(shares) * outcome.std() * np.sign((outcome - outcome.mean()) @ x)
        else:
            layers = self._layers(x, outcome, seed, classify)
            kind, effects = "network", networks.mean_slopes(layers, x)
            for depth, (weights, bias) in enumerate(layers):
                arrays |= {f"weights{depth}": weights, f"bias{depth}": bias}
        importance = (arrays["axes"] @ effects if "axes" in arrays else effects) / arrays["spread"]
        return Nonlinear(kind, probes, importance, arrays | {"logistic": np.array(classify)})

    def _input_map(self, z: Block) -> Arrays:
        spread = z.std(axis=1, dtype=float)
        arrays = {"centre": z.mean(axis=1, dtype=float), "spread": np.where(spread > 1e-6, spread, 1)}
        if self.components is not None:
            _, singular, axes = np.linalg.svd(_inputs(arrays, z), full_matrices=False)
            # One common scale: whitening would blow the last components' noise up to the size of the first.
            kept = singular[: self.components]
            arrays["axes"] = axes[: self.components].T * np.sqrt(z.shape[1] / max(np.mean(kept**2), 1e-12))
        return arrays

    def _layers(self, x: Block, outcome: Floats, seed: int, classify: bool) -> networks.Layers:
        if self.name == "ridge":
            return networks.with_ridge_output([], x, outcome)
        if self.name == "autoencoder":
            return networks.with_ridge_output(
                networks.fit_encoder(x, self.hidden, self.epochs, seed), x, outcome
            )
        layers = networks.fit_mlp(x, outcome, self.hidden, self.epochs, seed, classify)
        return networks.with_ridge_output(layers[:-1], x, outcome) if self.name == "mlp-ridge" else layers


def predict(predictor: Nonlinear, z: Block) -> Floats:
    """Years, or a probability, for each column of `z`."""
    arrays = predictor.arrays
    if predictor.kind == "mean":
        return np.asarray(np.mean([predict(part, z[part.probes]) for part in _parts(predictor)], axis=0))
    if predictor.kind == "trees":
        score = apply_trees(arrays, _inputs(arrays, z))
    elif predictor.kind == "network":
        depths = range(sum(name.startswith("weights") for name in arrays))
        layers = [(arrays[f"weights{depth}"], arrays[f"bias{depth}"]) for depth in depths]
        score = networks.forward(layers, _inputs(arrays, z).astype(float))[:, 0]
    else:
        raise InputError(f"This model holds a learner of an unknown kind, {predictor.kind!r}.")
    return np.asarray(expit(score) if arrays["logistic"] else score)


def fit_each_fold(training: Training, learner: Learner, label: str) -> list[Nonlinear]:
    """The learner's fit to each row of the training set's masks."""
    shared = training, learner, _inputs_allowed(training)
    at_once = max(
        1, training.memory // (50 * min(MOST_PROBES, training.shape[0]) * (training.shape[1] + 1000))
    )
    return parallel_map(_fit_fold, range(len(training.masks)), shared, label=label, at_once=at_once)


def member(training: Training, learner: Learner, bagged: bool) -> Member:
    """With `bagged`, the member is the mean of its fold models rather than a refit to all samples."""
    *folds, whole = fit_each_fold(training, learner, learner.name)
    out_of_fold = np.full(len(training.ages), np.nan)
    for mask, predictor in zip(training.masks, folds, strict=False):
        out_of_fold[~mask] = predict(predictor, training.take(predictor.probes)[:, ~mask])
    return Member(learner.name, out_of_fold, nonlinear=_mean(folds) if bagged else whole)


def voter(training: Training, outcome: Floats, learner: Learner) -> Nonlinear:
    """A classifier on the probes that differ most between cases and controls. NaN outcomes are left out."""
    known = ~np.isnan(outcome)
    # Holding out the unlabelled samples as fold 0 makes the first fit the one to the labelled.
    labelled = replace(training, ages=np.nan_to_num(outcome), folds=np.where(known, -1, 0), eligible=None)
    probes = np.flatnonzero(_inputs_allowed(labelled)[0])
    return learner.fit(training.take(probes)[:, known], outcome[known], probes, training.seed, classify=True)


def _inputs(arrays: Arrays, z: Block) -> Block:
    x = (z.T - arrays["centre"]) / arrays["spread"]
    return np.ascontiguousarray(x @ arrays["axes"] if "axes" in arrays else x, dtype=np.float32)


def _inputs_allowed(training: Training) -> Bools:
    """What the screens chose or, where that is too much, the probes most correlated with the outcome."""
    most = USUAL_PROBES if training.eligible is None else MOST_PROBES
    if training.allowed.sum(axis=1).max() <= most:
        return training.allowed
    return best(np.abs(moments(training).correlation), training.allowed, most)


def _fit_fold(shared: tuple[Training, Learner, Bools], fit: int) -> Nonlinear:
    training, learner, allowed = shared
    probes, mask = np.flatnonzero(allowed[fit]), training.masks[fit]
    # The fit to all samples keeps its seed however many folds come before it.
    seed = training.seed + (fit + 1) % len(training.masks)
    return learner.fit(training.take(probes)[:, mask], training.ages[mask], probes, seed)


def _mean(parts: Sequence[Nonlinear]) -> Nonlinear:
    probes = np.unique(np.concatenate([part.probes for part in parts]))
    importance, arrays = np.zeros(len(probes)), {"kinds": np.array([part.kind for part in parts])}
    for number, part in enumerate(parts):
        rows = np.searchsorted(probes, part.probes)
        importance[rows] += part.importance / len(parts)
        arrays |= {f"{number}/{name}": array for name, array in (part.arrays | {"rows": rows}).items()}
    return Nonlinear("mean", probes, importance, arrays)


def _parts(mean: Nonlinear) -> list[Nonlinear]:
    parts = []
    for number, kind in enumerate(mean.arrays["kinds"].tolist()):
        prefix = f"{number}/"
        own = {
            name.removeprefix(prefix): array for name, array in mean.arrays.items() if name.startswith(prefix)
        }
        parts.append(Nonlinear(kind, own["rows"], mean.importance[own["rows"]], own))
    return parts
