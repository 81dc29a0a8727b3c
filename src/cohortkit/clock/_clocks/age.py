"""A clock: trained on one set of samples, with its interval and its idea of a familiar sample."""

from dataclasses import dataclass, replace

import numpy as np

from cohortkit.clock._clocks.ensemble import Ensemble, assemble, read, with_core
from cohortkit.clock._clocks.familiarity import Summary, Thresholds, out_of_fold_scores
from cohortkit.clock._clocks.intervals import Interval, Line
from cohortkit.clock._data import Matrix
from cohortkit.clock._engine.members import Blend, Member, Nonlinear
from cohortkit.clock._engine.training import DEFAULT_MEMORY, Training
from cohortkit.clock._stages.learners import predict
from cohortkit.clock._stages.recipe import Recipe, combine, fill_rule, learn, restrict
from cohortkit.compute import Bools, Floats, Ints

TOO_FEW_PROBES = "too few probes"
NO_REFERENCE = "gap without a reference value"
UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Clock:
    """Everything needed to turn betas into ages.

    Attributes
    ----------
    second_level
        A learner of the predictors' ages, used in place of the ensemble's weights.
    thresholds, interval
        None for a coefficient table, which comes without training data.
    expected
        The predicted age of a typical control, by true age; acceleration is measured from it.
    recalibration
        From the ensemble's age to the age reported, for one study.
    needs_every_probe
        True for a table without reference values, where a gap cannot be filled.
    """

    ensemble: Ensemble
    second_level: Nonlinear | None = None
    thresholds: Thresholds | None = None
    interval: Interval | None = None
    expected: Line | None = None
    recalibration: Line | None = None
    needs_every_probe: bool = False


@dataclass(frozen=True)
class Ages:
    """A clock's verdict on each sample, before any age or interval is withheld."""

    predicted: Floats
    half_width: Floats
    distance: Floats
    reason: np.ndarray
    probes_observed: Floats
    weight_observed: Floats

    @property
    def enough_probes(self) -> Bools:
        return np.asarray(~np.isin(self.reason, [TOO_FEW_PROBES, NO_REFERENCE]))


@dataclass(frozen=True)
class Trained:
    """A clock, with what its own training samples looked like from the other inner folds."""

    clock: Clock
    members: tuple[Member, ...]
    blend: Blend
    familiarity: Floats


def prepare(
    matrix: Matrix, ages: Floats, folds: Ints, recipe: Recipe, *, memory: int = DEFAULT_MEMORY, seed: int = 0
) -> Training:
    """Measure and fill the probes of a matrix that holds training samples only."""
    return Training.of(
        matrix, ages, folds, fill=fill_rule(recipe), max_missing=recipe.max_missing, memory=memory, seed=seed
    )


def train_clock(training: Training, recipe: Recipe, confidence: float = 0.9, scaled: bool = False) -> Trained:
    """Run the recipe. The interval comes from the inner folds' errors."""
    members = learn(restrict(training, recipe), recipe)
    return finish_clock(training, recipe, members, combine(members, training, recipe), confidence, scaled)


def finish_clock(
    training: Training, recipe: Recipe, members: list[Member], blend: Blend, confidence: float, scaled: bool
) -> Trained:
    """Make a clock of fitted members."""
    kept = np.flatnonzero((blend.weights > 0) | (blend.second_level is not None))
    predictors = [members[position].predictor for position in kept]
    plain = fill_rule(recipe) is not None
    ensemble, probes = assemble(training, predictors, blend.weights[kept], plain_fill=plain)
    sparse = all(members[position].name.startswith("elastic-net") for position in kept)
    ensemble = with_core(ensemble, training, probes, sparse=sparse and not plain)
    betas, weights = training.matrix.take(probes[ensemble.core]), ensemble.importance[ensemble.core]
    familiarity = out_of_fold_scores(betas, weights, training.folds, training.memory)
    clock = Clock(
        replace(ensemble, summary=Summary.of(betas, weights)),
        blend.second_level,
        Thresholds.of(familiarity, blend.out_of_fold),
        Interval.of(blend.out_of_fold, training.ages, confidence, "inner", scaled=scaled),
    )
    return Trained(clock, tuple(members), blend, familiarity)


def member_ages(ensemble: Ensemble, outputs: Floats) -> Floats:
    """Each predictor's output in years."""
    linear = [predictor.years(score) for predictor, score in zip(ensemble.linear, outputs, strict=False)]
    return np.vstack([*linear, *outputs[len(linear) :]])


def apply_clock(clock: Clock, matrix: Matrix, confidence: float = 0.9) -> Ages:
    """Predict each sample's age, and judge whether it is like the training data."""
    reading = read(clock.ensemble, matrix)
    years = member_ages(clock.ensemble, reading.outputs)
    if clock.second_level is None:
        predicted = clock.ensemble.weights @ years
    else:
        predicted = predict(clock.second_level, years.astype(np.float32))
    if clock.thresholds is None or reading.familiarity is None:
        distance, reason = np.full(len(predicted), np.nan), np.full(len(predicted), UNCHECKED)
    else:
        distance, reason = clock.thresholds.judge(reading.familiarity, predicted)
    if clock.needs_every_probe:
        reason = np.where(reading.probes_observed < 1, NO_REFERENCE, reason)
    if clock.recalibration is not None:
        predicted = clock.recalibration.at(predicted)
    return Ages(
        predicted,
        clock.interval.half_width(predicted, confidence)
        if clock.interval
        else np.full(len(predicted), np.nan),
        distance,
        np.where(reading.enough, reason, TOO_FEW_PROBES),
        reading.probes_observed,
        reading.weight_observed,
    )
