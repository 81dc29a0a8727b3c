"""Identities and known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import root
from scipy.special import expit

import cohortkit as ck
from cohortkit.profiles import _simulate

NUMBERS = ["estimate", "std_error"]


def test_the_truth_is_recovered(scales):
    result = ck.fit_profiles(
        ck.profiles.simulate(4000, seed=2),
        scales,
        classes=range(2, 5),
        covariates="age",
        outcomes="score",
        starts=20,
    )
    table = result.tidy()
    assert (result.model.fit.classes, result.model.fit.structure.variances) == (3, "equal")
    for rows, truth in (
        (table[table.parameter == "mean"], _simulate.MEANS.ravel()),
        (table[table.parameter == "variance"], _simulate.SD**2),
        (table[table.term == "score"], _simulate.SCORES),
        *(
            (result.covariate_effects(method=m).query("term == 'age'"), _simulate.AGE_SLOPES[1:])
            for m in ("three-step", "bch", "one-step")
        ),
    ):
        assert np.all(np.abs(rows.estimate - truth) < 3.5 * rows.std_error)


def test_rescaling_changes_only_a_constant(people, scales):
    options = {"classes": range(1, 4), "covariances": ["zero", "varying"], "starts": 20}
    before = ck.fit_profiles(people, scales, **options).glance()
    after = ck.fit_profiles(people.assign(interest=1e4 * people.interest + 1e6), scales, **options).glance()
    assert_allclose(
        before.log_likelihood - after.log_likelihood, people.interest.count() * np.log(1e4), atol=1e-6
    )
    assert_allclose(before[["entropy", "vlmr_p"]], after[["entropy", "vlmr_p"]], atol=1e-5)


def test_row_order_changes_nothing(people, scales, fitted):
    shuffled = ck.fit_profiles(
        people.sample(frac=1, random_state=0),
        scales,
        classes=3,
        covariates=["age", "sex"],
        outcomes=["score", "sex"],
    )
    assert_allclose(shuffled.tidy()[NUMBERS], fitted.tidy()[NUMBERS], atol=1e-5)


def test_frequency_weights_equal_repeated_rows_and_copies_in_a_cluster_add_nothing(people, scales):
    data = people.assign(w=1 + people.id % 3)
    repeated = data.loc[data.index.repeat(data.w)]
    options = {"classes": 3, "variances": "equal", "covariates": "age", "outcomes": "score", "starts": 20}
    weighted, long = (
        ck.fit_profiles(data, scales, weights="w", **options),
        ck.fit_profiles(repeated, scales, **options),
    )
    assert_allclose(weighted.tidy()[NUMBERS], long.tidy()[NUMBERS], atol=1e-5)
    assert_allclose(
        weighted.glance()[["n", "bic", "vlmr_sd"]], long.glance()[["n", "bic", "vlmr_sd"]], rtol=1e-5
    )
    clustered = ck.fit_profiles(repeated, scales, cluster="id", **options)
    sampled = ck.fit_profiles(data.assign(w=0.37 * data.w), scales, sampling_weights="w", **options)
    assert_allclose(clustered.tidy()[NUMBERS], sampled.tidy()[NUMBERS], atol=1e-5)
    assert sampled.glance().n[0] == len(data)


def test_one_class_has_the_textbook_estimates_and_errors(people):
    values = people.interest.dropna()
    table = ck.fit_profiles(people, "interest", classes=1, errors="information").tidy().set_index("term")
    variance, n = values.var(ddof=0), len(values)
    assert_allclose(table.loc["interest", NUMBERS].astype(float), [values.mean(), np.sqrt(variance / n)])
    assert_allclose(table.loc["var(interest)", NUMBERS].astype(float), [variance, variance * np.sqrt(2 / n)])


@pytest.fixture(scope="module")
def separated():
    generator, n = np.random.default_rng(0), 300
    group, x = (np.arange(n) % 3 == 0) * 1, generator.normal(size=n)
    data = pd.DataFrame(
        {"a": generator.normal(30 * group), "g": group, "x": x + group, "y": generator.normal(group + x)}
    )
    return ck.fit_profiles(
        data.assign(ill=np.where(data.y > 0.5, "yes", "no")), "a", classes=2, variances="equal"
    ), data


def logistic_regression(design, y):
    return root(lambda beta: design.T @ (y - expit(design @ beta)), np.zeros(design.shape[1])).x


def test_with_certain_classes_the_corrections_are_ordinary_regressions(separated):
    result, data = separated
    plain = logistic_regression(np.column_stack([np.ones(len(data)), data.x]), data.g)
    for method in ("three-step", "bch", "one-step"):
        assert_allclose(
            result.covariate_effects(["x"], method=method).estimate,
            plain,
            atol=1e-5,
        )
    for method in ("three-step", "bch"):
        assert_allclose(
            result.outcome_means(["y"], method=method).estimate, data.groupby("g").y.mean(), atol=1e-6
        )
    design = np.column_stack([1 - data.g, data.g, data.x])
    influence = np.linalg.pinv(design)
    errors = np.sqrt(influence**2 @ (data.y - design @ influence @ data.y) ** 2)
    assert_allclose(result.outcome_regression("y", ["x"])[NUMBERS].T, [influence @ data.y, errors], atol=1e-8)
    lines = [np.polyfit(part.x, part.y, 1)[::-1] for _, part in data.groupby("g")]
    assert_allclose(
        result.outcome_regression("y", ["x"], slopes="varying").estimate, np.ravel(lines), atol=1e-8
    )
    logistic = logistic_regression(design, data.y > 0.5)
    assert_allclose(result.outcome_regression("ill", ["x"]).estimate, logistic, atol=1e-5)


def test_with_certain_classes_covariates_do_not_move_the_profiles(separated):
    result, _ = separated
    moved = result.one_step_profiles(["x"]).query("parameter == 'mean'")
    assert_allclose(moved["estimate"], result.tidy().query("parameter == 'mean'")["estimate"], atol=1e-6)


def test_a_separating_covariate_gets_no_interval(separated):
    for method in ("three-step", "bch"):
        with pytest.warns(ck.StatisticalWarning, match="separates the profiles"):
            assert separated[0].covariate_effects(["g"], method=method).std_error.isna().all()


def test_the_interval_of_a_share_stays_between_0_and_1(people, scales):
    data = people.assign(rare=np.where(people.id % 100 == 0, "yes", "no"))
    shares = ck.fit_profiles(data, scales, classes=2, starts=5).outcome_means("rare")
    assert (shares.conf_low.min(), shares.conf_high.max()) == (0, 1)


def test_profiles_that_share_one_level_of_an_outcome_do_not_differ_in_it():
    random, member = np.random.default_rng(0), np.arange(600) % 3
    data = pd.DataFrame(random.normal(size=(600, 2)) + np.array([[0], [3], [9]])[member], columns=["a", "b"])
    data["kind"] = np.where(member == 2, random.choice(["rare", "rarer"], 600), "usual")
    data["falls"] = random.poisson(3, 600) * (member == 2)
    result = ck.fit_profiles(data, ["a", "b"], classes=3, variances="equal", outcomes=["kind"])
    shares = result.outcome_means()
    absent = shares[shares["estimate"].abs() < 1e-3]
    assert len(absent) == 5
    assert_allclose(absent["conf_high"], 3 / 200, rtol=0.2)  # the rule of three
    assert "e-" not in repr(result)
    alike = tuple(shares.query("term == 'kind[usual]' and estimate > 0.999")["profile"])
    for test in result.outcome_tests(["kind", "falls"]).itertuples():
        is_alike = pd.notna(test.first) and (test.first, test.second) == alike
        assert test.p_value > 0.9 if is_alike else test.p_value < 1e-9


def test_another_reference_gives_the_same_contrasts(fitted):
    first, third = (fitted.covariate_effects(reference=k).set_index(["profile", "term"]) for k in (1, 3))
    assert_allclose(third.loc[1, NUMBERS] * [-1, 1], first.loc[3, NUMBERS])
    assert_allclose(third.estimate[2], first.estimate[2] - first.estimate[3])


def test_a_covariate_is_tested_over_its_levels_and_the_profiles(fitted, people, scales):
    two = fitted.select(2)
    assert_allclose(two.covariate_tests().p_value, two.covariate_effects().p_value[1:])
    tests = [
        ck.fit_profiles(
            people.assign(site=np.resize(names, 400)), scales, classes=3, starts=5
        ).covariate_tests(["age", "site"])
        for names in (list("abc"), list("cab"))
    ]
    assert (tests[0].covariate.tolist(), tests[0].df.tolist()) == (["age", "site"], [2, 4])
    assert_allclose(tests[0].statistic, tests[1].statistic, rtol=1e-4)


def test_a_categorical_outcome_is_its_dummies(fitted, people, scales):
    shares = fitted.outcome_means(["sex"]).query("term == 'sex[male]'")
    as_number = ck.fit_profiles(people.assign(male=people.sex == "male"), scales, classes=3, outcomes="male")
    assert_allclose(shares[NUMBERS], as_number.outcome_means()[NUMBERS], atol=1e-6)
    assert_allclose(
        fitted.outcome_tests(["sex"])[["statistic", "df"]],
        as_number.outcome_tests()[["statistic", "df"]],
        atol=1e-4,
    )


def test_local_dependence_finds_the_one_correlated_pair(people, scales):
    data = people.assign(echo=people.efficacy + np.random.default_rng(0).normal(0, 0.5, len(people)))
    pairs = ck.fit_profiles(data, [*scales, "echo"], classes=3, variances="equal").local_dependence()
    strong = pairs[pairs.correlation.abs() > 0.3]
    assert strong[["first", "second"]].to_numpy().tolist() == [["efficacy", "echo"]]


def test_the_cores_and_the_other_models_asked_for_change_nothing(people, scales):
    one, two = (
        ck.fit_profiles(people, scales, classes=[3, 4], starts=50, bootstrap=25, jobs=jobs).glance()
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, rtol=1e-9)
    assert (
        ck.fit_profiles(
            people, scales, classes=4, variances="varying", starts=50
        ).model.estimate.log_likelihood
        == one.log_likelihood[3]
    )
    assert one.bootstrap_p[0] == 1 / 26
    assert one.bootstrap_p[1] > 0.05


def test_with_varying_variances_the_bootstrap_searches_data_and_draws_alike():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    brief, thorough = (
        ck.fit_profiles(data, list("abc"), classes=2, variances="varying", bootstrap=19, starts=starts)
        .glance()
        .iloc[0]
        for starts in (2, 200)
    )
    assert thorough.lr_statistic > thorough.bootstrap_statistic + 1
    assert (brief.bootstrap_statistic, brief.bootstrap_p) == (
        thorough.bootstrap_statistic,
        thorough.bootstrap_p,
    )


def test_one_start_on_a_large_table_finds_what_many_do():
    generator = np.random.default_rng(1)
    centres = generator.normal(0, 2, (6, 5))
    data = pd.DataFrame(generator.normal(centres[generator.integers(6, size=500_000)])).add_prefix("y")
    one, many = (
        ck.fit_profiles(data, list(data), classes=[2, 3], variances="equal", starts=starts).glance(
            tests=False
        )
        for starts in (1, 30)
    )
    assert_allclose(one.log_likelihood, many.log_likelihood, atol=0.1)


def test_a_rare_class_survives_the_sample_of_a_large_table():
    generator, n = np.random.default_rng(0), 120_000
    values = generator.normal(size=(n, 3)) + 3 * (np.arange(n) % 2)[:, None]
    values[:20] += [12, -12, 12]
    result = ck.fit_profiles(pd.DataFrame(values, columns=list("abc")), list("abc"), classes=3, starts=20)
    assert result.class_sizes().assigned_count[2] == 20


@pytest.fixture(scope="module")
def ratings():
    generator = np.random.default_rng(0)
    return pd.DataFrame({"a": generator.normal(size=200), "yes": np.arange(200) % 2}).assign(
        a=lambda d: d.a + 9 * d.yes
    )


def test_a_collapsed_solution_is_never_a_fit(ratings):
    with pytest.warns(ck.StatisticalWarning, match="More profiles cannot be ruled out"):
        result = ck.fit_profiles(ratings, ["a", "yes"], classes=[1, 2], variances="varying", starts=5)
    row = result.glance().iloc[1]
    assert not row.converged
    assert np.isnan([row.log_likelihood, row.bic, row.entropy]).all()
    assert "the variance of yes collapsed" in row.warnings
    with pytest.raises(ck.FitError, match="yes collapsed"):
        result.select(2)
    with pytest.raises(ck.FitError, match="No admissible solution"):
        ck.fit_profiles(ratings, ["a", "yes"], classes=2, variances="varying", starts=5)


def test_bounded_variances_are_marked_and_have_no_errors(ratings):
    table = ck.fit_profiles(
        ratings, ["a", "yes"], classes=2, variances="varying", bound_variances=True
    ).tidy()
    bound = table[table.at_bound]
    assert bound.term.tolist() == ["var(yes)"] * 2
    assert_allclose(bound.estimate, 1 / 12)
    assert bound.std_error.isna().all()


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_an_unidentified_model_has_no_errors_even_where_bounds_would_lend_it_some(share):
    generator = np.random.default_rng(0)
    u = generator.random(200) < 0.5
    data = pd.DataFrame({"u": u, "v": u ^ (u & (generator.random(200) < share))}).astype(int)
    with pytest.warns(ck.StatisticalWarning, match="not identified"):
        result = ck.fit_profiles(data, categorical=["u", "v"], classes=2)
    assert result.tidy().std_error.isna().all()
    assert result.glance().vlmr_p.isna().all()


@pytest.mark.parametrize(("seed", "classes", "best"), [(2, 2, -99647.8), (3, 3, -102141.0)])
def test_one_start_is_not_misled_by_a_quick_climb_to_a_lower_maximum(seed, classes, best):
    """`best` is scikit-learn's, and the highest of 120 runs."""
    generator = np.random.default_rng(seed)
    means, sds = generator.normal(0, 2, (4, 6)), generator.uniform(0.7, 1.3, (4, 6))
    member = generator.integers(4, size=10_000)
    data = pd.DataFrame(generator.normal(means[member], sds[member]), columns=list("abcdef"))
    options = {"variances": "varying", "covariances": "varying", "starts": 1}
    result = ck.fit_profiles(data, list(data), classes=classes, **options)
    assert result.model.estimate.log_likelihood == pytest.approx(best, abs=0.1)


