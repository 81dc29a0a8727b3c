"""The parametric models, plain and on latent profiles, against likelihoods written with SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from cohortkit import FitError
from cohortkit.hazard._classic import PARAMETRIC_MODELS, fit_classic, fit_latent
from cohortkit.hazard._classic._parametric_fit import LogTimes, ParametricLikelihood
from cohortkit.hazard._classic._parametric_kernels import NORMAL, tails
from cohortkit.hazard._intervals import check_intervals
from cohortkit.hazard._matrices import standardise
from cohortkit.results.clusters import few_clusters_factor
from tests.hazard.classic_twins import DISTRIBUTIONS, NAMES, cohort, differences, parametric_rows

every_model = pytest.mark.parametrize("model", PARAMETRIC_MODELS)
ERRORS = np.array([[0.85, 0.15], [0.2, 0.8]])


def covariance_of(fit):
    return fit.root @ fit.root.T


@every_model
def test_fit_is_the_twins_maximum_with_its_curvature_and_sandwich(model):
    rows, x = cohort(200, exact=0.3, late=0.5, weighted=True)
    fit = fit_classic(model, rows, x, NAMES)

    def scores(estimate):
        return differences(lambda at: rows.weights * parametric_rows(model, at, rows, x), estimate)

    assert_allclose(
        fit.log_likelihood, rows.weights @ parametric_rows(model, fit.estimate, rows, x), rtol=1e-11
    )
    assert_allclose(scores(fit.estimate).sum(axis=0), 0, atol=1e-5)
    covariance = np.linalg.inv(-differences(lambda at: scores(at).sum(axis=0), fit.estimate, 1e-4))
    assert_allclose(covariance_of(fit), covariance, rtol=1e-4, atol=1e-8)
    clusters = np.arange(len(rows)) % 20
    totals = np.eye(20)[clusters].T @ scores(fit.estimate)
    sandwich = covariance @ totals.T @ totals @ covariance
    sandwich *= few_clusters_factor(standardise(x, rows.weights).z, rows.weights, clusters)
    assert_allclose(
        covariance_of(fit_classic(model, rows, x, NAMES, clusters)), sandwich, rtol=1e-4, atol=1e-8
    )


@every_model
def test_derivatives_equal_finite_differences(model):
    rows, x = cohort(60, exact=0.3, late=0.5, weighted=True)
    likelihood = ParametricLikelihood(model, LogTimes.of(rows), x)
    theta = likelihood.start() + 0.3
    found = likelihood.expand(theta)
    assert_allclose(found.gradient, differences(lambda at: likelihood.expand(at).value, theta), rtol=1e-6)
    assert_allclose(
        found.information, -differences(lambda at: likelihood.expand(at).gradient, theta), rtol=1e-6
    )


@every_model
@pytest.mark.parametrize("kind", ["cumulative", "hazard"])
def test_curves_and_their_delta_method(model, kind):
    rows, x = cohort(150)
    fit, times, people = fit_classic(model, rows, x, NAMES), np.array([0.3, 2.0, 6.0]), x[:4]
    z = (np.log(times) - (fit.estimate[0] + people @ fit.estimate[1:3])[:, None]) / fit.sigma
    law = DISTRIBUTIONS[model]
    expected = -law.logsf(z) if kind == "cumulative" else law.pdf(z) / law.sf(z) / (fit.sigma * times)
    assert_allclose(fit.curve(kind, people, times), expected)
    loadings = (
        differences(lambda at: replace(fit, estimate=at).curve(kind, people, times), fit.estimate) @ fit.root
    )
    assert_allclose(
        fit.log_variance(kind, people, times), (loadings**2).sum(axis=-1) / expected**2, rtol=1e-6
    )
    assert_allclose(fit.loadings(kind, people, times, np.ones((4, 3))), loadings.sum(axis=0), atol=1e-8)
    assert (fit.curve("cumulative", people, np.zeros(1)) == 0).all()


def test_few_clusters_get_students_interval_and_lose_one_to_each_column_that_they_share():
    clusters, weights = np.repeat(np.arange(8), 2), np.ones(16)
    within, shared = np.tile([-1.0, 1.0], 8), clusters - 3.5
    for columns, freedom in [([within], 7), ([within, shared], 6)]:
        expected = 8 / freedom * (stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)) ** 2
        assert_allclose(few_clusters_factor(np.transpose(columns), weights, clusters), expected)
    one_large = np.where(clusters == 0, 7.0, 1.0)  # worth 14^2 / (49 + 7) = 3.5 equal clusters
    expected = 3.5 / 2.5 * (stats.t.ppf(0.975, 2.5) / stats.norm.ppf(0.975)) ** 2
    assert_allclose(few_clusters_factor(np.empty((16, 0)), one_large, clusters), expected)


def test_normal_tails_hold_far_out():
    z = np.array([-30.0, -8, 0, 8, 29.9, 30.1, 200])
    cumulative, hazard, _ = tails(NORMAL, z)
    assert_allclose(cumulative, -special.log_ndtr(-z), rtol=1e-11)
    assert_allclose(hazard, np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2)), rtol=1e-11)


@every_model
@pytest.mark.parametrize("width", [1e-14, 1e-9, 2e-6])
def test_vanishing_intervals_give_the_exact_fit(model, width):
    rows, x = cohort(100, exact=1.0)
    exact = fit_classic(model, rows, x, NAMES)
    narrow = fit_classic(model, replace(rows, right=rows.right * (1 + width)), x, NAMES)
    assert_allclose(narrow.estimate, exact.estimate, atol=1e-5)
    assert_allclose(covariance_of(narrow), covariance_of(exact), atol=1e-6)


def test_many_rows_recover_the_truth():
    rows, x = cohort(40_000, late=0.5)
    fit = fit_classic("weibull", rows, x, NAMES)
    ratios = fit.hazard_ratios(NAMES)
    assert (np.abs(ratios.estimate - [0.6, -0.4]) < 3 * ratios.std_error).all()
    assert_allclose(fit.log_likelihood, parametric_rows("weibull", fit.estimate, rows, x).sum(), rtol=1e-11)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([0, 0, 2, 2, 2], [2, 2, np.inf, np.inf, np.inf]),  # one time of examination
        ([0, 0, 1, 0, 5, 5], [1, 1, np.inf, 5, np.inf, np.inf]),  # prevalence falls
        ([1, 1, 2, 2], [3, 4, 3, 5]),  # one time fits every row
    ],
)
def test_a_shape_that_the_data_cannot_show_is_refused(left, right):
    with pytest.raises(FitError, match="no finite maximum"):
        fit_classic("weibull", check_intervals(left, right), np.empty((len(left), 0)), [])


def misclassified(n, errors, **design):
    rows, x = cohort(n, **design)
    assigned = (np.random.default_rng(9).random(len(x)) < errors[x[:, 0].astype(int), 1]).astype(int)
    return rows, [np.column_stack([np.full(len(x), k), x[:, 1]]) for k in (0.0, 1.0)], assigned


def test_certain_profiles_give_the_ordinary_fit():
    rows, designs, assigned = misclassified(300, np.eye(2))
    latent = fit_latent("lognormal", rows, designs, NAMES, assigned, np.eye(2))
    plain = fit_classic("lognormal", rows, np.where(assigned[:, None], designs[1], designs[0]), NAMES)
    assert_allclose(latent.estimate, plain.estimate, atol=1e-8)
    assert_allclose(covariance_of(latent), covariance_of(plain), atol=1e-7)


@pytest.mark.parametrize("late", [0.0, 0.6])
def test_latent_fit_is_the_twins_maximum(late):
    rows, designs, assigned = misclassified(250, ERRORS, exact=0.3, late=late, weighted=True)
    entered = replace(rows, left=rows.entry, right=np.full(len(rows), np.inf))

    def log_likelihood(theta):
        second = special.expit(theta[4] + theta[5] * designs[0][:, 1])
        shares = np.array([1 - second, second])
        seen, alive = (
            np.exp([parametric_rows("weibull", theta, part, x, given_entry=False) for x in designs])
            for part in (rows, entered)
        )
        return rows.weights @ np.log((shares * ERRORS[:, assigned] * seen).sum(0) / (shares * alive).sum(0))

    fit = fit_latent("weibull", rows, designs, NAMES, assigned, ERRORS)
    best = optimize.minimize(lambda theta: -log_likelihood(theta), np.append(fit.estimate + 0.05, [0, 0]))
    assert_allclose(fit.log_likelihood, -best.fun, atol=1e-7)
    assert_allclose(fit.estimate, best.x[:4], atol=1e-4)
    information = -differences(lambda at: differences(log_likelihood, at, 1e-4), best.x, 1e-4)
    assert_allclose(covariance_of(fit), np.linalg.inv(information)[:4, :4], rtol=2e-3, atol=1e-6)


def test_latent_fit_removes_the_attenuation():
    rows, designs, assigned = misclassified(20_000, ERRORS, late=0.5)
    latent = fit_latent("weibull", rows, designs, NAMES, assigned, ERRORS).hazard_ratios(NAMES)
    naive = fit_classic("weibull", rows, np.where(assigned[:, None], designs[1], designs[0]), NAMES)
    assert abs(latent.estimate[0] - 0.6) < 3 * latent.std_error[0] < 0.1
    assert naive.hazard_ratios(NAMES).estimate[0] < 0.45
