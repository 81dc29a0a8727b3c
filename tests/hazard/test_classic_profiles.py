"""`fit_hazard(..., profiles=)`: from a profile analysis to the hazard of its latent profiles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import cohortkit as ck
from benchmarks.validation.profile_hazard import MARKERS, cohort

FORMULA = "Interval(left, right) ~ profile + age"


@pytest.fixture(scope="module")
def profiles():
    people = cohort(np.random.default_rng(0), 6000, 1.75, late=False)
    return ck.fit_profiles(people, MARKERS, classes=3, variances="equal", starts=10)


def spread_of_log_hazard_ratios(result):
    return np.ptp([0, *result.model.fit.hazard_ratios(["second", "third", "age"]).estimate[:2]])


def test_the_correction_restores_the_true_effect(profiles):
    people = profiles.augment()
    corrected = ck.fit_hazard(FORMULA, people, model="weibull", profiles=profiles)
    assigned = ck.fit_hazard(FORMULA.replace("profile", "C(profile)"), people, model="weibull")
    assert_allclose(spread_of_log_hazard_ratios(corrected), 1.4, atol=0.12)
    assert spread_of_log_hazard_ratios(assigned) < 1.2
    assert corrected.tidy().term.tolist() == assigned.tidy().term.tolist()


def test_files_give_the_same_fit_which_saves_and_predicts(profiles, tmp_path):
    people = profiles.augment()[:1500]
    people.loc[:4, "age"] = np.nan
    profiles.save(tmp_path / "profiles.npz")
    people.to_csv(tmp_path / "subjects.csv", index=False)
    direct = ck.fit_hazard(FORMULA, people, model="lognormal", profiles=profiles)
    filed = ck.fit_hazard(
        FORMULA, tmp_path / "subjects.csv", model="lognormal", profiles=tmp_path / "profiles.npz"
    )
    assert_frame_equal(filed.tidy(), direct.tidy())
    assert filed.rows.used == 1495
    filed.save(tmp_path / "hazard.npz")
    loaded = ck.load(tmp_path / "hazard.npz")
    assert_frame_equal(loaded.predict(people[5:20], times=[2, 4]), direct.predict(people[5:20], times=[2, 4]))
    with pytest.raises(ck.InputError, match="this is a hazard model"):
        ck.fit_hazard(FORMULA, people, model="weibull", profiles=tmp_path / "hazard.npz")


@pytest.mark.parametrize(
    ("formula", "change", "model", "cause"),
    [
        (FORMULA, lambda people: people, "cox", "needs a parametric model"),
        (FORMULA.replace("profile + ", ""), lambda people: people, "weibull", "must hold the term profile"),
        (FORMULA, lambda people: people.drop(columns="profile"), "weibull", "need the column 'profile'"),
        (FORMULA, lambda people: people.assign(profile=people.truth + 1), "weibull", "holds '4'"),
        (FORMULA, lambda people: people.assign(profile=people.truth.clip(1, 2)), "weibull", "to profile 3"),
    ],
)
def test_refusals(profiles, formula, change, model, cause):
    with pytest.raises(ck.InputError, match=cause):
        ck.fit_hazard(formula, change(profiles.augment()), model=model, profiles=profiles)
