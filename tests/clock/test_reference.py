"""Stored answers of glmnet and scikit-learn on public cohorts, and the clock's targets there."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import cohortkit as ck
from benchmarks.validation.clock_classic import classic_error
from cohortkit.clock import ElasticNetClock, ElasticNetRisk, RidgeClock
from cohortkit.clock._engine.ridge import gram
from cohortkit.clock._engine.statistics import f_test, moments
from cohortkit.clock._engine.training import Training
from cohortkit.clock._stages import components, screens
from tests.clock.helpers import as_matrix

FOLDS = {"folds": "fold5", "inner_folds": "fold10", "train_on": "all"}
TARGETS = {"blood_gse40279": 3.50, "brain_gse74193": 2.15, "blood_gse42861": 5.35}
MEMBERS = {
    "stack": "default_stack",
    "elastic-net": "elastic_net",
    "elastic-net-log": "elastic_net_loglinear_age",
    "ridge": "ridge",
    "ridge-log": "ridge_loglinear_age",
}


@pytest.fixture(scope="module")
def answers(reference):
    return reference("clock")


@pytest.fixture(scope="module")
def cohorts(shared_data):
    def read(name):
        sheet = pd.read_csv(shared_data / f"clock_{name}_samples.csv")
        return pd.read_csv(shared_data / f"clock_{name}_betas.csv.gz", index_col=0)[sheet["sample_id"]], sheet

    return {name: read(name) for name in TARGETS}


@pytest.fixture(scope="module")
def stored(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    return {
        name: ck.clock.import_matrix(shared_data / f"clock_{name}_betas.csv.gz", folder / name)
        for name in (*TARGETS, "brain_gse38608")
    }


@pytest.fixture(scope="module", params=["floats", "store"])
def route(request):
    return request.param


@pytest.fixture(scope="module")
def given(route, cohorts, stored):
    """Each cohort's values, with samples in rows, as they come by the route."""
    if route == "floats":
        return {name: betas.to_numpy().T for name, (betas, _) in cohorts.items()}
    return {name: stored[name].read(0, stored[name].shape[0]).T for name in TARGETS}


@pytest.fixture(scope="module")
def fit_nested(cohorts, stored):
    @cache
    def fit(name, route):
        betas, sheet = cohorts[name]
        matrix = betas if route == "floats" else stored[name].path
        return ck.fit_clock(matrix, sheet.drop(columns="site", errors="ignore"), **FOLDS)

    return fit


def relative(route):
    return 1e-6 if route == "floats" else 1e-5


def assert_same_model(net, x, probes, expected):
    """The same probes, and coefficients and an intercept that give the same fit."""
    theirs = pd.Series(expected["coefficients"]).reindex(probes, fill_value=0).to_numpy()
    assert np.count_nonzero(net.coef_) == expected["n_nonzero"]
    np.testing.assert_array_equal(net.coef_ != 0, theirs != 0)
    np.testing.assert_allclose(net.coef_ * x.std(axis=0), theirs * x.std(axis=0), atol=0.002)
    np.testing.assert_allclose(x @ net.coef_ + net.intercept_, x @ theirs + expected["intercept"], atol=0.01)


@pytest.mark.parametrize("name", TARGETS)
def test_elastic_net_at_fixed_penalties_matches_glmnet(answers, cohorts, given, route, name):
    betas, sheet = cohorts[name]
    x, ages = betas.to_numpy().T, sheet["age"].to_numpy()
    for expected in answers["elastic_net"][name]["fixed"]:
        net, penalty = ElasticNetClock(penalty=expected["lambda"]).fit(given[name], ages), expected["lambda"]
        fitted, b = net.predict(x), net.coef_ * x.std(axis=0)
        objective = np.mean((ages - fitted) ** 2) / 2 + penalty * (
            np.abs(b).sum() / 2 + b @ b / 4 / ages.std()
        )
        assert objective == pytest.approx(expected["objective"], rel=relative(route))
        np.testing.assert_allclose(fitted[:5], expected["first5_fitted"], atol=0.01)
        assert_same_model(net, x, betas.index, expected)
        # The reference's kkt_residual shows that glmnet converged; this shows that we did.
        gradient = (ages - fitted) @ (x - x.mean(axis=0)) / x.std(axis=0) / len(
            x
        ) - penalty * b / 2 / ages.std()
        assert np.abs(gradient).max() - penalty / 2 < expected["kkt_residual"] + 1e-3


