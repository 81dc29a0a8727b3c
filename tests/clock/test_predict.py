"""Applying a clock: flags, gaps, recalibration, and the saved model."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import cohortkit as ck
from cohortkit.clock._clocks import ensemble
from cohortkit.clock._clocks.familiarity import OUT_OF_RANGE, REASONS, Thresholds
from cohortkit.clock._clocks.intervals import Interval, recalibration


@pytest.fixture(scope="module")
def cohort():
    return ck.clock.simulate(400, 600, strong=0.05, studies=1, cases=0.25)


@pytest.fixture(scope="module")
def clock(cohort):
    return ck.fit_clock(cohort.betas, cohort.samples, validate=False, inner_folds=5, train_on="all")


@pytest.fixture(scope="module")
def new(cohort):
    return cohort.new_samples(300)


def covered(table):
    given = table.dropna(subset="age_low")
    return given["age"].between(given["age_low"], given["age_high"]).mean()


def shifted(betas):
    offsets = np.random.default_rng(0).normal(0, 0.5, len(betas))
    return expit(logit(betas.clip(1e-3, 1 - 1e-3)).add(offsets, axis=0))


def test_ordinary_samples_get_intervals_that_cover(clock, new):
    table = clock.predict(new.betas, new.samples)
    assert table["unfamiliar"].mean() <= 0.05
    assert 0.85 < covered(table) < 0.95
    assert covered(clock.predict(new.betas, new.samples, confidence=0.5)) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("change", [shifted, lambda betas: 0.5 + 0.9 * (betas - 0.5)])
def test_unlike_samples_keep_their_age_but_get_no_interval(clock, new, change):
    with pytest.warns(ck.StatisticalWarning, match="unlike the training data"):
        table = clock.predict(change(new.betas))
    assert table["unfamiliar"].mean() >= 0.9
    assert table["predicted_age"].notna().all()
    assert table["age_low"].isna().tolist() == table["unfamiliar"].tolist()


def test_flags_for_a_stray_either_way_and_for_an_age_out_of_range():
    scores = np.random.default_rng(0).normal(size=(4, 500))
    thresholds = Thresholds.of(scores, np.linspace(20, 80, 500))
    assert (thresholds.judge(scores, np.full(500, 50))[1] != "").sum() == 500 - 491
    strays = np.hstack([9 * np.eye(4), -9 * np.eye(4), np.zeros((4, 2))])
    reasons = thresholds.judge(strays, np.array([*[50] * 8, 19, 81]))[1]
    assert reasons.tolist() == [*REASONS, "", "", *REASONS[2:], OUT_OF_RANGE, OUT_OF_RANGE]


def test_absent_probes_outside_the_summary_do_not_shrink_ages(cohort, new, monkeypatch):
    monkeypatch.setattr(ensemble, "SUMMARY_PROBES", 10)
    ridge = ck.fit_clock(cohort.betas, cohort.samples, model="ridge", validate=False, risk="none")
    gaps = np.random.default_rng(0).random(new.betas.shape) < 0.3
    gaps[ridge.model.clock.ensemble.core] = False
    whole, gapped = (
        ridge.predict(betas, force=True)["predicted_age"] for betas in (new.betas, new.betas.mask(gaps))
    )
    assert np.polyfit(whole, gapped, 1)[0] == pytest.approx(1, abs=0.04)


def test_recalibration_restores_the_interval_and_keeps_the_mark(clock, new, tmp_path):
    betas, sheet, shares = shifted(new.betas), new.samples.drop(columns="disease"), []
    for start in range(0, 300, 20):
        recalibrated = clock.recalibrate(betas, sheet[start : start + 20])
        shares.append(covered(recalibrated.predict(betas, sheet).drop(index=range(start, start + 20))))
    assert 0.85 < np.mean(shares) < 0.95
    recalibrated.save(tmp_path / "model.npz")
    table = ck.load(tmp_path / "model.npz").predict(betas)
    assert table["unfamiliar"].mean() >= 0.9
    assert table["age_low"].notna().all()
    with pytest.raises(ck.InputError, match="at least 10"):
        clock.recalibrate(betas, sheet[:9])


@pytest.mark.parametrize(("slope", "degree"), [(2, 1), (1, 0)])
def test_recalibrated_ages_equal_refits_without_the_donor(slope, degree):
    rng, donors = np.random.default_rng(0), np.arange(18) % 12
    predicted = rng.uniform(20, 60, 18)
    ages = slope * predicted - 10 + rng.normal(size=18)
    gaps = ages - predicted
    refits = [
        age + np.polyval(np.polyfit(predicted[donors != donor], gaps[donors != donor], degree), age)
        for age, donor in zip(predicted, donors, strict=True)
    ]
    line, held_out = recalibration(predicted, ages, donors)
    np.testing.assert_allclose(held_out, refits)
    np.testing.assert_allclose(
        line.at(predicted), predicted + np.polyval(np.polyfit(predicted, gaps, degree), predicted)
    )
    with pytest.raises(ck.InputError, match="there are 9"):
        recalibration(predicted, ages, donors % 9)


def test_the_half_width_is_the_conformal_rank():
    interval = Interval.of(np.arange(1.0, 20), np.zeros(19), 0.9, "inner")
    assert [interval.typical(level) for level in (0.5, 0.9, 0.95, 0.96)] == [10, 18, 19, np.inf]


def test_scaled_intervals_cover_the_old_where_errors_grow_with_age():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0, 90, 4000)
    ages = predicted + rng.normal(size=4000) * (0.5 + predicted / 20)
    for scaled, low, high in ((True, 0.85, 0.93), (False, 0.65, 0.8)):
        widths = Interval.of(predicted, ages, 0.9, "inner", scaled=scaled).half_width(predicted, 0.9)
        assert low < (np.abs(predicted - ages) <= widths)[predicted > 70].mean() < high


def test_scaled_intervals_cover_the_old_where_they_are_few():
    rng, shares = np.random.default_rng(0), []
    for _ in range(40):
        predicted = 90 * rng.beta(1, 2, 1400)
        errors = rng.normal(size=1400) * (0.5 + predicted / 15)
        interval = Interval.of(predicted[:400], (predicted + errors)[:400], 0.9, "inner", scaled=True)
        covers = (np.abs(errors) <= interval.half_width(predicted, 0.9))[400:]
        shares.append([covers[predicted[400:] > 60].mean(), covers[predicted[400:] < 10].mean()])
    np.testing.assert_allclose(np.mean(shares, axis=0), 0.9, atol=0.025)


def test_known_ages_that_miss_their_intervals_are_warned_of(clock, new):
    def warned(years):
        sheet = new.samples.assign(age=new.samples["age"] + years)
        return any("do not hold" in str(text) for text in clock.apply(new.betas, sheet).record.warnings)

    assert [warned(0), warned(5)] == [False, True]


def test_gaps_like_those_in_training_withhold_no_age(cohort, new):
    rng = np.random.default_rng(0)
    gapped, usual, worse = (
        betas.mask(rng.random(betas.shape) < share)
        for betas, share in ((cohort.betas, 0.15), (new.betas, 0.15), (new.betas, 0.45))
    )
    clock = ck.fit_clock(
        gapped, cohort.samples, model="elastic-net", validate=False, risk="none", inner_folds=5
    )
    table = clock.predict(usual, new.samples)
    short = table["weight_observed"] < 0.8
    assert short.mean() > 0.1
    assert table["predicted_age"].notna().mean() > 0.95
    assert covered(table[short]) > 0.8
    assert clock.predict(worse)["predicted_age"].isna().mean() > 0.98


def test_a_sample_does_not_depend_on_the_others_or_on_probe_order(clock, new):
    betas = new.betas.mask(np.random.default_rng(0).random(new.betas.shape) < 0.05)
    for model in (clock, clock.elastic_net()):
        together, alone = model.predict(betas), model.predict(betas.iloc[::-1, [7]])
        pd.testing.assert_frame_equal(alone, together.iloc[[7]].reset_index(drop=True), rtol=1e-9)


def test_tidy_is_the_clock(clock, new):
    terms, table = clock.tidy(), clock.predict(new.betas)
    by_hand = (
        terms["estimate"][0] + terms["estimate"][1:].to_numpy() @ new.betas.loc[terms["term"][1:]].to_numpy()
    )
    adults = table["predicted_age"] > 30
    np.testing.assert_allclose(by_hand[adults], table["predicted_age"][adults], atol=1e-4)


def test_absent_probes_of_a_sparse_clock_take_their_conditional_means(cohort, new):
    clock = ck.fit_clock(
        cohort.betas, cohort.samples, model="elastic-net", validate=False, risk="none", train_on="all"
    )
    terms = clock.tidy().set_index("term")["estimate"]
    probes = terms.index[1:]
    training, absent = cohort.betas.loc[probes].astype(float), np.arange(len(probes)) % 8 == 0
    means, scales = (
        training.mean(axis=1).to_numpy()[:, None],
        training.std(axis=1, ddof=0).to_numpy()[:, None],
    )
    z, c = (new.betas.loc[probes].to_numpy() - means) / scales, np.corrcoef(training)
    z[absent] = c[absent][:, ~absent] @ np.linalg.solve(
        c[~absent][:, ~absent] + 0.1 * np.eye((~absent).sum()), z[~absent]
    )
    table = clock.predict(new.betas.drop(index=probes[absent]), force=True)
    np.testing.assert_allclose(
        table["predicted_age"], terms.iloc[0] + terms[1:].to_numpy() @ (means + scales * z), atol=1e-3
    )
    np.testing.assert_allclose(table["probes_observed"], (~absent).mean())


@pytest.mark.parametrize("model", ["stack", "elastic-net"])
def test_a_clock_trained_with_gaps_is_right_on_complete_samples(cohort, new, model):
    gapped = cohort.betas.mask(np.random.default_rng(0).random(cohort.betas.shape) < 0.15)
    options = {"model": model, "validate": False, "inner_folds": 5}
    sheet, new_sheet = (each.samples[["sample_id", "age"]] for each in (cohort, new))
    with_gaps, without = (
        ck.fit_clock(betas, sheet, **options).apply(new.betas, new_sheet).glance().iloc[0]
        for betas in (gapped, cohort.betas)
    )
    # Uncorrected, the slope would be too steep by a factor of 1 / 0.85.
    assert 0.85 < with_gaps["slope"] / without["slope"] < 1.03
    assert with_gaps["coverage"] > 0.86


def test_too_few_probes_give_no_age_unless_forced(clock, new):
    betas = new.betas.iloc[:, :3].copy()
    betas.iloc[::2, 1] = np.nan
    with pytest.warns(ck.StatisticalWarning, match="no age"):
        table = clock.predict(betas)
    assert table["predicted_age"].isna().tolist() == [False, True, False]
    assert table["reason"][1] == "too few probes"
    forced = clock.predict(betas, force=True)
    assert np.isfinite(forced["predicted_age"][1])
    assert np.isnan(forced["age_low"][1])


def test_foreign_ids_are_an_error_that_shows_both_sides(clock, new):
    with pytest.raises(ck.InputError, match=r"cg99000000") as caught:
        clock.predict(new.betas.set_axis([f"cg99{j:06}" for j in range(600)]))
    assert clock.tidy()["term"][1] in str(caught.value)


def test_retraining_on_shared_probes(cohort, new):
    half = new.betas.iloc[::2]
    clock = ck.fit_clock(cohort.betas, cohort.samples, shared_with=half, validate=False, risk="none")
    assert (clock.predict(half)["probes_observed"] == 1).all()


def test_prevalence_shifts_the_log_odds(clock, cohort, new):
    usual, rare = (
        clock.predict(new.betas, **options).filter(like="risk_") for options in ({}, {"prevalence": 0.01})
    )
    share = (cohort.samples["disease"] != "control").mean()
    np.testing.assert_allclose(logit(rare) - logit(usual), logit(0.01) - logit(share), atol=1e-6)


def test_a_table_is_unchecked_and_never_drops_a_term_silently(new):
    probes = new.betas.index[:10]
    table = pd.DataFrame({"term": ["intercept", *probes], "coefficient": [5.0, *[10.0] * 10]})
    betas = new.betas.iloc[:, :2].copy()
    betas.iloc[0, 1] = np.nan
    ages = ck.clock.load_clock(table).predict(betas)
    assert ages["predicted_age"][0] == pytest.approx(5 + 10 * betas.iloc[:10, 0].sum())
    assert ages["reason"].tolist() == ["unchecked", "gap without a reference value"]
    assert np.isnan(ages["predicted_age"][1])
    assert ages["age_low"].isna().all()
    filled = ck.clock.load_clock(table.assign(reference_beta=0.25)).predict(betas)
    assert filled["predicted_age"][1] == pytest.approx(7.5 + 10 * betas.iloc[1:10, 1].sum())


def test_a_saved_clock_predicts_the_same_and_names_nobody(clock, cohort, new, tmp_path):
    clock.save(tmp_path / "model.npz")
    loaded = ck.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(
        loaded.predict(new.betas, new.samples), clock.predict(new.betas, new.samples)
    )
    pd.testing.assert_frame_equal(loaded.glance(), clock.glance())
    with pytest.raises(ck.InputError, match="data="):
        loaded.augment()
    first = cohort.samples["sample_id"][0]
    with zipfile.ZipFile(tmp_path / "model.npz") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert first.encode() not in content
    assert first.encode("utf-32-le") not in content
    with np.load(tmp_path / "model.npz") as arrays:
        assert all(len(cohort.samples) not in arrays[name].shape for name in arrays)
