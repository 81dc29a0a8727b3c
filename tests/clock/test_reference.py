"""Stored answers of glmnet and scikit-learn on public cohorts, and the clock's targets there."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import cohortkit as ck
from cohortkit.clock import ElasticNetClock, ElasticNetRisk, RidgeClock
from cohortkit.clock._data import open_matrix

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
def nested(cohorts):
    return {
        name: ck.fit_clock(
            betas,
            sheet.drop(columns="site", errors="ignore"),
            folds="fold5",
            inner_folds="fold10",
            train_on="all",
        )
        for name, (betas, sheet) in cohorts.items()
    }


@pytest.fixture(scope="module")
def stored(shared_data, tmp_path_factory):
    """A cohort's matrix after a round trip through a store."""

    def path(name):
        store = tmp_path_factory.mktemp("stores") / name
        ck.clock.import_matrix(shared_data / f"clock_{name}_betas.csv.gz", store)
        return store

    return path


@pytest.mark.parametrize("through_store", [False, True])
@pytest.mark.parametrize("name", TARGETS)
def test_elastic_net_at_fixed_penalties_matches_glmnet(answers, cohorts, stored, name, through_store):
    betas, sheet = cohorts[name]
    given = x = betas.to_numpy().T
    if through_store:
        with open_matrix(stored(name)) as matrix:
            given = matrix.read(0, len(betas)).T
    ages = sheet["age"].to_numpy()
    for expected in answers["elastic_net"][name]["fixed"]:
        net = ElasticNetClock(penalty=expected["lambda"]).fit(given, ages)
        fitted, b = net.predict(x), net.coef_ * x.std(axis=0)
        penalty = expected["lambda"] * (np.abs(b).sum() / 2 + b @ b / (4 * ages.std()))
        objective = np.mean((ages - fitted) ** 2) / 2 + penalty
        assert objective == pytest.approx(expected["objective"], rel=1e-5 if through_store else 1e-6)
        np.testing.assert_allclose(fitted[:5], expected["first5_fitted"], atol=0.01)
        theirs = pd.Series(expected["coefficients"]).reindex(betas.index, fill_value=0).to_numpy()
        np.testing.assert_array_equal(net.coef_ != 0, theirs != 0)
        np.testing.assert_allclose(fitted, x @ theirs + expected["intercept"], atol=0.01)


@pytest.mark.parametrize("name", TARGETS)
def test_cross_validation_matches_cv_glmnet(answers, cohorts, name):
    (betas, sheet), expected = cohorts[name], answers["elastic_net"][name]
    net = ElasticNetClock(folds=sheet["fold10"], floor=0.01, patience=100, tol=1e-12).fit(
        betas.T, sheet["age"]
    )
    assert net.penalties_[0] == pytest.approx(expected["lambda_max"], rel=1e-6)
    np.testing.assert_allclose(net.errors_[9::10], expected["cv"]["mae_at_index"], atol=0.03)
    assert net.errors_.min() == pytest.approx(expected["cv"]["mae_min"], abs=0.03)
    assert net.penalty_ == pytest.approx(expected["cv"]["lambda_min"], rel=1e-6)


def test_binomial_matches_glmnet(answers, cohorts, nested):
    (betas, sheet), expected = cohorts["blood_gse42861"], answers["disease"]
    x, cases = betas.to_numpy().T, (sheet["disease"] != "control").to_numpy()
    net = ElasticNetRisk(penalty=0.1).fit(x, cases)
    b, loss = (
        net.coef_ * x.std(axis=0),
        -np.log(net.predict_proba(x)[np.arange(100), cases.astype(int)]).mean(),
    )
    assert loss + 0.1 * (np.abs(b).sum() / 2 + b @ b / 4) == pytest.approx(
        expected["fixed"]["objective"], rel=1e-6
    )
    assert set(betas.index[net.coef_ != 0]) == set(expected["fixed"]["coefficients"])
    found = nested["blood_gse42861"].evaluation.risks.iloc[0]
    for measure, value in expected["nested"].items():
        assert found[measure] == pytest.approx(value, abs=0.005)


def test_ridge_matches_scikit_learn(answers, cohorts):
    (betas, sheet), expected = cohorts["blood_gse40279"], answers["ridge"]
    x = betas.to_numpy().T
    ridge = RidgeClock(penalty=1.0).fit(x, sheet["age"])
    np.testing.assert_allclose(ridge.predict(x[:5]), expected["first5_fitted"], atol=1e-4)
    np.testing.assert_allclose(
        (ridge.coef_ * x.std(axis=0))[:5], expected["first5_standardised_coefficients"], atol=1e-5
    )
    left_out = RidgeClock(folds=np.arange(len(x))).fit(x, sheet["age"])
    assert left_out.errors_[np.isclose(left_out.penalties_, 1)][0] == pytest.approx(
        expected["leave_one_out_mae"], abs=1e-5
    )


@pytest.mark.parametrize("name", TARGETS)
def test_nested_error_meets_its_target(answers, nested, name):
    assert nested[name].glance()["mae"][0] <= TARGETS[name]
    errors = nested[name].evaluation.members.set_index("model")["mae"]
    for ours, theirs in MEMBERS.items():
        # Without children, a log-linear member would equal the plain one, and is not fitted.
        found = errors[ours if name == "brain_gse74193" else ours.removesuffix("-log")]
        assert found == pytest.approx(answers["nested_mae_by_model"][name][theirs], abs=0.05)
    assert errors["elastic-net"] == pytest.approx(answers["elastic_net"][name]["nested_mae"], abs=0.05)


def test_intervals_cover_and_few_ordinary_samples_are_flagged(nested):
    tables = {name: result.augment() for name, result in nested.items()}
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


def test_published_clocks(answers, shared_data, stored):
    expected, brain = answers["published_clocks"], shared_data / "clock_brain_gse38608_betas.csv.gz"

    def ages(model, matrix=brain):
        return ck.clock.load_clock(model).predict(matrix)["predicted_age"]

    np.testing.assert_allclose(ages("horvath2013"), expected["horvath2013_gse38608"]["exact"], atol=1e-4)
    np.testing.assert_allclose(
        ages("horvath2013", stored("brain_gse38608")), expected["horvath2013_gse38608"]["exact"], atol=0.01
    )
    for name, count in expected["coverage_on_gse38608"]["present"].items():
        clock = ck.clock.load_clock(shared_data / f"clock_coef_{name}.csv")
        assert clock.predict(brain)["probes_observed"].max() * clock.glance()["probes"][0] == pytest.approx(
            count
        )
    phenoage = ages(shared_data / "clock_coef_phenoage2018.csv")
    np.testing.assert_allclose(phenoage, expected["phenoage2018_gse38608"]["exact"], atol=1e-4)
    assert ages("hannum2013").isna().all()
    assert ages(shared_data / "clock_coef_skinblood2018.csv").isna().all()
    blood = [shared_data / f"clock_blood_gse40279_{part}" for part in ("betas.csv.gz", "samples.csv")]
    for name in ("horvath2013", "hannum2013"):
        result = ck.clock.load_clock(name).apply(*blood)
        np.testing.assert_allclose(
            result.augment()["predicted_age"][:10], expected["gse40279"][name], atol=1e-4
        )
        assert result.glance()["mae"][0] == pytest.approx(expected["gse40279"][f"mae_{name}"], abs=1e-4)
