"""Disease probabilities, judged on new samples whose classes are known."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss

import cohortkit as ck
from cohortkit.clock._validation.metrics import risk_accuracy

QUICK = {"model": "ridge", "validate": False, "inner_folds": 5}
TRAINING = 400


def cohort_of(shift, shares=(0.3,), marked=40):
    """Each disease shifts `marked` probes of its own by `shift` standard deviations."""
    cohort, rng = ck.clock.simulate(TRAINING + 3000, 300, studies=1), np.random.default_rng(0)
    disease = rng.choice(len(shares) + 1, TRAINING + 3000, p=[1 - sum(shares), *shares])
    logits = rng.normal(size=cohort.betas.shape) + shift * (np.arange(300)[:, None] // marked + 1 == disease)
    betas = 0 * cohort.betas + expit(logits / 4)
    return betas, cohort.samples.assign(disease=np.where(disease, disease.astype(str), "control"))


def on_new_samples(betas, sheet, **options):
    clock = ck.fit_clock(betas, sheet[:TRAINING], **QUICK | options)
    return clock, clock.apply(betas.iloc[:, TRAINING:], sheet[TRAINING:])


@pytest.mark.parametrize("risk", ["auto", "adjusted"])
def test_probabilities_are_calibrated_where_the_classes_nearly_separate(risk):
    clock, applied = on_new_samples(*cohort_of(0.7), risk=risk)
    found = applied.evaluation.risks.iloc[0]
    assert found["auc"] > 0.99
    assert found["calibration_slope"] == pytest.approx(1, abs=0.25)
    assert found["calibration_intercept"] == pytest.approx(0, abs=0.6)
    assert clock.evaluation.risks["log_loss"][0] == pytest.approx(found["log_loss"], abs=0.03)


def test_the_estimator_beats_its_plain_fit_where_the_classes_separate():
    betas, sheet = cohort_of(1.2)
    x, cases = betas.to_numpy().T, (sheet["disease"] != "control").to_numpy(float)
    tuned = ck.clock.ElasticNetRisk(folds=5).fit(x[:TRAINING], cases[:TRAINING])
    plain = ck.clock.ElasticNetRisk(penalty=tuned.penalty_).fit(x[:TRAINING], cases[:TRAINING])
    after, before = (log_loss(cases[TRAINING:], net.predict_proba(x[TRAINING:])) for net in (tuned, plain))
    assert after < 0.6 * before


@pytest.mark.parametrize("risk", ["auto", "adjusted"])
def test_the_odds_of_any_disease_are_the_sum_of_distinct_diseases(risk, tmp_path):
    betas, sheet = cohort_of(1.5, (*[0.06] * 5, 0.01), marked=8)
    clock, applied = on_new_samples(betas, sheet, risk=risk)
    odds = np.exp(logit(applied.augment().filter(like="risk_").dropna().head(50)))
    counts = sheet["disease"][:TRAINING].value_counts()
    rest = odds.pop("risk_any disease") - odds.sum(axis=1)
    np.testing.assert_allclose(rest, counts["6"] / counts["control"], rtol=1e-4)
    assert applied.evaluation.risks["auc"].iloc[-1] > 0.93
    clock.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz").predict(betas.iloc[:, TRAINING:], sheet[TRAINING:])
    np.testing.assert_allclose(loaded["risk_any disease"], applied.augment()["risk_any disease"])


def test_diseases_that_mark_the_same_probes_share_one_model():
    betas, sheet = cohort_of(0.4)
    split = sheet["disease"].where(sheet["disease"] == "control", (sheet.index % 5 + 1).astype(str))
    clock, _ = on_new_samples(betas, sheet.assign(disease=split))
    assert len(clock.model.risks[-1].ensemble.linear) == 1


@pytest.mark.parametrize("chances", [[0.1, 0.2, 0.7, 0.8], [0.5, 0.5 + 2e-9, 0.5 + 1e-9, 0.5 + 3e-9]])
def test_separated_or_constant_probabilities_have_no_calibration_slope(chances):
    assert np.isnan(risk_accuracy(np.array(chances), np.array([0.0, 0, 1, 1]))["calibration_slope"])
