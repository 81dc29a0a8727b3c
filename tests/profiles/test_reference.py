"""Stored answers of Mplus, mclust, poLCA and StepMix."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment

import cohortkit as ck
from cohortkit.profiles import _study
from cohortkit.profiles._estimate import evaluate
from cohortkit.profiles._fit import as_fit
from cohortkit.profiles._input import log_jacobian
from cohortkit.profiles._layout import arrange
from cohortkit.profiles._search import converge
from cohortkit.profiles._sequence import Solution
from cohortkit.profiles._structure import Mixture, Structure
from cohortkit.profiles._subjects import Subjects

MEASURES = {
    "iris": ["sepal_length", "sepal_width", "petal_length", "petal_width"],
    "penguins": ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"],
}
CHEATING = ["lie_exam", "lie_paper", "fraud", "copy_exam"]
ATTITUDES = ["enjoy", "good", "understand", "nervous", "scared"]
ALL_SIX = {"covariances": ["zero", "equal", "varying"]}


def by_class(result, parameter, column="estimate"):
    table = result.tidy()
    return table.loc[table.parameter == parameter, column].to_numpy().reshape(result.model.fit.classes, -1)


def their_order(result, stored):
    """Our class for each of theirs."""
    return linear_sum_assignment(
        np.abs(np.subtract.outer(stored["proportions"], by_class(result, "proportion")[:, 0]))
    )[1]


def check_mplus(result, stored, tolerances, scaling=True):
    row, order = result.glance().query("selected").iloc[0], their_order(result, stored)

    def close(ours, theirs, kind):
        assert_allclose(ours, theirs, rtol=0, atol=tolerances[kind])

    assert (row.n, row.parameters) == (stored["n"], stored["n_parameters"])
    close(row.log_likelihood, stored["loglik"], "loglik")
    close(
        [row.aic, row.bic, row.sabic],
        [stored[key] for key in ("aic", "bic", "sabic")],
        "information_criteria",
    )
    close(by_class(result, "proportion")[order, 0], stored["proportions"], "estimates")
    if scaling:
        close(row.scaling_factor, stored["scaling_factor"], "scaling_factor")
    for parameter in ("mean", "variance", "covariance"):
        if f"{parameter}s" in stored:
            close(by_class(result, parameter)[order], stored[f"{parameter}s"], "estimates")
            close(
                by_class(result, parameter, "std_error")[order], stored[f"{parameter}s_se"], "standard_errors"
            )
    if stored["K"] == 1:
        return
    close(row.entropy, stored["entropy"], "entropy")
    assert result.class_sizes().assigned_count[order].tolist() == stored["modal_counts"]
    close(
        result.average_posteriors().iloc[order, order], stored["average_posterior_by_assigned"], "estimates"
    )
    close(result.error_matrix().iloc[order, order], stored["assigned_given_true"], "estimates")
    logits = result.logits(reference=order[-1] + 1)
    classes = logits[logits.term == "class logit"].set_index("profile").loc[order[:-1] + 1]
    close(classes.estimate, stored["class_logits"], "estimates")
    close(classes.std_error, stored["class_logits_se"], "standard_errors")
    if "thresholds" in stored:
        items = logits[logits.term != "class logit"].set_index("profile").loc[order + 1]
        close(items.estimate, np.ravel(stored["thresholds"]), "estimates")
        close(items.std_error.fillna(0), np.ravel(stored["thresholds_se"]), "standard_errors")
    test = stored["vlmr"]
    close(
        [row.lr_statistic, row.lmr_statistic],
        [test["statistic"], test["adjusted_statistic"]],
        "information_criteria",
    )
    close([row.vlmr_mean, row.vlmr_sd], [test["mean"], test["sd"]], "vlmr_mean_sd")
    close([row.vlmr_p, row.lmr_p], [test["p"], test["adjusted_p"]], "vlmr_p")


@pytest.fixture(scope="module")
def pisa(public):
    """The fits with zero covariances, and those with covariances."""
    data = public("pisa")
    return ck.fit_profiles(data, list(data), classes=range(1, 6)), ck.fit_profiles(
        data, list(data), classes=range(1, 4), covariances=["equal", "varying"]
    )


def from_mplus_estimates(result, fits, stored, **settings):
    """The result with EM started at Mplus's estimates, for this model and the next smaller."""
    structure, cohort = (
        Structure(stored["variance_structure"], stored["covariance_structure"]),
        result.subjects.cohort,
    )
    measurement, sample, optima = result.model.measurement, arrange(cohort.data, structure)[0], {}
    first, second = structure.entries(4).T
    for each in (fit for fit in fits if fit["model"] == stored["model"] and 0 <= stored["K"] - fit["K"] <= 1):
        spreads = np.hstack([each["variances"], each.get("covariances", np.empty((each["K"], 0)))])
        start = Mixture(
            np.array(each["proportions"]),
            (each["means"] - measurement.centres) / measurement.scales,
            spreads / measurement.scales[first] / measurement.scales[second],
            np.empty((each["K"], 0)),
        )
        optima[structure, each["K"]] = (
            Mixture.unpack(converge(sample, start.packed()[None], 1e-11).theta[0], 4, 0),
        )
    (mixture,) = optima[structure, stored["K"]]
    solution = Solution(structure, stored["K"], result.model.fit.tally, evaluate(sample, mixture))
    fit = as_fit(solution, cohort.data, log_jacobian(measurement, cohort.data))
    names = tuple(map(str, range(1, stored["K"] + 1)))
    model = replace(
        result.model, fits=(fit,), chosen=0, classification=replace(result.model.classification, names=names)
    )
    return type(result)(
        model, replace(result.record, settings=result.settings | settings), Subjects(cohort, optima)
    )


