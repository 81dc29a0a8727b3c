"""Newton's method and the uncertainty that its curvature gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cohortkit.compute import Bools, Floats, Ints
from cohortkit.hazard._matrices import inverse_root, square_root
from cohortkit.results.clusters import few_clusters_factor
from cohortkit.text import Text

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 40
_LONGEST_STEP = 10.0


@dataclass(frozen=True)
class Expansion:
    """A log-likelihood, its gradient, and minus its Hessian."""

    value: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class Maximum:
    """Where Newton's method stopped, and the step that it would take next."""

    theta: Floats
    expansion: Expansion
    step: Floats
    converged: bool


def maximise(expand: Callable[[Floats], Expansion], theta: Floats, tolerance: float) -> Maximum:
    """Take Newton steps, halved as needed, until the next promises less than `tolerance`."""
    here, flat_steps = expand(theta), 0
    for _ in range(_MAX_ITERATIONS):
        step = ascent_step(here.information, here.gradient)
        length = float(np.abs(step).max())
        if here.gradient @ step < tolerance:
            # A long step over flat ground is a coefficient on its way to infinity, if it keeps happening.
            flat_steps += 1
            if length < 1e-5 or flat_steps == 3:
                return Maximum(theta, here, step, converged=True)
        longest = _LONGEST_STEP + float(np.abs(theta).max())
        for halvings in range(_MAX_HALVINGS):
            moved = theta + step * (min(1.0, longest / length) * 0.5**halvings)
            trial = expand(moved)
            if trial.value >= here.value - 1e-13 * abs(here.value) and np.isfinite(trial.information).all():
                theta, here = moved, trial
                break
        else:
            break
    return Maximum(theta, here, step, converged=False)


def ascent_step(information: Floats, gradient: Floats) -> Floats:
    """The Newton step, turned uphill wherever the likelihood is not concave."""
    root = inverse_root(information)
    return root @ (gradient @ root)


def cluster_root(root: Floats, scores: Floats, clusters: Ints, z: Floats, weights: Floats) -> Floats:
    """The root of the sandwich covariance, from the model's own and each row's score (dense or sparse)."""
    from scipy import sparse

    codes = np.unique(clusters, return_inverse=True)[1]
    totals = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ scores
    spread = totals.T @ totals
    spread = spread.toarray() if sparse.issparse(spread) else spread
    return root @ square_root(root.T @ spread @ root * few_clusters_factor(z, weights, codes))


def name_diverging(names: list[str], diverging: Bools) -> tuple[Text, ...]:
    """The warning about infinite coefficients, if there are any."""
    if not diverging.any():
        return ()
    note = Text(
        "The likelihood keeps rising as the coefficient of {terms} goes to infinity, as happens when a group "
        "has no events, or has them all before anybody else. It has no finite estimate or standard error: "
        "use its likelihood-ratio test, or merge the group with another.",
        terms=[name for name, infinite in zip(names, diverging, strict=True) if infinite],
    )
    return (note,)