@pytest.mark.parametrize("name", TARGETS)
def test_cross_validation_matches_cv_glmnet(answers, cohorts, given, route, name):
    sheet, expected = cohorts[name][1], answers["elastic_net"][name]
    net = ElasticNetClock(folds=sheet["fold10"], floor=0.01, patience=100, tol=1e-12)
    net.fit(given[name], sheet["age"])
    curve = expected["cv"]
    np.testing.assert_allclose(
        net.errors_[np.array(curve["index_1based"]) - 1], curve["mae_at_index"], atol=0.03
    )
    assert net.errors_.min() == pytest.approx(curve["mae_min"], abs=0.03)
    np.testing.assert_allclose(
        [net.penalties_[0], net.penalty_, net.penalty_1se_],
        [expected["lambda_max"], curve["lambda_min"], curve["lambda_1se"]],
        rtol=relative(route),
    )


def test_binomial_matches_glmnet(answers, cohorts, given, route, fit_nested):
    (betas, sheet), expected = cohorts["blood_gse42861"], answers["disease"]["fixed"]
    x, cases = betas.to_numpy().T, (sheet["disease"] != "control").to_numpy()
    net = ElasticNetRisk(penalty=expected["lambda"]).fit(given["blood_gse42861"], cases)
    b, loss = (
        net.coef_ * x.std(axis=0),
        -np.log(net.predict_proba(x)[np.arange(100), cases.astype(int)]).mean(),
    )
    objective = loss + expected["lambda"] * (np.abs(b).sum() / 2 + b @ b / 4)
    assert objective == pytest.approx(expected["objective"], rel=relative(route))
    assert_same_model(net, x, betas.index, expected)
    found = fit_nested("blood_gse42861", route).evaluation.risks.iloc[0]
    for measure, value in answers["disease"]["nested"].items():
        assert found[measure] == pytest.approx(value, abs=0.005)


def test_ridge_matches_scikit_learn(answers, cohorts, given, route):
    x, ages, expected = given["blood_gse40279"], cohorts["blood_gse40279"][1]["age"], answers["ridge"]
    ridge, tolerance = RidgeClock(penalty=1.0).fit(x, ages), 1e-5 if route == "floats" else 1e-3
    np.testing.assert_allclose(ridge.predict(x[:5]), expected["first5_fitted"], atol=10 * tolerance)
    np.testing.assert_allclose(
        (ridge.coef_ * x.std(axis=0))[:5], expected["first5_standardised_coefficients"], atol=tolerance
    )
    left_out = RidgeClock(folds=np.arange(len(x))).fit(x, ages)
    assert left_out.errors_[np.isclose(left_out.penalties_, 1)][0] == pytest.approx(
        expected["leave_one_out_mae"], abs=tolerance
    )


def test_screens_and_pca_match_scikit_learn(answers, cohorts, given, route):
    (betas, sheet), expected = cohorts["blood_gse40279"], answers["screens"]
    training = Training.of(
        as_matrix(given["blood_gse40279"].T), sheet["age"].to_numpy(float), np.full(656, -1)
    )
    # The store's rounding alone moves a single probe's variance and F by up to 7e-5 in this cohort.
    tolerance = 1e-5 if route == "floats" else 1e-4
    found, rows = moments(training), betas.index.get_indexer(expected["probes"])
    for key, values in {
        "variance": found.variance,
        "pearson_r": found.correlation,
        "f": found.f_statistic,
    }.items():
        np.testing.assert_allclose(values[0, rows], expected[key], rtol=tolerance)
    p_values = f_test(found.f_statistic, training)[0, rows]
    np.testing.assert_allclose(np.log(p_values), np.log(expected["p"]), rtol=tolerance)
    few = Training.of(training.matrix.select(rows), training.ages, training.folds)
    np.testing.assert_allclose(
        screens.scores(few, "neighbour-information")[0], expected["mutual_information"], atol=0.03
    )
    values = components.Components.of(gram(replace(training, scales=np.ones(418), cache={})), None).values
    np.testing.assert_allclose(values[:5] / values.sum(), expected["pca_variance_ratio_first5"], atol=1e-6)


def test_the_competitions_score(answers):
    expected = answers["competition_score"]
    ages, predicted, cases = (np.array(expected[key]) for key in ("age", "predicted", "is_case"))
    assert ck.clock.competition_score(ages, predicted, cases) == pytest.approx(expected["score"])
    for group, key in enumerate(("mae_control", "mae_case")):
        others_exact = np.where(cases == group, predicted, ages)
        assert 2 * ck.clock.competition_score(ages, others_exact, cases) == pytest.approx(expected[key])


@pytest.mark.parametrize("name", TARGETS)
def test_nested_error_meets_its_target(answers, fit_nested, route, name):
    result = fit_nested(name, route)
    assert result.glance()["mae"][0] <= TARGETS[name]
    members = result.evaluation.members.set_index("model")
    for ours, theirs in MEMBERS.items():
        # Without children, a log-linear member would equal the plain one, and is not fitted.
        found = members["mae"][ours if name == "brain_gse74193" else ours.removesuffix("-log")]
        assert found == pytest.approx(answers["nested_mae_by_model"][name][theirs], abs=0.05)
    expected = answers["elastic_net"][name]
    assert members["mae"]["elastic-net"] == pytest.approx(expected["nested_mae"], abs=0.05)
    # Ours respects donors, and so is 3% larger in the brain cohort.
    assert members["mae_std_error"]["elastic-net"] == pytest.approx(expected["nested_mae_se"], abs=0.005)
    np.testing.assert_allclose(
        members["mae"], fit_nested(name, "floats").evaluation.members["mae"], atol=0.01
    )


