"""Single cycles and single starts. A whole search is too forgiving to show a fault in either."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from cohortkit.profiles import _kernels_starts as starts
from cohortkit.profiles._em import Batch, advance
from cohortkit.profiles._estimate import evaluate
from cohortkit.profiles._layout import COLLAPSED, CONVERGED, TOO_SMALL, Indicators, Runs, arrange
from cohortkit.profiles._search import _starts, converge, one_class_start
from cohortkit.profiles._structure import COVARIANCES, VARIANCES, Mixture, Structure

VARYING, FULL = Structure("varying", "zero"), Structure("varying", "varying")


def sample_of(points, structure=VARYING, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return arrange(Indicators.complete(np.array(points.T), weights), structure)[0]


def make(sample, kind, classes, smaller=None, count=300):
    single = one_class_start(sample)[0, 0]
    smaller = np.empty((0, classes - 1, len(single))) if smaller is None else smaller[None]
    return _starts(sample, classes, single, smaller, np.full(count, kind), np.random.default_rng(0))


@pytest.fixture(scope="module")
def points():
    generator = np.random.default_rng(0)
    return generator.normal(size=(601, 2)) @ [[1, 0.4], [0, 1]] + 1.5 * (np.arange(601) % 2)[:, None]


@pytest.fixture
def pair():
    """Two classes: proportion, means, variances."""
    return np.array([[0.7, -0.5, 0.0, 1.0, 0.25], [0.3, 1.0, 2.0, 1.0, 0.25]])


def em_step(theta, points):
    logs = stats.norm.logpdf(points[:, None], theta[:, 1:3], np.sqrt(theta[:, 3:])).sum(axis=2)
    shares = softmax(np.log(theta[:, 0]) + logs, axis=1).T
    means, squares = (shares @ points**power / shares.sum(axis=1)[:, None] for power in (1, 2))
    return np.column_stack([shares.mean(axis=1), means, squares - means**2])


def test_a_cycle_equals_squarem_written_out(points, pair):
    first = em_step(pair, points)
    speed, bend = first - pair, em_step(first, points) - 2 * first + pair
    length = np.linalg.norm(speed) / np.linalg.norm(bend)
    assert 1 < length < 4
    runs = Runs.begin(pair[None])
    advance([Batch(sample_of(points), runs, np.arange(1), 1e-7, passes=3)])
    assert_allclose(runs.theta[0], em_step(pair + 2 * length * speed + length**2 * bend, points), atol=1e-10)


def test_long_steps_cross_a_flat_ridge_sooner_than_plain_em(pair):
    points = np.random.default_rng(0).normal(size=(601, 2))
    runs, sample = converge(sample_of(points), pair[None], 1e-7), sample_of(points)
    for _ in range(2 * runs.passes[0]):
        pair = em_step(pair, points)
    assert runs.status[0] == CONVERGED
    assert evaluate(sample, Mixture.unpack(pair, 2, 0)).log_likelihood < runs.log_likelihood[0] - 1e-3


@pytest.mark.parametrize("covariances", COVARIANCES)
@pytest.mark.parametrize("variances", VARIANCES)
def test_no_cycle_lowers_the_likelihood(points, variances, covariances):
    seen = np.random.default_rng(0).random((2, 601)) > 0.1
    data = Indicators(points.T * seen, seen, np.arange(601)[None] % 3 - 1, [2], np.ones(601))
    sample = arrange(data, Structure(variances, covariances))[0]
    runs = Runs.begin(make(sample, starts.RANDOM_MEANS, 3, count=10))
    for passes in range(3, 90, 3):
        before = runs.log_likelihood.copy()
        advance([Batch(sample, runs, np.arange(10), 1e-7, passes)])
        assert np.all(runs.log_likelihood > before - 1e-9)


@pytest.mark.parametrize("structure", [Structure("varying", "equal"), Structure("equal", "varying")])
def test_one_scoring_step_is_exact_where_classes_agree(structure):
    generator = np.random.default_rng(0)
    half = generator.normal(size=(100, 3)) @ [[1, 0.5, 0.2], [0, 1, -0.4], [0, 0, 0.7]]
    sample = sample_of(np.vstack([half, half + 40]), structure)
    theta = np.array([[0.5, *[centre] * 3, 1.0, 2.0, 1.5, 0.3, -0.2, 0.4] for centre in (0, 40)])
    runs = converge(sample, theta[None], 1e-3)
    assert runs.passes[0] <= 5
    matrices = Mixture.unpack(runs.theta[0], 3, 0).covariance_matrices(structure)
    assert_allclose(matrices, [np.cov(half.T, ddof=0)] * 2, atol=1e-10)


@pytest.mark.parametrize(
    ("structure", "rows", "flatness", "status"),
    [
        (VARYING, 4, 1, TOO_SMALL),
        (VARYING, 6, 1, CONVERGED),
        (FULL, 20, 1e-4, COLLAPSED),
        (FULL, 20, 1e-2, CONVERGED),
    ],
)
def test_a_class_needs_five_rows_and_some_spread_in_every_direction(
    points, structure, rows, flatness, status
):
    far = 30 + points[:rows] @ [[1, 1], [0, flatness]]
    theta = np.array([[0.9, 0, 0, 1, 1, 0], [0.1, 30, 30, 1, 1, 0]])[:, : 5 + structure.full]
    assert converge(sample_of(np.vstack([points, far]), structure), theta[None], 1e-7).status[0] == status


def test_rows_are_drawn_by_weight_and_spread_centres_find_every_group():
    corners = np.repeat([[0.0, 0.0], [9.0, 0.0], [0.0, 9.0], [9.0, 9.0]], 25, axis=0)
    sample = sample_of(corners, weights=np.repeat([6.0, 3.0, 1.0, 0.0], 25))
    drawn, spread = (
        np.rint(make(sample, kind, 3)[:, :, 1:3] / 9) @ [1, 2]
        for kind in (starts.RANDOM_ROWS, starts.SPREAD_ROWS)
    )
    assert_allclose([np.mean(drawn == corner) for corner in range(4)], [0.6, 0.3, 0.1, 0], atol=0.05)
    assert (np.sort(spread, axis=1) == [0, 1, 2]).all()


def test_a_split_keeps_the_centre_and_an_added_class_takes_a_twentieth(points, pair):
    sample = sample_of(points)
    split, added = (make(sample, kind, 3, pair) for kind in (starts.SPLIT_CLASS, starts.ADD_CLASS))
    assert_allclose(
        np.einsum("sk,skc->sc", split[:, :, 0], split[:, :, 1:]) - pair[:, 0] @ pair[:, 1:], 0, atol=1e-12
    )
    first = split[split[:, 0, 0] == 0.35]
    assert 100 < len(first) < 200
    assert_allclose(first[:, 2, 1:3].std(axis=0), 0.7 * np.sqrt(pair[0, 3:]), rtol=0.2)
    assert_allclose(added[:, :, 0] - [0.665, 0.285, 0.05], 0, atol=1e-12)
    assert_allclose(added[:, 2, 1:3].std(axis=0), points.std(axis=0), rtol=0.15)


def test_a_start_leans_towards_the_answers_of_its_row():
    codes = np.tile(np.arange(60) % 3, (2, 1))
    data = Indicators(np.empty((0, 60)), np.empty((0, 60), bool), codes, [3, 3], np.ones(60))
    items = make(arrange(data, VARYING)[0], starts.RANDOM_ROWS, 2)[:, :, 1:].reshape(-1, 2, 3)
    assert_allclose(items.sum(axis=2), 1)
    assert np.mean(np.ptp(items.argmax(axis=2), axis=1) == 0) > 0.95


def test_narrow_starts_are_narrow_and_half_of_them_find_a_huddle(points, pair):
    huddle = [0.5, -1.0] + 0.01 * points[: starts.HUDDLE_ROWS]
    sample = sample_of(np.vstack([points[:40], huddle, np.repeat([[3.0, 3.0]], 9, axis=0)]))
    last = make(sample, starts.ADD_NARROW_CLASS, 3, pair)[:, 2, 1:]
    assert_allclose(np.median(last[::2, 2:] / pair[0, 3:]), np.exp(-2.5), rtol=0.4)
    assert np.isclose(last[1::2], [*huddle.mean(axis=0), *huddle.var(axis=0)]).all(axis=1).mean() > 0.7