@pytest.mark.parametrize("index", range(22))
def test_pisa_agrees_with_mplus(pisa, answers, index):
    fits, tolerances = answers["mplus_pisa"]["fits"], answers["tolerances"]
    stored = fits[index]
    pisa = pisa[stored["model"] > 2]
    if stored.get("note", "").startswith("Not a target"):
        assert pisa.select(stored["K"], "equal", "varying").model.fit.parameters == stored["n_parameters"]
        return
    best = max(stored["loglik"], stored.get("best_known_loglik_own_calculation", -np.inf))
    searched = pisa.select(stored["K"], stored["variance_structure"], stored["covariance_structure"])
    assert searched.model.estimate.log_likelihood > best - tolerances["loglik"]
    check_mplus(from_mplus_estimates(pisa, fits, stored), stored, tolerances)
    if vuong := stored.get("vlmr_original_vuong_form_own_calculation"):
        row = from_mplus_estimates(pisa, fits, stored, vlmr="vuong").glance().iloc[0]
        assert_allclose(
            [row.vlmr_mean, row.vlmr_sd], [vuong["mean"], vuong["sd"]], atol=tolerances["vlmr_mean_sd"]
        )
        assert_allclose(row.vlmr_p, vuong["p"], atol=tolerances["vlmr_p"])


def test_a_model_with_a_narrow_profile_is_set_beside_the_best_without_one(pisa):
    assert "very narrow" not in repr(pisa[0].select(3, "varying"))
    assert "without one, BIC favours 5 profiles with equal" in " ".join(
        repr(pisa[0].select(5, "varying")).split()
    )


def test_pisa_with_blanks_agrees_with_stepmix(pisa, answers):
    for stored in answers["stepmix"]["pisa_missing"]["fits"]:
        reached = pisa[0].select(stored["K"], "varying", "zero").model.estimate.log_likelihood
        assert reached == pytest.approx(stored["loglik"], abs=0.002)


def test_pisa_bootstrap_rejects_where_mplus_does(public):
    data = public("pisa")
    table = ck.fit_profiles(data, list(data), classes=[2, 3], starts=20, bootstrap=19, **ALL_SIX).glance(
        tests=False
    )
    assert (table.query("classes == 2 or model < 5").bootstrap_p <= 0.05).all()


def test_iris_agrees_with_mplus_and_names_the_coarse_indicator(public, answers):
    stored, columns = answers["mplus_iris"], [*MEASURES["iris"], "species_code"]
    result = ck.fit_profiles(public("iris"), columns, classes=[2, 3], variances="equal")
    check_mplus(result.select(2), stored["two_classes"], answers["tolerances"])
    with pytest.warns(ck.StatisticalWarning) as caught:
        three = result.select(3)
    assert any("species_code" in str(warning.message) for warning in caught)
    assert three.model.estimate.log_likelihood == pytest.approx(stored["three_classes"]["loglik"], abs=0.002)


def test_cheating_agrees_with_mplus_and_polca(public, answers):
    stored, tolerance = answers["mplus_cheating"], answers["tolerances"]["three_step"]
    result = ck.fit_profiles(
        public("cheating"), categorical=CHEATING, classes=2, covariates="gpa", outcomes="gpa"
    )
    check_mplus(result, stored["fit"], answers["tolerances"])
    effects, step = result.covariate_effects(), stored["three_step_ml_covariate"]
    assert_allclose(effects.estimate, [step["intercept"], step["gpa"]], atol=tolerance)
    assert_allclose(effects.std_error, [step["intercept_se"], step["gpa_se"]], atol=tolerance)
    assert effects.n[0] == 315
    for method, key, wald in (
        ("three-step", "three_step_ml_distal", 0.5),
        ("bch", "bch_gpa_own_calculation", 0.005),
    ):
        means = result.outcome_means(method=method)[::-1]
        assert_allclose(
            [means.estimate, means.std_error], [stored[key]["means"], stored[key]["se"]], atol=tolerance
        )
        assert result.outcome_tests(method=method).statistic[0] == pytest.approx(
            stored[key]["wald"], abs=wald
        )
    assert result.glance().log_likelihood[0] == pytest.approx(
        answers["polca_cheating"]["two_classes_loglik"], abs=0.002
    )
    one_step = result.covariate_effects(method="one-step").log_likelihood[0]
    assert one_step == pytest.approx(
        answers["polca_cheating"]["one_step_with_gpa_covariate_loglik"], abs=0.002
    )