@pytest.mark.parametrize("name", TARGETS)
def test_the_stacks_rivals_have_their_guide_values(answers, cohorts, name):
    compared = ck.clock.compare(*cohorts[name], models=["rbf", "average"], parts="learners", **FOLDS)
    found = dict(zip(["rbf_kernel_ridge", "plain_average"], compared.tables["learners"]["mae"], strict=False))
    if name != "brain_gse74193":  # which takes a minute, and is left to the validation script
        found["classic_recipe_selection_inside"] = classic_error(*cohorts[name], leaky=False)
        found["classic_recipe_selection_outside"] = classic_error(*cohorts[name], leaky=True)
    expected = {key: answers["nested_mae_by_model"][name][key] for key in found}
    assert found == pytest.approx(expected, abs=0.3 if name == "blood_gse42861" else 0.1)


def test_intervals_cover_and_few_ordinary_samples_are_flagged(fit_nested):
    tables = {name: fit_nested(name, "floats").augment() for name in TARGETS}
    given = pd.concat(tables).dropna(subset="age_low")
    assert 0.87 <= given["age"].between(given["age_low"], given["age_high"]).mean() <= 0.94
    assert tables["blood_gse40279"]["unfamiliar"].mean() <= 0.04
    assert tables["brain_gse74193"]["unfamiliar"].mean() <= 0.04


@pytest.mark.parametrize(
    ("name", "other"), [("blood_gse40279", "brain_gse74193"), ("brain_gse74193", "blood_gse40279")]
)
def test_shifted_samples_and_other_tissues_are_flagged(cohorts, name, other):
    betas, sheet = cohorts[name]
    clock = ck.fit_clock(betas, sheet[sheet["fold5"] != 1], validate=False)
    held = betas.loc[:, (sheet["fold5"] == 1).to_numpy()]
    logits, offsets = logit(held.clip(1e-3, 1 - 1e-3)), np.random.default_rng(0).normal(0, 0.5, len(held))
    for changed in (expit(logits.add(offsets, axis=0)), expit(logits + 0.5), 0.5 + 0.9 * (held - 0.5)):
        assert clock.predict(changed)["unfamiliar"].mean() >= 0.9
    shared = ck.fit_clock(betas, sheet, shared_with=cohorts[other][0], validate=False)
    assert shared.predict(cohorts[other][0])["unfamiliar"].mean() >= 0.9


def test_published_clocks(answers, shared_data, stored, route):
    expected, tolerance = answers["published_clocks"], 1e-4 if route == "floats" else 0.01
    brain, blood = (
        shared_data / f"clock_{name}_betas.csv.gz" if route == "floats" else stored[name].path
        for name in ("brain_gse38608", "blood_gse40279")
    )

    def ages(model, matrix=brain):
        return ck.clock.load_clock(model).predict(matrix)["predicted_age"]

    for name, model in (("horvath2013",) * 2, ("phenoage2018", shared_data / "clock_coef_phenoage2018.csv")):
        np.testing.assert_allclose(ages(model), expected[f"{name}_gse38608"]["exact"], atol=tolerance)
        np.testing.assert_allclose(ages(model), expected[f"{name}_gse38608"]["printed"], atol=0.06)
    rounded = pd.read_csv(shared_data / "clock_coef_horvath2013.csv")
    rounded.loc[0, "coefficient"] = 0.696
    np.testing.assert_allclose(ages(rounded), expected["horvath2013_gse38608"]["biolearn"], atol=tolerance)
    # Horvath's own calculator normalises first. The manual says how far that moves an age.
    assert 7 < (ages("horvath2013") - expected["horvath2013_gse38608_normalised"]["printed"]).abs().max() < 9

    for name, count in expected["coverage_on_gse38608"]["present"].items():
        clock = ck.clock.load_clock(shared_data / f"clock_coef_{name}.csv")
        table = clock.predict(brain)
        assert table["probes_observed"].max() * clock.glance()["probes"][0] == pytest.approx(count)
        assert table["predicted_age"].isna().all() == (name in ("hannum2013", "skinblood2018"))
    for name in ("horvath2013", "hannum2013"):
        result = ck.clock.load_clock(name).apply(blood, shared_data / "clock_blood_gse40279_samples.csv")
        found = [*result.augment()["predicted_age"][:10], result.glance()["mae"][0]]
        np.testing.assert_allclose(
            found, [*expected["gse40279"][name], expected["gse40279"][f"mae_{name}"]], atol=tolerance
        )
