"""What must hold for every classical regression model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cohortkit.compute import workers
from cohortkit.hazard._classic import PARAMETRIC_MODELS, fit_classic, term_tests
from cohortkit.hazard._intervals import check_intervals
from tests.hazard.classic_twins import NAMES, cohort

pytestmark = pytest.mark.parametrize("model", ["cox", "proportional-odds", *PARAMETRIC_MODELS])

TIMES = np.array([0.9, 2.1, 4.3])
TERMS = {"group": [0], "score": [1]}


def assert_same_curves(first, second, x, *, other_x=None, unit=1.0):
    other_x = x if other_x is None else other_x
    for answer in ("curve", "log_variance"):
        expected = getattr(first, answer)("cumulative", x[:5], TIMES)
        assert_allclose(getattr(second, answer)("cumulative", other_x[:5], TIMES * unit), expected, rtol=1e-5)


def slopes(fit):
    return fit.coefficients(NAMES).set_index("term").loc[NAMES]


@pytest.mark.parametrize(("seed", "unit"), [(0, 1e-9), (1, 3600.0), (2, 1e12)])
def test_row_order_and_units_change_nothing(model, seed, unit):
    rows, x = cohort(150, seed, exact=0.2 * seed, late=0.3 * seed, tied=seed == 1)
    order = np.random.default_rng(seed).permutation(len(rows))
    scaled = replace(rows, left=rows.left * unit, right=rows.right * unit, entry=rows.entry * unit)
    other_x = x * [1e-6, 1e5] + [0, 2e8]
    moved = fit_classic(model, scaled.take(order), other_x[order], NAMES)
    assert_same_curves(fit_classic(model, rows, x, NAMES), moved, x, other_x=other_x, unit=unit)


def test_weights_are_repeated_rows(model):
    rows, x = cohort(120, exact=0.2, late=0.3, weighted=True)
    rows.weights[:10] = 0
    copies = np.repeat(np.arange(len(rows)), rows.weights.astype(int))
    weighted = fit_classic(model, rows, x, NAMES)
    repeated = fit_classic(model, replace(rows.take(copies), weights=np.ones(len(copies))), x[copies], NAMES)
    assert_allclose(weighted.log_likelihood, repeated.log_likelihood)
    assert_same_curves(weighted, repeated, x)
    if model not in PARAMETRIC_MODELS:
        assert_allclose(weighted.bias, repeated.bias, rtol=1e-4)


def test_rows_without_information_change_nothing(model):
    rows, x = cohort(100)
    padded = check_intervals(
        np.r_[rows.left, 0, 50], np.r_[rows.right, np.inf, np.inf], np.r_[rows.entry, 0, 50]
    )
    assert_same_curves(
        fit_classic(model, rows, x, NAMES), fit_classic(model, padded, np.r_[x, x[:2]], NAMES), x
    )


def test_copies_within_a_cluster_add_no_information(model):
    rows, x = cohort(1500, late=0.3)
    each, thrice = np.arange(len(rows)), np.tile(np.arange(len(rows)), 3)
    robust = fit_classic(model, rows, x, NAMES, each)
    assert_same_curves(robust, fit_classic(model, rows.take(thrice), x[thrice], NAMES, thrice), x)
    if model in ("cox", "weibull"):  # the true models, whose two kinds of error agree
        plain = fit_classic(model, rows, x, NAMES)
        assert_allclose(slopes(robust).std_error, slopes(plain).std_error, rtol=0.08)
        variances = [fit.log_variance("cumulative", x[:5], TIMES) for fit in (robust, plain)]
        assert_allclose(*variances, rtol=0.2)


def test_a_group_without_events_is_named_and_leaves_the_rest_alone(model):
    rows, x = cohort(200)
    spared = ~rows.event & (np.arange(len(rows)) % 2 == 0)
    wider = np.column_stack([x, spared])
    fit = fit_classic(model, rows, wider, [*NAMES, "spared"])
    assert "coefficient of spared goes to infinity" in str(fit.cautions)
    table = fit.coefficients([*NAMES, "spared"]).set_index("term")
    assert table.estimate["spared"] == (-np.inf if model == "cox" else np.inf)
    without = fit_classic(model, rows.take(~spared), x[~spared], NAMES)
    assert_allclose(table.loc[NAMES], slopes(without), rtol=1e-3)
    assert term_tests(fit, rows, wider, {"spared": [2]}).p_value[0] < 0.01


def test_likelihood_ratio_and_wald_tests(model):
    rows, x = cohort(400, late=0.3)
    fit = fit_classic(model, rows, x, NAMES)
    tests = term_tests(fit, rows, x, TERMS)
    reduced = [fit_classic(model, rows, x[:, kept], NAMES[: len(kept)]) for kept in ([1], [0], [])]
    assert_allclose(tests.statistic, [2 * (fit.log_likelihood - other.log_likelihood) for other in reduced])
    assert tests.df.tolist() == [1, 1, 2]
    clusters = np.arange(len(rows)) // 4
    robust = fit_classic(model, rows, x, NAMES, clusters)
    wald = term_tests(robust, rows, x, TERMS, clusters).statistic[:2]
    assert_allclose(wald, (slopes(robust).estimate / slopes(robust).std_error) ** 2)


def test_bootstrap_agrees_with_the_sandwich_on_any_number_of_cores(model):
    rows, x = cohort(300, tied=True)
    answers = []
    for jobs in (1, 2):
        with workers(jobs):
            answers.append(fit_classic(model, rows, x, NAMES, bootstrap=60, seed=4))
    assert_allclose(answers[0].root, answers[1].root, atol=1e-9)
    sandwich = fit_classic(model, rows, x, NAMES, np.arange(len(rows)))
    assert_allclose(slopes(answers[0]).std_error, slopes(sandwich).std_error, rtol=0.3)