def test_weighted_latent_classes_and_bch_agree_with_mplus(public, answers):
    stored = answers["mplus_math_attitudes"]
    result = ck.fit_profiles(public("math_attitudes"), categorical=ATTITUDES, classes=4, weights="count")
    check_mplus(result, stored["fit"], answers["tolerances"], scaling=False)
    order, step = their_order(result, stored["fit"]), stored["bch_covariate"]
    assert_allclose(
        result.bch_weights().iloc[order, order], stored["bch_weights_by_assigned_class"], atol=0.005
    )
    effects = result.covariate_effects(["female"], method="bch", reference=order[-1] + 1).set_index(
        ["term", "profile"]
    )
    for term, key in (("(Intercept)", "intercepts"), ("female", "female")):
        ours = effects.loc[term].loc[order[:-1] + 1]
        assert_allclose([ours.estimate, ours.std_error], [step[key], step[f"{key}_se"]], atol=0.005)


@pytest.mark.parametrize("name", MEASURES)
def test_agrees_with_the_best_of_301_mclust_runs(public, answers, name):
    models = {
        "EEI": ("equal", "zero"),
        "VVI": ("varying", "zero"),
        "EEE": ("equal",) * 2,
        "VVV": ("varying",) * 2,
    }
    fits = [each for each in answers["mclust"]["fits"] if each["data"] == name]

    @cache
    def fit(model):
        classes, (variances, covariances) = (
            [each["K"] for each in fits if each["mclust_model"] == model],
            models[model],
        )
        return ck.fit_profiles(
            public(name), MEASURES[name], classes=classes, variances=variances, covariances=covariances
        )

    for stored in fits:
        chosen = fit(stored["mclust_model"]).select(stored["K"])
        row = chosen.glance(tests=False).query("selected").iloc[0]
        assert (row.n, row.parameters) == (stored["n"], stored["n_parameters"])
        assert_allclose([row.log_likelihood, row.bic], [stored["loglik"], stored["bic"]], atol=0.002)
        assert_allclose(row.entropy, stored["entropy"] or np.nan, atol=0.001)
        for parameter in ("mean", "variance") if "means" in stored else ():
            # Body mass is compared in units of 100 g: mclust stops a relative 1e-5 short of the maximum.
            unit = np.where(chosen.model.measurement.scales > 100, 100, 1) ** (
                1 if parameter == "mean" else 2
            )
            assert_allclose(by_class(chosen, parameter) / unit, stored[f"{parameter}s"] / unit, atol=0.001)


def test_penguin_bch_means_agree_with_stepmix(public, answers):
    stored = answers["stepmix"]["penguins_bch"]
    result = ck.fit_profiles(
        public("penguins"), MEASURES["penguins"][:3], classes=3, variances="varying", outcomes="body_mass_g"
    )
    order, means = np.argsort(by_class(result, "mean")[:, 0]), result.outcome_means()
    assert result.model.estimate.log_likelihood == pytest.approx(stored["loglik"], abs=0.002)
    assert_allclose(by_class(result, "mean")[order], stored["indicator_means"], atol=0.001)
    assert_allclose(means.estimate[order], stored["bch_means"], atol=0.005)
    assert_allclose(means.std_error[order], stored["own_calculation"]["se"], atol=0.005)
    assert result.outcome_tests().statistic[0] == pytest.approx(stored["own_calculation"]["wald"], abs=0.005)


def test_the_study_reproduces_the_stored_simulation(answers, monkeypatch):
    monkeypatch.setattr(_study, "Recipe", partial(_study.Recipe, starts=10, thorough=False))
    runs, stored = 4, answers["simulation_own_calculation"]
    tables = ck.profiles.study(runs).tables
    ours = tables["misclassification"].set_index(["classes", "design"])
    for cell in stored["cells"]:
        gaps = np.abs(ours.loc[(cell["classes"], cell["design"]), stored["methods"]] - cell["mean"])
        assert np.all(gaps <= 4 * np.array(cell["sd"]) / np.sqrt(runs))
    assert not tables["verdicts"].set_index("claim").holds["AIC finds the true number of classes."]
