"""The elastic net, ridge and their parts, against optimality conditions and slow twins."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.feature_selection import f_regression
from sklearn.utils.estimator_checks import check_estimator

import cohortkit as ck
from cohortkit.clock._engine import path as _path
from cohortkit.clock._engine import ridge as _ridge
from cohortkit.clock._engine import training as _training
from cohortkit.clock._engine.age_scale import to_log_linear, to_years
from cohortkit.clock._engine.binomial import binomial_paths
from cohortkit.clock._engine.elastic_net import elastic_net
from cohortkit.clock._engine.folds import make_folds
from cohortkit.clock._engine.path import Search
from cohortkit.clock._engine.statistics import f_test, moments
from cohortkit.clock._stages.stacking import simplex_weights
from tests.clock.helpers import toy, training_of, z_scores


def assert_optimal(z, residuals, probes, coefficients, l1, l2):
    """The conditions that define the elastic net's solution, on probes standardised within the fit."""
    scales = z.std(axis=1)
    b = np.zeros(len(z))
    b[probes] = coefficients * scales[probes]
    gradient = z @ residuals / len(residuals) / scales - l2 * b
    assert abs(residuals.mean()) < 1e-4
    assert np.abs(gradient).max() <= 1.002 * l1
    np.testing.assert_allclose(gradient[probes], l1 * np.sign(coefficients), rtol=2e-3)


@pytest.mark.parametrize(("spare", "gaps", "alpha"), [(400, 0, 0.5), (2, 0.1, 0.5), (5, 0, 1.0)])
def test_every_fold_is_optimal_however_small_the_working_set(monkeypatch, spare, gaps, alpha):
    monkeypatch.setattr(_path, "_SPARE", spare)
    betas, ages = toy(probes=900, gaps=gaps)
    training, z = training_of(betas, ages, max_missing=0.5), z_scores(betas)
    for member in elastic_net(training, (False, True), search=Search(alpha, tolerance=1e-13)):
        outcome = to_log_linear(ages) if member.linear.log_linear else ages
        penalty = member.tuning.penalties[member.tuning.best]
        for mask, model in zip(training.masks, [*member.fold_linears, member.linear], strict=True):
            scores = model.intercept + model.coefficients @ z[model.probes]
            l2 = penalty * (1 - alpha) / outcome[mask].std()
            assert_optimal(
                z[:, mask], (outcome - scores)[mask], model.probes, model.coefficients, penalty * alpha, l2
            )
            np.testing.assert_allclose(member.out_of_fold[~mask], model.years(scores)[~mask], atol=1e-3)


def test_binomial_fits_are_optimal_with_unlabelled_samples_and_free_covariates():
    betas, ages = toy(n=120, probes=700)
    rng, z = np.random.default_rng(1), z_scores(betas)
    covariate = rng.normal(size=(1, 120))
    outcome = (rng.random(120) < expit(2 * z[0] - 2 * z[1] + covariate[0])).astype(float)
    outcome[::7] = np.nan
    (path,) = binomial_paths(training_of(betas, ages), outcome[None], Search(tolerance=1e-13), covariate)
    assert path.best > 0
    for fit in path.fits:
        best, mask, half = fit.accepted[path.best], fit.mask, path.penalties[path.best] / 2
        assert not mask[::7].any()
        residuals = outcome - expit(
            best.intercept + best.coefficients @ z[best.probes] + best.free @ covariate
        )
        assert_optimal(z[:, mask], residuals[mask], best.probes, best.coefficients, half, half)
        assert abs(covariate[0, mask] @ residuals[mask]) < 1e-3


def slow_ridge(z, outcome, mask, penalty):
    centre = z[:, mask].mean(axis=1)
    x = z[:, mask] - centre[:, None]
    b = np.linalg.solve(x @ x.T + len(z) * penalty * np.eye(len(z)), x @ outcome[mask])
    return b, outcome[mask].mean() - b @ centre


@pytest.mark.parametrize(("probes", "roomy"), [(12, 1), (38, 1), (200, 1), (200, 10**9)])
@pytest.mark.parametrize("screened", [False, True])
def test_ridge_equals_refitting_without_each_fold(monkeypatch, probes, roomy, screened):
    monkeypatch.setattr(_ridge, "_ROOMY", roomy)
    monkeypatch.setattr(_ridge, "_PANEL", 16)
    monkeypatch.setattr(_ridge, "_PROBES_PER_TASK", 64)
    betas, ages = toy(probes=probes, gaps=0.05)
    training, z = training_of(betas, ages), z_scores(betas)
    eligible = np.random.default_rng(0).random((5, probes)) < (0.7 if screened else 2)
    (member,) = _ridge.ridge(training.with_eligible(eligible) if screened else training)
    penalty = member.tuning.penalties[member.tuning.best]
    for mask, allowed in zip(training.masks, eligible, strict=True):
        b, intercept = slow_ridge(z[allowed], ages, mask, penalty)
        np.testing.assert_allclose(member.out_of_fold[~mask], (intercept + b @ z[allowed])[~mask], atol=2e-3)
    np.testing.assert_allclose(member.linear.coefficients, b, atol=1e-4)


