"""Every stored answer of survreg, icenReg and surpyval, through `fit_hazard`, at the stated tolerances."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cohortkit as ck

every_file = pytest.mark.parametrize(
    "file", ["hdsd.csv", "bcos.csv", "mice_tumour.csv", "diabetes_nephropathy.csv"]
)
assert_within = partial(assert_allclose, rtol=0)


@pytest.fixture
def expected(reference, file):
    return reference("hazard")["datasets"][file]


@pytest.fixture
def fit(shared_data, file, expected):
    def fit(model, *, covariates=True, late=False):
        people = pd.read_csv(shared_data / file)
        if late:
            people["entry"] = np.where(people.id % 2 == 0, people.left / 2, 0)
        formula = f"Interval(left, right) ~ {' + '.join(expected['covariates']) if covariates else 1}"
        return ck.fit_hazard(formula, people, model=model, entry="entry" if late else None)

    return fit


def log_likelihood(result):
    assert result.glance().converged[0]
    return result.glance().log_likelihood[0]


def assert_column(table, column, values, **tolerance):
    assert_within(table.set_index("term")[column][list(values)], list(values.values()), **tolerance)


@every_file
def test_turnbull_and_row_counts(fit, expected):
    result, peer = fit("turnbull", covariates=False), expected["turnbull"]
    assert result.glance().iloc[0][["n", *expected["counts"]]].to_dict() == {
        "n": expected["n"],
        **expected["counts"],
    }
    assert_within(log_likelihood(result), peer["loglik"], atol=1e-6)
    assert result.model.fit.n_innermost == peer["n_innermost"]
    masses = result.masses().query("mass > 1e-9")
    assert_within(
        masses[["lower", "upper"]].T, np.array([peer["lower"], peer["upper"]], dtype=float), atol=1e-7
    )
    assert_within(masses.mass, peer["mass"], atol=1e-5)


@every_file
@pytest.mark.parametrize("model", ["exponential", "weibull", "lognormal", "loglogistic"])
def test_parametric(fit, expected, model):
    result, peer = fit(model), expected[f"aft_{model}"]
    assert_within(log_likelihood(result), peer["loglik"], atol=1e-6)
    assert_within(log_likelihood(fit(model, covariates=False)), peer["loglik_no_covariates"], atol=1e-6)
    assert_column(result.tidy(), "estimate", peer["coef"], atol=1e-5)
    assert_column(result.tidy(), "std_error", peer["se"], atol=1e-5)
    if model != "exponential":
        assert_column(result.tidy(), "estimate", {"log(sigma)": peer["log_sigma"]}, atol=1e-5)
        assert_column(result.tidy(), "std_error", {"log(sigma)": peer["se_log_sigma"]}, atol=1e-5)


@every_file
def test_weibull_hazard_ratios(fit, expected):
    result, peer = fit("weibull"), expected["ph_weibull"]
    ratios = result.model.fit.hazard_ratios(expected["covariates"])
    assert_within(log_likelihood(result), peer["loglik"], atol=1e-4)
    assert_column(ratios, "estimate", peer["coef"], atol=1e-3)
    assert_column(ratios, "std_error", peer["se"], rtol=0.01)


@every_file
@pytest.mark.parametrize(
    ("model", "key"), [("cox", "semiparametric_ph"), ("proportional-odds", "semiparametric_po")]
)
def test_semiparametric(fit, expected, model, key):
    result, peer = fit(model), expected[key]
    assert_within(log_likelihood(result), peer["loglik"], atol=1e-5)
    assert_column(result.tidy(), "estimate", peer["coef"], atol=1e-3)
    if "profile_se" in peer:
        assert_column(result.tidy(), "std_error", peer["profile_se"]["se"], rtol=0.02)


@pytest.mark.parametrize("file", ["hdsd.csv", "bcos.csv", "diabetes_nephropathy.csv"])
def test_bootstrap_errors_are_near_the_peers(shared_data, file, expected):
    """Both are random, and a few draws with hardly any adynamic events sway those of HDSD."""
    formula = f"Interval(left, right) ~ {' + '.join(expected['covariates'])}"
    result = ck.fit_hazard(formula, shared_data / file, model="cox", bootstrap=300, jobs=1)
    assert_column(result.tidy(), "std_error", expected["semiparametric_ph"]["bootstrap_se"], rtol=0.25)


@pytest.mark.parametrize("file", ["hdsd.csv"])
def test_late_entry(fit, expected):
    peers = expected["left_truncated"]
    for model, key in (("cox", "semiparametric_ph"), ("weibull", "ph_weibull")):
        result = fit(model, late=True)
        assert_within(log_likelihood(result), peers[key]["loglik"], atol=1e-5)
        table = result.tidy().dropna(subset="hazard_ratio")
        assert_column(table.assign(log=np.log(table["hazard_ratio"])), "log", peers[key]["coef"], atol=1e-3)
    assert_within(1 / result.model.fit.sigma, peers["ph_weibull"]["shape"], atol=1e-3)
    curve = fit("turnbull", covariates=False, late=True).predict(times=peers["turnbull"]["times"])
    assert_within(curve.estimate, peers["turnbull"]["survival"], atol=1e-3)
