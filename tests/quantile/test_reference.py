"""Stored answers of R's quantreg, survival and glm, at their stated tolerances."""

import numpy as np
import pandas as pd
import pytest

import cohortkit as ck
from cohortkit.quantile import solve

PBC = "Surv(log(time), death) ~ age + edema + log(bili) + log(albumin)"
SIMULATED = "Surv(y, status) ~ z1 + z2 + vc(x, by=u)"
PROSTATE = "Surv(log(months + 0.5), {}) ~ high_dose + bone_mets + haemoglobin + tumour_size"
PLAIN_STATUS_MODEL = {"status_model": "linear", "status_penalty": 0}


@pytest.fixture(scope="module")
def stored(reference):
    return reference("quantile")


@pytest.fixture(scope="module")
def pbc(shared_data):
    return pd.read_csv(shared_data / "pbc.csv")


@pytest.fixture(scope="module")
def simulated(shared_data):
    return pd.read_csv(shared_data / "missing_status_sim.csv")


@pytest.fixture(scope="module")
def prostate(shared_data):
    return pd.read_csv(shared_data / "prostate.csv").eval("high_dose = (dose_mg >= 1) * 1")


def fit(formula, data, horizon=None, **options):
    return ck.fit_quantile(formula, data, censoring="km", horizon=horizon, bootstrap=0, **options)


def used(result):
    return result.augment().query("used")


def assert_convex_fit(objective, coefficients, expected):
    assert objective == pytest.approx(expected["objective"], rel=1e-8)
    np.testing.assert_allclose(
        coefficients, [*expected["coefficients"].values(), *expected["intercepts"]], atol=1e-5
    )


def assert_fit(result, expected):
    assert_convex_fit(result.glance()["objective"][0], result.model.coefficients, expected)


def assert_weights(result, expected):
    weights = used(result)["censoring_weight"]
    ours = [weights.sum(), weights.max(), *weights.head(10)]
    np.testing.assert_allclose(
        ours, [expected["sum"], expected["max"], *expected["first_10"]], rtol=0, atol=1e-9
    )


def assert_survival(result, column, times, expected):
    rows = used(result)
    ours = [1 - rows["censoring_weight"][rows[column] <= time].sum() / len(rows) for time in times]
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-9)


def assert_capped_fit(result, data, y, expected):
    assert result.glance()["horizon_high"][0] == pytest.approx(expected["horizon"], abs=1e-9)
    assert_weights(result, expected["weights"])
    model, rows = result.model, used(result)
    arrays = model.design.build(data.loc[rows.index])
    x = np.hstack(
        [arrays.matrix, *(c.basis(u, x) for c, (x, u) in zip(model.curves, arrays.smooths, strict=True))]
    )
    capped = np.minimum(y[rows.index], model.facts["horizon_high"])
    first = solve(x, capped, 5, rows["censoring_weight"])
    assert_convex_fit(first.objective, [*first.slopes, *first.intercepts], expected["first_step"])
    final = expected["final"]
    assert_fit(result, final | {"objective": final["capped_objective"]})


def assert_logistic(result, columns, expected):
    rows = used(result).dropna(subset="event_probability")
    intercept, *slopes = expected.values()
    log_odds = np.log(rows["event_probability"] / (1 - rows["event_probability"]))
    np.testing.assert_allclose(log_odds, intercept + rows[columns] @ slopes, atol=1e-8)


def test_pbc_without_a_horizon(pbc, stored):
    expected, result = stored["pbc_linear"], fit(PBC, pbc)
    assert result.glance()[["n", "events"]].iloc[0].tolist() == [expected["n"], expected["events"]]
    assert_fit(result, expected["composite_no_horizon"])
    assert_weights(result, expected["ipcw_weights"])
    assert_survival(result, "time", *expected["kaplan_meier"].values())
    for single in expected["single_no_horizon"]:
        assert_fit(fit(PBC, pbc, levels=single["taus"]), single)


