"""The compiled likelihood and its derivatives against slow, obvious twins."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit, logsumexp
from sklearn.metrics import adjusted_rand_score

import cohortkit as ck
from cohortkit.profiles import _clustering, _derivatives
from cohortkit.profiles._bootstrap import draw_indicators
from cohortkit.profiles._derivatives import Point, differentiate
from cohortkit.profiles._inference import Sampling, accumulate
from cohortkit.profiles._layout import Indicators
from cohortkit.profiles._sequence import search_rows
from cohortkit.profiles._structure import COVARIANCES, VARIANCES
from cohortkit.profiles._vlmr import chi_square_sum_tail

STRUCTURES = [(variances, covariances) for covariances in COVARIANCES for variances in VARIANCES]


@pytest.fixture(scope="module")
def mixed():
    generator, n = np.random.default_rng(3), 300
    group = generator.integers(2, size=n)
    values = generator.normal(size=(n, 3)) + 0.6 * generator.normal(size=(n, 1)) + 2.5 * group[:, None]
    data = pd.DataFrame(values * [1, 10, 0.1], columns=list("abc"))
    data["u"] = generator.binomial(2, 0.3 + 0.3 * group)
    data["v"] = generator.binomial(1, 0.7 - 0.4 * group)
    data = data.mask(generator.random(data.shape) < 0.15).dropna(how="all")
    data["w"] = generator.integers(1, 4, len(data))
    return ck.fit_profiles(
        data, list("abc"), categorical=list("uv"), classes=2, covariances=COVARIANCES, weights="w", starts=20
    ), data


def slow_log_terms(result, data):
    """Row by row, from the published table of estimates."""
    table, terms = result.tidy().set_index(["profile", "term"]).estimate, np.empty((len(data), 2))
    for k in (1, 2):
        own = table[k]
        covariance = np.array(
            [
                [own[f"var({a})"] if a == b else own.get(f"cov({min(a, b)}, {max(a, b)})", 0) for a in "abc"]
                for b in "abc"
            ]
        )
        mean = own[list("abc")].to_numpy()
        for i, row in enumerate(data.to_numpy()):
            seen = ~np.isnan(row[:3])
            term = np.log(own["proportion"]) + sum(
                np.log(own[f"{name}[{x:.0f}]"]) for name, x in zip("uv", row[3:5], strict=True) if x == x
            )
            if seen.any():
                term += stats.multivariate_normal.logpdf(
                    row[:3][seen], mean[seen], covariance[np.ix_(seen, seen)]
                )
            terms[i, k - 1] = term
    return terms


@pytest.mark.parametrize("structure", STRUCTURES)
def test_likelihood_posterior_and_entropy_equal_a_slow_twin(mixed, structure):
    result, data = mixed[0].select(2, *structure), mixed[1]
    terms = slow_log_terms(result, data)
    posterior = np.exp(terms - logsumexp(terms, axis=1, keepdims=True))
    assert result.model.estimate.log_likelihood == pytest.approx(data.w @ logsumexp(terms, axis=1), abs=1e-8)
    assert_allclose(result.augment()[["probability_1", "probability_2"]], posterior, atol=1e-10)
    assert result.model.estimate.entropy_sum == pytest.approx(data.w @ stats.entropy(posterior, axis=1))


def test_criteria_and_intervals_follow_their_definitions(mixed):
    result, data = mixed
    row, table = result.glance().query("selected").iloc[0], result.tidy().set_index("parameter")
    fuzziness = 2 * data.w @ stats.entropy(result.augment()[["probability_1", "probability_2"]], axis=1)
    deviance, penalty = -2 * row.log_likelihood, row.parameters * np.log(data.w.sum())
    assert_allclose(
        [row.caic, row.icl, row.awe],
        deviance + penalty + np.array([row.parameters, fuzziness, fuzziness + penalty + 3 * row.parameters]),
    )
    for kind, link, slope in (
        ("variance", np.log, lambda x: x),
        ("probability", logit, lambda x: x * (1 - x)),
    ):
        rows = table.loc[kind]
        reach = stats.norm.ppf(0.975) * rows.std_error / slope(rows.estimate)
        assert_allclose(
            link(rows[["conf_low", "conf_high"]]).T, link(rows.estimate).to_numpy() + np.outer([-1, 1], reach)
        )


def test_the_sample_of_a_large_table_stands_for_all_rows():
    values = np.random.default_rng(0).normal(size=(2, 50_000))
    few = search_rows(Indicators.complete(values, np.ones(50_000)), np.random.default_rng(1))
    assert np.mean(few.values**2) > 1.3
    assert_allclose(np.average(few.values**2, axis=1, weights=few.weights), 1, atol=0.06)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_em_ends_where_the_gradient_vanishes_and_derivatives_match_differences(mixed, structure):
    result = mixed[0].select(2, *structure)
    data, generator = result.subjects.cohort.data, np.random.default_rng(0)
    at_maximum = Point.of(result.model.estimate.mixture, result.model.fit.structure, data.item_starts)
    assert at_maximum.free == result.model.fit.parameters
    assert np.abs(differentiate(at_maximum, data).scores @ data.weights).max() < 1e-3

    design, offsets = (
        np.column_stack([np.ones(data.rows), generator.normal(size=data.rows)]),
        generator.normal(size=(data.rows, 2)),
    )
    point = Point.of(
        result.model.estimate.mixture, result.model.fit.structure, data.item_starts, covariates=1
    )
    point, step = point.moved(generator.normal(0, 0.01, point.free)), generator.normal(0, 1e-6, point.free)
    here, ahead, behind = (
        differentiate(point.moved(sign * step), data, design, offsets) for sign in (0, 1, -1)
    )
    assert (ahead.log_likelihood - behind.log_likelihood) / 2 == pytest.approx(
        step @ here.scores @ data.weights, rel=1e-5
    )
    assert_allclose((behind.scores - ahead.scores) @ data.weights / 2, here.information @ step, atol=1e-9)


def test_cluster_sums_do_not_depend_on_where_chunks_end(mixed, monkeypatch):
    result = mixed[0]
    data = result.subjects.cohort.data
    point = Point.of(result.model.estimate.mixture, result.model.fit.structure, data.item_starts)
    sampling = Sampling(data.weights, clusters=np.random.default_rng(0).integers(9, size=data.rows))
    whole = sampling.outer(differentiate(point, data).scores)
    for rows in (7, 50, 1000):
        monkeypatch.setattr(_derivatives.Point, "chunk_rows", lambda self, rows=rows: rows)
        assert_allclose(accumulate([point], data, sampling).outer, whole, atol=1e-7)


def test_bootstrap_draws_follow_the_model_and_keep_the_blanks(mixed):
    result = mixed[0].select(2, "varying", "varying")
    mixture, structure, data = (
        result.model.estimate.mixture,
        result.model.fit.structure,
        result.subjects.cohort.data,
    )
    template = data.take(np.tile(np.arange(data.rows), 200))
    drawn = draw_indicators(template, structure, mixture, np.random.default_rng(0))
    assert np.array_equal(drawn.codes < 0, template.codes < 0)
    assert not drawn.values[~template.observed].any()
    complete = drawn.values[:, drawn.observed.all(axis=0)]
    second = mixture.covariance_matrices(structure) + mixture.means[:, :, None] * mixture.means[:, None, :]
    assert_allclose(
        complete @ complete.T / complete.shape[1], np.tensordot(mixture.proportions, second, 1), atol=0.03
    )
    shares = drawn.dummies().sum(axis=1) / np.repeat((drawn.codes >= 0).sum(axis=1), drawn.levels)
    assert_allclose(shares, mixture.proportions @ mixture.probabilities, atol=0.01)


@pytest.mark.parametrize("df", [1, 2, 7, 400])
@pytest.mark.parametrize("tail", [0.999, 0.5, 0.05, 1e-12])
def test_equal_weights_give_the_chi_square_tail(df, tail):
    assert chi_square_sum_tail(np.full(df, 3.0), 3 * stats.chi2.isf(tail, df)) == pytest.approx(
        tail, rel=1e-6
    )


def test_weights_of_both_signs_give_the_f_tail():
    weights = np.concatenate([np.full(3, 1 / 3), np.full(8, -2.5 / 8)])
    assert chi_square_sum_tail(weights, 0.0) == pytest.approx(stats.f.sf(2.5, 3, 8), rel=1e-6)


def test_clusterings_and_agreement_equal_scikit_learn():
    from sklearn.cluster import AgglomerativeClustering, KMeans

    generator = np.random.default_rng(0)
    points = generator.normal(size=(90, 2)) + 3 * (np.arange(90) % 3)[:, None]
    twins = [
        AgglomerativeClustering(3, linkage="average"),
        AgglomerativeClustering(3),
        KMeans(3, n_init=10, random_state=0),
    ]
    found = _clustering.partitions(points, _clustering.linkage_trees(points), 3, generator)
    for labels, twin in zip(found.values(), twins, strict=True):
        assert _clustering.misclassification(twin.fit_predict(points), labels) == 0
    other = generator.integers(4, size=90)
    assert _clustering.adjusted_rand(labels, other) == pytest.approx(adjusted_rand_score(labels, other))
    assert _clustering.misclassification(
        np.array([0, 0, 0, 1, 1]), np.array([1, 1, 0, 0, 0])
    ) == pytest.approx(0.2)
