"""What only large runs use, made to run on small data."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.clock import _run
from cohortkit.clock._engine import path, ridge
from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.training import Training
from cohortkit.compute import workers
from tests.clock.helpers import as_matrix, toy, training_of


@pytest.mark.parametrize("screened", [False, True])
@pytest.mark.parametrize("bagged", [False, True])
def test_conjugate_gradients_give_the_decomposed_ridge(monkeypatch, screened, bagged):
    betas, ages = toy(probes=900, gaps=0.05)
    training = training_of(betas, ages)
    if screened:
        training = training.with_eligible(np.random.default_rng(0).random((5, 900)) < 0.7)
    expected = ridge.ridge(training, (False, True), bagged=bagged)
    monkeypatch.setattr(ridge, "_FEW_SAMPLES" if screened else "MANY_SAMPLES", 0)
    monkeypatch.setattr(ridge, "Spectrum", None)
    for found, twin in zip(ridge.ridge(training, (False, True), bagged=bagged), expected, strict=True):
        np.testing.assert_allclose(found.tuning.errors, twin.tuning.errors, atol=1e-3)
        np.testing.assert_allclose(found.out_of_fold, twin.out_of_fold, atol=2e-3)
        np.testing.assert_allclose(found.linear.importance, twin.linear.importance, atol=1e-4)
        assert found.linear.intercept == pytest.approx(twin.linear.intercept, abs=1e-3)


def test_conjugate_gradients_survive_copied_samples_and_a_constant_outcome(monkeypatch):
    betas, ages = toy(probes=900)
    betas[:, 1:20] = betas[:, :1]
    (expected,) = ridge.ridge(training_of(betas, ages))
    monkeypatch.setattr(ridge, "MANY_SAMPLES", 0)
    (found,) = ridge.ridge(training_of(betas, ages))
    np.testing.assert_allclose(found.out_of_fold, expected.out_of_fold, atol=0.01)
    (constant,) = ridge.ridge(training_of(betas, np.full(len(ages), 40.0)))
    np.testing.assert_allclose(constant.out_of_fold, 40)


def test_the_thinned_grid_finds_nearly_the_same_error(monkeypatch):
    training = training_of(*toy(n=200, probes=900))
    (fine,) = elastic_net(training)
    monkeypatch.setattr(path, "_MANY_CELLS", 0)
    (coarse,) = elastic_net(training)
    np.testing.assert_allclose(coarse.tuning.penalties[1:] / coarse.tuning.penalties[:-1], 0.8, atol=1e-3)
    assert coarse.tuning.errors.min() == pytest.approx(fine.tuning.errors.min(), rel=0.01)


def test_passes_over_a_store_go_to_a_cluster(client, tmp_path, monkeypatch):
    monkeypatch.setattr("cohortkit.clock._engine.training._BLOCK_CELLS", 1)
    monkeypatch.setattr("cohortkit.clock._engine.training._BLOCKS_PER_TASK", 1)
    betas, ages = toy(probes=900, gaps=0.05)
    store = ck.clock.import_matrix(as_matrix(betas), tmp_path / "store")

    def predictions():
        training = Training.of(store, ages, np.arange(len(ages)) % 4, memory=800_000)
        return [member.out_of_fold for member in elastic_net(training) + ridge.ridge(training)]

    with workers(scheduler=client.scheduler.address):
        there = predictions()
        assert min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 2
    np.testing.assert_allclose(there, predictions(), atol=1e-4)


def test_validation_goes_on_from_an_unvalidated_fit_but_not_from_other_folds(tmp_path, monkeypatch):
    cohort = ck.clock.simulate(60, 200, studies=1, strong=0.1)

    def fit(**options):
        return ck.fit_clock(cohort.betas, cohort.samples, model="ridge", jobs=1, **options).augment()

    expected = fit(folds=3)
    fit(validate=False, resume=tmp_path)
    monkeypatch.setattr(_run, "_train_final", None)
    fit(folds=2, resume=tmp_path)
    pd.testing.assert_frame_equal(fit(folds=3, resume=tmp_path), expected)
