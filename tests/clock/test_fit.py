"""fit_clock on simulated cohorts: no leaks, honest tables, and clear refusals."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import cohortkit as ck
from cohortkit.clock._validation import nested
from cohortkit.clock._validation.acceleration import compare_groups
from cohortkit.clock._validation.metrics import mean_with_error, risk_accuracy
from cohortkit.clock._validation.replicates import probable_replicates
from tests.clock.helpers import as_matrix

QUICK = {"inner_folds": 3, "folds": 3}
OURS = ["predicted_age", "age_low", "age_high", "distance"]


@pytest.fixture(scope="module")
def small():
    cohort = ck.clock.simulate(90, 200, strong=0.1, studies=1, cases=0.4, missing=0.03)
    return cohort.betas, cohort.samples.assign(part=np.arange(90) % 3)


@pytest.fixture(scope="module")
def fitted():
    cohort = ck.clock.simulate(400, 1500, strong=0.1, studies=4, cases=0.35, replicates=0.1)
    return cohort, ck.fit_clock(cohort.betas, cohort.samples, **QUICK)


@pytest.mark.parametrize("model", ["stack", "elastic-net", "ridge"])
def test_held_out_ages_labels_and_neighbours_cannot_move_a_prediction(small, model):
    betas, sheet = small
    options = {"model": model, "folds": "part", "inner_folds": 3, "train_on": "all"}
    held = np.flatnonzero(sheet["part"] == 0)
    other_sheet, other_betas = sheet.copy(), betas.copy()
    other_sheet.loc[held, ["age", "disease"]] = sheet.loc[held[::-1], ["age", "disease"]].to_numpy()
    other_betas.iloc[:, held[1:]] = 1 - betas.iloc[:, held[1:]]
    before, after = (
        ck.fit_clock(*pair, **options).augment() for pair in ((betas, sheet), (other_betas, other_sheet))
    )
    columns = [*OURS, *before.filter(like="risk_")]
    assert len(columns) == 5
    np.testing.assert_allclose(
        after.loc[held[0], columns].astype(float), before.loc[held[0], columns].astype(float), rtol=1e-9
    )
    assert not np.allclose(after["predicted_age"][1], before["predicted_age"][1])


def test_a_donor_split_by_the_given_folds_is_not_trained_on(small):
    betas, sheet = small
    sheet = sheet[["sample_id", "age", "part"]].assign(donor=[0, *range(89)])
    older = sheet.assign(age=sheet["age"].mask(sheet.index == 1, 99))
    before, after = (
        ck.fit_clock(betas, each, model="ridge", folds="part", inner_folds=3).augment()
        for each in (sheet, older)
    )
    assert (after["predicted_age"] != before["predicted_age"])[:3].tolist() == [False, False, True]


def test_calibration_finds_a_known_miscalibration():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=20_000)
    labels = (rng.random(20_000) < expit(log_odds)).astype(float)
    assert risk_accuracy(expit(2 * log_odds), labels)["calibration_slope"] == pytest.approx(0.5, abs=0.03)
    assert risk_accuracy(expit(log_odds + 1), labels)["calibration_intercept"] == pytest.approx(-1, abs=0.05)


def test_shuffled_ages_are_not_predicted(small):
    betas, sheet = small
    ratios = []
    for seed in range(6):
        shuffled = sheet[["sample_id"]].assign(age=np.random.default_rng(seed).permutation(sheet["age"]))
        errors = ck.fit_clock(betas, shuffled, **QUICK).evaluation.members["mae"]
        ratios.append(errors.iloc[0] / errors.iloc[-1])
    assert np.mean(ratios) > 0.97


def test_known_truth_is_recovered(fitted):
    cohort, result = fitted
    table, glance = result.augment(), result.glance().iloc[0]
    controls = table[table["disease"] == "control"]
    assert glance["mae"] == pytest.approx((controls["predicted_age"] - controls["age"]).abs().mean())
    assert 1.8 < glance["mae"] < 0.4 * result.evaluation.members["mae"].iloc[-1]
    assert 0.85 < glance["coverage"] < 0.96
    assert abs(controls["acceleration"].corr(controls["age"])) < 1e-9
    assert table["acceleration"].corr(cohort.truth["acceleration"]) > 0.5
    effect = result.evaluation.groups.iloc[0]
    assert 0 < effect["conf_low"] < effect["estimate"] < 4.5
    areas = result.evaluation.risks.set_index("model")["auc"]
    assert areas["probes"] > 0.7 > areas["age + sex"]
    assert table.groupby("donor")["held_out_fold"].nunique().max() == 1


def test_four_studies_give_the_interval(fitted):
    _, result = fitted
    assert result.model.clock.interval.source == "studies"
    assert result.glance()["half_width"][0] > result.evaluation.overall["given_half_width"]
    assert result.evaluation.studies["n"].iloc[:-1].sum() == result.glance()["n"][0]


def test_cases_do_not_train_the_age_model_by_default(small):
    betas, sheet = small
    older = sheet.assign(age=sheet["age"].where(sheet["disease"] == "control", 99))
    first, second = (ck.fit_clock(betas, each, validate=False, risk="none") for each in (sheet, older))
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())
    assert first.glance()["validation"][0] == "inner"
    in_sample = first.predict(betas)["predicted_age"]
    controls = sheet["disease"] == "control"
    assert (in_sample - sheet["age"])[controls].abs().mean() < 0.9 * first.glance()["mae"][0]


def test_replicates_are_found_unless_they_share_a_donor():
    cohort = ck.clock.simulate(120, 1500, studies=1)
    betas = cohort.betas.copy()
    betas.iloc[:, 1] = (2 * betas.iloc[:, 0] + betas.iloc[:, 1]) / 3
    with pytest.warns(ck.StatisticalWarning) as caught:
        result = ck.fit_clock(betas, cohort.samples, model="ridge", validate=False, inner_folds=3)
    assert any("replicates" in str(each.message) for each in caught)
    assert result.replicates[["sample_id", "other_id"]].to_numpy().tolist() == [list(betas.columns[:2])]
    grouped = cohort.samples.assign(donor=[0, *range(119)])
    assert ck.fit_clock(betas, grouped, model="ridge", validate=False, inner_folds=3).replicates.empty


def test_strangers_who_share_a_few_outliers_are_not_replicates():
    betas = ck.clock.simulate(600, 400, studies=1).betas.to_numpy().copy()
    betas[:8, :2] += 9 * betas[:8].std(axis=1, keepdims=True)
    assert probable_replicates(as_matrix(betas), np.arange(600)).empty


def test_every_row_is_kept_and_counted(small):
    betas, sheet = small
    sheet = sheet.assign(age=sheet["age"].mask(sheet.index == 4), predicted_age=1)
    result = ck.fit_clock(betas.iloc[:, 1:], sheet.iloc[:-1], validate=False, risk="none")
    table = result.augment()
    assert table["sample_id"].tolist() == sheet["sample_id"].tolist()
    assert np.flatnonzero(~table["used"]).tolist() == [0, 4, 89]
    assert (result.rows.read, result.rows.used) == (90, 87)
    assert np.isfinite(table["predicted_age"][4])
    assert table["predicted_age_input"][3] == 1


def test_the_result_is_the_same_on_one_core_and_two(small):
    one, two = (ck.fit_clock(*small, jobs=jobs, **QUICK).augment() for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, rtol=1e-6)


def test_an_interrupted_run_resumes_from_its_finished_folds(small, tmp_path, monkeypatch):
    expected = ck.fit_clock(*small, jobs=1, **QUICK).augment()
    real, calls = nested._hold_out, []

    def interrupted_once(shared, fold):
        calls.append(fold)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(shared, fold)

    monkeypatch.setattr(nested, "_hold_out", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        ck.fit_clock(*small, jobs=1, resume=tmp_path, **QUICK)
    pd.testing.assert_frame_equal(ck.fit_clock(*small, jobs=1, resume=tmp_path, **QUICK).augment(), expected)
    assert calls == [0, 1, 1, 2]
    betas, sheet = small
    ck.fit_clock(betas, sheet.assign(age=sheet["age"] + 1), jobs=1, resume=tmp_path, **QUICK)
    assert calls[4:] == [0, 1, 2]


def test_adjusted_acceleration_and_risk(small):
    betas, sheet = small
    result = ck.fit_clock(betas, sheet, adjust=["sex"], risk="adjusted", **QUICK)
    table = result.augment()
    means = table[table["disease"] == "control"].groupby("sex")["acceleration"].mean()
    np.testing.assert_allclose(means, 0, atol=1e-9)
    assert (table["age_high"] - table["age_low"]).groupby(table["held_out_fold"]).std().min() > 0
    assert result.predict(betas).filter(like="risk_").isna().all(axis=None)
    assert result.predict(betas, sheet).filter(like="risk_").notna().mean(axis=None) > 0.9
    assert result.compare_groups("sex")["std_error"][0] > 0


def test_a_disease_from_one_study_is_warned_of():
    cohort = ck.clock.simulate(150, 100, strong=0.1, studies=3, cases=0.3, confounded=True)
    result = ck.fit_clock(cohort.betas, cohort.samples, validate=False, inner_folds=3)
    assert any("confounded" in str(text) for text in result.record.warnings)


def test_group_intervals_cover_with_replicated_donors():
    rng, covered = np.random.default_rng(0), []
    donors = np.repeat(np.arange(40), 2)
    groups = np.where(donors < 12, "case", "control").astype(object)
    for _ in range(400):
        values = 3 * (donors < 12) + rng.normal(0, 3, 40)[donors] + rng.normal(size=80)
        row = compare_groups(values, groups, rng.uniform(20, 80, 40)[donors], None, donors).iloc[0]
        covered.append(row["conf_low"] < 3 < row["conf_high"])
    assert 0.92 < np.mean(covered) < 0.98


def test_measures_agree_with_scikit_learn_and_the_bootstrap():
    rng = np.random.default_rng(0)
    labels = (rng.random(300) < 0.3).astype(float)
    chances = np.clip(0.3 * labels + rng.uniform(0, 0.7, 300), 0.05, 0.95).round(1).clip(0.05, 0.95)
    found = risk_accuracy(chances, labels)
    peers = {
        "auc": metrics.roc_auc_score,
        "pr_auc": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
    }
    for name, peer in peers.items():
        assert found[name] == pytest.approx(peer(labels, chances))
    draws = rng.integers(0, 300, (300, 300))
    spread = np.std([metrics.roc_auc_score(labels[draw], chances[draw]) for draw in draws])
    assert found["auc_std_error"] == pytest.approx(spread, rel=0.15)
    values = np.repeat(rng.exponential(size=100), 3)
    resampled = values[::3][rng.integers(0, 100, (4000, 100))].mean(axis=1).std()
    assert mean_with_error(values, np.arange(300) // 3)[1] == pytest.approx(resampled, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest"}, "model must be one of"),
        ({"folds": 1}, "folds must be"),
        ({"folds": "prat"}, "part"),
        ({"folds": "sample_id"}, "2 to 50 values"),
        ({"disease": "sample_id", "control": "sample00001"}, None),
        ({"train_on": "cases"}, "train_on"),
        ({"confidence": 90}, "confidence"),
        ({"memory": "100MB"}, "need memory of about"),
        ({"bootstrap": 5}, "no option 'bootstrap'"),
    ],
)
def test_bad_options_are_named(small, options, message):
    with pytest.raises(ck.InputError, match=message):
        ck.fit_clock(*small, **options)


def test_unusable_cohorts_are_refused(small):
    betas, sheet = small
    with pytest.raises(ck.InputError, match="at least 20 samples"):
        ck.fit_clock(betas, sheet[:15])
    with pytest.raises(ck.InputError, match="same age"):
        ck.fit_clock(betas, sheet.assign(age=50))
    with pytest.raises(ck.InputError, match="No probe"):
        ck.fit_clock(betas * 0 + 0.5, sheet)
    rare = sheet.assign(disease=["stroke"] * 9 + ["control"] * 81)
    with pytest.raises(ck.InputError, match="at least 10 cases"):
        ck.fit_clock(betas, rare, risk="probes")
    assert not ck.fit_clock(betas, rare, validate=False, inner_folds=3).model.risks


def test_the_baseline_stays_last_whichever_fold_holds_the_only_child():
    cohort = ck.clock.simulate(60, 200, studies=1, strong=0.1, ages=[10, *range(21, 80)])
    result = ck.fit_clock(cohort.betas, cohort.samples.assign(fold=np.arange(60) % 3), folds="fold")
    assert result.evaluation.members["model"].iloc[-1] == "median age"


def test_the_same_donors_at_two_sites_do_not_stop_a_fit():
    cohort = ck.clock.simulate(80, 200, studies=1, strong=0.1, ages=np.repeat(np.arange(30, 70), 2))
    sheet = cohort.samples.assign(donor=np.arange(80) // 2, site=np.arange(80) % 2)
    assert ck.fit_clock(cohort.betas, sheet, model="ridge").evaluation.studies.empty


def test_groups_are_compared_with_the_controls_however_they_are_spelt():
    cohort = ck.clock.simulate(80, 200, studies=1, strong=0.1, cases=0.4)
    sheet = cohort.samples.replace({"disease": {"control": "healthy"}})
    result = ck.fit_clock(cohort.betas, sheet, model="ridge", validate=False, seed=-1)
    assert result.compare_groups("disease")["estimate"][0] == pytest.approx(
        result.evaluation.groups["estimate"][0]
    )
