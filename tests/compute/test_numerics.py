import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline

from cohortkit import InputError
from cohortkit.compute import root_seed, stream, vector
from cohortkit.compute.linalg import cholesky, solve_cholesky
from cohortkit.compute.ranks import weighted_quantiles
from cohortkit.compute.resample import bootstrap_weights
from cohortkit.compute.splines import bspline_basis, natural_basis

KNOTS = np.array([-1.0, 0.2, 0.3, 2.0, 5.0])


def test_exp_and_log_equal_the_library():
    x = np.linspace(-690, 690, 5001)
    np.testing.assert_allclose([vector.exp(value) for value in x], np.exp(x), rtol=2e-13)
    positive = np.r_[np.exp(x), np.linspace(0.5, 2, 1001)]
    np.testing.assert_allclose(
        [vector.log(value) for value in positive], np.log(positive), rtol=1e-14, atol=1e-16
    )


def test_cholesky_solves_and_refuses_an_indefinite_matrix():
    root = stream(0).normal(size=(9, 6))
    matrix, solution = root.T @ root, np.arange(6.0)
    vector = matrix @ solution
    assert cholesky(matrix)
    solve_cholesky(matrix, vector)
    np.testing.assert_allclose(vector, solution, atol=1e-10)
    assert not cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_bsplines_equal_scipy_and_hold_at_the_boundary():
    x = np.r_[KNOTS, np.linspace(-2, 6, 50)]
    expected = BSpline.design_matrix(x.clip(-1, 5), np.r_[[-1] * 3, KNOTS, [5] * 3], 3).toarray()
    np.testing.assert_allclose(bspline_basis(x, KNOTS), expected, atol=1e-14)


def test_natural_basis_spans_the_natural_interpolant():
    x = np.linspace(-1, 5, 40)
    curve = CubicSpline(KNOTS, [1, -2, 0, 3, 1], bc_type="natural")(x)
    design = np.column_stack([np.ones(40), natural_basis(x, KNOTS)])
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, curve)[0], curve, atol=1e-9)


def test_a_weighted_row_is_resampled_as_that_many_people():
    draws = np.array([bootstrap_weights(stream(1, k), np.array([30.0, 70.0])) for k in range(2000)])
    assert (draws.sum(axis=1) == 100).all()
    assert draws[:, 0].var() == pytest.approx(21, rel=0.1)


def test_clusters_are_resampled_whole():
    draw = bootstrap_weights(stream(2), np.tile([1.0, 2.0], 20), np.repeat(np.arange(20), 2))
    np.testing.assert_array_equal(2 * draw[::2], draw[1::2])
    assert draw[::2].sum() == 20 and draw.min() == 0


def test_seeds():
    assert stream(-1, 0).random() != stream(1, 0).random() != stream(1, 1).random()
    assert root_seed(np.random.default_rng(3)) == root_seed(np.random.default_rng(3))
    with pytest.raises(InputError, match="seed"):
        root_seed(1.5)


def test_weighted_quantiles_are_those_of_repeated_values():
    random = np.random.default_rng(0)
    values, counts, levels = random.random(20), random.integers(0, 5, 20), np.linspace(0, 1, 13)
    repeated = np.quantile(values.repeat(counts), levels)
    np.testing.assert_allclose(weighted_quantiles(values, counts * 1.0, levels), repeated)
    for share in (1.0, 0.05):
        equal = weighted_quantiles(values, np.full(20, share), levels)
        np.testing.assert_allclose(equal, np.quantile(values, levels))