@pytest.mark.parametrize(("horizon", "name"), [("auto", "default"), (np.log(3000), "given")])
def test_pbc_with_a_horizon(pbc, stored, horizon, name):
    expected = stored["pbc_linear"][f"composite_{name}_horizon"]
    assert_capped_fit(fit(PBC, pbc, horizon), pbc, np.log(pbc["time"]), expected)


def test_pbc_defaults_are_of_the_size_that_crq_gives(pbc, stored):
    bilirubin = ck.fit_quantile(PBC, pbc).tidy().set_index("term").loc["log(bili)"]
    for peer in stored["pbc_linear"]["crq_for_comparison_only"].values():
        assert bilirubin["conf_low"] < peer["log_bili"] < bilirubin["conf_high"] < 0


def test_pbc_varying_coefficient(pbc, stored):
    expected = stored["pbc_varying"]
    result = fit("Surv(log(time), death) ~ edema + log(albumin) + vc(log(bili), by=age)", pbc, knots=2)
    knots = sorted(expected["interior_knots"] + expected["boundary_knots"])
    np.testing.assert_allclose(result.model.curves[0].basis.knots, knots)
    assert_fit(result, expected["fit"])
    np.testing.assert_allclose(
        result.curves(expected["curve"]["u"])["estimate"], expected["curve"]["alpha"], atol=1e-5
    )


@pytest.mark.parametrize("name", ["calibration", "imputation", "complete_case", "full"])
def test_each_method_on_simulated_data(simulated, stored, name):
    expected = stored["simulated"][name]
    data = simulated.assign(status=simulated["status_true"]) if name == "full" else simulated
    method = "imputation" if name == "full" else name.replace("_", "-")
    result = fit(SIMULATED, data, method=method, knots=2, **PLAIN_STATUS_MODEL)
    assert_fit(result, expected["fit"])
    assert_weights(result, expected["weights"])
    assert_survival(result, "y", range(4), expected["survival_at_y_0_1_2_3"])
    np.testing.assert_allclose(
        result.curves(expected["curve"]["u"])["estimate"], expected["curve"]["alpha"], atol=1e-5
    )
    if name in ("calibration", "imputation"):
        assert_logistic(result, ["y", "z1", "z2", "x", "u"], stored["simulated"]["logistic_coefficients"])


def test_the_flexible_status_model_and_default_horizon(simulated, stored):
    expected, result = stored["simulated"]["default_method"], fit(SIMULATED, simulated, "auto", knots=2)
    np.testing.assert_allclose(
        used(result)["event_probability"].head(10), expected["m_first_10"], rtol=0, atol=1e-9
    )
    assert_capped_fit(result, simulated, simulated["y"], expected)


@pytest.mark.parametrize(
    ("status", "options"),
    [
        ("cancer_death", {"eligible": "died"}),
        ("outcome", {"event": "prostatic_ca", "alive": "alive", "unknown": "unknown_cause"}),
    ],
)
def test_prostate_deaths_of_unknown_cause(prostate, stored, status, options):
    expected, data = stored["prostate"], prostate.assign(y=np.log(prostate["months"] + 0.5))
    result = fit(PROSTATE.format(status), data, **options, **PLAIN_STATUS_MODEL)
    assert result.glance()[["n", "blank"]].iloc[0].tolist() == [expected["n"], expected["missing"]]
    assert_fit(result, expected["composite_no_horizon"])
    assert_weights(result, expected["weights"])
    assert_logistic(result, list(expected["logistic_coefficients"])[1:], expected["logistic_coefficients"])
    imputed = used(result).query("cancer_death.isna()")["working_status"]
    np.testing.assert_allclose(imputed, expected["imputed_status"], rtol=0, atol=1e-9)
    capped = fit(PROSTATE.format(status), data, "auto", **options, **PLAIN_STATUS_MODEL)
    assert_capped_fit(capped, data, data["y"], expected["composite_default_horizon"])