def test_few_clusters_give_students_interval(people):
    data = people.assign(site=people.id % 5)
    with pytest.warns(ck.StatisticalWarning, match="only 5 clusters"):
        row = ck.fit_profiles(data, "score", classes=1, cluster="site").tidy().set_index("term").loc["score"]
    sites = data.groupby("site").score.mean()
    assert_allclose([row.conf_low, row.conf_high], stats.t.interval(0.95, 4, sites.mean(), sites.sem()))


def test_covariates_may_not_tell_the_clusters_apart(people, scales):
    data, options = people.assign(site=people.id % 6), {"classes": 2, "cluster": "site", "starts": 5}
    result = ck.fit_profiles(data, scales, **options)
    assert (result.covariate_effects(["age", "site"])["std_error"] > 0).all()
    for refused in (
        lambda: ck.fit_profiles(data, scales, covariates="C(site)", **options),
        lambda: result.covariate_effects(["C(site)"]),
        lambda: result.outcome_regression("score", ["C(site)"]),
    ):
        with pytest.raises(ck.InputError, match="tell the 6 clusters apart"):
            refused()


def test_many_clusters_count_as_few_where_one_holds_most_rows(people):
    data = people.assign(site=np.minimum(people.id, 40))
    sizes = data.groupby("site").size()
    row = ck.fit_profiles(data, "score", classes=1, cluster="site").tidy().set_index("term").loc["score"]
    plain = np.linalg.norm((data.score - data.score.mean()).groupby(data.site).sum()) / len(data)
    assert sizes.sum() ** 2 < 2 * (sizes**2).sum()
    assert_allclose(row.conf_high - row.estimate, stats.t.ppf(0.975, 1) * 2**0.5 * plain, rtol=1e-6)


def test_changing_the_table_after_the_fit_changes_nothing(people, scales):
    own = people.copy()
    before, after = (ck.fit_profiles(own, scales, classes=2, variances="equal", starts=10) for _ in range(2))
    expected = before.augment().copy()
    own.loc[:, "score"] *= 3
    pd.testing.assert_frame_equal(after.augment(), expected)


def test_a_negative_test_is_read_alike_with_or_without_positives_beside_it(people, scales):
    data = people.assign(test=np.where(people["true_profile"] == 1, "+", "-"))
    result = ck.fit_profiles(data, scales[:1], categorical=["test"], classes=2, variances="equal", starts=30)
    negative = (data["test"] == "-").to_numpy()
    assert_allclose(
        result.predict(data[negative])["probability"], result.predict(data)["probability"][negative]
    )
    assert "most promising of 30 random" in " ".join(str(result.document()).split())