def test_bagged_ridge_is_the_mean_of_the_fold_models():
    betas, ages = toy(probes=100)
    training = training_of(betas, ages)
    (member,) = _ridge.ridge(training, bagged=True, penalties=np.array([0.3]))
    slopes, intercepts = zip(
        *(slow_ridge(z_scores(betas), ages, mask, 0.3) for mask in training.masks[:-1]), strict=True
    )
    np.testing.assert_allclose(member.linear.coefficients, np.mean(slopes, axis=0), atol=1e-4)
    assert member.linear.intercept == pytest.approx(np.mean(intercepts), abs=1e-4)


def test_streaming_in_many_blocks_gives_the_in_memory_fit(monkeypatch):
    betas, ages = toy(probes=3000, gaps=0.05)
    (whole,) = elastic_net(training_of(betas, ages))
    monkeypatch.setattr(_training, "_BLOCK_CELLS", 1)
    training = training_of(betas, ages)
    training.cache.clear()
    assert len(training.blocks) > 8
    np.testing.assert_allclose(elastic_net(training)[0].out_of_fold, whole.out_of_fold, atol=1e-3)


def test_a_path_that_outgrows_the_budget_stops_and_says_so():
    (member,) = elastic_net(training_of(*toy(probes=2000), memory=130_000))
    assert member.tuning.out_of_memory
    assert 0 < len(member.linear.probes) < 100


def test_one_pass_gives_each_folds_statistics():
    betas, ages = toy()
    betas[3] = 0.5
    training = training_of(betas, ages)
    found = moments(training)
    for fit, mask in enumerate(training.masks):
        kept = np.delete(betas[:, mask], 3, axis=0).astype(float)
        f, p = f_regression(kept.T, ages[mask])
        np.testing.assert_allclose(found.variance[fit], betas[:, mask].var(axis=1), rtol=1e-4, atol=1e-12)
        np.testing.assert_allclose(np.delete(found.f_statistic[fit], 3), f, rtol=1e-3, atol=1e-4)
        np.testing.assert_allclose(np.delete(f_test(found.f_statistic, training)[fit], 3), p, rtol=2e-3)
        assert found.correlation[fit, 3] == 0


def test_probes_missing_too_often_are_not_used():
    betas, ages = toy(n=50)
    betas[0, :10], betas[1, :11], betas[2] = np.nan, np.nan, np.nan
    assert training_of(betas, ages).usable[:3].tolist() == [True, False, False]


def test_stack_weights_are_the_constrained_least_squares():
    rng = np.random.default_rng(0)
    ages = rng.uniform(0, 90, 80)
    predictions = ages + rng.normal(size=(4, 80)) * [[2], [3], [4], [1]]
    predictions[3] = 2 * predictions[0] - ages
    slow = minimize(
        lambda w: ((w @ predictions - ages) ** 2).mean(),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(simplex_weights(predictions, ages), slow.x, atol=1e-5)


def test_log_linear_age():
    ages = np.array([-0.5, 0, 20, 41, 114])
    np.testing.assert_allclose(to_log_linear(ages)[1:4], [np.log(1 / 21), 0, 1])
    np.testing.assert_allclose(to_years(to_log_linear(ages)), ages, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_donors_whole_and_balance_a_sorted_file(seed):
    rng = np.random.default_rng(seed)
    donors = np.sort(rng.integers(0, 150, 200))
    ages, cases = donors * 0.6, (donors >= 120).astype(int)
    folds = make_folds(ages, 5, rng, groups=donors, strata=cases)
    assert all(len(set(folds[donors == donor])) == 1 for donor in donors)
    assert np.ptp(np.bincount(folds)) <= 4
    assert np.ptp(np.bincount(folds, ages) / np.bincount(folds)) < 12
    assert np.bincount(folds, cases).min() >= 3


@pytest.mark.parametrize("name", ["ElasticNetClock", "RidgeClock", "StackClock", "ElasticNetRisk"])
def test_scikit_learn_estimator_checks(name):
    results = check_estimator(getattr(ck.clock, name)(jobs=1), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("state", [None, np.random.RandomState(0)])
def test_any_of_scikit_learns_random_states_serves(state):
    betas, ages = toy()
    assert ck.clock.RidgeClock(random_state=state).fit(betas.T, ages).score(betas.T, ages) > 0.5


def test_a_fixed_penalty_ignores_row_order_and_units():
    betas, ages = toy()
    x, order = betas.T.astype(float), np.random.default_rng(0).permutation(len(ages))
    for learner in (ck.clock.ElasticNetClock(penalty=1.0), ck.clock.RidgeClock(penalty=0.5)):
        expected = learner.fit(x, ages).predict(x)
        moved = 100 * x + 1e6
        np.testing.assert_allclose(learner.fit(moved[order], ages[order]).predict(moved), expected, atol=2e-3)
